"""The head of CR-Net, the Classification-Regression Network (Li et al. 2020)."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from train.layers.blocks import Output, Steps, StreamShape, mlp_head, present, read_out
from train.layers.dropout import Dropout
from train.layers.supervision import Supervised, Supervision
from train.models.comparison_settings import CRNetSettings

_QUARTILES = (0.25, 0.5, 0.75)
_LAST_BIN_WEIGHT = 4  # of the bins' loss, which grows to this over the epochs


class Branch(nn.Module):
    """A vector for each bin. Each output takes them in the shares that its bins' probabilities give."""

    def __init__(self, inputs: int, outputs: int, bins: int, settings: CRNetSettings) -> None:
        super().__init__()
        self.bins, width = bins, settings.width
        self.embed = nn.Sequential(nn.Linear(inputs, width), nn.ReLU())
        self.spread = nn.Sequential(Dropout(settings.dropout), nn.Linear(width, bins * width), nn.ReLU())
        self.classify = nn.Linear(bins * width, outputs * bins)

    def forward(self, stream: Steps) -> tuple[Tensor, Tensor]:
        """(batch, outputs, width) guided features and (batch, outputs, bins) logits; zeros if the stream is absent."""
        vectors = self.spread(read_out(Steps(self.embed(stream.values), stream.mask), "mean"))
        logits = self.classify(vectors).float().unflatten(-1, (-1, self.bins))
        guided = logits.softmax(-1) @ vectors.unflatten(-1, (self.bins, -1))
        has = present(stream)[:, None, None]
        return guided.float() * has, logits * has


def quartile_bins(signed: Tensor, known: Tensor) -> Tensor:
    """(clips, outputs). The highest label always gets the top bin, so that yes and no differ however many tie."""
    edges = signed.masked_fill(~known, torch.nan).nanquantile(signed.new_tensor(_QUARTILES), dim=0)
    highest = signed.masked_fill(~known, -torch.inf).amax(0)
    return ((signed > edges[:, None]) | (signed == highest)).sum(0)


class CRNet(Supervised):
    """Coarse bins of each label guide the features from which the label itself is predicted."""

    def __init__(self, streams: Sequence[StreamShape], outputs: int, settings: CRNetSettings) -> None:
        super().__init__()
        self.settings, bins = settings, len(settings.edges or _QUARTILES) + 1
        self.branches = nn.ModuleList(Branch(stream.width, outputs, bins, settings) for stream in streams)
        self.head = mlp_head(settings.width, settings.head_width, 1)  # the same for every output

    def forward(self, streams: Sequence[Steps], supervision: Supervision | None = None) -> Output:
        each = (branch(stream) for branch, stream in zip(self.branches, streams, strict=True))
        guided, logits = (torch.stack(parts).sum(0) for parts in zip(*each, strict=True))
        if not supervision:
            return Output(self.head(guided)[..., 0], {})

        clips, epoch, epochs = supervision.indices, supervision.epoch, supervision.epochs
        weight = _LAST_BIN_WEIGHT * epoch / (epochs + 1)
        if epoch <= self.settings.classify_first * epochs:
            # The branches learn only the bins at first. The head learns all the while, so that any epoch can be kept.
            guided, weight = guided.detach(), 1
        losses = -logits.log_softmax(-1).gather(-1, self._bins(supervision)[clips][..., None])[..., 0]
        return Output(self.head(guided)[..., 0], {"bins": weight * (losses * supervision.weights[clips]).mean()})

    def _bins(self, supervision: Supervision) -> Tensor:
        memory, labels = supervision.memory, supervision.labels
        if "bins" not in memory:
            if edges := self.settings.edges:
                memory["bins"] = (labels[..., None] >= labels.new_tensor(edges)).sum(-1)
            else:
                memory["bins"] = quartile_bins(supervision.signed, supervision.weights > 0)
        return memory["bins"]
