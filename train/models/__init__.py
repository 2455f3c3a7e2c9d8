"""The architectures, by name. Each is a torch module built as `Class(streams, outputs, settings)`.

`streams` is a list of `blocks.StreamShape`. The module is called with one `blocks.Steps` for each, and returns
(batch, outputs); or a pair of that and further losses by name, each a scalar over the batch.
"""

from typing import NamedTuple

import train.models.comparison_settings as compared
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
    # Whether it may run as a CUDA graph. Not if it keeps a memory between batches, or waits for a decomposition.
    replays: bool = True


ARCHITECTURES = {
    "linmult": Architecture("train.models.linmult:LinMulT", MulTSettings),
    "mult": Architecture("train.models.mult:MulT", MulTSettings),
    "sseft": Architecture("train.models.sseft:SSEFT", SSEFTSettings),
    "late": Architecture("train.models.lightweight:LateFusion", LateFusionSettings),
    "roundrobin": Architecture("train.models.lightweight:RoundRobin", RoundRobinSettings),
    "hybrid": Architecture("train.models.lightweight:HybridFusion", HybridFusionSettings),
    "pool": Architecture("train.models.pool:Pool", PoolSettings),
    "finetune": Architecture("train.models.pool:Pool", PoolSettings),  # its recipe has a `tail`
    # The comparison models (docs/comparison-models.md).
    "tfn": Architecture("train.models.tfn:TFN", compared.TFNSettings),
    "lmf": Architecture("train.models.lmf:LMF", compared.LMFSettings),
    "mfn": Architecture("train.models.mfn:MFN", compared.MFNSettings),
    "marn": Architecture("train.models.marn:MARN", compared.MARNSettings),
    "raven": Architecture("train.models.raven:RAVEN", compared.RAVENSettings),
    "mctn": Architecture("train.models.mctn:MCTN", compared.MCTNSettings),
    "iccn": Architecture("train.models.iccn:ICCN", compared.ICCNSettings, replays=False),
    "fmt": Architecture("train.models.fmt:FMT", compared.FMTSettings),
    "bbfn": Architecture("train.models.bbfn:BBFN", compared.BBFNSettings),
    "misa": Architecture("train.models.misa:MISA", compared.MISASettings),
    "selfmm": Architecture("train.models.selfmm:SelfMM", compared.SelfMMSettings, replays=False),
    "mmim": Architecture("train.models.mmim:MMIM", compared.MMIMSettings, replays=False),
    "almt": Architecture("train.models.almt:ALMT", compared.ALMTSettings),
    "crnet": Architecture("train.models.crnet:CRNet", compared.CRNetSettings, replays=False),
}

# These need no torch.
BASELINES = {
    "mean": "train.baselines:Constant",
    "linear": "train.baselines:Linear",
}
