"""Zoom saves one meeting several times over: as sound, in several views, and as each person's track."""

import re
from collections.abc import Sequence
from pathlib import Path

_CLOUD_VIEW = re.compile(r"(GMT\d{8}-\d{6}.*?)(?:_(gallery|gvo|avo|as))?_\d+x\d+")
_VIEWS = ("gvo", "gallery", None, "avo", "as")  # those that show everyone first, and the shared screen last
_LOCAL_VIDEO = re.compile(r"video\d{4,}|zoom_\d+")
_LOCAL_SOUND = re.compile(r"audio\d{4,}|audio_only(_\d+)?")
_TRACKS = "Audio Record"


def without_repeats(paths: Sequence[Path]) -> list[Path]:
    """Keeps the one file of each meeting that shows most, and all that is not Zoom's."""
    filmed = {path.parent for path in paths if _LOCAL_VIDEO.fullmatch(path.stem)}
    mixed = filmed | {path.parent for path in paths if _LOCAL_SOUND.fullmatch(path.stem)}
    views = {path: _VIEWS.index(view[2]) for path in paths if (view := _CLOUD_VIEW.fullmatch(path.stem))}
    best = {without_view(path): path for path in sorted(views, key=views.__getitem__, reverse=True)}

    def is_repeat(path: Path) -> bool:
        if path in views:
            return best[without_view(path)] != path
        if path.parent.name == _TRACKS:
            return path.parent.parent in mixed
        return path.parent in filmed and bool(_LOCAL_SOUND.fullmatch(path.stem))

    return [path for path in paths if not is_repeat(path)]


def without_view(path: Path) -> Path:
    """A cloud recording's video, named as its sound and its transcript are."""
    view = _CLOUD_VIEW.fullmatch(path.stem)
    return path.with_stem(view[1]) if view else path


def is_serial(name: str) -> bool:
    """Whether Zoom made the file's name up, so that only its folder tells whose meeting it is."""
    return bool(_LOCAL_VIDEO.fullmatch(name) or _LOCAL_SOUND.fullmatch(name))
