"""The architectures, by name. Each is a torch module built as `Class(streams, outputs, settings)`.

`streams` is a list of `blocks.StreamShape`. The module is called with one `blocks.Steps` for each, and returns
(batch, outputs); or a pair of that and further losses by name, each a scalar over the batch.
"""

from typing import NamedTuple

from train.models.settings import (
    HybridFusionSettings,
    LateFusionSettings,
    MulTSettings,
    NetworkSettings,
    PoolSettings,
    RoundRobinSettings,
    SSEFTSettings,
)


class Architecture(NamedTuple):
    module: str  # `module:Class`, so that only what is used gets imported
    settings: type[NetworkSettings]


ARCHITECTURES = {
    "linmult": Architecture("train.models.linmult:LinMulT", MulTSettings),
    "mult": Architecture("train.models.mult:MulT", MulTSettings),
    "sseft": Architecture("train.models.sseft:SSEFT", SSEFTSettings),
    "late": Architecture("train.models.lightweight:LateFusion", LateFusionSettings),
    "roundrobin": Architecture("train.models.lightweight:RoundRobin", RoundRobinSettings),
    "hybrid": Architecture("train.models.lightweight:HybridFusion", HybridFusionSettings),
    "pool": Architecture("train.models.pool:Pool", PoolSettings),
}

# These need no torch.
BASELINES = {
    "mean": "train.baselines:Constant",
    "linear": "train.baselines:Linear",
}
