"""ICCN, the Interaction Canonical Correlation Network (Sun et al. 2020)."""

from collections.abc import Sequence
from itertools import combinations

import torch
from torch import Tensor, nn

from train.layers.blocks import Output, Steps, StreamShape, covariance, mlp_head, present, read_out
from train.layers.recurrent import Recurrent, real_first, reordered
from train.models.comparison_settings import ICCNSettings
from train.models.roles import anchor_and_partners


def total_correlation(one: Tensor, other: Tensor, counts: Tensor, ridge: float) -> Tensor:
    """The sum of the canonical correlations of two (batch, k) views, over the clips that count (Andrew et al. 2013)."""
    k = one.shape[1]
    # In float64, which not every device has. A network that has diverged is left for the trainer to name.
    both = covariance(torch.cat([one, other], -1).cpu().double(), counts.cpu())
    ridged = both + ridge * torch.eye(2 * k, dtype=both.dtype, device=both.device)
    # Whitening by Cholesky factors gives the same singular values as by inverse roots, with a steadier gradient.
    first, second = (torch.linalg.cholesky_ex(block).L for block in (ridged[:k, :k], ridged[k:, k:]))
    whitened = torch.linalg.solve_triangular(first, both[:k, k:], upper=False)
    whitened = torch.linalg.solve_triangular(second, whitened.mT, upper=False)
    return torch.linalg.svdvals(whitened.nan_to_num(0, 0, 0)).sum().float().to(one.device)


class Interaction(nn.Module):
    """One stream as the text sees it: convolutions over the outer product of their summaries."""

    def __init__(self, inputs: int, settings: ICCNSettings) -> None:
        super().__init__()
        width, channels = settings.width, settings.channels
        self.local = nn.Conv1d(inputs, width, 3, padding=1)
        self.recurrent = Recurrent(width, width)
        self.convolve = nn.Sequential(
            *(
                layer
                for incoming in (1, channels)
                for layer in (nn.Conv2d(incoming, channels, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2, ceil_mode=True))
            ),
            nn.Flatten(),
            nn.Linear(channels * ((width + 3) // 4) ** 2, settings.components),
        )

    def forward(self, text: Tensor, stream: Steps) -> Tensor:
        values, mask = reordered(stream, real_first(stream.mask))
        summary = self.recurrent.last(Steps(self.local(values.mT).mT, mask))
        return self.convolve((text[:, :, None] * summary[:, None])[:, None]).float() * present(stream)[:, None]


class ICCN(nn.Module):
    """Text-based audio and text-based video are made to correlate, and the head reads them beside the text."""

    def __init__(self, streams: Sequence[StreamShape], outputs: int, settings: ICCNSettings) -> None:
        super().__init__()
        self.settings = settings
        self.anchor, self.partners = anchor_and_partners(streams, settings.anchor)
        text_width = streams[self.anchor].width
        self.project = nn.Linear(text_width, settings.width)
        self.interactions = nn.ModuleList(Interaction(streams[index].width, settings) for index in self.partners)
        joined = text_width + settings.components * len(self.partners)
        self.head = mlp_head(joined, settings.head_width, outputs, settings.dropout)

    def forward(self, streams: Sequence[Steps]) -> Output:
        text, others = read_out(streams[self.anchor], "mean"), [streams[index] for index in self.partners]
        narrow = self.project(text)
        views = [interact(narrow, other) for interact, other in zip(self.interactions, others, strict=True)]
        prediction = self.head(torch.cat([text, *views], -1))
        if not self.training:
            return Output(prediction, {})
        correlations = [
            total_correlation(one, other, has_one & has_other, self.settings.ridge)
            for (one, has_one), (other, has_other) in combinations(zip(views, map(present, others), strict=True), 2)
        ]
        return Output(prediction, {"correlation": -self.settings.correlation_weight * torch.stack(correlations).mean()})
