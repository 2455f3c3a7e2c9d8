"""The jobs that bring streams up to date, such that no key is computed twice in the working folder."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import cache, partial
from itertools import chain
from pathlib import Path

from extract.extractors import rule_of
from extract.jobs.batch import BatchClip, BatchPlan, BatchStream
from extract.jobs.copying import CopyPlan, other_stores
from extract.jobs.gate import Gate
from extract.jobs.indexing import IndexPlan
from extract.jobs.plan import StreamPlan
from extract.jobs.preflight import check_inputs
from extract.jobs.sizing import size_batches
from extract.spec import Resolved
from underspeech.clips import Clip
from underspeech.errors import counted
from underspeech.hashes import dataset_hashes
from underspeech.jobs.machine import Capacity
from underspeech.jobs.plans import Job, Needs
from underspeech.paths import summary_of
from underspeech.store.catalogue import Catalogue
from underspeech.store.segment import clip_mark

_CLIPS_COPIED_A_MINUTE = 500  # a slow disk's rate for the widest streams; it only sets a time limit


class Extraction:
    """Lives for one run, and remembers which of its jobs will make which key."""

    def __init__(self, capacity: Capacity) -> None:
        self.computed: list[Resolved] = []  # the streams whose extractor will be loaded
        self.gate = Gate(capacity)
        self._capacity = capacity
        self._makers: dict[str, tuple[Job, Path]] = {}  # by key, with the store that it goes to
        self.index_job = cache(self._index_job)
        self._filling = cache(self._fill)

    def _index_job(self, plan: StreamPlan) -> Job:
        dataset, summary = plan.owner.name, summary_of(plan.owner.name, plan.name)
        job = Job("index", dataset, plan.name, "index", partial(_index_plan, plan), target=summary, why=None)
        if not plan.is_current:
            filling, job.why = self._filling(plan)
            job.after = [*filling, *(self.index_job(other) for other in plan.upstream.values() if filling)]
        return job

    def _fill(self, plan: StreamPlan) -> tuple[list[Job], str]:
        """The jobs after which the store holds every wanted key, and what they do in words."""
        if not plan.is_indexed:
            check_inputs(plan)
        missing = dict(plan.pending)
        if not missing:
            return [], "nothing to extract; its index is written again"
        jobs: dict[Job, None] = {}  # a set that keeps its order
        sources: dict[Path, dict[str, Clip]] = defaultdict(dict)
        if plan.keys.by_content:
            for key in missing.keys() & self._makers.keys():
                maker, store = self._makers[key]
                jobs[maker], sources[store][key] = None, missing.pop(key)
            for store in other_stores(plan) if missing else ():
                held = Catalogue(store, dataset_hashes(store.parent.name))
                for key in [key for key in missing if held.is_settled(key)]:
                    sources[store][key] = missing.pop(key)
        said = []
        if shared := sources.pop(plan.store, None):
            said.append(f"{counted(len(shared), 'clip')} from another stream's pass over the same frames")
        if sources:
            jobs[_copy_job(plan, sources, list(jobs))] = None
            said += [f"{counted(len(clips), 'clip')} to copy from {store}" for store, clips in sources.items()]
        if missing:
            jobs |= dict.fromkeys(batches := self._batches(plan, list(missing.values())))
            reasons = Counter(plan.why_pending(clip.id) for clip in missing.values()).most_common()
            said.append(
                f"{len(missing)} of {counted(len(plan.keys.by_id), 'clip')} to extract, in "
                f"{counted(len(batches), 'job')} of rule {batches[0].rule} "
                f"({'; '.join(f'{count}: {reason}' if len(reasons) > 1 else reason for reason, count in reasons)})"
            )
        return list(jobs), "; ".join(said)

    def _batches(self, plan: StreamPlan, clips: list[Clip]) -> list[Job]:
        after = [job for other in plan.upstream.values() for job in self._filling(other)[0]]
        self.computed.append(plan.resolved)
        streams = [plan, *_by_products(plan)]
        jobs: list[Job] = []
        sized = list(size_batches(plan.owner, plan.extractor, clips, self._capacity))
        for batch, needs, _ in sized:
            wanted = {stream: self._unclaimed(stream, batch) for stream in streams}
            make = partial(_batch_plan, batch, wanted)
            rule, label = rule_of(plan.resolved.kind), f"batch{len(jobs) + 1}"
            jobs.append(Job(rule, plan.owner.name, plan.name, label, make, needs, list(after)))
            for stream, keys in wanted.items():
                if stream.keys.by_content:
                    self._makers |= dict.fromkeys(keys.values(), (jobs[-1], stream.store))
        self.gate.add(plan.owner.name, plan.resolved, jobs, len(clips), sum(batch.cpu_seconds for batch in sized))
        return jobs

    def _unclaimed(self, plan: StreamPlan, clips: Iterable[Clip]) -> dict[str, str]:
        """By id, the keys of those clips that are neither stored nor some other job's to make."""
        keys = ((clip.id, plan.keys.by_id[clip.id]) for clip in clips)
        return {clip: key for clip, key in keys if key in plan.pending and key not in self._makers}


def _index_plan(plan: StreamPlan) -> IndexPlan:
    return IndexPlan(stream=plan.stream_keys(), inputs=plan.inputs_digest, failures=plan.owner.config.failures)


def _by_products(plan: StreamPlan) -> list[StreamPlan]:
    """The configured stream, if any, that needs the very same analysis of each recording."""
    kind, owner = plan.extractor.by_product, plan.owner
    others = (owner.stream(name) for name, entry in owner.config.streams.items() if entry.get("extractor") == kind)
    return [other for other in others if other.spec.settings == plan.spec.settings][:1]


def _batch_plan(clips: Sequence[Clip], wanted: dict[StreamPlan, dict[str, str]]) -> BatchPlan:
    plan = next(iter(wanted))  # any others are its by-products
    before = [plan.earlier.get(clip.id, []) for clip in clips]
    ids = dict.fromkeys(clip.id for clip in chain(clips, *before))
    return BatchPlan(
        dataset=plan.owner.name,
        runtime=plan.extractor.runtime,
        streams=[
            BatchStream(name=stream.name, entry=stream.resolved.entry, basis=stream.spec.basis, keys=keys)
            for stream, keys in wanted.items()
            if keys
        ],
        upstream={role: other.stream_keys(ids) for role, other in plan.upstream.items()},
        clips=[BatchClip.of(*each, plan.extractor, plan.owner.hashes) for each in zip(clips, before, strict=True)],
    )


def _copy_job(plan: StreamPlan, sources: dict[Path, dict[str, Clip]], after: list[Job]) -> Job:
    def make() -> CopyPlan:
        marks = {store: {key: clip_mark(clip.id) for key, clip in clips.items()} for store, clips in sources.items()}
        return CopyPlan(store=plan.store, sources=marks)

    minutes = 10 + math.ceil(sum(map(len, sources.values())) / _CLIPS_COPIED_A_MINUTE)
    needs = Needs(minutes=minutes, max_minutes=plan.owner.config.jobs.max_minutes)
    return Job("copy", plan.owner.name, plan.name, "copy", make, needs, after)
