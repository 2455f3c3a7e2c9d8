"""The fast paths against their plain definitions."""

import pytest
import torch
from torch.nn import functional

from train.losses import bell
from train.models.attention import linear_attention, softmax_attention
from train.models.blocks import Steps, add_positions, read_out
from train.models.dropout import Dropout

CUDA = pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU"))


def by_definition(kind, queries, keys, values, mask, heads):
    """With the whole (queries, keys) matrix of each head."""
    queries, keys, values = (steps.unflatten(-1, (heads, -1)).transpose(1, 2) for steps in (queries, keys, values))
    if kind is linear_attention:
        weights = (functional.elu(queries) + 1) @ (functional.elu(keys) + 1).mT * mask[:, None, None]
        weights = weights / (weights.sum(-1, keepdim=True) + 1e-6)
    else:
        weights = (queries @ keys.mT / queries.shape[-1] ** 0.5).exp() * mask[:, None, None]
        weights = weights / weights.sum(-1, keepdim=True).clamp(min=1e-30)
    return (weights @ values).transpose(1, 2).flatten(2)


@pytest.mark.parametrize("device", ["cpu", CUDA])
@pytest.mark.parametrize("kind", [linear_attention, softmax_attention])
def test_attention_equals_its_quadratic_form(kind, device):
    torch.manual_seed(0)
    tensors = [torch.randn(3, steps, 32, device=device, requires_grad=True) for steps in (7, 11, 11)]
    mask = torch.arange(11, device=device) < torch.tensor([[11], [4], [0]], device=device)
    ours, plain = kind(*tensors, mask, 8), by_definition(kind, *tensors, mask, 8)
    torch.testing.assert_close(ours, plain, atol=1e-5, rtol=1e-4)
    push = torch.randn_like(ours)
    for one, other in zip(
        torch.autograd.grad(ours, tensors, push), torch.autograd.grad(plain, tensors, push), strict=True
    ):
        torch.testing.assert_close(one, other, atol=1e-5, rtol=1e-4)


@pytest.mark.parametrize("device", ["cpu", CUDA])
@pytest.mark.parametrize("half", [torch.float16, torch.bfloat16])
def test_linear_attention_holds_at_ten_thousand_steps_in_half_precision(half, device):
    torch.manual_seed(0)
    queries, keys, values = (torch.randn(2, 10_000, 32, device=device).to(half) for _ in range(3))
    values += 1
    mask = torch.tensor([[True], [False]], device=device).expand(2, 10_000)
    with torch.autocast(device, half):
        ours = linear_attention(queries, keys, values, mask, 2)
    assert ours.isfinite().all()
    exact = by_definition(linear_attention, queries[:, :50].double(), keys.double(), values.double(), mask, 2)
    torch.testing.assert_close(ours[:, :50].double(), exact, atol=0.01, rtol=0)


def test_dropout_drops_its_share_independently_and_keeps_the_mean():
    torch.manual_seed(0)
    dropout, ones = Dropout(0.2), torch.ones(200_001, 8, requires_grad=True)
    dropped = dropout.add_to(torch.zeros(()), ones)
    assert (dropped == 0).float().mean(0).tolist() == pytest.approx([0.2] * 8, abs=0.005)
    assert dropped.mean().item() == pytest.approx(1, abs=0.002)
    assert (torch.corrcoef(dropped.T) - torch.eye(8)).abs().max() < 0.01
    assert torch.equal(torch.autograd.grad(dropped.sum(), ones)[0], dropped)
    assert torch.equal(dropout.eval()(ones), ones)


def test_positions_follow_each_paper():
    zeros = torch.zeros(1, 3, 4)
    one, slow, two = torch.tensor(1.0), torch.tensor(1e-4), torch.tensor(2.0)
    torch.testing.assert_close(
        add_positions(zeros, False)[0, 0], torch.stack([one.sin(), slow.sin(), one.cos(), slow.cos()])
    )
    torch.testing.assert_close(
        add_positions(zeros, True)[0, 2], torch.stack([two.sin(), two.cos(), (two / 100).sin(), (two / 100).cos()])
    )


def test_readouts_use_real_steps_only():
    steps = Steps(torch.arange(4.0).expand(2, 4)[..., None], torch.tensor([[True, False, True, False], [False] * 4]))
    assert (read_out(steps, "mean").tolist(), read_out(steps, "last").tolist()) == ([[1], [0]], [[2], [0]])


def test_bell_loss_values():
    assert bell(torch.tensor([1.0, 9.0])).tolist() == pytest.approx([1.8461, 118.04], rel=1e-4)
