"""A replayed CUDA graph trains and predicts as the work that it recorded."""

import numpy as np
import pytest
import torch
from support.architectures import CONFIG, TINY, batch, shapes
from support.card import CARD, needs_card

from train.fitting import Split, TrainingData
from train.inputs import Input, Inputs
from train.layers.blocks import Steps
from train.models import ARCHITECTURES
from train.neural import gradients, replay
from train.neural.batches import Batch
from train.neural.loop import Trainer
from train.neural.predictor import Predictor
from train.recipe import recipe_for
from train.tasks import read_task

STREAMS = shapes(8, 5, 3)
LENGTHS = [3, 20, 9, 25, 5, 30, 7, 18]  # of each batch's longest clip: two usual lengths, met in turn
REPLAYED = [name for name, architecture in ARCHITECTURES.items() if architecture.replays]


def trained(model, **changes):
    """Each step's loss, and the predictor. Every step has its own clips, labels and learning rate."""
    settings = {"schedule": "linear", "epochs": 1, "batch_size": 4, "learning_rate": 0.003, "epsilon": 1e-4}
    recipe = recipe_for(CONFIG, model, None).changed(TINY | settings | changes)
    random = np.random.default_rng(0)
    split = Split([""] * 4 * len(LENGTHS), random.normal(size=(4 * len(LENGTHS), 2)))
    task = read_task({"task": "regression", "names": ["y", "z"], "deviations": [1, 2]})
    torch.manual_seed(0)
    predictor = Predictor(recipe, STREAMS, 2).to(CARD)
    trainer = Trainer(predictor, TrainingData(Inputs({}, recipe), task, split, split, {}), recipe, "fast")

    def clip(steps):
        return [Input(random.standard_normal((steps, stream.width), "f"), np.ones(steps, bool)) for stream in STREAMS]

    batches = [{4 * step + index: clip(most - index % 3) for index in range(4)} for step, most in enumerate(LENGTHS)]
    losses = [trainer.step(Batch(clips, CARD)) for clips in batches]
    return torch.stack([sum(each.values()) for each in losses]), predictor


@pytest.fixture
def replays(monkeypatch):
    """The graphs that were replayed, in order."""
    found, run = [], torch.cuda.CUDAGraph.replay
    monkeypatch.setattr(torch.cuda.CUDAGraph, "replay", lambda graph: (found.append(id(graph)), run(graph)))
    return found


@needs_card
@pytest.mark.parametrize("model", REPLAYED)
def test_replayed_steps_are_the_plain_ones(model, monkeypatch, replays):
    monkeypatch.setattr(gradients, "half_type", lambda device: None)
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    still = {"stream_dropout": 0, "attention_dropout": 0}
    losses, predictor = trained(model, **still)
    assert len(replays) == len(LENGTHS) - 2 and len(set(replays)) == 2
    inputs = [[Steps(values.cuda(), mask.cuda()) for values, mask in batch(STREAMS, (most, 2))] for most in LENGTHS]
    outputs = [predictor.eval().predict(each) for each in inputs]
    assert len(set(replays)) == 4
    torch.testing.assert_close(outputs, [predictor(each) for each in inputs], atol=1e-4, rtol=1e-4)

    monkeypatch.setattr(Predictor, "replays", False)
    plain_losses, plain = trained(model, **still)
    torch.testing.assert_close(losses, plain_losses, atol=0, rtol=1e-3)
    torch.testing.assert_close(predictor.state_dict(), plain.state_dict(), atol=2e-4, rtol=1e-3)


@needs_card
@pytest.mark.parametrize("model", ["linmult", "pool"])
def test_a_replay_draws_the_dropout_that_the_work_would(model, monkeypatch, replays):
    """So a resumed run, which meets each shape anew, goes on as an unbroken one would."""
    losses, _ = trained(model, dropout=0.3, input_dropout=0.3)
    assert replays
    monkeypatch.setattr(replay, "_MOST_GRAPHS", 0)
    torch.testing.assert_close(losses, trained(model, dropout=0.3, input_dropout=0.3)[0], atol=0, rtol=1e-4)


@needs_card
def test_training_goes_on_without_graphs_when_one_does_not_fit(monkeypatch, replays):
    monkeypatch.setattr(gradients, "half_type", lambda device: None)
    expected, forward = trained("linmult")[0], Predictor.with_losses
    replays.clear()

    def cramped(self, *arguments):
        if replays and torch.cuda.is_current_stream_capturing():
            torch.empty(1 << 40, dtype=torch.uint8, device=CARD)
        return forward(self, *arguments)

    monkeypatch.setattr(Predictor, "with_losses", cramped)
    torch.testing.assert_close(trained("linmult")[0], expected, atol=0, rtol=1e-3)
    assert len(replays) == 1


def test_lengths_fall_into_few_usual_ones():
    def usual(*lengths):
        streams = [Steps(torch.ones(1, steps, 1), torch.ones(1, steps, dtype=torch.bool)) for steps in lengths]
        padded = replay.to_usual_lengths(streams)
        assert [int(stream.mask.sum()) for stream in padded] == list(lengths)
        return tuple(stream.mask.shape[1] for stream in padded)

    assert (usual(1500, 450, 60), usual(1, 16), usual(1024)) == ((1536, 512, 64), (16, 16), (1024,))
    assert len({usual(steps, steps * 3 // 10, 1 + steps // 25) for steps in range(100, 3000, 7)}) < 40
