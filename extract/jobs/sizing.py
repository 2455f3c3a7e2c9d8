"""Cutting clips into batches, and guessing what each batch needs."""

import math
from collections.abc import Iterator, Sequence

from extract.extractor import Extractor
from extract.jobs.keys import files_read
from extract.jobs.plan import DatasetPlan
from underspeech.clips import Clip
from underspeech.jobs.plans import Needs, cut_into_batches

_MOST_CLIPS = 10_000  # in one batch
_CLIP_SECONDS = 0.002  # what storing any clip costs
_CHARACTERS_A_SECOND = 15
_BYTES_A_SECOND = 60_000  # low for video, which makes estimates of its length safely high


def size_batches(
    owner: DatasetPlan, extractor: Extractor, clips: Sequence[Clip], workers: int
) -> Iterator[tuple[Sequence[Clip], Needs]]:
    """Work is spread over `workers` as far as that outweighs loading the model."""
    if not clips:
        return
    config = owner.config
    lengths = [_guess_seconds(owner, extractor, clip) for clip in clips]
    costs = [_CLIP_SECONDS + extractor.cost * seconds for seconds in lengths]
    count = max(
        math.ceil(sum(costs) / (config.jobs.batch_minutes * 60)),
        math.ceil(len(costs) / _MOST_CLIPS),
        min(workers, int(sum(costs) / (3 * extractor.load_seconds))),
    )
    for batch in cut_into_batches(costs, count):
        part = slice(batch.start, batch.stop)
        needs = Needs(
            memory_mb=extractor.memory_mb + min(round(max(lengths[part]) / 4), 4000),  # a clip's rows are held whole
            minutes=math.ceil(10 + 3 * sum(costs[part]) / 60),
            max_minutes=config.jobs.max_minutes,
            gpus=int(extractor.neural and config.device != "cpu"),
            image=extractor.image,
        )
        yield clips[part], needs


def _guess_seconds(owner: DatasetPlan, extractor: Extractor, clip: Clip) -> float:
    """A guess at the clip's length that opens no file."""
    if clip.end is not None:
        return max(clip.end - (clip.start or 0), 0)
    if clip.media and extractor.decodes:
        size = owner.hashes.record(files_read(clip, extractor)[0])[0]
        return min(max(size / _BYTES_A_SECOND, 3), owner.config.limits.clip_minutes * 60)
    return len(clip.text) / _CHARACTERS_A_SECOND if clip.text is not None else 10
