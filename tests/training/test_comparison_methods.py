"""What makes each comparison model that model."""

import math

import numpy as np
import pytest
import torch
from scipy import linalg, stats
from support.architectures import (
    AUDIO,
    TEXT,
    TINY,
    VIDEO,
    batch,
    build,
    in_training,
    influences,
    shapes,
    supervision_of,
)
from torch import nn

from train.layers.blocks import Steps
from train.models.crnet import quartile_bins
from train.models.iccn import total_correlation
from train.models.misa import moment_discrepancy, overlap
from train.models.mmim import contrast, entropy
from train.models.selfmm import relative_distance, stream_labels
from train.models.tfn import outer_product

STREAMS, EVERY = shapes(7, 5, 3), {TEXT, AUDIO, VIDEO}
close = torch.testing.assert_close


def tiny(model, outputs=1, streams=STREAMS, **changes):
    return build(model, streams, outputs, **TINY | changes)


def inputs_of(module):
    """A list that will hold the arguments of each call."""
    seen = []
    module.register_forward_pre_hook(lambda _, arguments: seen.append(arguments))
    return seen


def all_of(count):
    return torch.ones(count, dtype=torch.bool)


@pytest.mark.parametrize(
    ("model", "part", "expected"),
    [
        ("tfn", "summarise.each.1", {AUDIO}),
        ("mfn", "lstms.0", {TEXT}),  # the memory never feeds the LSTMs
        ("mfn", "keep", EVERY),
        ("raven", "subwords.0", {TEXT, AUDIO}),
        ("mctn", "head", {TEXT}),
        ("iccn", "interactions.1", {TEXT, VIDEO}),
        ("bbfn", "pairs.0", {TEXT, AUDIO}),
        ("bbfn", "pairs.1", {TEXT, VIDEO}),
        ("misa", "private.1", {AUDIO}),
        ("misa", "fuse", EVERY),
        ("almt", "text_layers.0", {TEXT}),
        ("almt", "hyper_layers.0", EVERY),
        ("crnet", "branches.2", {VIDEO}),
    ],
)
def test_which_streams_reach_which_part(model, part, expected):
    predictor = tiny(model, layers=2)
    assert influences(predictor, predictor.network.get_submodule(part), STREAMS) == expected


def test_tfns_tensor_holds_each_modality_and_every_product():
    network, inputs = tiny("tfn").network, batch(STREAMS)
    seen = inputs_of(network.fuse)
    network(inputs)
    text, audio, video = network.summarise(inputs)
    tensor = seen[0][0].view(2, 9, 9, 9)
    assert (tensor[:, 0, 0, 0] == 1).all() and audio[:, 1:].any()
    close([tensor[:, :, 0, 0], tensor[:, 0, :, 0]], [text, audio])
    close(tensor, torch.einsum("bi,bj,bk->bijk", text, audio, video))
    with torch.device("meta"):  # the paper's size, however many streams a modality has
        assert build("tfn", shapes(300, 74, 35, 512, 256)).network.fuse[1].in_features == 70_785


def test_lmf_is_a_linear_map_of_tfns_tensor():
    network, inputs = tiny("lmf", 2).network, batch(STREAMS)
    weights = torch.einsum("r,rio,rjo,rko->ijko", network.rank_weights[:, 0], *network.factors).flatten(0, 2)
    close(network(inputs), outer_product(network.summarise(inputs)) @ weights + network.bias)


def plain_lstm(ours):
    lstm = nn.LSTM(ours.input.in_features, ours.recur.in_features, batch_first=True)
    weights = ours.input.weight, ours.recur.weight, ours.input.bias, 0 * ours.input.bias
    lstm.load_state_dict(dict(zip(lstm.state_dict(), weights, strict=True)))
    return lstm


def test_mfn_attends_to_the_cells_before_and_after_each_step():
    network, inputs = tiny("mfn").network, batch(STREAMS, (3,))
    seen = inputs_of(network.attend)
    network(inputs)
    pairs = list(zip(map(plain_lstm, network.lstms), inputs, strict=True))
    cells = [lstm(steps.values[:, :count])[1][1][0] for count in (2, 3) for lstm, steps in pairs]
    close(seen[0][0][:, -1], torch.cat(cells, -1))


def test_marn_without_its_code_is_plain_lstms():
    network, inputs = tiny("marn").network, batch(STREAMS, (4,))
    seen = inputs_of(network.head)
    network(inputs)
    for lstm in network.lstms:
        nn.init.zeros_(lstm.shared.weight)
    network(inputs)
    plain = torch.cat(
        [plain_lstm(own)(steps.values)[0][:, -1] for own, steps in zip(network.lstms, inputs, strict=True)], -1
    )
    close(seen[1][0][:, :24], plain)
    assert not torch.allclose(seen[0][0][:, :24], plain, atol=1e-3)


