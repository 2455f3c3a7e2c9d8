"""Which behaviour a column measures, told from its name."""

import re
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase

from underspeech.store.rows import Outcomes


def _units(*numbers: int) -> str:
    """Action units as OpenFace (AU01_r) and py-feat (AU01) name them."""
    return rf"AU0?({'|'.join(map(str, numbers))})(?!\d)"


# The first family that matches is the column's. A pattern matches at the start of the name or of a word in it, so it
# serves openSMILE's descriptors, their functionals, and summaries such as `mean_pitch` alike.
_FAMILIES = {
    family: re.compile(rf"(?<![a-z0-9])({pattern})", re.IGNORECASE)
    for family, pattern in {
        "head": r"pose_[TR][xyz]|head(?![a-z])|yaw(?![a-z])",
        "gaze": "gaze|eyeLook",
        "brows": f"brow(s?(?![a-z])|Down|Inner|Outer)|eyebrow|{_units(1, 2, 4)}",
        "eyes": f"eye|blink|{_units(5, 7, 43, 45, 46)}",
        "cheeks and nose": f"cheek|nose|{_units(6, 9, 11, 13)}",
        "mouth": f"mouth|jaw|smile|{_units(10, 12, *range(14, 29))}",
        "tempo": "loudnessPeaksPerSec|VoicedSegmentsPerSec|(Mean|Stddev)(Un)?voicedSegmentLength",
        "voice quality": "jitter|shimmer|HNR|logRelF0",
        "pitch": "F0(semitone|final|env|(?![a-z0-9]))|pitch",
        "loudness": "loudness|equivalentSoundLevel",
        "formants": "F[123](frequency|bandwidth|amplitude)",
        "spectrum": "alphaRatio|hammarberg|slope(U?V)?(0-500|500-1500)|spectral|mfcc",
    }.items()
}

# Names whose meaning depends on the stream's other columns: beside `yaw` and `roll`, `pitch` is an angle of the head.
_HEAD_ANGLES, _HEAD_POSITION = {"pitch", "yaw", "roll"}, {"x", "y", "z"}
_LANDMARKS = {f"{axis}_{point}" for axis in "xy" for point in range(68)}

_NUMBERED = re.compile(r"dim\d+")


def named_columns(stream: Outcomes) -> list[str]:
    """Empty for an embedding, and for a stream whose columns are only numbered (dim0, dim1, ...)."""
    return [] if stream.recipe["embeds"] or all(map(_NUMBERED.fullmatch, stream.columns)) else stream.columns


def families_of(columns: Sequence[str], given: Mapping[str, Sequence[str]]) -> list[str | None]:
    """The family of each of a stream's columns. `given` are the user's, as patterns with `*`, and come first."""
    names = {column.lower() for column in columns}
    by_context = dict.fromkeys(_HEAD_ANGLES | _HEAD_POSITION, "head") if names >= _HEAD_ANGLES else {}
    by_context |= dict.fromkeys(_LANDMARKS, "landmarks") if names >= _LANDMARKS else {}

    def family_of(column: str) -> str | None:
        users = (family for family, patterns in given.items() if any(is_match(column, each) for each in patterns))
        built_in = (family for family, pattern in _FAMILIES.items() if pattern.search(column))
        return next(users, None) or by_context.get(column.lower()) or next(built_in, None)

    return list(map(family_of, columns))


def is_match(column: str, pattern: str) -> bool:
    """A name such as `rate [Hz]` matches itself, although brackets have a meaning in patterns."""
    return column == pattern or fnmatchcase(column, pattern)
