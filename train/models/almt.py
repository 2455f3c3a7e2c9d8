"""ALMT, the Adaptive Language-guided Multimodal Transformer (Zhang et al. 2023)."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from train.layers.attention import softmax_attention
from train.layers.blocks import Attention, FullPrecision, Steps, StreamShape, learned_positions, present, with_start
from train.layers.dropout import Dropout
from train.models.comparison_settings import ALMTSettings
from train.models.roles import anchor_and_partners


def _all_real(values: Tensor) -> Steps:
    return Steps(values, values.new_ones(values.shape[:2], dtype=torch.bool))


class PreNormLayer(nn.Module):
    def __init__(self, settings: ALMTSettings) -> None:
        super().__init__()
        width, inner = settings.width, settings.inner_width
        self.target_norm, self.source_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        self.attention = Attention(width, settings.heads, head_width=settings.attention_width)
        self.feed = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, inner), nn.GELU(), nn.Linear(inner, width))
        self.dropout = Dropout(settings.dropout)

    def forward(self, target: Tensor, source: Steps) -> Tensor:
        attended = self.attention(self.target_norm(target), self.source_norm(source.values), source.mask)
        target = self.dropout.add_to(target, attended)
        return self.dropout.add_to(target, self.feed(target))


class Embedding(nn.Module):
    """Learned tokens attend to a stream, and then stand for it: (batch, tokens, width), whatever its length."""

    def __init__(self, stream: StreamShape, settings: ALMTSettings) -> None:
        super().__init__()
        self.project = nn.Linear(stream.width, settings.width)
        self.tokens = nn.Parameter(torch.zeros(settings.tokens, settings.width))
        self.positions = nn.Parameter(torch.randn(settings.tokens + stream.longest, settings.width))
        self.layer = PreNormLayer(settings)

    def forward(self, stream: Steps) -> Tensor:
        values, mask = with_start(Steps(self.project(stream.values), stream.mask), self.tokens)
        values = values + learned_positions(self.positions, mask.shape[1])
        return self.layer(values[:, : len(self.tokens)], Steps(values, mask))


class HyperLayer(nn.Module):
    """One scale of the text asks each other stream, and the answers are added to the hyper-modality."""

    def __init__(self, partners: int, settings: ALMTSettings) -> None:
        super().__init__()
        self.heads, width = settings.heads, settings.width
        inner = self.heads * max(settings.attention_width // 4, 1)
        self.norm, self.output = nn.LayerNorm(width), nn.Linear(inner, width)
        self.query = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, inner, bias=False))
        self.keys_and_values = nn.ModuleList(
            nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 2 * inner, bias=False)) for _ in range(partners)
        )
        self.dropout = Dropout(settings.dropout)

    def forward(self, hyper: Tensor, text: Tensor, others: Sequence[Steps]) -> Tensor:
        queries, answers = self.query(text), []
        for project, other in zip(self.keys_and_values, others, strict=True):
            keys, values = project(other.values).chunk(2, -1)
            answers.append(softmax_attention(queries, keys, values, other.mask, self.heads))
        return self.dropout.add_to(self.norm(hyper), self.output(torch.stack(answers).sum(0)))


class ALMT(nn.Module):
    def __init__(self, streams: Sequence[StreamShape], outputs: int, settings: ALMTSettings) -> None:
        super().__init__()
        tokens, width = settings.tokens, settings.width
        self.anchor, self.partners = anchor_and_partners(streams, settings.anchor)
        self.embed = nn.ModuleList(Embedding(stream, settings) for stream in streams)
        self.text_positions = nn.Parameter(torch.randn(tokens, width))
        self.text_layers = nn.ModuleList(PreNormLayer(settings) for _ in range(settings.layers - 1))
        self.hyper = nn.Parameter(torch.ones(tokens, width))
        self.hyper_layers = nn.ModuleList(HyperLayer(len(self.partners), settings) for _ in range(settings.layers))
        self.start = nn.Parameter(torch.zeros(1, width))
        self.fusion_positions = nn.Parameter(torch.randn(2, tokens + 1, width))
        self.fusion_layers = nn.ModuleList(PreNormLayer(settings) for _ in range(settings.fusion_layers))
        self.head = FullPrecision(nn.Linear(width, outputs))

    def forward(self, streams: Sequence[Steps]) -> Tensor:
        tokens = [embed(stream) for embed, stream in zip(self.embed, streams, strict=True)]
        others = [
            Steps(tokens[index], present(streams[index])[:, None].expand(-1, len(self.hyper)))
            for index in self.partners
        ]
        scales = [tokens[self.anchor] + self.text_positions]
        for layer in self.text_layers:
            scales.append(layer(scales[-1], _all_real(scales[-1])))
        hyper = self.hyper.expand_as(scales[0])
        for layer, scale in zip(self.hyper_layers, scales, strict=True):
            hyper = layer(hyper, scale, others)
        text, hyper = (
            with_start(_all_real(part), self.start).values + positions
            for part, positions in zip((scales[-1], hyper), self.fusion_positions, strict=True)
        )
        for layer in self.fusion_layers:
            text = layer(text, _all_real(hyper))
        return self.head(text[:, 0])
