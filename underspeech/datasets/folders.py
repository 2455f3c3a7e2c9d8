"""Finding files, however their archives were unpacked and their names were typed."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from underspeech.errors import UserError
from underspeech.names import name_key

VIDEO_SUFFIXES = (
    *(".3gp", ".asf", ".avi", ".flv", ".m2ts", ".m4v", ".mkv", ".mov", ".mp4"),
    *(".mpeg", ".mpg", ".mts", ".mxf", ".ogv", ".ts", ".webm", ".wmv"),
)
SOUND_SUFFIXES = (".aac", ".aif", ".aiff", ".flac", ".m4a", ".mka", ".mp3", ".oga", ".ogg", ".opus", ".wav", ".wma")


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


class PathFinder:
    """Finds the file that a typed path looks like.

    macOS stores an accent apart from its letter, and puts a narrow space into the names of screen recordings.
    """

    def __init__(self) -> None:
        self._listings: dict[Path, dict[str, list[str]]] = {}

    def find(self, typed: str) -> str:
        """`typed` itself if it exists, or if nothing looks like it."""
        if os.path.lexists(typed):
            return typed
        found = Path()
        for part in Path(typed).parts:
            names = [part] if os.path.lexists(found / part) else self._listing(found).get(name_key(part), [])
            if not names:
                return typed
            if len(names) > 1:
                raise UserError(f"{typed} could be {names[0]!a} or {names[1]!a} in {found}. Rename or remove one.")
            found /= names[0]
        return str(found)

    def _listing(self, folder: Path) -> dict[str, list[str]]:
        if folder not in self._listings:
            listing = self._listings[folder] = {}
            with suppress(OSError):
                for path in sorted(folder.iterdir()):
                    listing.setdefault(name_key(path.name), []).append(path.name)
        return self._listings[folder]


def find_path(typed: str) -> Path:
    """A path from the configuration."""
    return Path(PathFinder().find(os.path.expanduser(typed)))  # noqa: PTH111  (Path's raises for an unknown user)


def require_folder(folder: Path, what: str) -> Path:
    if not folder.is_dir():
        raise UserError(
            f"The folder {folder} does not exist (looked from {Path.cwd()}). "
            f"Put {what} there, or correct `path` in config.yaml."
        )
    return folder
