"""What the page of an uncut recording shows: who speaks when, each face with its name, and the words."""

from typing import Any

from extract.faces.matching import match_faces
from underspeech.conversations.rows import PEOPLE, TURNS, stretches_of
from underspeech.errors import UserError
from underspeech.store.reader import open_keys
from underspeech.study.planner import Planner
from underspeech.study.running import build_streams


def recording_facts(planner: Planner, dataset: str, name: str) -> dict[str, Any]:
    clips = [clip for clip in planner.dataset(dataset).dataset.clips if clip.source == name]
    cutting = planner.cutting(dataset)
    conversation = (
        next((each for each in cutting.conversations if each.recording.id == name), None) if cutting else None
    )
    if not cutting or not conversation:
        raise UserError(f"The recording '{name}' has no turns. `underspeech status {dataset} {TURNS}` says why.")
    speech, people = stretches_of(conversation.voice_rows), None
    if plan := cutting.streams[TURNS].upstream.get(PEOPLE):
        build_streams(dataset, [] if plan.is_current else [PEOPLE])
        people = open_keys(plan.stream_keys([name])).outcome(name).rows
    turns = stretches_of(conversation.turns)
    # The labels may have given a participant another name than the recording's.
    speakers = {turn.voice: clip.speaker for turn, clip in zip(turns, clips, strict=True)}
    return {
        "voices": [(voice, speakers[voice.number]) for voice in conversation.voices],
        "why": conversation.why,
        "warnings": cutting.warnings_of(name),
        "turns": [(turn.voice, clip) for turn, clip in zip(turns, clips, strict=True)],
        "data": {
            "names": speakers,
            "speech": [(voice, round(start, 2), round(end, 2)) for voice, start, end in speech],
            "faces": [
                (seen.start, seen.end, seen.voice, *seen.box) for seen in match_faces(people, speech).sightings()
            ],
        },
    }
