"""Adding up what the clips' times, texts and streams say of each turn, and then of each person."""

import statistics
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence

from underspeech.behaviour.fluency import PAUSE_SECONDS
from underspeech.behaviour.turns import Turn, recording_of
from underspeech.clips import Clip
from underspeech.store.reader import Stream
from underspeech.words import count_words

_UNFILMED = ("no media", "no video track")  # an empty clip with any other reason was filmed, but shows no face


def add_up(parts: Iterable[Mapping[str, float]]) -> dict[str, float]:
    totals: Counter = Counter()
    for part in parts:
        totals.update(part)
    return dict(totals)


def is_backchannel(turn: Turn) -> bool:
    """Its sound is mostly someone else's, so no measure of the voice is taken from it."""
    return bool(turn.totals.get("backchannels"))


def turn_totals(turn: Turn, streams: Mapping[str, Stream]) -> dict[str, float]:
    clips = [_clip_totals(clip, streams, with_voice=not is_backchannel(turn)) for clip in turn.clips]
    totals = add_up(clips) | turn.totals
    pauses, between = [gap for gap in turn.gaps if gap >= PAUSE_SECONDS], sum(turn.gaps)
    gaps = {
        "pauses": len(pauses),
        "pause_seconds": sum(pauses),
        "sounding_seconds": between - sum(pauses),
        "heard_seconds": between,
        "text_seconds": between,
    }
    return add_up([totals, {name: value for name, value in gaps.items() if name in totals}])


def _clip_totals(clip: Clip, streams: Mapping[str, Stream], with_voice: bool) -> dict[str, float]:
    of_voice = _stored_totals(streams.get("fluency"), clip) if with_voice else {}
    totals = _stored_totals(streams.get("expression"), clip) | of_voice
    start, end = clip.span_in_source
    seconds = totals.get("heard_seconds") if end is None else round(end - (start or 0), 3)
    if (words := count_words(clip.text)) is not None:
        totals["words"] = words
    if seconds is not None:
        totals["talk_seconds"] = seconds
        if words is not None:
            totals |= {"timed_words": words, "text_seconds": seconds}
    if "expression" in streams:
        entry = streams["expression"].entry(clip.id)
        if entry["state"] == "empty" and entry["reason"] not in _UNFILMED:
            totals |= {"face_seconds": 0, "filmed_seconds": seconds or 0}
    return totals


def _stored_totals(stream: Stream | None, clip: Clip) -> dict[str, float]:
    return {} if stream is None else stream.entry(clip.id).get("notes", {}).get("totals", {})


def turns_by_person(turns: Sequence[Turn]) -> list[list[int]]:
    """The indices of each person's turns. Where nobody is named, a recording stands for one person."""
    people = defaultdict(list)
    for index, turn in enumerate(turns):
        clip = turn.clips[0]
        people[not clip.speaker, clip.speaker or recording_of(clip) or clip.id].append(index)
    return [people[person] for person in sorted(people)]


def person_totals(turns: Sequence[Turn], totals: Sequence[dict[str, float]], people: list[list[int]]) -> list[dict]:
    everybody = add_up(
        {str(turn.conversation): turn.totals["talk_seconds"]} for turn in turns if turn.conversation is not None
    )
    result = []
    for indices in people:
        summed = add_up(totals[index] for index in indices)
        if among_others := [turns[index] for index in indices if "turns" in totals[index]]:
            summed["conversation_seconds"] = sum(turn.totals["talk_seconds"] for turn in among_others)
            conversations = sorted({str(turn.conversation) for turn in among_others})
            summed["everybody_seconds"] = sum(everybody[conversation] for conversation in conversations)
        if delays := [turn.totals["delay_seconds"] for turn in among_others if "delay_seconds" in turn.totals]:
            summed["response_delay_median"] = statistics.median(delays)
        result.append(summed)
    return result
