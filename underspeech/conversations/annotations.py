"""The user's own annotations of uncut recordings: which file is whose, and what they say together."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from underspeech.conversations.turns import Stretch, Timeline, Word, cut_turns, words_by_turn
from underspeech.datasets.folders import files_under
from underspeech.errors import UserError, some
from underspeech.formats.rttm import read_rttm
from underspeech.formats.subtitles import read_subtitles
from underspeech.formats.tiers import read_speech_tiers
from underspeech.formats.utterances import Utterance
from underspeech.names import caseless_key

_KINDS = {".eaf": "tiers", ".textgrid": "tiers", ".vtt": "subtitles", ".srt": "subtitles", ".rttm": "rttm"}
_RANKED = ("tiers", "subtitles", "rttm")
SUFFIXES = tuple(_KINDS)
_MOST_MEGABYTES = 50  # a day of speech, timed word by word, takes a few


class _File(NamedTuple):
    path: Path
    utterances: list[Utterance]

    @property
    def speakers(self) -> set[str | None]:
        return {utterance.speaker for utterance in self.utterances}


@dataclass
class Annotation:
    """Of one recording."""

    files: list[Path]
    turns: list[Utterance]  # in order. One without a speaker goes to the voice that is heard in it
    speech: list[Utterance]  # who speaks when; empty if the files do not say
    names: list[str] = field(init=False)  # by voice, in order of first speech

    def __post_init__(self) -> None:
        self.names = list(dict.fromkeys(utterance.speaker for utterance in self.speech if utterance.speaker))

    def voice_of(self, utterance: Utterance) -> int | None:
        return self.names.index(utterance.speaker) if utterance.speaker in self.names else None


@dataclass
class AnnotationReader:
    recordings: Mapping[str, Path]  # by name
    encoding: str
    tiers: Collection[str]
    longest_turn: float
    notes: list[str] = field(default_factory=list)

    def read(self, location: Path) -> dict[str, Annotation]:
        """By recording. `location` is a folder, or one file."""
        found = defaultdict(list)
        strays = []
        for path in files_under(location, SUFFIXES) if location.is_dir() else [location]:
            for name, owner, utterances in self._read_file(path):
                if not owner:
                    strays.append(name)
                elif utterances:
                    found[owner].append(_File(path, utterances))
        if strays:
            self.notes.append(f"annotations that are named after no recording are not read: {some(strays)}")
        return {name: self._combine(name, files) for name, files in found.items()}

    def _read_file(self, path: Path) -> Iterator[tuple[str, str | None, list[Utterance]]]:
        """For each recording in the file: how a note names it, our name for it (or None), and its utterances."""
        kind = _KINDS.get(path.suffix.lower())
        if not kind:
            raise UserError(f"`annotations` is {path}. Name a folder, or a file that ends in {some(SUFFIXES)}.")
        if path.stat().st_size > _MOST_MEGABYTES * 1e6:
            raise UserError(f"{path} is over {_MOST_MEGABYTES} MB, too much for an annotation. Move it away.")
        owner = self._owner(path.stem, path)
        if kind == "rttm":
            by_name = read_rttm(path, self.encoding)
            for name, utterances in by_name.items():
                named = owner if owner and len(by_name) == 1 else self._owner(name, path)
                yield f"'{name}' in {path.name}", named, utterances
        elif kind == "subtitles":
            yield path.name, owner, _checked(path, read_subtitles(path, self.encoding)) if owner else []
        elif owner or self._owner(re.sub(r"[-_ ][^-_ ]*$", "", path.stem), path):  # a file for each speaker: p01_doctor
            utterances = self._with_words(*read_speech_tiers(path, self.tiers))
            for speaker in {utterance.speaker or "" for utterance in utterances}:
                if not owner and speaker and caseless_key(path.stem).endswith(caseless_key(speaker)):
                    owner = self._owner(path.stem[: -len(speaker) - 1], path)
            yield path.name, owner, _checked(path, utterances)
        else:
            yield path.name, None, []

    def _owner(self, stem: str, path: Path) -> str | None:
        """`p01.en.vtt` and `p01.mp4.srt` are p01's too. Of recordings with one name, the one in the same folder."""
        while True:
            named = self._by_key.get(caseless_key(stem), [])
            if len(named) > 1:
                named = [name for name in named if self.recordings[name].parent.name == path.parent.name]
            stem, dot, ending = stem.rpartition(".")
            if named or not dot or ending.isdigit():
                return named[0] if len(named) == 1 else None

    @cached_property
    def _by_key(self) -> dict[str, list[str]]:
        names = defaultdict(list)
        for name, file in self.recordings.items():
            for key in {caseless_key(name), caseless_key(file.stem)}:
                names[key].append(name)
        return names

    def _with_words(self, utterances: list[Utterance], timed: list[Utterance]) -> list[Utterance]:
        """Timed words go into their speaker's utterances. A speaker who has none gets turns cut from the words."""
        everyone = list(dict.fromkeys(each.speaker for each in (*timed, *utterances)))
        spoken = [Stretch(everyone.index(each.speaker), each.start, each.end) for each in utterances]
        words = [Word(everyone.index(each.speaker), each.start, each.end, each.text or "") for each in timed]
        words_only = {word.voice for word in words} - {stretch.voice for stretch in spoken}
        speech = [*spoken, *(Stretch(*word[:3]) for word in words if word.voice in words_only)]
        turns = cut_turns(speech, words, self.longest_turn) if words_only else []
        cut = [turn for turn in turns if turn.voice in words_only]
        utterances = [*utterances, *(Utterance(turn.start, turn.end, everyone[turn.voice]) for turn in cut)]
        return [
            utterance._replace(
                text=" ".join(word.text for word in said) if said and utterance.text is None else utterance.text,
                words=tuple((word.text, word.start, word.end) for word in said),
            )
            for utterance, said in zip(utterances, words_by_turn([*spoken, *cut], words, reach=0), strict=True)
        ]

    def _combine(self, name: str, files: list[_File]) -> Annotation:
        """The first kind of file that has text gives the turns. If it names no speakers, another kind may."""
        by_kind = ([file for file in files if _KINDS[file.path.suffix.lower()] == kind] for kind in _RANKED)
        kinds = [_join(name, of_kind) for of_kind in by_kind if of_kind]
        written = next((kind for kind in kinds if any(each.text for each in _in_order(kind))), kinds[0])
        named = next((kind for kind in (written, *kinds) if any(each.speaker for each in _in_order(kind))), [])
        turns, speech = _in_order(written), [each for each in _in_order(named) if each.speaker]
        if named is written and (unnamed := [each for each in turns if not each.speaker]):
            turns = _named_or_written(speech, unnamed)
        used = list(dict.fromkeys(file.path for file in (*written, *named)))
        if unused := [file.path.name for kind in kinds for file in kind if file.path not in used]:
            self.notes.append(f"{some(unused)} is not read, because {used[0].name} comes first")
        return Annotation(used, turns, speech)


