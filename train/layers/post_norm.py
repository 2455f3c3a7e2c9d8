"""BERT's post-norm layer (Devlin et al. 2019), which SSE-FT and an encoder's tail are made of."""

from torch import Tensor, nn
from torch.nn import functional

from train.layers.blocks import Attention, Steps
from train.layers.dropout import Dropout


class PostNormLayer(nn.Module):
    def __init__(
        self,
        width: int,
        source_width: int,
        heads: int,
        inner_width: int,
        dropout: float,
        attention_dropout: float = 0.0,
        epsilon: float = 1e-5,
    ) -> None:
        super().__init__()
        self.attention_dropout = attention_dropout
        self.attention = Attention(width, heads, source_width)
        self.expand, self.contract = nn.Linear(width, inner_width), nn.Linear(inner_width, width)
        self.attention_norm, self.feed_norm = nn.LayerNorm(width, epsilon), nn.LayerNorm(width, epsilon)
        self.dropout = Dropout(dropout)

    def forward(self, target: Tensor, source: Steps) -> Tensor:
        attended = self.attention(target, *source, dropout=self.attention_dropout * self.training)
        target = self.attention_norm(self.dropout.add_to(target, attended))
        return self.feed_norm(self.dropout.add_to(target, self.contract(functional.gelu(self.expand(target)))))
