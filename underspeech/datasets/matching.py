"""Which file in a folder is whose: TextGrids and imported features, named after a clip or after its recording."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path, PurePath
from typing import NamedTuple

from underspeech.clips import Clip
from underspeech.datasets.folders import files_under
from underspeech.errors import UserError
from underspeech.names import caseless_key, name_key

Parts = tuple[str, ...]  # the end of a path: folders, then a name without its suffix


class Match(NamedTuple):
    path: Path
    covers_recording: bool  # its times count from the recording's start, so it is cut to the clip's span


class NamedFiles:
    """Other clips affect a match only through `owners`, so a job that is given those matches as the planner did."""

    def __init__(self, folder: Path, suffix: str, owners: Iterable[str] = ()) -> None:
        self.owners = set(owners)  # the folders here that are named for a speaker, a source or a recording's folder
        self._folders: dict[Path, Parts] = {}  # between `folder` and each file, as written
        self._by_ending: dict[Parts, list[Path]] = {}
        for path in files_under(folder, (suffix,)):
            self._folders[path] = inner = path.parts[len(folder.parts) : -1]
            parts = _keys([*inner, path.stem])
            # `video/3.npy` also serves the clip `video_3`.
            for ending in {*_endings(parts), (name_key("_".join([*inner, path.stem])),)}:
                self._by_ending.setdefault(ending, []).append(path)
        self._folder_names = {caseless_key(name) for inner in set(self._folders.values()) for name in inner}

    def match(self, clip: Clip) -> Match | None:
        """By the clip's id, or else by as much of its recording's path as the folder repeats."""
        recording = PurePath(clip.media or "")
        stem, by_id = name_key(recording.stem), _keys(clip.id.split("/"))
        if by_id != (stem,) and (paths := self._by_ending.get(by_id)):
            path = self._closest(clip, paths)
            return Match(path, name_key(path.stem) == stem)
        for ending in _endings(_keys([*recording.parts[:-1], recording.stem])) if clip.media else ():
            if paths := [path for path in self._by_ending.get(ending, ()) if not self._is_anothers(clip, path)]:
                return Match(self._closest(clip, paths), True)
        return None

    def match_all(self, clips: Sequence[Clip]) -> dict[str, Match]:
        """By id, for the clips that have a file. Sets `owners`. Stops where a file would serve two recordings."""
        names = {name for clip in clips for name in (clip.speaker, clip.source, _parent_name(clip)) if name}
        self.owners = set(map(caseless_key, names)) & self._folder_names
        pairs = [(clip, match) for clip in clips if (match := self.match(clip))]
        refuse_shared((clip, str(match.path)) for clip, match in pairs)
        return {clip.id: match for clip, match in pairs}

    def _closest(self, clip: Clip, paths: list[Path]) -> Path:
        """Of files with one name, the one under most folders that are named in the clip's path, or for its speaker."""
        if len(paths) == 1:
            return paths[0]
        names = _folder_names(clip)
        shared = {path: len(names & set(map(caseless_key, self._folders[path]))) for path in paths}
        best, other, *_ = sorted(paths, key=lambda path: -shared[path])
        if shared[best] == shared[other]:
            raise UserError(
                f"Both {best} and {other} could belong to clip '{clip.id}'. "
                "Remove one, or lay the files out in folders named as the recordings' are."
            )
        return best

    def _is_anothers(self, clip: Clip, path: Path) -> bool:
        """`ben/take1.npy` is not for `anna/take1.mp4` if anna has a folder too, or ben has clips or such a file."""
        inner, recording = self._folders[path], Path(clip.media or "")
        folders, names = set(map(caseless_key, inner)), _folder_names(clip)
        if folders <= names:
            return False
        if (names & self._folder_names) - folders or (folders - names) & self.owners:
            return True
        beside = (above.joinpath(*inner[-depth:], recording.name) for depth, above in _ancestors(recording, len(inner)))
        return any(other != recording and os.path.exists(other) for other in beside)  # noqa: PTH110  (never raises)


def refuse_shared(claims: Iterable[tuple[Clip, str]]) -> None:
    """Each claim is a clip, and the file or entry that it would be read from. Only one recording's clips may share."""
    first_claims: dict[str, Clip] = {}
    for clip, name in claims:
        first = first_claims.setdefault(name, clip)
        if first.media != clip.media and _recording(first) != _recording(clip):
            raise UserError(
                f"{name} could belong to clip '{first.id}' ({first.media}) or to clip '{clip.id}' ({clip.media}). "
                "Name it after the clip's id, or put it in a folder named as the recording's is."
            )


def _recording(clip: Clip) -> str:
    """The same for a recording's video and its sound file."""
    return name_key(os.path.splitext(os.path.abspath(clip.media or "."))[0])  # noqa: PTH100, PTH122


def _ancestors(recording: Path, most: int) -> Iterable[tuple[int, Path]]:
    """The folders that lie 1, 2, ... above the recording's own."""
    return enumerate(recording.parents[1 : most + 1], start=1)


def _parent_name(clip: Clip) -> str:
    return os.path.basename(os.path.dirname(clip.media or ""))  # noqa: PTH119, PTH120  (speed)


def _folder_names(clip: Clip) -> set[str]:
    names = [*PurePath(clip.media or "").parts[:-1], *clip.id.split("/")[:-1], clip.speaker, clip.source]
    return {caseless_key(name) for name in names if name}


def _keys(parts: list[str]) -> Parts:
    return (*map(caseless_key, parts[:-1]), name_key(parts[-1]))


def _endings(parts: Parts) -> list[Parts]:
    """Longest first."""
    return [parts[index:] for index in range(len(parts))]
