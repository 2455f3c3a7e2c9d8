"""wav2vec large (Schneider et al. 2019). The modules are numbered as in fairseq's checkpoint."""

import math
from pathlib import Path

from torch import Tensor, nn

from extract.networks.checkpoints import load_into

WIDTH = 512
_ENCODER = [(10, 5), (8, 4), (4, 2), (4, 2), (4, 2), (1, 1), (1, 1)]  # kernel, stride
_AGGREGATOR_KERNELS = range(2, 14)


def _block(before: list[nn.Module], convolution: nn.Conv1d) -> nn.Sequential:
    # One group: the norm pools over channels and time, so padding or cutting a clip changes every row.
    return nn.Sequential(*before, convolution, nn.Identity(), nn.GroupNorm(1, WIDTH), nn.ReLU())


class _Layers(nn.Module):
    def __init__(self, blocks: list[nn.Sequential]) -> None:
        super().__init__()
        self.conv_layers = nn.ModuleList(blocks)


class Wav2VecNetwork(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.feature_extractor = _Layers(
            [
                _block([], nn.Conv1d(WIDTH if index else 1, WIDTH, kernel, stride, bias=False))
                for index, (kernel, stride) in enumerate(_ENCODER)
            ]
        )
        self.feature_aggregator = _Layers(
            [
                _block([nn.ReplicationPad1d((kernel - 1, 0))], nn.Conv1d(WIDTH, WIDTH, kernel))
                for kernel in _AGGREGATOR_KERNELS
            ]
        )

    def forward(self, samples: Tensor) -> Tensor:
        """(samples,) at 16 kHz to (rows, 512)."""
        steps = samples[None, None]
        for block in self.feature_extractor.conv_layers:
            steps = block(steps)
        steps = steps.abs().log1p()
        for block in self.feature_aggregator.conv_layers:
            steps = (steps + block(steps)) * math.sqrt(0.5)
        return steps[0].T


def load_wav2vec(checkpoint: Path) -> nn.Module:
    """fairseq keeps the tensors under `model`, and s3prl's conversion under `model_weight`."""
    return load_into(Wav2VecNetwork(), checkpoint, ("model", "model_weight"))