def test_raven_shifts_a_word_within_bounds_by_the_order_of_its_own_frames():
    network, inputs = tiny("raven").network, batch(STREAMS, (6,))
    inputs[TEXT] = Steps(*(part[:, :3] for part in inputs[TEXT]))
    nn.init.normal_(network.shift.weight, std=100)
    seen, words = inputs_of(network.dropout), inputs[TEXT].values
    network(inputs).sum().backward()
    close((seen[0][0] - words).norm(dim=-1), 0.2 * words.norm(dim=-1))
    assert all(weight.grad.any() for weight in network.subwords.parameters())
    inputs[AUDIO] = Steps(inputs[AUDIO].values[:, [0, 1, 3, 2, 4, 5]], inputs[AUDIO].mask)  # no word's mean changes
    network(inputs)
    assert (seen[0][0] != seen[1][0]).any(-1).tolist() == [[False, True, False]]


def test_mctn_learns_from_every_stream_and_translates_video_back():
    predictor = tiny("mctn")
    inputs = [Steps(steps.values.requires_grad_(), steps.mask) for steps in batch(STREAMS)]
    encoded = inputs_of(predictor.network.cyclic.dropout)
    losses = predictor.network.train()(inputs).losses
    for name, expected in (("translation", [True, True, True]), ("cycle", [True, False, False])):
        gradients = torch.autograd.grad(losses[name], [own for own, _ in inputs], retain_graph=True, allow_unused=True)
        assert [gradient is not None for gradient in gradients] == expected
    assert encoded[1][0].any((0, 1)).tolist() == [True] * 3 + [False] * 4  # as wide as the video


def test_iccns_loss_is_the_sum_of_canonical_correlations():
    torch.manual_seed(0)
    one, other = torch.randn(2, 60, 3)
    assert total_correlation(one, one @ torch.randn(3, 3) + 5, all_of(60), 1e-9) == pytest.approx(3, abs=1e-3)
    angles = linalg.subspace_angles(*((view[:50] - view[:50].mean(0)).numpy() for view in (one, other)))
    assert total_correlation(one, other, torch.arange(60) < 50, 1e-9) == pytest.approx(np.cos(angles).sum(), abs=1e-4)
    assert in_training(tiny("iccn"), batch(STREAMS, [3] * 8), None).losses["correlation"] < 0


@pytest.mark.parametrize(
    ("widths", "expected"), [((7, 5), [2, 4, 6]), ((7, 5, 3), [1, 2, 3, 4, 5, 6, 7]), ((7, 5, 3, 4, 6), range(1, 8))]
)
def test_fmt_attends_within_every_subset_of_modalities(widths, expected):
    network = tiny("fmt", streams=shapes(*widths), widths={"text": 4, "audio": 2, "video": 1}).network
    attentions = network.layers[0].units[0].attentions
    assert sorted(attention.query.in_features for attention in attentions) == list(expected)


def test_bbfns_streams_do_not_mix_once_its_gates_are_shut():
    predictor = tiny("bbfn", layers=2)
    pair = predictor.network.pairs[0]
    assert influences(predictor, pair.sides[-1][0].feed_norm, STREAMS) == {TEXT, AUDIO}
    for layer in (layer for sides in pair.sides for layer in sides):
        nn.init.constant_(layer.retain.bias, 1e4)
        nn.init.constant_(layer.compound.bias, -1e4)
    assert influences(predictor, pair.sides[-1][0].feed_norm, STREAMS) == {TEXT}


def test_bbfns_separator_pushes_the_sides_apart():
    """With a reversed gradient, a step on the sides' weights would raise the separator's loss."""
    network, inputs = tiny("bbfn").network, batch(STREAMS)
    (before := network(inputs).losses["separation"]).backward()
    torch.optim.SGD(network.pairs[0].sides.parameters(), 1).step()
    assert network(inputs).losses["separation"] < before


