"""A trained model with its extractors, both kept loaded, scoring clips that are no longer than its own."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from extract.faults import ClipFailed
from extract.in_memory import InMemory
from extract.spec import Resolved, Resolver, StreamSpec
from train.scaling import Scaling
from train.trained import TrainedModel
from underspeech.clips import Clip, Dataset
from underspeech.config import Config
from underspeech.store.rows import Outcomes


class Scored(NamedTuple):
    clip: Clip
    values: np.ndarray  # the prediction, as the mean over seeds
    absent: dict[str, str]  # why the clip has no rows, by stream
    warnings: list[str]


class WindowScorer:
    """With `transcribe`, clips may come without text."""

    def __init__(self, model: TrainedModel, config: Config, transcribe: bool, memory: InMemory | None = None) -> None:
        runtime = config.runtime.model_copy(update={"precision": model.about.precision})
        self.model, self.memory = model, memory or InMemory()
        self.resolver = Resolver(config, runtime, dataset=Dataset([]), transcribe=transcribe)

    def resolve(self, name: str) -> Resolved:
        """One of the model's streams, as it was in training."""
        return self.resolver.stream(name, StreamSpec(**self.model.about.streams[name].recipe))

    @cached_property
    def streams(self) -> dict[str, Resolved]:
        return {name: self.resolve(name) for name in self.model.about.streams}

    @property
    def needed(self) -> list[Resolved]:
        return [other for stream in self.streams.values() for other in stream.with_upstream()]

    def compute(self, clips: Sequence[Clip], among: Sequence[Clip] = ()) -> Mapping[str, Outcomes]:
        """`among` are all the clips of their recording, for a stream that reads those before."""
        self.memory.forget()
        streams = {name: self.memory.compute(stream, clips, among) for name, stream in self.streams.items()}
        for name, stream in streams.items():  # an extractor may know its columns only from a clip with rows
            stream.columns = stream.columns or self.model.about.streams[name].columns
        return streams

    def score(
        self, clips: Sequence[Clip], among: Sequence[Clip] = (), scalings: Mapping[str, Scaling] | None = None
    ) -> Iterator[Scored]:
        """`scalings` are the speaker's, by stream. Raises ClipFailed at a clip that cannot be read."""
        streams, ids = self.compute(clips, among), [clip.id for clip in clips]
        predictions = self.model.predict(streams, ids, dict.fromkeys(ids, scalings or {})).mean(axis=0)
        for clip, prediction in zip(clips, predictions, strict=True):
            absent = {}
            for name, stream in streams.items():
                outcome = stream.outcome(clip.id)
                if outcome.state == "failed":
                    raise ClipFailed(outcome.reason)
                if outcome.rows is None or not outcome.rows.valid.any():
                    absent[name] = outcome.reason or "no valid row"
            yield Scored(clip, prediction, absent, self.memory.warnings(clip.id))

    def is_usable(self, scored: Scored) -> bool:
        """Without any stream, the model would give its constant."""
        return len(scored.absent) < len(self.streams)

    def describe(self, scored: Scored) -> dict[str, Any]:
        described = self.model.task.describe(scored.values) if self.is_usable(scored) else {"prediction": None}
        return described | ({"absent": scored.absent} if scored.absent else {})
