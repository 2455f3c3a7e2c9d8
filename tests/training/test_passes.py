"""However a batch is cut into passes, its gradient is the batch's."""

import math

import numpy as np
import pytest
import torch
from support.architectures import CONFIG
from support.saved_runs import epochs_of
from support.studies import feature_study
from torch.optim import SGD

from train.inputs import Input
from train.layers.blocks import StreamShape
from train.neural import gradients, memory
from train.neural.batches import Batch
from train.neural.gradients import Gradients
from train.neural.loop import step_schedule
from train.neural.predictor import Predictor
from train.recipe import recipe_for
from underspeech import UserError
from underspeech.config import load_config

CPU = torch.device("cpu")
STREAMS = [StreamShape("a", "audio", 4), StreamShape("v", "video", 4)]
LABELS = torch.linspace(-1, 1, 8)[:, None]
ROWS = 20  # of a clip

PLUGINS = """
import torch
from torch import nn


class Plain(nn.Module):
    def __init__(self, streams, outputs):
        super().__init__()
        self.hidden, self.out = nn.Linear(streams[0].width, 3), nn.Linear(3, outputs)

    def summarise(self, streams):
        return self.hidden(streams[0].values[:, 0])

    def forward(self, streams):
        return self.out(self.summarise(streams))


class Spread(Plain):
    def forward(self, streams):
        hidden = self.summarise(streams)
        return self.out(hidden), {"spread": (hidden.var(0, correction=0) - 4).square().mean()}


class Normed(Plain):
    def __init__(self, streams, outputs):
        super().__init__(streams, outputs)
        self.hidden = nn.Sequential(self.hidden, nn.BatchNorm1d(3))


class Flat(Plain):
    def forward(self, streams):
        return super().forward(streams)[:, 0]
"""


