import pytest
import torch
from support.architectures import AUDIO, CONFIG, OTHERS, TEXT, VIDEO, batch, build, influences, shapes
from support.card import needs_card

from train.layers.blocks import Steps
from train.layers.linear_attention import linear_answers
from train.layers.stacks import Stack
from train.models import ARCHITECTURES
from train.recipe import recipe_for
from underspeech import UserError

SMALL = {"layers": 1, "fusion_layers": 1, "inner_width": 16}


@pytest.mark.parametrize(
    ("model", "widths", "outputs", "changes", "expected"),
    [
        ("mult", (300, 74, 35), 1, {"width": 30, "heads": 5}, 1_073_731),
        ("linmult", (768, 25, 35), 1, {}, 1_232_449),
        ("linmult", (1024, 25, 35, 512, 256), 5, {}, 7_112_709),
        ("sseft", (1024, 512, 256), 1, {}, pytest.approx(42.7e6, abs=0.05e6)),
        ("sseft", (1024, 512, 256), 1, {"layers": 1, "fusion_layers": 1}, pytest.approx(23.2e6, abs=0.05e6)),
        ("late", (300, 74, 35), 1, {}, pytest.approx(0.49e6, abs=0.005e6)),
        ("roundrobin", (300, 74, 35), 1, {}, pytest.approx(0.52e6, abs=0.005e6)),
        ("hybrid", (300, 74, 35), 1, {}, pytest.approx(1.9e6, abs=0.05e6)),
    ],
)
def test_parameter_counts(model, widths, outputs, changes, expected):
    with torch.device("meta"):
        predictor = build(model, shapes(*widths, longest=(512, 935, 300, 1, 1)), outputs, **changes)
    assert sum(weight.numel() for weight in predictor.parameters()) == expected


@pytest.mark.parametrize(
    ("model", "part", "expected"),
    [
        ("mult", "within.2", {TEXT, AUDIO, VIDEO}),
        ("sseft", "summarise.1", {AUDIO}),
        ("sseft", "fuse.0.1.0", {TEXT, VIDEO}),
        ("late", "within.1", {AUDIO}),
        ("roundrobin", "cross.0", {TEXT, AUDIO}),
        ("roundrobin", "cross.1", {AUDIO, VIDEO}),
        ("roundrobin", "cross.2", {VIDEO, TEXT}),
        ("roundrobin-reversed", "cross.0", {TEXT, VIDEO}),
        ("hybrid", "together", {TEXT, AUDIO, VIDEO}),
        ("hybrid", "within.2", {VIDEO}),
        ("hybrid-early-ta", "together", {TEXT, AUDIO}),
        ("hybrid-late-va", "within.0", {AUDIO}),
        ("pool", "pools.1", {AUDIO}),
    ],
)
def test_which_streams_reach_which_branch(model, part, expected):
    streams = shapes(8, 5, 3)
    predictor = build(model, streams, **SMALL)
    assert influences(predictor, predictor.network.get_submodule(part), streams) == expected


@pytest.mark.parametrize(
    ("model", "branch", "source", "expected"),
    [("linmult", 1, 0, {AUDIO, TEXT}), ("linmult", 1, 1, {AUDIO, VIDEO}), ("linmult-video", 0, 0, {VIDEO, TEXT})],
)
def test_each_cross_modal_stack_reads_one_source(model, branch, source, expected):
    streams = shapes(8, 5, 3)
    predictor, tap = build(model, streams, **SMALL), torch.nn.Identity()

    def listen(module, inputs, output):
        tap(output.values.chunk(2, -1)[source])

    predictor.network.cross[branch].register_forward_hook(listen)
    assert influences(predictor, tap, streams) == expected


def test_sseft_multiplies_and_late_fusion_adds():
    streams = shapes(8, 4, 4)
    for model, parts, combine in (
        ("sseft", ["fuse.0.0.0", "fuse.0.1.0"], torch.prod),
        ("late", ["within.0", "within.1", "within.2"], torch.sum),
    ):
        network, seen = build(model, streams, **SMALL).network, []
        for part in parts:
            network.get_submodule(part).register_forward_hook(lambda _, __, output, seen=seen: seen.append(output))
        network.head.register_forward_pre_hook(lambda _, inputs, seen=seen: seen.append(inputs[0]))
        network(batch(streams, (5,)))
        expected = combine(torch.stack([(part.values if model == "late" else part).mean(1) for part in seen[:-1]]), 0)
        torch.testing.assert_close(seen[-1][:, : expected.shape[1]], expected)


def test_mult_is_linmult_but_for_the_attention():
    streams = shapes(8, 5, 3)
    assert (
        recipe_for(CONFIG, "mult", None).to_json() | {"architecture": "linmult"}
        == recipe_for(CONFIG, "linmult", None).to_json()
    )
    mult, linmult, inputs = build("mult", streams), build("linmult", streams), batch(streams)
    assert not torch.allclose(mult(inputs), linmult(inputs), atol=1e-3)
    for module in mult.modules():
        if isinstance(module, Stack):
            module.attend = linear_answers
    assert torch.equal(mult(inputs), linmult(inputs))


