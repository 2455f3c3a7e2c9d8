"""Planning the behaviour tables: which streams a dataset can give them."""

from extract.extractors import stream_entry
from underspeech.behaviour.plan import BehaviourPlan
from underspeech.datasets.folders import SOUND_SUFFIXES
from underspeech.errors import UserError
from underspeech.study.study import Study


def behaviour_streams(study: Study, dataset: str) -> list[str]:
    """A study of sound alone needs no MediaPipe, and one of text no stream at all."""
    clips = study.dataset(dataset).dataset.clips
    streams = ["functionals", "fluency"] * any(clip.media or clip.audio for clip in clips)
    streams += ["expression"] * any(clip.media and not clip.media.lower().endswith(SOUND_SUFFIXES) for clip in clips)
    for name in streams:
        if stream_entry(study.config, name, dataset)["extractor"] != name:
            raise UserError(f"config.yaml: the behaviour tables need the built-in stream '{name}'. Rename your own.")
    return streams


def plan_behaviour(study: Study, dataset: str) -> BehaviourPlan:
    streams = {name: study.stream(dataset, name).stream_keys() for name in behaviour_streams(study, dataset)}
    return BehaviourPlan.of(dataset, study.dataset(dataset).dataset, streams)
