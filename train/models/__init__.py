"""The architectures, by name. Each is a module built as `Class(streams, outputs, **settings)`.

`streams` is a list of `blocks.StreamShape`. The module is called with one `blocks.Steps` for each,
and returns (batch, outputs).
"""

ARCHITECTURES = {
    "linmult": "train.models.mult:LinMulT",
    "mult": "train.models.mult:MulT",
    "sseft": "train.models.sseft:SSEFT",
    "late": "train.models.lightweight:LateFusion",
    "roundrobin": "train.models.lightweight:RoundRobin",
    "hybrid": "train.models.lightweight:HybridFusion",
    "pool": "train.models.pool:Pool",
}

# These need no torch.
BASELINES = {
    "mean": "train.baselines:Constant",
    "linear": "train.baselines:Linear",
}