@pytest.mark.parametrize("widths", [(7,), (7, 5), (7, 5, 3, 4, 6)])
@pytest.mark.parametrize("model", [*OTHERS, "mult-aligned"])
def test_padding_and_neighbours_change_no_prediction(model, widths):
    streams = shapes(*widths)
    predictor = build(model, streams, 2, **SMALL, **({"readout": "last"} if model == "mult-aligned" else {}))
    together = batch(streams, (56, 6, 6))
    for steps in together:
        steps.values[1:, 6:] = torch.tensor([1e9, torch.nan, -torch.inf]).repeat(20)[:50, None]
    together[-1] = Steps(together[-1].values, together[-1].mask & torch.tensor([[True], [True], [False]]))
    whole = [Steps(steps.values[1:2, :6], steps.mask[1:2, :6]) for steps in together]
    lacking = [Steps(steps.values[2:, :6], steps.mask[2:, :6]) for steps in together[:-1]]
    lacking.append(Steps(torch.zeros(1, 1, widths[-1]), torch.zeros(1, 1, dtype=torch.bool)))
    outputs = predictor(together)
    torch.testing.assert_close(outputs[1:], torch.cat([predictor(whole), predictor(lacking)]), atol=1e-5, rtol=1e-4)
    predictor.train()(together).sum().backward()
    assert all(weight.grad.isfinite().all() for weight in predictor.parameters() if weight.grad is not None)


@pytest.mark.parametrize("model", OTHERS)
def test_it_learns_a_label_that_needs_two_streams(model):
    """The label is the product of two signs, so either stream alone says nothing."""

    def draw(count):
        signs = torch.randint(2, (2, count)) * 2 - 1
        inputs = [
            Steps(
                sign[:, None, None] * torch.tensor([1.0, -1, 1, 0]) + 0.3 * torch.randn(count, 3, 4),
                torch.ones(count, 3, dtype=torch.bool),
            )
            for sign in signs
        ]
        return inputs, (signs[0] == signs[1]).long()

    predictor = build(model, shapes(4, 4), 2, **SMALL, width=16, heads=2).train()
    optimiser = torch.optim.Adam(predictor.parameters(), 0.01)
    for _ in range(120 if model == "sseft" else 50):
        inputs, labels = draw(32)
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(predictor(inputs), labels).backward()
        optimiser.step()
    inputs, labels = draw(200)
    assert (predictor.eval()(inputs).argmax(1) == labels).float().mean() > 0.95


@pytest.mark.parametrize("model", OTHERS)
def test_half_precision_keeps_the_head_in_float32(model):
    streams = shapes(8, 5)
    predictor, inputs = build(model, streams, **SMALL), batch(streams)
    with torch.autocast("cpu", torch.bfloat16):
        halved = predictor.network(inputs)
    assert halved.dtype == torch.float32
    torch.testing.assert_close(halved, predictor.network(inputs), atol=0.05, rtol=0)


@pytest.mark.parametrize("model", OTHERS)
def test_half_precision_trains_in_the_same_direction(model):
    streams = shapes(8, 5)
    predictor, inputs = build(model, streams, **SMALL).train(), batch(streams)
    gradients = []
    for halve in (True, False):
        torch.manual_seed(0)
        with torch.autocast("cpu", torch.bfloat16, enabled=halve):
            outputs = predictor.network(inputs)
        gradients.append(
            torch.cat([part.flatten() for part in torch.autograd.grad(outputs.sum(), [*predictor.parameters()])])
        )
    assert torch.cosine_similarity(*gradients, dim=0) > 0.95


@needs_card
@pytest.mark.parametrize("model", ARCHITECTURES)
def test_cuda_gives_the_cpus_prediction(model):
    streams = shapes(8, 5, 3)
    predictor, inputs = build(model, streams), batch(streams)
    expected = predictor(inputs)
    outputs = predictor.cuda()([Steps(steps.values.cuda(), steps.mask.cuda()) for steps in inputs])
    torch.testing.assert_close(outputs.cpu(), expected, atol=2e-3, rtol=0)


def test_a_branch_that_the_set_lacks_is_named():
    with pytest.raises(UserError, match="`branches` names 'video'"):
        build("linmult-video", shapes(4, 4))


@pytest.mark.parametrize("kernel", [1, 4, 5])
def test_the_input_convolution_is_torchs_and_ignores_padding(kernel):
    streams = shapes(8, 5, 3)
    predictor = build("linmult", streams, kernels={"video": 2, "s2": kernel}, **SMALL)
    inputs = batch(streams)
    short = [Steps(steps.values[1:, :4], steps.mask[1:, :4]) for steps in inputs]
    torch.testing.assert_close(predictor(inputs)[1:], predictor(short))
    weight = predictor.network.project.each[VIDEO][1].weight.reshape(32, 3, kernel)
    expected = torch.nn.functional.conv1d(short[VIDEO].values.mT, weight, padding=kernel // 2).mT[:, :4]
    torch.testing.assert_close(predictor.network.project(short)[VIDEO].values, expected)
