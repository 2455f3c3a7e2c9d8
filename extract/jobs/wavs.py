"""The target features/DATASET/audio.json: a WAV for each clip, for users' own rules.

A WAV is named by its key. A clip without one leaves KEY.json in its place, which says why.
"""

import shutil
from collections.abc import Iterable, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import cast

from extract.extractor import Extractor, StreamSettings
from extract.faults import ClipFailed, NothingThere
from extract.jobs.batch import BatchClip
from extract.jobs.indexing import account_for
from extract.jobs.plan import DatasetPlan
from extract.jobs.sizing import size_batches
from extract.media.recording import VERSION, Recording
from extract.media.wav_files import write_wav
from underspeech.clips import Clip
from underspeech.config import Failures, Runtime
from underspeech.errors import counted
from underspeech.files import read_record, replacing, write_json
from underspeech.hashes import FileHashes, dataset_hashes, digest
from underspeech.jobs.machine import Capacity
from underspeech.jobs.plans import Job, Plan
from underspeech.paths import FEATURES, summary_of
from underspeech.progress import Progress
from underspeech.store.entries import Entry, no_rows

AUDIO = "audio"  # names the rule, the target and the folder
FORMAT_VERSION = 1


class _Sound(Extractor):
    """Gives WAVs the keys and the batches that a stream would have."""

    reads = ("audio",)
    cost = 0.01


class WavBatchPlan(Plan):
    work = "extract.jobs.wavs:write_wavs"

    dataset: str
    runtime: Runtime
    sample_rate: int
    clips: dict[str, BatchClip]  # by key


class WavListPlan(Plan):
    work = "extract.jobs.wavs:list_wavs"

    dataset: str
    digest: str
    sample_rate: int
    keys: dict[str, str]  # by id
    unread: dict[str, Entry]
    failures: Failures


class Wavs:
    """What a dataset's audio folder should hold."""

    def __init__(self, owner: DatasetPlan) -> None:
        self._owner, self._rate = owner, owner.config.audio.sample_rate
        self._sound = _Sound(StreamSettings(), owner.config.runtime)
        self.keys = owner.key_maker.keys(self._sound, {"wav": self._rate, "decoder": VERSION}, {}, {})

    @cached_property
    def _digest(self) -> str:
        return digest([self.keys.by_id, self.keys.unread, self._owner.config.failures.model_dump()])

    def job(self, capacity: Capacity) -> Job:
        owner, keys, folder = self._owner, self.keys, wav_folder(self._owner.name)
        present = _whole_wavs(owner.name, owner.hashes, keys.by_id.values())
        present |= {path.stem for path in folder.glob("*.json") if not read_record(path).get("retry")}
        readable = {keys.by_id[clip.id]: clip for clip in owner.dataset.clips if clip.id not in keys.unread}
        missing = [clip for key, clip in readable.items() if key not in present]
        batches = [
            Job(AUDIO, owner.name, AUDIO, f"batch{number}", partial(self._batch_plan, clips), needs)
            for number, (clips, needs, _) in enumerate(size_batches(owner, self._sound, missing, capacity), 1)
        ]
        target = summary_of(owner.name, AUDIO)
        is_current = not missing and read_record(target).get("digest") == self._digest
        why = f"{len(missing)} of {counted(len(keys.by_id), 'clip')} without a current WAV, for rule {AUDIO}"
        job = Job("index", owner.name, AUDIO, "index", self._list_plan, after=batches, target=target)
        job.why = None if is_current else why
        return job

    def _batch_plan(self, clips: Sequence[Clip]) -> WavBatchPlan:
        owner = self._owner
        items = {self.keys.by_id[clip.id]: BatchClip.of(clip, [], self._sound, owner.hashes) for clip in clips}
        return WavBatchPlan(dataset=owner.name, runtime=owner.config.runtime, sample_rate=self._rate, clips=items)

    def _list_plan(self) -> WavListPlan:
        return WavListPlan(
            dataset=self._owner.name,
            digest=self._digest,
            sample_rate=self._rate,
            keys=self.keys.by_id,
            unread=self.keys.unread,
            failures=self._owner.config.failures,
        )


def wav_folder(dataset: str) -> Path:
    return FEATURES / dataset / AUDIO


def _whole_wavs(dataset: str, hashes: FileHashes, keys: Iterable[str]) -> set[str]:
    """Those of `keys` whose WAV is there, and is as it was when it was listed."""
    listed, folder = read_record(summary_of(dataset, AUDIO)).get("sha256", {}), wav_folder(dataset)
    paths = {key: str(folder / f"{key}.wav") for key in keys}
    hashes.learn(paths.values())
    return {key for key, path in paths.items() if (content := hashes.of(path)) and listed.get(key, content) == content}


def write_wavs(plan: WavBatchPlan) -> None:
    folder, datasets = wav_folder(plan.dataset), [other.parent.name for other in FEATURES.glob(f"*/{AUDIO}/")]
    holders = {key: name for name in datasets for key in _whole_wavs(name, FileHashes(), plan.clips)}
    progress = Progress(f"{plan.dataset}/{AUDIO}", len(plan.clips), "clips", announced=True)
    for key, item in plan.clips.items():
        wav, note = folder / f"{key}.wav", folder / f"{key}.json"
        try:
            with replacing(wav) as partial_wav:
                if key in holders:  # another dataset, or an attempt that was cut off
                    shutil.copyfile(wav_folder(holders[key]) / wav.name, partial_wav)
                else:
                    write_wav(partial_wav, Recording(item.clip, plan.runtime).audio(plan.sample_rate), plan.sample_rate)
                    if change := item.change():
                        raise ClipFailed(change, retry=True)
            note.unlink(missing_ok=True)
        except NothingThere as error:
            write_json(note, no_rows("empty", str(error)))
        except ClipFailed as error:
            write_json(note, {**no_rows("failed", str(error)), "retry": error.retry})
        progress.advance()


def list_wavs(plan: WavListPlan) -> None:
    folder = wav_folder(plan.dataset)
    files, entries = {}, dict(plan.unread)
    for clip, key in plan.keys.items():
        if (wav := folder / f"{key}.wav").exists():
            files[clip], entries[clip] = str(wav), no_rows("fresh", "")
        elif clip not in entries:
            gone = no_rows("failed", f"{wav} was removed during the run. Run it again")
            entries[clip] = cast(Entry, read_record(wav.with_suffix(".json"))) or gone
    hashes = dataset_hashes(plan.dataset)
    hashes.learn(files.values())
    summary = {
        "dataset": plan.dataset,
        "format_version": FORMAT_VERSION,
        "digest": plan.digest,
        "sample_rate": plan.sample_rate,
        "files": files,
        **account_for(plan.dataset, AUDIO, entries, plan.failures),
        "sha256": {plan.keys[clip]: hashes.of(path) for clip, path in files.items()},
    }
    for path in unused_wavs(plan.dataset, set(plan.keys.values())):
        path.unlink()
    write_json(summary_of(plan.dataset, AUDIO), summary, indent=1)


def unused_wavs(dataset: str, keys: set[str]) -> list[Path]:
    """Only files that bear a key's name, since users' rules may write theirs beside them."""
    ours = (path for suffix in ("wav", "json") for path in wav_folder(dataset).glob(f"{'[0-9a-f]' * 32}.{suffix}"))
    return sorted(path for path in ours if path.stem not in keys)
