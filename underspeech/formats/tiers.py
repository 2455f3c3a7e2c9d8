"""Which tiers of an ELAN file or a TextGrid hold speech, and whose."""

import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

from underspeech.errors import UserError, some
from underspeech.formats.textgrids import Timing, read_tiers
from underspeech.formats.utterances import Utterance
from underspeech.names import caseless_key, tidy_name
from underspeech.words import is_unknown_word, split_words


def _in_name(words: str) -> re.Pattern[str]:
    """One of the words, with the marks that join it to a speaker's name: `anna - words`, `words@anna`."""
    return re.compile(rf"[\W_]*(?<![^\W_])(?:{words})(?![^\W_])[\W_]*", re.IGNORECASE)


WORDS_IN_NAME = _in_name("words?|^ort-mau$")  # the second is WebMAUS's
_SPEECH = _in_name(r"speech|text|tx|trs|utt|utterances?|transcri\w*|ortho?\w*|sentences?|turns?|ipus?|default|silences")
_NOT_SPEECH = _in_name(
    r"phones?|phonemes?|syllables?|tones?|mau|kan|pos|gloss\w*|transl\w*|ft|gest\w*|gaze|head|hands?|face|smiles?|nods?"
    r"|comments?|notes?|cod(?:es?|ing)|topics?|tasks?|events?|noises?|emotions?"
)
_MARKUP = re.compile(r"</?[A-Z_]+/?>")  # such as <UNSURE>…</UNSURE>
_SILENCES = {"silent", "sil", "sp", "#", "<p:>"}
_UNWRITTEN = {"", "sounding", "speech", "x"}  # marks of speech that is not transcribed
_NO_WORDS = re.compile(r"0\s*\.|(?:xxx|yyy|www)\s*[.?!]?")  # CHAT's codes for a sound, and for what was not understood


class SpeechTier(NamedTuple):
    name: str
    participant: str | None
    intervals: list[Timing]
    is_coded: bool = False  # its labels come from a controlled vocabulary
    parent: str | None = None


def read_speech_tiers(path: Path, chosen: Collection[str]) -> tuple[list[Utterance], list[Utterance]]:
    """The utterances; and the words, an utterance each, of any tiers that time them. `chosen` overrules our choice."""
    if path.suffix.lower() == ".eaf":
        tiers = _elan_tiers(path)
    else:
        tiers = [SpeechTier(name, None, intervals) for name, intervals in read_tiers(path)]
    tiers = [tier for tier in tiers if tier.intervals]
    wanted = set(map(caseless_key, chosen))
    speech = [tier for tier in tiers if caseless_key(tier.name) in wanted] if chosen else _likely_speech(tiers)
    if tiers and not speech:
        names = some([f"'{tier.name}'" for tier in tiers], 12)
        raise UserError(f"{path}: which tiers hold the speech? List them in the dataset's `tiers`. It has {names}.")
    found: tuple[list[Utterance], list[Utterance]] = [], []
    owners: dict[tuple[str | None, bool], str] = {}
    for tier in speech:
        has_words = bool(WORDS_IN_NAME.search(tier.name)) and all(" " not in label for label, *_ in tier.intervals)
        if (other := owners.setdefault((_speaker_of(tier), has_words), tier.name)) != tier.name:
            raise UserError(
                f"{path}: the tiers '{other}' and '{tier.name}' seem to be of one person. "
                "List those that hold the speech in the dataset's `tiers`."
            )
        found[has_words].extend(_utterances(tier, has_words))
    return found


def _elan_tiers(path: Path) -> list[SpeechTier]:
    from pympi import Eaf

    try:
        document = Eaf(str(path), suppress_version_warning=True)
    except Exception as error:  # it raises nothing narrower
        raise UserError(f"{path} cannot be read as an ELAN file ({error}). Save it again from ELAN.") from None
    tiers = []
    for name in document.get_tier_names():
        about = document.get_parameters_for_tier(name)
        kind = document.linguistic_types.get(about.get("LINGUISTIC_TYPE_REF"), {})
        try:
            rows = document.get_annotation_data_for_tier(name)
        except KeyError:  # the library cannot follow a reference through a time subdivision; such tiers hold glosses
            continue
        timed = (row for row in rows if None not in row[:2])
        intervals = [((label or "").strip(), start / 1000, end / 1000) for start, end, label, *_ in timed]
        is_coded = bool(kind.get("CONTROLLED_VOCABULARY_REF"))
        tiers.append(SpeechTier(name, about.get("PARTICIPANT") or None, intervals, is_coded, about.get("PARENT_REF")))
    return tiers


def _likely_speech(tiers: list[SpeechTier]) -> list[SpeechTier]:
    tiers = [tier for tier in tiers if not tier.is_coded and not _NOT_SPEECH.search(tier.name)]
    # A top tier may only number the utterances, and leave their text to a tier that depends on it.
    written = {tier.parent: tier for tier in tiers if tier.parent and _SPEECH.search(tier.name)}
    top = [written.get(tier.name, tier) for tier in tiers if not tier.parent]
    if any(tier.participant for tier in top):
        top = [tier for tier in top if tier.participant]
    named = {_speaker_of(tier) for tier in top if _SPEECH.search(tier.name)}
    return [
        tier
        for tier in top
        if _speaker_of(tier) not in named or _SPEECH.search(tier.name) or WORDS_IN_NAME.search(tier.name)
    ]


def _speaker_of(tier: SpeechTier) -> str | None:
    return tidy_name(tier.participant or _SPEECH.sub("", WORDS_IN_NAME.sub("", tier.name))) or None


def _utterances(tier: SpeechTier, has_words: bool) -> Iterator[Utterance]:
    speaker = _speaker_of(tier)
    labels_are_names = caseless_key(tier.name) in ("speaker", "speakers", "who")
    for label, start, end in tier.intervals:
        if label.lower() in _SILENCES:
            continue
        if labels_are_names:
            yield Utterance(start, end, tidy_name(label) or None)
        elif has_words:
            if split_words(label) or is_unknown_word(label):
                yield Utterance(start, end, speaker, tidy_name(label))
        elif label.lower() in _UNWRITTEN:
            yield Utterance(start, end, speaker)
        else:
            yield Utterance(start, end, speaker, "" if _NO_WORDS.fullmatch(label) else _MARKUP.sub(" ", label))
