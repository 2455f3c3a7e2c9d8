"""Exporting: choose the streams that a format needs, bring them up to date, and write it."""

from collections.abc import Callable
from pathlib import Path

from extract.extractors.text import TextEncoder
from extract.jobs.plan import StreamPlan
from extract.jobs.preflight import make_ready
from underspeech.config import pooled
from underspeech.errors import UserError
from underspeech.export.aligned_zarr import write_aligned
from underspeech.export.marks import SUFFIXES, is_export
from underspeech.export.mmsa import write_mmsa
from underspeech.export.summaries import write_summaries, write_words
from underspeech.jobs.locks import hold_features
from underspeech.progress import note
from underspeech.store.reader import open_keys
from underspeech.study.planner import Planner
from underspeech.study.running import build_streams


def export_set(
    name: str, stream_set: str, out: Path, force: bool = False, words: bool = False, embeddings: bool = False
) -> list[str]:
    """Returns the streams that it wrote. `words` asks for a row a word; `embeddings` keeps them in a spreadsheet."""
    suffix = out.suffix.lower()
    if suffix not in SUFFIXES:
        raise UserError(f"{out}: the name must end in .zarr, .pkl, .parquet, .xlsx or .csv, which chooses the format.")
    if out.exists() and not (force or is_export(out)):
        raise UserError(
            f"{out} exists and is not an earlier export. Choose another name, or add --force to replace it."
        )
    planner = Planner(build=build_streams)
    dataset = planner.exported(name)
    if suffix == ".pkl" and dataset.folds:
        raise UserError(f"A .pkl holds one split, and '{name}' has `folds`. Export it without them, or to .zarr.")
    plans = [planner.stream(name, stream) for stream in planner.config.streams_of(stream_set)]
    for source in (dataset.path, *(plan.extractor.origin for plan in plans)):
        if source and Path(source).expanduser().resolve().is_relative_to(out.resolve()):
            raise UserError(f"{out} is an input of '{name}'. Choose another name.")
    if suffix in (".csv", ".xlsx") and not embeddings:
        plans = _without_embeddings(plans)
    modalities = [plan.extractor.modality for plan in plans]
    if suffix == ".pkl" and None in modalities:
        raise UserError(
            f"config.yaml: give `streams.{plans[modalities.index(None)].name}` a `modality`: text, audio or video."
        )
    if words or suffix == ".zarr" or (suffix == ".pkl" and len(set(modalities)) < len(modalities)):
        plans = [planner.stream(name, stream) for stream in pooled([plan.name for plan in plans])]
    hold_features(alone=False)
    build_streams(name, [plan.name for plan in plans if not plan.is_current])
    streams = {plan.name: open_keys(plan.stream_keys()) for plan in plans}
    out.parent.mkdir(parents=True, exist_ok=True)
    if suffix == ".zarr":
        write_aligned(out, dataset, streams)
    elif suffix == ".pkl":
        write_mmsa(out, dataset, streams, _token_ids(plans))
    else:
        (write_words if words else write_summaries)(out, dataset, streams)
    return list(streams)


def _without_embeddings(plans: list[StreamPlan]) -> list[StreamPlan]:
    """Their thousands of columns mean nothing to a reader. If the set holds nothing else, they are wanted."""
    left_out = [plan.name for plan in plans if plan.extractor.embeds or plan.resolved.kind == "glove"]
    measured = [plan for plan in plans if plan.name not in left_out]
    if measured and left_out:
        note(f"Note: embeddings are left out of a spreadsheet: {', '.join(left_out)}. Add --embeddings to keep them.")
    return measured or plans


def _token_ids(plans: list[StreamPlan]) -> Callable[[str], list[int]] | None:
    """Many of MMSA's models run the text encoder themselves, from its token ids."""
    for plan in plans:
        if isinstance(plan.extractor, TextEncoder) and not plan.owner.resolver.transcribe:
            make_ready([plan.resolved], plan.owner.config)
            on_cpu = plan.extractor.runtime.model_copy(update={"device": "cpu"})  # a tokenizer needs no GPU
            encoder = TextEncoder(plan.extractor.settings, on_cpu)
            encoder.load()
            return encoder.token_ids
    return None
