"""Cutting clips into batches, and guessing what each batch needs."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from extract.extractor import Extractor
from extract.jobs.keys import files_read
from extract.jobs.plan import DatasetPlan
from underspeech.clips import Clip
from underspeech.jobs.machine import Capacity
from underspeech.jobs.plans import Needs, cut_into_batches

_MOST_CLIPS = 10_000  # in one batch
_CLIP_SECONDS = 0.002  # what storing any clip costs
_GPU_SPEEDUP = 25  # over one core; low for a recent GPU, which keeps time requests safe
_GPU_QUEUE_SECONDS = 100  # what a further job costs on a cluster, where GPUs are waited for
_CHARACTERS_A_SECOND = 15
_BYTES_A_SECOND = 60_000  # low for video, which makes estimates of its length safely high


class SizedBatch(NamedTuple):
    clips: Sequence[Clip]
    needs: Needs
    cpu_seconds: float  # that it would take without a GPU


def first_needs(extractor: Extractor, capacity: Capacity) -> Needs:
    """What any job of the extractor needs, however few its clips."""
    runtime = extractor.runtime
    return Needs(
        threads=extractor.threads(extractor.neural and capacity.has_gpu(runtime.device)),
        memory_mb=extractor.memory_mb,
        max_minutes=runtime.jobs.max_minutes,
        gpus=int(extractor.neural and runtime.device != "cpu"),
        image=extractor.image,
    )


def size_batches(
    owner: DatasetPlan, extractor: Extractor, clips: Sequence[Clip], capacity: Capacity
) -> Iterator[SizedBatch]:
    """Work is spread over as many jobs as can run at once, as far as that outweighs starting them."""
    if not clips:
        return
    needs, rate, start = first_needs(extractor, capacity), extractor.cost, extractor.load_seconds
    if on_gpu := extractor.neural and capacity.has_gpu(extractor.runtime.device):
        rate = max(extractor.cost / _GPU_SPEEDUP, extractor.feed_cost / needs.threads)
        start += _GPU_QUEUE_SECONDS * capacity.on_cluster
    elif not capacity.on_cluster and extractor.runtime.precision == "fast":  # threads change the order of sums
        spare = min(capacity.slots // len(clips), extractor.most_threads)
        needs = needs.model_copy(update={"threads": max(spare, needs.threads)})
    lengths = [_guess_seconds(owner, extractor, clip) for clip in clips]
    costs = [_CLIP_SECONDS + rate * seconds for seconds in lengths]
    count = max(
        math.ceil(sum(costs) / (owner.config.jobs.batch_minutes * 60)),
        math.ceil(len(costs) / _MOST_CLIPS),
        min(capacity.parallel_jobs(needs.threads, on_gpu), int(sum(costs) / (3 * start))),
    )
    for batch in cut_into_batches(costs, count):
        part = slice(batch.start, batch.stop)
        sized = {
            "memory_mb": needs.memory_mb + min(round(max(lengths[part]) / 4), 4000),  # a clip's rows are held whole
            "minutes": math.ceil(10 + 3 * sum(costs[part]) / 60),
        }
        yield SizedBatch(clips[part], needs.model_copy(update=sized), extractor.cost * sum(lengths[part]))


def _guess_seconds(owner: DatasetPlan, extractor: Extractor, clip: Clip) -> float:
    """A guess at the clip's length that opens no file."""
    if clip.end is not None:
        return max(clip.end - (clip.start or 0), 0)
    if clip.media and extractor.decodes:
        size = owner.hashes.record(files_read(clip, extractor)[0])[0]
        return min(max(size / _BYTES_A_SECOND, 3), owner.config.limits.clip_minutes * 60)
    return len(clip.text) / _CHARACTERS_A_SECOND if clip.text is not None else 10
