"""Planning the behaviour tables: which streams a dataset can give them."""

from extract.extractors import stream_entry
from underspeech.behaviour.plan import BehaviourPlan
from underspeech.datasets.folders import SOUND_SUFFIXES
from underspeech.errors import UserError
from underspeech.study.planner import Planner


def behaviour_streams(planner: Planner, dataset: str) -> list[str]:
    """A study of sound alone needs no MediaPipe, and one of text no stream at all."""
    clips = planner.dataset(dataset).dataset.clips
    streams = ["functionals", "fluency"] * any(clip.media or clip.audio for clip in clips)
    streams += ["expression"] * any(clip.media and not clip.media.lower().endswith(SOUND_SUFFIXES) for clip in clips)
    for name in streams:
        if stream_entry(planner.config, name, dataset)["extractor"] != name:
            raise UserError(f"config.yaml: the behaviour tables need the built-in stream '{name}'. Rename your own.")
    return streams


def plan_behaviour(planner: Planner, dataset: str) -> BehaviourPlan:
    streams = {name: planner.stream(dataset, name).stream_keys() for name in behaviour_streams(planner, dataset)}
    return BehaviourPlan.of(dataset, planner.dataset(dataset).dataset, streams)