def test_misas_losses():
    torch.manual_seed(0)
    one, other = torch.rand(2, 20, 4)
    expected = np.linalg.norm(one.mean(0) - other.mean(0)) + sum(
        np.linalg.norm(stats.moment(one.numpy(), order) - stats.moment(other.numpy(), order)) for order in range(2, 6)
    )
    assert moment_discrepancy(one, other, all_of(20)) == pytest.approx(expected, rel=1e-4)
    (same := moment_discrepancy(one.requires_grad_(), one.detach(), all_of(20))).backward()
    assert same == 0 and one.grad.isfinite().all()
    first, second = torch.tensor([[1.0, 1, -1, -1], [1, -1, 1, -1]])[..., None]
    assert overlap(first, second, all_of(4)) == pytest.approx(0)
    assert overlap(first, first, all_of(4)) == pytest.approx(16, rel=1e-4)


def test_self_mms_labels_follow_the_distances():
    labels, stored = torch.tensor([[1.0], [2], [-1], [0]]), torch.tensor([[0.0], [2], [5], [99]])
    assert relative_distance(torch.tensor([[2.0]]), stored, labels, torch.ones(4, 1)) == pytest.approx((3 - 1) / 1)
    close(stream_labels(labels, torch.tensor(0.7), torch.tensor(0.7)), labels)
    assert stream_labels(torch.tensor(2.0), torch.tensor(0.5), torch.tensor(1.0)) == pytest.approx((1 + 1.5) / 2)


@pytest.mark.parametrize("one_sided", [False, True])
def test_self_mm_trains_its_streams_only_once_their_labels_have_moved(one_sided):
    predictor, inputs, labels = tiny("selfmm"), batch(STREAMS, [3] * 6), torch.linspace(0.5 if one_sided else -3, 3, 6)
    supervision, losses = supervision_of(labels[:, None]), []
    for supervision.epoch in (1, 1, 2, 3):
        losses.append(in_training(predictor, inputs, supervision).losses["streams"].item())
    assert losses[:3] == [0, 0, 0] and (losses[3] == 0 if one_sided else losses[3] > 0)
    assert supervision.memory["labels 1"].abs().max() <= 3


def test_mmims_losses():
    torch.manual_seed(0)
    assert contrast(torch.ones(6, 3), torch.ones(6, 3), all_of(6)) == pytest.approx(math.log(6))
    assert contrast(torch.eye(6), torch.eye(6), torch.arange(6) < 4) == pytest.approx(math.log(math.e + 3) - 1)
    values, signs = torch.randn(40, 2), torch.tensor([1.0, -1, 1, 0]).repeat(10)
    sides = [stats.multivariate_normal(cov=np.cov(values[signs == sign].T)).entropy() for sign in (1, -1)]
    assert entropy(values, signs[:, None]) + math.log(2 * math.pi * math.e) == pytest.approx(np.mean(sides), abs=0.01)


def test_mmims_entropy_remembers_one_batch():
    predictor, supervision = tiny("mmim"), supervision_of(torch.tensor([[1.0], [-1], [1], [-1]]))
    inputs = batch(STREAMS, [3] * 4)
    first, second, third = (in_training(predictor, inputs, supervision).losses["information"] for _ in range(3))
    assert first != second == third


def test_almt_makes_eight_tokens_of_any_stream():
    embed = build("almt", STREAMS).network.embed[AUDIO]
    assert {embed(batch(STREAMS, (steps, 1))[AUDIO]).shape for steps in (1, 9, 40)} == {(2, 8, 128)}


def test_a_sure_bin_of_cr_net_takes_its_own_vector():
    branch, seen = tiny("crnet", 2).network.branches[AUDIO], []
    branch.spread.register_forward_hook(lambda _, __, output: seen.append(output.unflatten(-1, (4, -1))))
    branch.classify.bias.data = 1e4 * torch.eye(4)[[2, 0]].flatten()
    close(branch(batch(STREAMS)[AUDIO])[0], seen[0][:, [2, 0]])


def test_cr_nets_bins_and_stages():
    labels = torch.tensor([[0.0], [0.5], [0.65], [1]])
    predictor, inputs = tiny("crnet", edges=[0.5, 0.6, 0.7]), batch(STREAMS, [2] * 4)
    for epoch, guides in ((1, False), (2, True)):
        supervision = supervision_of(labels, epoch, epochs=10)
        in_training(predictor, inputs, supervision).values.sum().backward()
        assert (predictor.network.branches[0].classify.weight.grad is not None) == guides
    assert supervision.memory["bins"].flatten().tolist() == [0, 1, 2, 3]
    signed = torch.tensor([[*range(8)], [-1, *[1] * 7], [*[-1] * 7, 1]], dtype=torch.float32).T
    bins = quartile_bins(signed, torch.ones(8, 3, dtype=torch.bool)).T.tolist()
    assert bins == [[0, 0, 1, 1, 2, 2, 3, 3], [0, *[3] * 7], [*[0] * 7, 3]]
