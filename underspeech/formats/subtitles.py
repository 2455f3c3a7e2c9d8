"""SRT and WebVTT files, as subtitling tools, meeting software and speech recognisers save them."""

import html
import re
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from underspeech.errors import UserError
from underspeech.formats.cells import as_seconds
from underspeech.formats.text_files import read_text
from underspeech.formats.utterances import Utterance
from underspeech.names import tidy_name
from underspeech.words import split_words

_VOICE_TAG = re.compile(r"<v(?:\.[\w.-]+)?\s+([^>]+)>")
_MARKUP = re.compile(r"</?[a-zA-Z][^<>]*>|<[\d:.]+>|\{\\[^{}]*\}")
# `Anna Berg: …` as Zoom writes it, or `[SPEAKER_00]: …`.
_NAME = re.compile(r"(?:>>\s*)?\[?(\w[^:：\[\]!?]{0,40}?)\]?(?::\s+|：\s*)(?=\S)")
_NEW_SPEAKER = re.compile(r"^(?:[-–—]|>>)\s*(?=\D)")


class _Cue(NamedTuple):
    start: float
    end: float
    lines: list[str]


def read_subtitles(path: Path, encoding: str) -> list[Utterance]:
    """An utterance for each cue that has words, or for each speaker within it."""
    cues = _without_rolling(_read_cues(path, encoding))
    names = _prefixed_names(cues)
    utterances, speaker = [], None
    for cue in cues:
        parts = list(_parts(cue.lines, names))
        # Nothing says when the second speaker of a cue begins, so its time is shared by the length of the texts.
        start, rate = cue.start, (cue.end - cue.start) / max(sum(len(text) for _, text in parts), 1)
        for name, text in parts:
            speaker = name or speaker
            end = round(start + rate * len(text), 3)
            utterances.append(Utterance(start, end, speaker, text))
            start = end
    return [utterance for utterance in utterances if split_words(utterance.text or "")]


def _read_cues(path: Path, encoding: str) -> list[_Cue]:
    import pysubs2
    import webvtt

    content = "\n".join(read_text(path, encoding).strip().splitlines())
    try:
        if content.startswith("WEBVTT"):
            captions = webvtt.from_string(content).captions
            cues = [_Cue(as_seconds(cue.start) or 0, as_seconds(cue.end) or 0, cue.lines) for cue in captions]
        else:
            events = pysubs2.SSAFile.from_string(content, format_="srt", keep_html_tags=True)
            cues = [_Cue(event.start / 1000, event.end / 1000, event.text.split("\\N")) for event in events]
    except (webvtt.errors.MalformedFileError, webvtt.errors.MalformedCaptionError) as error:
        raise UserError(f"{path} is no WebVTT file ({error}). Save it again, or move it away.") from None
    # Both libraries pass over a cue whose times they cannot read.
    if len(cues) < (timed := len(re.findall(r"^.*\d\s*--?>\s*\d+:", content, re.MULTILINE))) or not cues:
        fault = f"the times of {timed - len(cues)} of its {timed} cues cannot be read" if timed else "it holds no cue"
        example = "00:01:02.500 --> 00:01:04.000" if content.startswith("WEBVTT") else "00:01:02,500 --> 00:01:04,000"
        raise UserError(f"{path}: {fault}. Write times like {example}, or move the file away.")
    return [cue._replace(lines=[line.strip() for line in cue.lines if _plain(line)]) for cue in cues]


def _plain(line: str) -> str:
    return " ".join(html.unescape(_MARKUP.sub("", line)).split())


def _without_rolling(cues: list[_Cue]) -> list[_Cue]:
    """Live captions show each line again above the next. Elsewhere, a repeated line was said twice."""
    cues = [cue for cue in cues if cue.lines]
    repeats = [_plain(before.lines[-1]) == _plain(cue.lines[0]) for before, cue in pairwise(cues)]
    rolled = sum(repeat and len(cue.lines) > 1 for repeat, cue in zip(repeats, cues[1:], strict=True))
    if not rolled or sum(repeats) < len(repeats) / 2:
        return cues
    return [cue._replace(lines=cue.lines[repeat:]) for repeat, cue in zip([False, *repeats], cues, strict=True)]


def _prefixed_names(cues: list[_Cue]) -> set[str]:
    """What stands before a colon is a name if the file begins with one and goes on using them."""
    spoken = [_NEW_SPEAKER.sub("", text) for cue in cues if cue.lines and split_words(text := _plain(cue.lines[0]))]
    found = Counter(match[1] for line in spoken if (match := _NAME.match(line)) and len(match[1].split()) <= 5)
    if not spoken or not _NAME.match(spoken[0]):
        return set()
    if found.total() >= 0.9 * len(spoken):
        return set(found)
    names = {name for name, count in found.items() if count > 1}
    return names if len(names) > 1 else set()


def _parts(lines: list[str], names: set[str]) -> Iterator[tuple[str | None, str]]:
    """A cue's text, divided wherever a voice tag, a name or a dialogue dash begins another speaker's."""
    speaker, said = None, list[str]()
    for piece in (piece for line in lines for piece in re.split(r"(?=<v[\s.])", line) if _plain(piece)):
        text, name = _plain(piece), (tag := _VOICE_TAG.search(piece)) and html.unescape(tag[1])
        if dash := _NEW_SPEAKER.match(text):
            text = text[dash.end() :]
        if (prefix := _NAME.match(text)) and prefix[1] in names:
            text, name = text[prefix.end() :], prefix[1]
        if said and (dash or (name and name != speaker)):
            yield speaker and tidy_name(speaker), " ".join(said)
            speaker, said = None, []
        speaker = name or speaker
        said.append(text)
    if said:
        yield speaker and tidy_name(speaker), " ".join(said)
