"""What an extractor returns or raises, turned into what the store keeps."""

import traceback
from collections.abc import Iterator, Sequence

import numpy as np

from extract.extractor import Extractor, numbered_columns
from extract.faults import ClipFailed, NothingThere, is_machine_fault
from extract.source import Source
from underspeech.errors import UserError
from underspeech.store.rows import Outcome, Rows


def extract_outcomes(extractor: Extractor, sources: Sequence[Source]) -> Iterator[Outcome]:
    for source, result in zip(sources, extractor.extract_group(sources), strict=True):
        if isinstance(result, NothingThere):
            yield Outcome("empty", reason=str(result))
        elif isinstance(result, ClipFailed):
            yield Outcome("failed", reason=str(result), retry=result.retry)
        elif not isinstance(result, Exception):
            yield _finish(extractor, source, result)
        elif is_machine_fault(result):
            result.add_note(f"while extracting clip '{source.clip.id}'")
            raise result
        else:
            traceback.print_exception(result)
            yield Outcome("failed", reason=f"the extractor raised {type(result).__name__}: {result}", retry=True)


def _finish(extractor: Extractor, source: Source, rows: Rows) -> Outcome:
    """Give the rows the store's types. Rows that are not finite are masked, counted and warned of."""
    name = type(extractor).__name__
    if not isinstance(rows, Rows) or rows.data.ndim != 2 or not len(rows.time) == len(rows.valid) == len(rows):
        raise UserError(f"{name}.extract must return Rows: data (rows, width), time (rows, 2) and valid (rows,).")
    if not len(rows):
        return Outcome("empty", reason="no rows")
    extractor.columns = extractor.columns or numbered_columns(rows.data.shape[1])
    if rows.data.shape[1] != len(extractor.columns):
        return Outcome(
            "failed",
            reason=f"it has {rows.data.shape[1]} columns, and the stream has {len(extractor.columns)}",
            retry=True,
        )
    with np.errstate(over="ignore"):
        data = extractor.compact(rows.data)
    finite = np.isfinite(data).all(axis=1)
    valid = np.asarray(rows.valid, bool)
    notes = {**source.recording.notes, **rows.notes}
    warnings = [*source.recording.notes.get("warnings", ()), *rows.notes.get("warnings", ())]
    if spoilt := int((valid & ~finite).sum()):
        notes["not_finite_rows"] = spoilt
        warnings.append("A row that holds NaN or an infinite value is masked whole")
    if warnings:
        notes["warnings"] = list(dict.fromkeys(warnings))
    valid = valid & finite
    data = data if valid.all() else np.where(valid[:, None], data, 0)
    word = None if rows.word is None else np.asarray(rows.word, np.int32)
    return Outcome("fresh", Rows(data, np.asarray(rows.time, np.float64), valid, word, rows.words, notes))
