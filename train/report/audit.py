"""Every clip accounted for: what each stream made of it, worst first."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from train.folds import Fold
from train.report.plans import ClipFacts
from train.report.result import Result
from underspeech.store.entries import Entry
from underspeech.store.reader import Stream

_FACE_FINDERS = ("face", "blendshapes", "openface", "openface-csv", "pyfeat")
_NOTES = {
    "faces": "{} faces in view",
    "not_finite_rows": "{} rows that were not finite are masked",
    "decoding_errors": "{} decoding errors",
    "ends_early_by": "the file ends {} s before the clip does",
    "unaligned": "not aligned: {}",
    "unaligned_words": "words without a time: {}",
}


@dataclass
class ClipAudit:
    id: str
    split: str
    text: str | None
    failed: int = 0  # streams
    empty: int = 0  # streams without a valid row
    coverage: float | None = None  # share of frames with a face
    unaligned: float = 0.0  # share of words without a time
    confidence: float | None = None  # of the alignment
    mismatch: float | None = None  # between transcript and sound
    cut: float = 0.0  # share of the rows that training leaves out
    remarks: dict[str, list[str]] = field(default_factory=dict)  # the streams that each remark is about

    @property
    def misfit(self) -> float:
        """Of transcript and sound. `mismatch` covers only the words that were aligned, so the others count too."""
        return self.unaligned + (self.mismatch or 0) / 5

    @property
    def badness(self) -> tuple[float, ...]:
        faceless = 0 if self.coverage is None else 1 - self.coverage
        doubts = faceless + self.misfit + self.cut / 2 + len(self.remarks) / 4
        return self.failed, self.unaligned == 1, self.empty, doubts

    def add(self, name: str, extractor: str, entry: Entry, rows_cut: int) -> None:
        """What one stream made of the clip."""
        rows, valid, notes = entry["stop"] - entry["start"], entry.get("valid_rows", 0), entry.get("notes", {})
        for remark in _remarks(entry):
            self.remarks.setdefault(remark, []).append(name)
        self.failed += entry["state"] == "failed"
        self.empty += entry["state"] != "failed" and not valid
        if extractor in _FACE_FINDERS and (rows or entry.get("reason") == "no face"):
            self.coverage = min(valid / max(rows, 1), 1 if self.coverage is None else self.coverage)
        if extractor == "words" and rows:
            self.unaligned = max(self.unaligned, 1 - valid / rows)
        self.confidence = notes.get("confidence", self.confidence)
        self.mismatch = notes.get("mismatch", self.mismatch)
        self.cut = max(self.cut, rows_cut / max(rows, 1))


def audit_clips(
    clips: Mapping[str, ClipFacts], folds: Sequence[Fold], streams: Mapping[str, Stream], results: Sequence[Result]
) -> list[ClipAudit]:
    tested_in = {clip: f"fold {fold.number}" for fold in folds for clip in fold.clips["test"]}
    audits = {name: ClipAudit(name, clip.split or tested_in.get(name, ""), clip.text) for name, clip in clips.items()}
    for name, stream in streams.items():
        cuts = [
            cut
            for result in results
            for run in result.runs
            if run.seed == result.runs[0].seed and (cut := run.rows_cut.get(name))
        ]
        for clip in filter(audits.__contains__, stream):
            rows_cut = max((cut.get(clip, 0) for cut in cuts), default=0)
            audits[clip].add(name, stream.recipe["extractor"], stream.entry(clip), rows_cut)
    return sorted(audits.values(), key=lambda audit: audit.badness, reverse=True)


def suspects(audits: Sequence[ClipAudit]) -> list[ClipAudit]:
    """The clips whose transcripts were checked against their sound, the worst fit first."""
    checked = [audit for audit in audits if audit.mismatch is not None or audit.unaligned]
    return sorted(checked, key=lambda audit: (audit.unaligned == 1, audit.misfit), reverse=True)


def count_states(stream: Stream) -> list[int]:
    states = Counter(stream.entry(clip)["state"] for clip in stream)
    return [states[state] for state in ("fresh", "empty", "failed")]


def warned_clips(streams: Mapping[str, Stream]) -> dict[str, list[str]]:
    """The ids that each of the extractors' warnings is about, the commonest warning first."""
    clips: dict[str, dict[str, None]] = defaultdict(dict)
    for stream in streams.values():
        for clip in stream:
            for warning in stream.entry(clip).get("notes", {}).get("warnings", ()):
                clips[warning.rstrip(".")][clip] = None
    return {warning: list(clips[warning]) for warning in sorted(clips, key=lambda warning: -len(clips[warning]))}


def _remarks(entry: Entry) -> Iterator[str]:
    notes = entry.get("notes", {})
    if entry["state"] != "fresh":
        yield f"{entry['state']}: {entry['reason']}"
    elif not entry.get("valid_rows") and "unaligned" not in notes:
        yield "no valid row"
    for note, text in _NOTES.items():
        if notes.get(note) and (note, notes[note]) != ("faces", 1):
            yield text.format(notes[note])
    yield from notes.get("warnings", ())
