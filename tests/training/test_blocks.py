"""The fast paths against their plain definitions."""

import pytest
import torch
from support.card import needs_card
from torch.nn import functional

from train.layers.affine import Affine
from train.layers.attention import softmax_attention
from train.layers.blocks import Steps, add_positions, read_out
from train.layers.dropout import Dropout
from train.layers.linear_attention import linear_answers
from train.layers.stacks import CrossStacks, Stack, softmax_answers
from train.neural.losses import bell

DEVICES = ["cpu", pytest.param("cuda", marks=needs_card)]


def plain_attention(kind, queries, keys, values, mask, heads):
    """With the whole (queries, keys) matrix of each head."""
    queries, keys, values = (steps.unflatten(-1, (heads, -1)).transpose(1, 2) for steps in (queries, keys, values))
    if kind is linear_answers:
        weights = (functional.elu(queries) + 1) @ (functional.elu(keys) + 1).mT * mask[:, None, None]
        weights = weights / (weights.sum(-1, keepdim=True) + 1e-6)
    else:
        weights = (queries @ keys.mT / queries.shape[-1] ** 0.5).exp() * mask[:, None, None]
        weights = weights / weights.sum(-1, keepdim=True).clamp(min=1e-30)
    return (weights @ values).transpose(1, 2).flatten(2)


def plain_stack(stack, target, source=None):
    """Layer by layer, through the modules that hold the parameters."""
    states = add_positions(target.values, False)
    for layer in stack.layers:
        asking, attention = layer.attention_norm(states), layer.attention
        asked = layer.attention_norm(add_positions(source.values, False)) if source else asking
        parts = attention.query(asking), attention.key(asked), attention.value(asked)
        states = states + attention.output(plain_attention(stack.attend, *parts, (source or target).mask, stack.heads))
        states = states + layer.contract(layer.expand(layer.feed_norm(states)).relu())
    return stack.norm(states)


def unsettled(module):
    """Norms and biases start as ones and zeros, which would hide a mistake in folding them."""
    for weight in module.parameters():
        weight.data += 0.1 * torch.randn_like(weight)
    return module


def three_clips(steps, device, width=32):
    """A whole one, a short one, and one with no real step."""
    mask = torch.arange(steps, device=device) < torch.tensor([[steps], [4], [0]], device=device)
    return Steps(torch.randn(3, steps, width, device=device, requires_grad=True), mask)


def assert_same_with_gradients(ours, plain, inputs):
    torch.testing.assert_close(ours, plain, atol=2e-5, rtol=1e-4)
    push = torch.randn_like(ours)
    for one, other in zip(*(torch.autograd.grad(each, inputs, push) for each in (ours, plain)), strict=True):
        torch.testing.assert_close(one, other, atol=1e-4 * max(1, other.abs().max()), rtol=0)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(("queries", "keys", "heads"), [(7, 11, 8), (7, 11, 1), (1, 1, 8), (300, 1100, 4)])
def test_softmax_attention_equals_its_plain_form(device, queries, keys, heads):
    torch.manual_seed(0)
    parts = [three_clips(steps, device) for steps in (queries, keys, keys)]
    tensors, mask = [part.values for part in parts], parts[1].mask
    plain = plain_attention(softmax_answers, *tensors, mask, heads)
    assert_same_with_gradients(softmax_attention(*tensors, mask, heads), plain, tensors)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("kind", [linear_answers, softmax_answers])
@pytest.mark.parametrize(("steps", "of_sources", "heads"), [(7, (11, 5, 1), 8), (1, (9,), 1), (40, (), 4), (1, (), 8)])
def test_stacks_equal_their_plain_form(kind, device, steps, of_sources, heads):
    torch.manual_seed(0)
    target, *sources = (three_clips(count, device) for count in (steps, *of_sources))
    stacks = unsettled(CrossStacks(Stack(32, heads, 3, 0, kind) for _ in sources or [None])).to(device)
    ours = stacks(target, sources) if sources else stacks[0](target)
    plain = [plain_stack(stack, target, source) for stack, source in zip(stacks, sources or [None], strict=True)]
    inputs = [*(stream.values for stream in (target, *sources)), *stacks.parameters()]
    assert_same_with_gradients(ours.values, torch.cat(plain, -1), inputs)


def test_each_cross_modal_stack_has_its_own_dropout():
    torch.manual_seed(0)
    stack, target = Stack(32, 8, 1, 0.2, linear_answers), three_clips(9, "cpu")
    twins = CrossStacks([stack, stack])
    assert not torch.allclose(*twins(target, [target, target]).values.chunk(2, -1), atol=0.1)
    torch.testing.assert_close(*twins.eval()(target, [target, target]).values.chunk(2, -1))


@pytest.mark.parametrize("device", DEVICES)
def test_linear_attention_holds_at_ten_thousand_steps_in_bfloat16(device):
    torch.manual_seed(0)
    stack = unsettled(Stack(32, 2, 2, 0, linear_answers)).to(device)
    target, source = three_clips(50, device), three_clips(10_000, device)
    halved = stack(*(Steps(values.bfloat16(), mask) for values, mask in (target, source))).values
    assert halved.dtype == torch.bfloat16
    assert torch.cosine_similarity(halved.float(), plain_stack(stack, target, source), -1).min() > 0.9998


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
    values = torch.randn(1, 18, 6, requires_grad=True)
    torch.manual_seed(0)
    ours = dropout.between(*(Affine.of([[linear]]).by_layer()[0] for linear in (expand, contract)), values)
    torch.manual_seed(0)
    plain = contract(dropout(expand(values).relu()))
    assert_same_with_gradients(ours, plain, [values, *expand.parameters(), *contract.parameters()])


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