def clips():
    values = np.random.default_rng(0).normal(size=(8, 2, ROWS // 2, 4)).astype(np.float32)
    return {index: [Input(rows, np.ones(len(rows), bool)) for rows in clip] for index, clip in enumerate(values)}


def build(model, config=CONFIG, **changes):
    torch.manual_seed(0)
    predictor = Predictor(recipe_for(config, model, None).changed({"layers": 1, **changes}), STREAMS, 1)
    return predictor, Gradients(predictor, lambda outputs, indices: (outputs - LABELS[indices]).abs().mean(), "exact")


def gradient_of(predictor, computer, rows=None):
    if rows and not computer.size.is_whole:
        computer.size.rows = rows
    torch.manual_seed(1)
    computer.compute(Batch(clips(), CPU))
    return torch.cat([weight.grad.flatten() for weight in predictor.parameters()])


def run_out_of_memory(predictor, when, during="forwards"):
    """`when` takes the number of clips in a pass. Backwards, some weights have had their gradient by then."""
    sizes = []

    def fail(clips):
        sizes.append(clips)
        if when(clips):
            raise torch.OutOfMemoryError("CUDA out of memory")

    def hook(module, inputs, output):
        if during == "forwards":
            fail(len(output))
        else:
            output.register_hook(lambda gradient: fail(len(gradient)))

    next(module for module in predictor.modules() if isinstance(module, torch.nn.Linear)).register_forward_hook(hook)
    return sizes


@pytest.mark.parametrize("model", ["linmult", "mult", "hybrid"])
def test_passes_that_share_gathered_weights_give_the_plain_gradient(model):
    predictor, computer = build(model, dropout=0)
    in_passes = gradient_of(predictor, computer, rows=2 * ROWS)
    predictor.zero_grad()
    (whole,) = Batch(clips(), CPU).passes(math.inf)
    (predictor(whole.on(CPU)) - LABELS[whole.indices]).abs().mean().backward()
    torch.testing.assert_close(in_passes, torch.cat([weight.grad.flatten() for weight in predictor.parameters()]))


@pytest.mark.parametrize("during", ["forwards", "backwards"])
def test_a_pass_that_runs_out_of_memory_is_halved_and_gives_the_same_gradient(during):
    expected = gradient_of(*build("linmult", dropout=0))
    predictor, computer = build("linmult", dropout=0)
    sizes = run_out_of_memory(predictor, lambda clips: clips > 2, during)
    torch.testing.assert_close(gradient_of(predictor, computer), expected)
    gradient_of(predictor, computer)
    assert sizes == [8, 4, *[2] * 8]  # and the next batch starts small


@pytest.mark.parametrize("model", ["linmult", "pool"])
def test_a_failed_pass_uses_up_no_random_numbers(model):
    expected = gradient_of(*build(model), rows=2 * ROWS)
    assert not torch.equal(expected, gradient_of(*build(model)))  # so dropout is at work
    predictor, computer = build(model)
    run_out_of_memory(predictor, lambda clips: clips > 2, "backwards")
    assert torch.equal(gradient_of(predictor, computer), expected)


def test_a_clip_that_never_fits_is_refused_with_the_remedy():
    predictor, computer = build("pool")
    sizes = run_out_of_memory(predictor, lambda clips: True)
    with pytest.raises(UserError, match=r"A clip of up to 20 rows does not fit.*`max_rate`"):
        gradient_of(predictor, computer)
    assert sizes == [8, 4, 2, 1, 1]


def test_predicting_halves_its_passes_too(folder, monkeypatch):
    feature_study(folder, count=24)
    folder.configure(precision="exact", train={"input_dropout": 0, "epochs": 1})
    expected, forward = folder.result("pool_a")["metrics"], Predictor.with_losses

    def cramped(self, streams, *more):
        if len(streams[0].mask) > 3:
            raise RuntimeError("MPS backend out of memory")
        return forward(self, streams, *more)

    monkeypatch.setattr(Predictor, "with_losses", cramped)
    assert folder.result("pool_a+a")["metrics"]["test"] == pytest.approx(expected["test"], rel=1e-3)


def test_passes_are_sized_by_the_free_memory(monkeypatch):
    def kept_by_a_pass(free):
        monkeypatch.setattr(gradients, "free_memory", lambda device, precision: free)
        predictor, computer = build("linmult")
        computer.size_passes(clips()[0])
        many = Batch(dict.fromkeys(range(200), clips()[0]), CPU).passes(computer.size.rows)[0]
        storages = {}

        def keep(tensor):
            storages[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage()

        with torch.autograd.graph.saved_tensors_hooks(keep, lambda nothing: nothing):
            predictor(many.streams)
        return sum(storage.nbytes() for storage in storages.values())

    for free in (10 << 20, 40 << 20):
        assert 0.25 * free < kept_by_a_pass(free) < 0.7 * free


@pytest.fixture
def plugins(folder):
    feature_study(folder, count=24)
    folder.write("mine.py", PLUGINS)
    names = ("Plain", "Spread", "Normed", "Flat")
    folder.configure(models={name.lower(): {"architecture": f"mine.py:{name}"} for name in names})
    return load_config()


def test_a_further_loss_is_added_and_sees_the_whole_batch(plugins):
    predictor, computer = build("spread", plugins)
    (whole,) = Batch(clips(), CPU).passes(math.inf)
    outputs, losses = predictor.network(whole.streams)
    loss = (outputs - LABELS[whole.indices]).abs().mean() + losses["spread"]
    expected = torch.cat([part.flatten() for part in torch.autograd.grad(loss, [*predictor.parameters()])])
    torch.testing.assert_close(gradient_of(predictor, computer, rows=ROWS), expected)
    assert not torch.allclose(gradient_of(*build("plain", plugins)), expected, atol=0.01)


def test_a_further_loss_is_learnt_and_recorded(folder, plugins, monkeypatch):
    monkeypatch.setattr(memory, "CPU_ROWS", 1)  # a pass of one clip has no spread, and so would learn none
    folder.configure(train={"epochs": 10, "learning_rate": 0.03})
    folder.result("spread_a")
    epochs = epochs_of(folder, "spread_a")
    assert epochs[-1]["train_loss/spread"] < 0.5 * epochs[0]["train_loss/spread"]


def test_a_batch_norm_sees_the_whole_batch_also_when_memory_runs_out(plugins):
    expected = gradient_of(*build("normed", plugins))
    predictor, computer = build("normed", plugins)
    sizes = run_out_of_memory(predictor, lambda clips: len(sizes) == 1)
    torch.testing.assert_close(gradient_of(predictor, computer, rows=ROWS), expected)
    assert sizes == [8, 8]


def test_a_batch_norm_is_never_left_with_one_clip(folder, plugins):
    folder.configure(train={"train_clips": 9, "batch_size": 4})
    assert folder.result("normed_a")["clips"]["train"] == 9


def test_outputs_of_another_shape_are_refused(plugins):
    with pytest.raises(UserError, match=r"must return a tensor of shape \(batch, outputs\), here \(8, 1\)"):
        gradient_of(*build("flat", plugins))


@pytest.mark.parametrize(
    ("schedule", "warmup", "expected"),
    [
        ("linear", 0.5, [0.25, 0.5, 0.75, 1, 1, 0.75, 0.5, 0.25]),
        ("linear", 0, [1, 0.875, 0.75, 0.625, 0.5, 0.375, 0.25, 0.125]),
        ("cosine", 0.5, [0.25, 0.5, 0.75, 1, 1, 0.5 + 0.125**0.5, 0.5, 0.5 - 0.125**0.5]),
        ("constant", 0.25, [0.5, 1, 1, 1, 1, 1, 1, 1]),
    ],
)
def test_the_rate_at_each_step(schedule, warmup, expected):
    optimiser, rates = SGD([torch.zeros(1)], lr=1), []
    recipe = recipe_for(CONFIG, "pool", None).changed({"schedule": schedule, "warmup": warmup})
    scheduler = step_schedule(optimiser, recipe, 8)
    for _ in expected:
        rates.append(optimiser.param_groups[0]["lr"])
        optimiser.step()
        scheduler.step()
    assert rates == pytest.approx(expected)