def _in_order(files: list[_File]) -> list[Utterance]:
    return sorted((each for file in files for each in file.utterances), key=lambda each: each[:2])


def _checked(path: Path, utterances: list[Utterance]) -> list[Utterance]:
    for start, end, *_ in utterances:
        if end < start:
            raise UserError(f"{path}: what begins at {start:g} s ends before that, at {end:g} s. Correct the times.")
    return utterances


def _join(name: str, files: list[_File]) -> list[_File]:
    """Files of one kind may each hold other speakers, or be the same thing saved twice."""
    kept: list[_File] = []
    for file in files:
        rival = next((other for other in kept if other.speakers & file.speakers), None)
        if not rival:
            kept.append(file)
        elif rival.utterances != file.utterances:
            raise UserError(f"{rival.path} and {file.path} both annotate '{name}', and differ. Move one away.")
    return kept


def _named_or_written(named: list[Utterance], unnamed: list[Utterance]) -> list[Utterance]:
    """One tier may say who speaks, and another what is said. If the speakers have their own text, that counts."""
    if not any(each.text for each in named):
        return unnamed if any(each.text for each in unnamed) else named
    timeline = Timeline([Stretch(0, each.start, each.end) for each in named])
    apart = [each for each in unnamed if each.text and timeline.shared(each.start, each.end).max() <= 0]
    return sorted([*named, *apart], key=lambda each: each[:2])
