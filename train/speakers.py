"""`standardise: speaker`: each person's rows are scaled by that person's own mean and deviation."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from train.inputs import Inputs, as_float32
from train.scaling import Moments, Scaling
from underspeech.clips import Clip, Dataset
from underspeech.errors import UserError, some
from underspeech.store.averages import defined_values


class SpeakerMoments:
    """Of each person's streams, over the clips that were added so far. It never sees a label."""

    def __init__(self) -> None:
        self._moments: dict[str, dict[str, Moments]] = defaultdict(lambda: defaultdict(Moments))

    def add(self, inputs: Inputs, speakers: Mapping[str, str]) -> dict[str, Mapping[str, Scaling]]:
        """Adds these clips, by id. Returns the scaling that each one's speaker now has, by stream."""
        unscaled = replace(inputs, reading=inputs.reading.model_copy(update={"standardise": "all"}))
        for clip, speaker in speakers.items():
            for name, rows in zip(inputs.streams, unscaled.read(clip), strict=True):
                values = as_float32(rows.data[rows.valid])
                self._moments[speaker][name].add(values, defined_values(values, inputs.placeholder_columns(name)))
        scalings = {
            speaker: {
                name: Scaling(moments.mean.astype(np.float32), moments.scale(inputs.streams[name]).astype(np.float32))
                for name, moments in self._moments[speaker].items()
                if np.any(moments.count)
            }
            for speaker in set(speakers.values())
        }
        return {clip: scalings[speaker] for clip, speaker in speakers.items()}


def scaled_by_speaker(inputs: Inputs, speakers: Mapping[str, str], splits: Iterable[Sequence[str]]) -> Inputs:
    """The inputs, ready to read these splits if their recipe standardises by speaker. `speakers` are by clip.

    A split is scaled by its own clips and those of the splits before it. So in the order train, valid, test, a test
    clip steers no weight even where its speaker is also trained on.
    """
    if inputs.reading.standardise != "speaker":
        return inputs
    moments = SpeakerMoments()
    scalings: dict[str, Mapping[str, Scaling]] = {}
    for clips in splits:
        scalings |= moments.add(inputs, {clip: speakers[clip] for clip in clips})
    return replace(inputs, speaker_scalings=scalings)


def check_speakers(name: str, dataset: Dataset, clips: Sequence[Clip]) -> list[str]:
    """Refuses clips that cannot be standardised by speaker. Returns a warning, if some people have only one."""
    if dataset.unit == "speaker":
        raise UserError(
            f"{name}: `standardise: speaker` cannot go with `unit: speaker`. It takes away each person's own level, "
            "which is what a label of the person would be predicted from. Use `standardise: all`."
        )
    if nameless := [f"'{clip.id}'" for clip in clips if not clip.speaker]:
        raise UserError(
            f"{name}: `standardise: speaker` needs every clip's speaker, and there is none for {some(nameless)}. "
            "Fill in the column `speaker`, or use `standardise: all`."
        )
    counts = Counter(clip.speaker for clip in clips)
    lone = [f"'{speaker}'" for speaker, count in counts.items() if count == 1]
    if len(lone) == len(counts):
        raise UserError(
            f"{name}: `standardise: speaker` compares a person's clips with each other, and nobody has more than one. "
            "Use `standardise: all`."
        )
    warning = (
        f"{len(lone)} of {len(counts)} speakers {'have' if lone[1:] else 'has'} one clip, which is standardised by "
        f"itself and so keeps nothing of its level: {some(lone)}."
    )
    return [warning] * bool(lone)
