"""Reading a downloaded pickle. It may name only what plain containers and numpy arrays need."""

import codecs
import collections
import importlib
import pickle
from pathlib import Path
from typing import Any

import numpy as np

from underspeech.errors import UserError


def _latin1(text: str, encoding: str) -> bytes:
    """How protocol 2 spells bytes."""
    if encoding != "latin1":
        raise pickle.UnpicklingError(f"it asks for the codec {encoding}")
    return codecs.encode(text, "latin1")


_ALLOWED: dict[tuple[str, str], Any] = {
    ("numpy", "dtype"): np.dtype,
    ("numpy", "ndarray"): np.ndarray,
    ("collections", "OrderedDict"): collections.OrderedDict,
    ("_codecs", "encode"): _latin1,
    **{
        (f"numpy.{core}.{module}", name): getattr(importlib.import_module(f"numpy._core.{module}"), name)
        for core in ("core", "_core")
        for module, name in (("multiarray", "scalar"), ("multiarray", "_reconstruct"), ("numeric", "_frombuffer"))
    },
}


class _Restricted(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if (module, name) not in _ALLOWED:
            raise pickle.UnpicklingError(
                f"it names {module}.{name}, and only numbers, text and numpy arrays are allowed"
            )
        return _ALLOWED[module, name]


def read_pickle(path: Path) -> Any:
    try:
        with path.open("rb") as file:
            return _Restricted(file, encoding="latin1").load()  # latin1 is how numpy reads Python 2's pickles
    except FileNotFoundError:
        raise UserError(f"{path} does not exist (looked from {Path.cwd()}). Correct `path` in config.yaml.") from None
    except (pickle.UnpicklingError, EOFError, ValueError, TypeError, IndexError, KeyError, AttributeError) as error:
        raise UserError(f"{path} was refused: {error}. Download it again from its publisher.") from None
