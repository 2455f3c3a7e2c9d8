"""What holds for all the comparison models, as networks by themselves."""

import pytest
import torch
from support.architectures import COMPARED, TINY, batch, build, in_training, shapes, supervision_of
from torch import nn

from train.layers.blocks import Steps, StreamShape
from train.layers.recurrent import Recurrent
from train.models import ARCHITECTURES
from train.models.roles import find_anchor, roles_of

SIGNED = torch.tensor([[1.0, -1], [-1, 2], [0.5, 1], [-2, -1]])


def sets_for(model):
    least = ARCHITECTURES[model].settings.least_streams
    return [(model, widths) for widths in ((7, 5, 3)[:least], (7, 5, 3, 4, 6))]


def padded(steps, more):
    """With steps that hold anything at all."""
    junk = (
        torch.tensor([1e9, torch.nan, -torch.inf])
        .repeat(more)[:more, None]
        .expand(len(steps.mask), -1, steps.values.shape[2])
    )
    return Steps(torch.cat([steps.values, junk], 1), nn.functional.pad(steps.mask, (0, more)))


@pytest.mark.parametrize(("model", "widths"), [case for model in COMPARED for case in sets_for(model)])
def test_padding_and_neighbours_change_nothing(model, widths):
    streams = shapes(*widths)
    predictor, inputs = build(model, streams, 2, **TINY), batch(streams, (6, 4, 4, 4))
    for index, clip in ((-1, 2), (0, 3)):  # one clip lacks the last stream, and one the anchor
        mask = inputs[index].mask.clone()
        mask[clip], mask[1, 1] = False, False
        inputs[index] = Steps(inputs[index].values, mask)
    longer = [padded(steps, 6) for steps in inputs]
    for clip, together in enumerate(predictor(longer)):
        length = 4 if clip else 6
        alone = [
            Steps(*(part[clip : clip + 1, : length if steps.mask[clip].any() else 1] for part in steps))
            for steps in inputs
        ]
        torch.testing.assert_close(predictor(alone)[0], together, atol=1e-5, rtol=1e-4)

    for module in predictor.modules():
        if isinstance(module, nn.TransformerEncoderLayer):  # its dropout is its own
            module.train = lambda mode: None
    short, long = (in_training(predictor, each, supervision_of(SIGNED, epoch=2)) for each in (inputs, longer))
    torch.testing.assert_close(short, long, atol=1e-5, rtol=1e-4)
    (long.values.sum() + sum(long.losses.values())).backward()
    assert all(weight.grad.isfinite().all() for weight in predictor.parameters())


@pytest.mark.parametrize("model", COMPARED)
def test_a_batch_that_lacks_a_stream_trains(model):
    streams = shapes(7, 5, 3)
    predictor = build(model, streams, 2, **TINY)
    for lacking in range(3):
        inputs = batch(streams, (3, 3, 2, 2))
        inputs[lacking] = Steps(inputs[lacking].values[:, :1], torch.zeros(4, 1, dtype=torch.bool))
        values, losses = in_training(predictor, inputs, supervision_of(SIGNED, epoch=2))
        (total := values.sum() + sum(losses.values())).backward()
        assert total.isfinite() and all(weight.grad.isfinite().all() for weight in predictor.parameters())


@pytest.mark.parametrize("model", COMPARED)
def test_it_learns_a_label_that_needs_two_streams(model):
    """The label is the product of the text's sign and the audio's; for MCTN, of two in the text. The video is noise."""

    def draw(count):
        first, second = torch.randint(2, (2, count, 1, 1)) * 2.0 - 1
        one, other = torch.tensor([[1.0, -1, 0, 0], [0, 0, 1, -1]])
        means = [first * one + second * other, 0, 0] if model == "mctn" else [first * one, second * other, 0]
        mask = torch.ones(count, 2, dtype=torch.bool)
        return [Steps(mean + 0.1 * torch.randn(count, 2, 4), mask) for mean in means], (first * second)[:, 0]

    # MISA's parts must be orthogonal over the batch, which takes more channels than it has clips.
    predictor = build(model, shapes(4, 4, 4), **TINY | {"word_frames": 1, "width": 64 if model == "misa" else 16})
    optimiser = torch.optim.Adam(predictor.parameters(), 0.003 if model in ("misa", "almt") else 0.01, fused=True)
    held_out, truth = draw(200)
    for step in range(300):
        inputs, labels = draw(32)
        values, losses = in_training(predictor, inputs, supervision_of(labels))
        optimiser.zero_grad()
        ((values - labels).square().mean() + sum(losses.values())).backward()
        optimiser.step()
        if step % 10 == 9 and (predictor.eval()(held_out).sign() == truth).float().mean() > 0.97:
            return
    pytest.fail("it did not learn")


@pytest.mark.parametrize("model", COMPARED)
def test_half_precision_predicts_and_trains_alike(model):
    streams = shapes(8, 5, 3)
    predictor, inputs, found = build(model, streams, 2, **TINY), batch(streams, (4, 3, 3, 2)), []
    for halve in (True, False):
        torch.manual_seed(0)
        with torch.autocast("cpu", torch.bfloat16, enabled=halve):
            values, losses = in_training(predictor, inputs, supervision_of(SIGNED))
        assert {loss.dtype for loss in losses.values()} <= {torch.float32}
        gradients = torch.autograd.grad(values.sum() + sum(losses.values()), [*predictor.parameters()])
        found.append((values, torch.cat([part.flatten() for part in gradients])))
    (halved, its_gradient), (whole, gradient) = found
    torch.testing.assert_close(halved, whole, atol=0.05, rtol=0)
    assert torch.cosine_similarity(its_gradient, gradient, dim=0) > 0.95


@pytest.mark.parametrize("kind", [nn.LSTM, nn.GRU])
def test_a_recurrent_layer_is_torchs_on_the_real_steps(kind):
    ours, theirs = Recurrent(3, 4, kind, both_ways=True), kind(3, 4, bidirectional=True)
    for layer, suffix in zip(ours.directions, ("", "_reverse"), strict=True):
        layer.load_state_dict({name: theirs.state_dict()[name + suffix] for name in layer.state_dict()})
    stream = Steps(torch.randn(1, 7, 3), torch.tensor([[0, 1, 1, 0, 1, 1, 0]], dtype=torch.bool))
    expected, last = theirs(stream.values[stream.mask])
    states, last = ours(stream), (last[0] if kind is nn.LSTM else last).reshape(1, -1)
    torch.testing.assert_close(states.values[stream.mask], expected)
    torch.testing.assert_close([ours.last(stream), ours.ends_of(states)], [last, last])
    assert not states.values[~stream.mask].any()


def test_what_takes_the_part_of_text():
    aus, egemaps = StreamShape("aus", "video", 1), StreamShape("egemaps", "audio", 1)
    speech, words = StreamShape("wav2vec2.words", "audio", 1, embeds=True), StreamShape("x", "text", 1)
    assert roles_of([aus, egemaps, speech, words], None) == ["video", "audio", "audio", "text"]
    assert roles_of([aus, egemaps, speech], None) == ["video", "audio", "text"]
    assert roles_of([aus, egemaps, speech], "video") == ["text", "audio", "audio"]
    assert (roles_of([aus, egemaps], None), find_anchor([aus, egemaps], None)) == (["video", "audio"], 1)
