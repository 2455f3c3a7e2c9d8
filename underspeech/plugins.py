"""Finding an extractor, layout or architecture by name: a built-in one, or `file.py:Class` of the user's."""

import ast
import importlib
import sys
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

from underspeech.errors import UserError, look_up
from underspeech.hashes import digest_text


def is_plugin(name: str) -> bool:
    return ".py:" in name


def find(kind: str, name: str, built_in: Mapping[str, str]) -> Any:
    """`built_in` maps names to `module:Class`, so that only what is used gets imported."""
    place, _, attribute = (name if is_plugin(name) else look_up(kind, name, built_in)).rpartition(":")
    module = _import_file(Path(place).resolve()) if is_plugin(name) else importlib.import_module(place)
    return look_up(f"name in {place}:", attribute, vars(module))


def code_digest(name: str) -> str:
    """Changes when the code in a user's file does, but not with its comments or layout."""
    path = Path(name.rpartition(":")[0])
    try:
        return digest_text(ast.unparse(ast.parse(_source(path))))
    except SyntaxError as error:
        raise UserError(f"{path}, line {error.lineno}: {error.msg}.") from None


def _source(path: Path) -> bytes:
    if not path.is_file():
        raise UserError(f"The configuration names {path}, which does not exist. Paths start at the working folder.")
    return path.read_bytes()


@cache
def _import_file(path: Path) -> ModuleType:
    module = ModuleType(f"underspeech_plugin_{digest_text(str(path))}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    source = _source(path)
    try:
        # Compiled from source: a cached .pyc would miss a same-length edit made within a second.
        exec(compile(source, path, "exec"), vars(module))
    except Exception as error:
        raise UserError(f"{path} cannot be imported: {type(error).__name__}: {error}.") from error
    return module
