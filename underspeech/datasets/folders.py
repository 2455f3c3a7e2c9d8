"""Finding a download's files, however its archives were unpacked."""

import os
from collections.abc import Iterator
from pathlib import Path

from underspeech.errors import UserError


def files_under(folder: Path, suffixes: tuple[str, ...]) -> Iterator[Path]:
    """In a fixed order and through links, without the hidden copies that macOS leaves. `suffixes` in lower case."""
    seen = set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        if (real := os.path.realpath(parent)) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith(".") and name != "__MACOSX")
        here = Path(parent)
        yield from (
            here / name for name in sorted(names) if name.lower().endswith(suffixes) and not name.startswith(".")
        )


def require_folder(folder: Path, what: str) -> Path:
    if not folder.is_dir():
        raise UserError(
            f"The folder {folder} does not exist (looked from {Path.cwd()}). "
            f"Put {what} there, or correct `path` in config.yaml."
        )
    return folder
