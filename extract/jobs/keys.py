"""A key for each clip of a stream: a digest of everything its rows depend on, and of nothing else."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import compress
from typing import Any

from extract.context import Earlier
from extract.extractor import Extractor, Input
from extract.source import TRANSCRIPT
from underspeech.clips import Clip
from underspeech.hashes import FileHashes, digest, digest_text
from underspeech.store.entries import Entry, no_rows
from underspeech.words import has_characters

Unread = dict[str, Entry]  # by id, for clips known to have no rows without opening anything


def files_read(clip: Clip, extractor: Extractor) -> list[str]:
    return [*recordings_read(clip, extractor), *extractor.files(clip)]


def recordings_read(clip: Clip, extractor: Extractor) -> list[str]:
    return [path for kind in extractor.reads if kind in ("audio", "video") and (path := _recording(clip, kind))]


@dataclass
class _Facts:
    """One input of every clip, as text."""

    texts: list[str]
    unread: Unread = field(default_factory=dict)

    @cached_property
    def digest(self) -> str:
        return digest([self.texts, self.unread])


@dataclass
class Keys:
    _ids: _Facts
    _prefix: str  # the digest of the stream's extractor, settings and weights
    _versions: _Facts
    _inputs: list[_Facts]
    by_content: bool  # False where a key stands for an id alone, and so means nothing in another dataset

    @cached_property
    def by_id(self) -> dict[str, str]:
        parts = zip(*(facts.texts for facts in self._inputs), strict=True)
        return {
            clip: digest_text(self._prefix + version + "\0".join(part))
            for clip, version, part in zip(self._ids.texts, self._versions.texts, parts, strict=True)
        }

    @cached_property
    def unread(self) -> Unread:
        return {clip: entry for facts in self._inputs for clip, entry in facts.unread.items()}

    @property
    def made_of(self) -> list[str]:
        """Digests of all that decides the keys. Streams share most of them, so they are quicker than the keys."""
        return [self._prefix, *(facts.digest for facts in (self._ids, self._versions, *self._inputs))]


class KeyMaker:
    """Works out each input of a dataset's clips once, however many streams read it."""

    def __init__(self, clips: list[Clip], hashes: FileHashes) -> None:
        self._clips, self._hashes = clips, hashes
        self._facts: dict[Input, _Facts] = {}
        self._ids, self._unversioned = _Facts([clip.id for clip in clips]), _Facts([""] * len(clips))

    def keys(self, extractor: Extractor, basis: dict[str, Any], upstream: Mapping[str, Keys], earlier: Earlier) -> Keys:
        inputs = [self._input(kind) for kind in extractor.reads]
        if type(extractor).files is not Extractor.files:
            inputs.append(self._other_files(extractor))
        if type(extractor).passes_over is not Extractor.passes_over:
            reasons = {clip.id: extractor.passes_over(clip) or "" for clip in self._clips}
            passed = {clip: no_rows("empty", reason) for clip, reason in reasons.items() if reason}
            inputs.insert(0, _Facts(list(reasons.values()), passed))
        for role, keys in sorted(upstream.items()):
            needed = [role != TRANSCRIPT or clip.text is None for clip in self._clips]
            facts = _Facts([key if used else "" for key, used in zip(keys.by_id.values(), needed, strict=True)])
            if role not in extractor.optional_upstream:
                readers = {clip.id for clip in compress(self._clips, needed)}
                facts.unread = {
                    clip: entry for clip, entry in keys.unread.items() if clip in readers and entry["state"] == "failed"
                }
            inputs.append(facts)
        if extractor.context:
            inputs.append(self._context(earlier, upstream))
        versions = self._unversioned
        if type(extractor).version_for is not Extractor.version_for:
            versions = _Facts(list(map(extractor.version_for, self._clips)))
        by_content = bool(inputs) and all(keys.by_content for keys in upstream.values())
        return Keys(self._ids, digest(basis), versions, inputs or [self._ids], by_content)

    def _context(self, earlier: Earlier, upstream: Mapping[str, Keys]) -> _Facts:
        said = {
            clip.id: upstream[TRANSCRIPT].by_id[clip.id] if clip.text is None else text
            for clip, text in zip(self._clips, self._input("text").texts, strict=True)
        }
        return _Facts([" ".join(said[other.id] for other in earlier[clip.id]) for clip in self._clips])

    def _input(self, kind: Input) -> _Facts:
        if kind not in self._facts:
            if kind == "text":
                self._facts[kind] = _Facts(list(map(_text_of, self._clips)))
            elif kind == "timings":
                self._facts[kind] = _Facts([digest(clip.timings) if clip.timings else "" for clip in self._clips])
            elif kind == "language":
                self._facts[kind] = _Facts([clip.language or "" for clip in self._clips])
            elif kind == "speakers":
                self._facts[kind] = _Facts([digest([clip.speakers, clip.speech]) for clip in self._clips])
            elif kind == "cues":
                self._facts[kind] = _Facts([digest(clip.cues) for clip in self._clips])
            else:
                self._facts[kind] = self._recordings(kind)
        return self._facts[kind]

    def _recordings(self, kind: Input) -> _Facts:
        paths = [_recording(clip, kind) for clip in self._clips]
        self._hashes.learn(filter(None, paths))
        facts = _Facts([])
        for clip, path in zip(self._clips, paths, strict=True):
            content = self._hashes.of(path) if path else None
            if content is None:
                facts.unread[clip.id] = _missing(path) if path else no_rows("empty", "no media")
                facts.texts.append("missing" if path else "none")
                continue
            span = content if kind == "audio" and clip.audio else f"{content} {float(clip.start or 0)} {clip.end}"
            if kind == "video":
                span += f" {clip.crop}" + ("" if clip.face is None else f" {list(map(float, clip.face))}")
            elif clip.track or clip.channel:
                span += f" {clip.track} {clip.channel}"
            facts.texts.append(span)
        return facts

    def _other_files(self, extractor: Extractor) -> _Facts:
        paths = [extractor.files(clip) for clip in self._clips]
        self._hashes.learn(path for files in paths for path in files)
        facts = _Facts([])
        for clip, files in zip(self._clips, paths, strict=True):
            contents = [self._hashes.of(path) for path in files]
            if None in contents:
                facts.unread[clip.id] = _missing(files[contents.index(None)])
            # One file may hold many clips, so which clip it is matters too.
            facts.texts.append(f"{contents} {clip.id} {clip.source} {clip.span_in_source}")
        return facts


def _text_of(clip: Clip) -> str:
    """Chinese and Japanese are marked, since stores that took such a text for one word must be stale."""
    divided = " by character" if clip.text and has_characters(clip.text) else ""
    return repr(clip.text and digest_text(clip.text)) + (clip.language or "") + divided


def _recording(clip: Clip, kind: Input) -> str | None:
    return clip.audio or clip.media if kind == "audio" else clip.media


def _missing(path: str) -> Entry:
    return no_rows("failed", f"{path} is missing or unreadable. Put it there, or correct the path")
