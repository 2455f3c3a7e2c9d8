"""Reading the published checkpoints without running anything that they name."""

import argparse
import pickle
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from underspeech.errors import UserError, some

_SCALAR = np.float64(0).__reduce__()[0]  # how numpy rebuilds a scalar

# What training scripts saved beside the weights. fairseq's meters get empty stand-ins.
_HARMLESS: list[Any] = [
    argparse.Namespace,
    np.dtype,
    np.dtypes.Float32DType,
    np.dtypes.Float64DType,
    np.dtypes.Int64DType,
    _SCALAR,
    (_SCALAR, "numpy.core.multiarray.scalar"),
    *((type(name, (), {}), f"fairseq.meters.{name}") for name in ("AverageMeter", "TimeMeter", "StopwatchMeter")),
]


def load_into(network: nn.Module, path: Path, places: Sequence[str]) -> nn.Module:
    """Fill all of `network` from the tensors that the file holds under one of the keys `places`."""
    try:
        with torch.serialization.safe_globals(_HARMLESS):
            content = torch.load(path, map_location="cpu", weights_only=True, encoding="latin1")
    except (pickle.UnpicklingError, RuntimeError, EOFError, KeyError, IndexError) as error:
        cause = next((line.strip() for line in str(error).splitlines() if "GLOBAL" in line), type(error).__name__)
        raise UserError(f"{path} is not a checkpoint of plain tensors ({cause[:160]}). Download it again.") from None
    tensors: Any = next((content[place] for place in places if isinstance(content, Mapping) and place in content), {})
    wanted = {name: value for name, value in network.state_dict().items() if not name.endswith("num_batches_tracked")}
    if wrong := [name for name, value in wanted.items() if name not in tensors or tensors[name].shape != value.shape]:
        raise UserError(f"{path} is not the published checkpoint: it lacks {some(wrong, 2)}. Download it again.")
    network.load_state_dict({name: tensors[name] for name in wanted}, strict=False)
    return network
