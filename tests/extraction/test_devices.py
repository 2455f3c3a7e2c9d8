"""Neural extractors give the same rows on a CUDA card, or without one on a stand-in that refuses a wrong device."""

import numpy as np
import pytest
import torch
from support.card import CARD, SimulatedCard
from support.networks import extract_anew, write_tiny_dinov2, write_tiny_text_encoder, write_tiny_wav2vec2
from support.real_data import DEMO
from torch._subclasses import FakeTensorMode

from extract.networks import frozen, products
from extract.networks.half_precision import Halving
from extract.networks.products import FastLinear
from extract.networks.wav2vec import Wav2VecNetwork

TINY = {
    "wav2vec2": ("wav2vec2", lambda path: {"model": write_tiny_wav2vec2(path), "layer": 2}),
    "words": ("words", lambda path: {"model": write_tiny_wav2vec2(path)}),
    "frames": ("frames", lambda path: {"model": write_tiny_dinov2(path)}),
    "packed text": ("bert", lambda path: {"model": write_tiny_text_encoder(path, "roberta")}),
    "other text": ("bert", lambda path: {"model": write_tiny_text_encoder(path, "mpnet")}),
    "transcript": ("transcript", lambda path: {"model": "openai/whisper-tiny"}),
}


def use_card(monkeypatch):
    monkeypatch.setattr(frozen, "claim_device", lambda wanted: CARD)
    monkeypatch.setattr(frozen, "half_type", lambda device: torch.bfloat16)
    monkeypatch.setattr(frozen, "set_precision", lambda precision, device: None)  # it would outlast the test
    monkeypatch.setattr(torch.cuda, "_lazy_init", lambda: None)
    return SimulatedCard()


def assert_same_on_the_card(folder, monkeypatch, name):
    clip = {"id": "a", "media": DEMO / "s01-1.mp4", "end": 1, **({} if name == "transcript" else {"text": "It was"})}
    folder.table([clip])
    folder.configure(device="cpu")
    expected = folder.stream(name)["a"]
    if torch.cuda.is_available():
        folder.configure(device="cuda")
        before = torch.cuda.memory_stats().get("allocation.all.allocated", 0)
        rows = extract_anew(folder, name)["a"]
        assert torch.cuda.memory_stats()["allocation.all.allocated"] > before + 20
    else:
        with use_card(monkeypatch) as card:
            rows = extract_anew(folder, name)["a"]
        assert card.operations > 20
    assert rows.words == expected.words
    np.testing.assert_allclose(rows.data, expected.data, atol=0.03, rtol=0.03)


@pytest.mark.parametrize("precision", ["fast", pytest.param("exact", marks=pytest.mark.slow)])
@pytest.mark.parametrize("case", TINY)
def test_hub_extractors_run_on_a_card(folder, monkeypatch, case, precision):
    name, settings = TINY[case]
    if name not in ("words", "transcript"):
        monkeypatch.setattr(frozen, "halving_for", lambda network, deepest: Halving(first=2, deepest=2))
    folder.configure(precision=precision, streams={name: settings(folder / "tiny")})
    assert_same_on_the_card(folder, monkeypatch, name)


@pytest.mark.parametrize("name", ["wav2vec", "fabnet"])
def test_the_papers_networks_run_on_a_card(folder, monkeypatch, landmarker, seeded_weights, name):
    for file in seeded_weights.iterdir():
        folder.link(f"weights/{file.name}", file)
    folder.configure(streams={"fabnet": {"fps": 2}})
    assert_same_on_the_card(folder, monkeypatch, name)


def test_a_tensor_left_on_the_cpu_fails(folder, monkeypatch):
    monkeypatch.setattr(Wav2VecNetwork, "forward", lambda self, samples: samples[:512][None] * torch.ones(512))
    folder.configure(device="cpu")
    runtime = folder.planner().config.runtime
    samples = np.zeros(512, np.float32)
    assert frozen.Frozen(Wav2VecNetwork(), runtime)(samples=samples).shape == (1, 512)
    with use_card(monkeypatch), pytest.raises(RuntimeError, match="two devices"):
        frozen.Frozen(Wav2VecNetwork(), runtime)(samples=samples)


def test_weights_left_on_the_cpu_fail_their_stream(folder, monkeypatch):
    """The mistake of preparing the products before the network has moved."""
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(products, "prefers_onednn", lambda device: False)  # it has an error of its own
    build = FastLinear.__init__
    monkeypatch.setattr(FastLinear, "__init__", lambda self, linear, *more: build(self, linear.cpu(), *more))
    folder.configure(streams={"bert": {"model": write_tiny_text_encoder(folder / "tiny", "bert")}})
    with pytest.raises(RuntimeError, match="two devices"):
        assert_same_on_the_card(folder, monkeypatch, "bert")


@pytest.mark.parametrize(
    "operation",
    [
        lambda there, here: there + here,
        lambda there, here: there + here.sum(),
        lambda there, here: there @ here.to(there.device),
        lambda there, here: torch.cat([there, here]),
        lambda there, here: torch.nn.functional.linear(there, here),
        lambda there, here: there[torch.arange(2)] + torch.ones_like(there),
        lambda there, here: there.T.double() + torch.ones(2),
        lambda there, here: there.cpu() + here,
    ],
)
def test_the_stand_in_refuses_what_torchs_fake_cuda_tensors_refuse(monkeypatch, operation):
    def device_after(mode):
        with mode:
            try:
                return operation(torch.ones(2, 2, device=CARD), torch.ones(2, 2)).device
            except RuntimeError as error:
                assert "devices" in str(error)
                return None

    assert device_after(FakeTensorMode()) == device_after(use_card(monkeypatch))
