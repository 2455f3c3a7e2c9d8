"""The fast paths against their plain definitions."""

import pytest
import torch
from torch.nn import functional

from train.layers.attention import linear_attention, softmax_attention
from train.layers.blocks import Steps, add_positions, read_out
from train.layers.dropout import Dropout
from train.neural.losses import bell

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
@pytest.mark.parametrize(("queries", "keys", "heads"), [(7, 11, 8), (7, 11, 1), (1, 1, 8), (300, 1100, 4)])
def test_attention_equals_its_quadratic_form(kind, device, queries, keys, heads):
    torch.manual_seed(0)
    tensors = [torch.randn(3, steps, 32, device=device, requires_grad=True) for steps in (queries, keys, keys)]
    mask = torch.arange(keys, device=device) < torch.tensor([[keys], [4], [0]], device=device)
    ours, plain = kind(*tensors, mask, heads), by_definition(kind, *tensors, mask, heads)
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
    dropped = dropout.add_to(torch.zeros_like(ones), ones)
    assert (dropped == 0).float().mean(0).tolist() == pytest.approx([0.2] * 8, abs=0.005)
    assert dropped.mean().item() == pytest.approx(1, abs=0.002)
    assert (torch.corrcoef(dropped.T) - torch.eye(8)).abs().max() < 0.01
    assert torch.equal(torch.autograd.grad(dropped.sum(), ones)[0], dropped)
    assert torch.equal(dropout.eval()(ones), ones)


def test_a_value_is_dropped_independently_from_step_to_step():
    torch.manual_seed(0)
    dropout = Dropout(0.2)
    dropped = torch.stack([dropout(torch.ones(50)) == 0 for _ in range(5000)]).float()
    assert dropped.mean(0).tolist() == pytest.approx([0.2] * 50, abs=0.025)
    assert (dropped[1:] * dropped[:-1]).mean().item() == pytest.approx(0.2**2, abs=0.003)


@pytest.mark.parametrize("training", [True, False])
def test_the_feed_forward_block_equals_its_plain_form(training):
    dropout, expand, contract = Dropout(0.3).train(training), torch.nn.Linear(6, 24), torch.nn.Linear(24, 6)
    values, push = torch.randn(2, 9, 6, requires_grad=True), torch.randn(2, 9, 6)
    found = []
    for block in (dropout.between, lambda expand, contract, values: contract(dropout(expand(values).relu()))):
        torch.manual_seed(0)
        outputs = block(expand, contract, values)
        found.append(
            [outputs, *torch.autograd.grad(outputs, [values, *expand.parameters(), *contract.parameters()], push)]
        )
    torch.testing.assert_close(*found)


def test_softmax_attention_holds_with_scores_that_would_overflow():
    torch.manual_seed(0)
    tensors = [(30 * torch.randn(2, 9, 8)).requires_grad_() for _ in range(3)]
    ours = softmax_attention(*tensors, torch.tensor([[True], [False]]).expand(2, 9), 2)
    heads = [tensor[:1].unflatten(-1, (2, 4)).transpose(1, 2) for tensor in tensors]
    plain = functional.scaled_dot_product_attention(*heads).transpose(1, 2).flatten(2)
    torch.testing.assert_close(ours[:1], plain, atol=0.01, rtol=0)
    assert all(gradient.isfinite().all() for gradient in torch.autograd.grad(ours.sum(), tensors))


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
