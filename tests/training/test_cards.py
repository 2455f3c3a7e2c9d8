"""Every architecture on devices that need no driver, so that a tensor on the wrong one fails."""

import pytest
import torch
from support.architectures import CONFIG, OTHERS, TINY, in_training, supervision_of
from support.card import CARD, SimulatedCard
from support.studies import feature_study
from torch._dispatch.python import enable_python_dispatcher
from torch._subclasses import FakeTensorMode

from train.layers import blocks, linear_attention, stacks
from train.layers.blocks import Steps, StreamShape
from train.models import ARCHITECTURES
from train.neural import batches, gradients, losses, model
from train.neural.predictor import Predictor
from train.recipe import recipe_for
from train.tasks import read_task

STREAMS = [StreamShape(kind, kind, 6, 5, kind == "text") for kind in ("text", "audio", "video")]
TASK = read_task({"task": "regression", "names": ["y", "z"], "deviations": [1, 2]})


@pytest.fixture(autouse=True)
def forget_tables():
    """Those made on a pretended device must not meet those of a real one."""
    tables = (blocks._sinusoids, linear_attention._same_head, losses.constants)
    for table in tables:
        table.cache_clear()
    yield
    for table in tables:
        table.cache_clear()


def loss_on(device, architecture):
    """Only the weights and the inputs are put on the device, so whatever a layer makes itself starts on the CPU."""
    recipe = recipe_for(CONFIG, architecture, None).changed(TINY | {"dropout": 0.1, "input_dropout": 0.1})
    with torch.device(device):
        predictor, labels = Predictor(recipe, STREAMS, 2), torch.zeros(3, 2)
        inputs = [Steps(torch.zeros(3, 5, 6), torch.ones(3, 5, dtype=torch.bool)) for _ in STREAMS]
    outputs, further = in_training(predictor, inputs, supervision_of(labels, epoch=2))
    return predictor, TASK.loss(outputs, labels, recipe) + sum(further.values())


def run_forwards(architecture):
    """The Python dispatcher spells out the GRU, whose CUDA kernels have no fake."""
    with FakeTensorMode(), torch.no_grad(), enable_python_dispatcher():
        assert loss_on("cuda", architecture)[1].is_cuda


def run_backwards(architecture, monkeypatch):
    """Autograd asks the driver for CUDA's streams, so here the fake tensors are on `meta`, which has no autocast."""
    autocast = torch.autocast
    monkeypatch.setattr(torch, "autocast", lambda kind, **options: autocast("cpu", **options))
    with FakeTensorMode(allow_non_fake_inputs=True):
        predictor, loss = loss_on("meta", architecture)
        loss.backward()
    assert all(weight.grad.device.type == "meta" for weight in predictor.parameters())


@pytest.mark.filterwarnings("ignore:Accessing the data pointer")  # nn.GRU does, in packing its weights
@pytest.mark.parametrize(
    "architecture",
    [name if name in (*OTHERS, "selfmm") else pytest.param(name, marks=pytest.mark.slow) for name in ARCHITECTURES],
)
def test_forwards_and_backwards_on_fake_tensors(architecture, monkeypatch):
    run_forwards(architecture)
    run_backwards(architecture, monkeypatch)


def test_a_table_left_on_the_cpu_fails(monkeypatch):
    monkeypatch.setattr(stacks, "add_positions", lambda values, interleaved: values + torch.zeros(values.shape[1:]))
    with pytest.raises(RuntimeError, match=r"two (different )?devices"):
        run_forwards("late")


def test_a_gradient_made_on_the_cpu_fails(monkeypatch):
    backward = linear_attention._Phi.backward
    stray = staticmethod(lambda context, gradient: backward(context, gradient * torch.ones(gradient.shape)))
    monkeypatch.setattr(linear_attention._Phi, "backward", stray)
    run_forwards("linmult")
    with pytest.raises(RuntimeError, match=r"two (different )?devices"):
        run_backwards("linmult", monkeypatch)


class TrainingCard(SimulatedCard):
    """The layers also ask whether a tensor is on the CPU."""

    def __torch_function__(self, function, types, arguments=(), named=None):
        if function == torch.Tensor.is_cpu.__get__:
            return not super().__torch_function__(torch.Tensor.is_cuda.__get__, types, arguments, named)
        return super().__torch_function__(function, types, arguments, named)


@pytest.mark.parametrize(("name", "task"), [("pool", "classification"), ("linmult", "regression")])
def test_a_whole_run_on_a_stand_in_for_a_card(folder, monkeypatch, name, task):
    feature_study(folder, task, 24)
    monkeypatch.setattr(gradients, "half_type", lambda device: None)
    folder.configure(device="cpu", train={"epochs": 1, "stream_dropout": 0, "dropout": 0, "input_dropout": 0})
    for stream in "av":
        folder.stream(stream)
    folder.result(f"{name}_v+a")
    pad = batches._pad
    monkeypatch.setattr(batches, "_pad", lambda clips, pinned: pad(clips, False))
    monkeypatch.setattr(Predictor, "replays", False)
    monkeypatch.setattr(model, "claim_device", lambda wanted: CARD)
    answers = {"_lazy_init": None, "get_device_name": "stand-in", "max_memory_allocated": 5 << 20}
    answers |= {"mem_get_info": (1 << 30, 2 << 30), "memory_reserved": 0, "memory_allocated": 0, "get_rng_state": None}
    for function, answer in answers.items():
        monkeypatch.setattr(torch.cuda, function, lambda *device, answer=answer: answer)
    with TrainingCard() as card:
        result = folder.result(f"{name}_a+v")
    assert card.operations > 100
    assert (result["provenance"]["device"], result["provenance"]["peak_gpu_memory_mb"]) == ("stand-in", 5)
    column = "p_low" if task == "classification" else "prediction"
    on_card, on_cpu = ([row[column] for row in folder.predictions(f"{name}_{order}")] for order in ("a+v", "v+a"))
    assert on_card == pytest.approx(on_cpu, rel=1e-3)
