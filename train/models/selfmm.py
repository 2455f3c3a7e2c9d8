"""Self-MM: self-supervised multi-task learning, with a label of its own for each stream (Yu et al. 2021)."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from train.layers.blocks import FullPrecision, Output, Steps, StreamShape, in_float32, mlp_head, present
from train.layers.dropout import Dropout
from train.layers.summaries import MeanSummary, RecurrentSummary
from train.layers.supervision import Supervised, Supervision
from train.models.comparison_settings import SelfMMSettings
from train.models.roles import roles_of

_EPSILON = 1e-8


class Head(nn.Module):
    def __init__(self, inputs: int, width: int, outputs: int, dropout: float) -> None:
        super().__init__()
        self.represent = FullPrecision(Dropout(dropout), nn.Linear(inputs, width), nn.ReLU())
        self.predict = mlp_head(width, width, outputs)

    def forward(self, summary: Tensor) -> tuple[Tensor, Tensor]:
        """The prediction, and the representation in which distances are measured."""
        features = self.represent(summary)
        return self.predict(features), features.detach()


@in_float32
def relative_distance(features: Tensor, stored: Tensor, labels: Tensor, weights: Tensor) -> Tensor:
    """(batch, outputs): how much nearer `features` are to the centre of the positive clips than of the negative.

    `stored`, `labels` and `weights` are of all training clips. NaN where a side has no clip.
    """
    positive, negative = (
        (features[:, None] - side.mT @ stored / side.sum(0)[:, None]).norm(dim=-1)
        for side in (weights * (labels > 0), weights * (labels < 0))
    )
    return (negative - positive) / (positive + _EPSILON)


def stream_labels(labels: Tensor, of_stream: Tensor, of_fusion: Tensor) -> Tensor:
    """The mean of a label scaled, and of a label shifted, by how the stream's distance differs from the fusion's."""
    return (labels * of_stream / (of_fusion + _EPSILON) + labels + of_stream - of_fusion) / 2


class SelfMM(Supervised):
    def __init__(self, streams: Sequence[StreamShape], outputs: int, settings: SelfMMSettings) -> None:
        super().__init__()
        roles, widths = roles_of(streams, settings.anchor), settings.widths
        summaries = [
            MeanSummary(stream.width)
            if role == "text"
            else RecurrentSummary(stream.width, 2 * widths[role], widths[role], 0.0)
            for stream, role in zip(streams, roles, strict=True)
        ]
        self.summarise = nn.ModuleList(summaries)
        self.head = Head(sum(summary.width for summary in summaries), settings.head_width, outputs, settings.dropout)
        self.stream_heads = nn.ModuleList(
            Head(summary.width, widths[role], outputs, settings.dropout)
            for summary, role in zip(summaries, roles, strict=True)
        )

    def forward(self, streams: Sequence[Steps], supervision: Supervision | None = None) -> Output:
        summaries = [summarise(stream).float() for summarise, stream in zip(self.summarise, streams, strict=True)]
        prediction, fused = self.head(torch.cat(summaries, -1))
        if not supervision:
            return Output(prediction, {})

        clips, given, epoch = supervision.indices, supervision.signed, supervision.epoch
        of_fusion = _measure_and_store("fusion", fused, present(*streams), given, supervision)
        losses = []
        for index, (head, summary, stream) in enumerate(zip(self.stream_heads, summaries, streams, strict=True)):
            predicted, features = head(summary)
            labels, has = supervision.memory.get(f"labels {index}", given), present(stream)
            old, weights = labels[clips], supervision.weights[clips] * has[:, None]
            # A stream is trained where its label differs from the given one, so not at all in the first epoch.
            losses.append((weights * (old - given[clips]).abs().tanh() * (predicted - old).abs()).mean())
            of_stream = _measure_and_store(str(index), features, has, labels, supervision)
            if epoch > 1:
                new = stream_labels(given[clips], of_stream, of_fusion).clamp(given.amin(0), given.amax(0))
                moved = torch.where(new.isnan() | (weights == 0), old, ((epoch - 1) * old + 2 * new) / (epoch + 1))
                supervision.memory[f"labels {index}"] = _with_rows(labels, clips, moved)
        return Output(prediction, {"streams": torch.stack(losses).sum()})


def _measure_and_store(name: str, features: Tensor, has: Tensor, labels: Tensor, supervision: Supervision) -> Tensor:
    """The batch's relative distances to the centres of the features that were stored before it."""
    memory, clips = supervision.memory, supervision.indices
    stored = memory.get(f"features {name}", features.new_zeros(len(labels), features.shape[1]))
    seen = memory.get(f"seen {name}", has.new_zeros(len(labels)))
    memory[f"features {name}"], memory[f"seen {name}"] = (
        _with_rows(stored, clips, features),
        _with_rows(seen, clips, has),
    )
    return relative_distance(features, stored, labels, supervision.weights * seen[:, None])


def _with_rows(table: Tensor, indices: list[int], rows: Tensor) -> Tensor:
    return table.index_copy(0, torch.tensor(indices, device=table.device), rows)
