"""Every clip accounted for: what each stream made of it, worst first."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from train.report.comparison import Result
from underspeech.store.reader import Stream

_NOTES = {
    "faces": "{} faces in view",
    "not_finite_rows": "{} rows that were not finite are masked",
    "decoding_errors": "{} decoding errors",
    "ends_early_by": "the file ends {} s before the clip does",
    "unaligned": "not aligned: {}",
}


@dataclass
class ClipAudit:
    id: str
    split: str
    text: str | None
    failed: int = 0
    empty: int = 0
    coverage: float | None = None  # share of frames with a face
    confidence: float | None = None  # of the alignment
    mismatch: float | None = None  # between transcript and sound
    cut: float = 0.0  # share of the rows that training leaves out
    remarks: dict[str, list[str]] = field(default_factory=dict)  # the streams that each remark is about

    @property
    def badness(self) -> tuple[float, ...]:
        doubts = (1 - (1 if self.coverage is None else self.coverage)) + (self.mismatch or 0) / 5
        return self.failed, self.empty, doubts + self.cut / 2 + len(self.remarks) / 4


def audit_clips(
    clips: Mapping[str, Mapping[str, Any]], streams: Mapping[str, Stream], results: Sequence[Result]
) -> list[ClipAudit]:
    audits = {name: ClipAudit(name, clip["split"] or "", clip.get("text")) for name, clip in clips.items()}
    for name, stream in streams.items():
        recipe = stream.recipe
        finds_faces = recipe["extractor"] in ("face", "blendshapes", "openface", "openface-csv", "pyfeat")
        cuts = [result.runs[0].get("rows_cut", {}).get(name, {}) for result in results]
        for audit in (audits[clip] for clip in stream if clip in audits):
            entry, rows = stream.entry(audit.id), stream.length(audit.id)
            notes = entry.get("notes", {})
            remarks = [
                text.format(notes[note])
                for note, text in _NOTES.items()
                if notes.get(note) and (note, notes[note]) != ("faces", 1)
            ]
            if entry["state"] != "fresh":
                remarks.append(f"{entry['state']}: {entry['reason']}")
            for remark in remarks:
                audit.remarks.setdefault(remark, []).append(name)
            audit.failed += entry["state"] == "failed"
            audit.empty += entry["state"] == "empty"
            if finds_faces and (rows or entry.get("reason") == "no face"):
                coverage = entry.get("valid_rows", 0) / max(rows, 1)
                audit.coverage = coverage if audit.coverage is None else min(audit.coverage, coverage)
            audit.confidence = notes.get("confidence", audit.confidence)
            audit.mismatch = notes.get("mismatch", audit.mismatch)
            audit.cut = max([audit.cut, *(cut.get(audit.id, 0) / max(rows, 1) for cut in cuts)])
    return sorted(audits.values(), key=lambda audit: audit.badness, reverse=True)


def count_states(stream: Stream) -> list[int]:
    states = Counter(stream.entry(clip)["state"] for clip in stream)
    return [states[state] for state in ("fresh", "empty", "failed")]
