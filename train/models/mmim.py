"""MMIM, MultiModal InfoMax (Han et al. 2021)."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from train.layers.blocks import (
    FullPrecision,
    Output,
    Steps,
    StreamShape,
    covariance,
    in_float32,
    mean_over,
    mlp,
    present,
)
from train.layers.dropout import Dropout
from train.layers.summaries import MeanSummary, RecurrentSummary
from train.layers.supervision import Supervised, Supervision
from train.models.comparison_settings import MMIMSettings
from train.models.roles import anchor_and_partners

_RIDGE = 1e-3


@in_float32
def contrast(summaries: Tensor, predicted: Tensor, counts: Tensor) -> Tensor:
    """InfoNCE: the cross-entropy of finding, by cosine, each clip's prediction among the batch's."""
    cosines = functional.normalize(summaries, dim=-1) @ functional.normalize(predicted, dim=-1).mT
    return mean_over(cosines.masked_fill(~counts, -1e4).logsumexp(1) - cosines.diagonal(), counts)


@in_float32
def entropy(values: Tensor, signs: Tensor) -> Tensor:
    """Of a Gaussian for the positive clips and one for the negative, up to a constant; the mean over the outputs."""
    sides = torch.cat([signs > 0, signs < 0], 1).mT  # (2 x outputs, clips)
    ridged = covariance(values, sides) + _RIDGE * torch.eye(values.shape[1], device=values.device)
    return torch.linalg.slogdet(ridged).logabsdet.mean() / 2


class InformationBound(nn.Module):
    """Barber and Agakov's lower bound on what the text tells of another stream: a likelihood plus an entropy."""

    def __init__(self, text_width: int, width: int) -> None:
        super().__init__()
        self.mean, self.log_variance = mlp(text_width, width, width), mlp(text_width, width, width)
        self.narrow = nn.Sequential(nn.Linear(width, max(width // 4, 1)), nn.Tanh())

    def likelihood(self, text: Tensor, other: Tensor) -> Tensor:
        """Each clip's log-likelihood. The variance is bounded, or a constant summary would raise it without limit."""
        log_variance = self.log_variance(text).float().tanh()
        return -((other - self.mean(text)).square() / log_variance.exp() + log_variance).sum(-1) / 2


class MMIM(Supervised):
    """Plain fusion, trained so that the text predicts the other streams, and the fused vector predicts them all."""

    def __init__(self, streams: Sequence[StreamShape], outputs: int, settings: MMIMSettings) -> None:
        super().__init__()
        self.settings, narrow, width = settings, settings.recurrent_width, settings.width
        self.anchor, self.partners = anchor_and_partners(streams, settings.anchor)
        summaries = [
            MeanSummary(stream.width) if index == self.anchor else RecurrentSummary(stream.width, narrow, narrow, 0.0)
            for index, stream in enumerate(streams)
        ]
        self.summarise = nn.ModuleList(summaries)
        self.fuse = nn.Sequential(
            Dropout(settings.dropout),
            nn.Linear(sum(summary.width for summary in summaries), width),
            nn.Tanh(),
            nn.Linear(width, width),
            nn.Tanh(),
        )
        self.head = FullPrecision(nn.Linear(width, outputs))
        self.recover = nn.ModuleList(nn.Linear(width, summary.width) for summary in summaries)
        self.bounds = nn.ModuleList(InformationBound(streams[self.anchor].width, narrow) for _ in self.partners)

    def forward(self, streams: Sequence[Steps], supervision: Supervision | None = None) -> Output:
        summaries = [summarise(stream).float() for summarise, stream in zip(self.summarise, streams, strict=True)]
        fused = self.fuse(torch.cat(summaries, -1))
        if not supervision:
            return Output(self.head(fused), {})

        has, memory, bounds = list(map(present, streams)), supervision.memory, []
        contrasts = list(map(contrast, summaries, [recover(fused) for recover in self.recover], has))
        for bound, index in zip(self.bounds, self.partners, strict=True):
            assert isinstance(bound, InformationBound)
            likelihoods = bound.likelihood(summaries[self.anchor], summaries[index])
            # The entropy is estimated from this batch and the last.
            now = bound.narrow(summaries[index]).float(), supervision.signed[supervision.indices] * has[index][:, None]
            both = []
            for name, values in zip((f"values {index}", f"signs {index}"), now, strict=True):
                both.append(torch.cat([values, memory.get(name, values[:0])]))
                memory[name] = values.detach()
            bounds.append(mean_over(likelihoods, has[self.anchor] & has[index]) + entropy(*both))
        return Output(
            self.head(fused),
            {
                "contrast": self.settings.contrast_weight * torch.stack(contrasts).sum(),
                "information": -self.settings.information_weight * torch.stack(bounds).sum(),
            },
        )
