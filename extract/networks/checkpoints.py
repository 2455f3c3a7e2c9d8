"""Reading the tensors of a published checkpoint, without running anything else that it names.

Training scripts save more than weights: fairseq adds its arguments, optimiser and meters, and FAb-Net's Python 2 script
its options and optimiser. torch's `weights_only` refuses a whole file for one object that it does not know.
"""

import pickle
import tarfile
import zipfile
from collections import OrderedDict
from collections.abc import Mapping, Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import torch
from torch import nn

from underspeech.errors import UserError, some

_ALLOWED = {
    ("collections", "OrderedDict"): OrderedDict,
    **{
        ("torch._utils", name): getattr(torch._utils, name)
        for name in ("_rebuild_tensor", "_rebuild_tensor_v2", "_rebuild_parameter")
    },
}


class _Ignored:
    """Stands in for every other class or function that a checkpoint names, and discards what it is given."""

    def _discard(*_: Any, **__: Any) -> None:
        pass

    __init__ = __call__ = __setstate__ = __setitem__ = append = extend = add = _discard


class _TensorUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        return _ALLOWED.get((module, name), _Ignored)

    def load(self) -> Any:
        # torch's loader of persistent ids also handles the source code of saved modules, which we leave unread.
        load_storage = getattr(self, "persistent_load", _Ignored)
        self.persistent_load = lambda saved: load_storage(saved) if saved[0] == "storage" else _Ignored  # type: ignore[method-assign]
        return super().load()


_PICKLE = SimpleNamespace(
    __name__=__name__, Unpickler=_TensorUnpickler, load=lambda file, **options: _TensorUnpickler(file, **options).load()
)


def load_into(network: nn.Module, path: Path, keys: Sequence[str]) -> nn.Module:
    """Fill all of `network` from the tensors that the file holds under one of `keys`."""
    content = _read(path)
    found = [content.get(key) for key in keys] if isinstance(content, Mapping) else []
    tensors = next((entry for entry in found if isinstance(entry, Mapping)), {})
    wanted = {name: value for name, value in network.state_dict().items() if not name.endswith("num_batches_tracked")}
    if wrong := [name for name, value in wanted.items() if not _fits(tensors.get(name), value)]:
        raise UserError(f"{path} is not the published checkpoint: it lacks {some(wrong, 2)}. Download it again.")
    network.load_state_dict({name: tensors[name] for name in wanted}, strict=False)
    return network


def _read(path: Path) -> Any:
    try:
        if _bypasses_unpickler(path):
            raise pickle.UnpicklingError("a TorchScript program or a tar archive")
        return torch.load(path, "cpu", _PICKLE, weights_only=False, encoding="latin1")
    except MemoryError:
        raise
    except Exception as error:  # a damaged pickle can raise nearly anything
        cause = str(error).strip().partition("\n")[0][:160] or type(error).__name__
        raise UserError(f"{path} is not a whole checkpoint ({cause}). Download it again.") from None


def _bypasses_unpickler(path: Path) -> bool:
    """torch hands these two formats to other loaders, which would run or unpack what they hold."""
    if not zipfile.is_zipfile(path):
        return tarfile.is_tarfile(path)
    with zipfile.ZipFile(path) as archive:
        return any(name.endswith("/constants.pkl") for name in archive.namelist())


def _fits(found: Any, wanted: torch.Tensor) -> bool:
    return isinstance(found, torch.Tensor) and found.shape == wanted.shape
