"""Our side of each comparison, through the code that the jobs run. The working folder holds the inputs."""

import os
import time
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any
from unittest.mock import patch

import numpy as np
import torch

from benchmarks.speed.cases import (
    DEVICE,
    SETS,
    STREAMS,
    TRAITS,
    Figures,
    answer,
    count_calls,
    count_parameters,
    quickest,
    random_clips,
    transcribed,
)
from extract.extractors import build_extractor, stream_entry
from extract.jobs.batch import Batch, BatchPlan
from extract.jobs.plan import DatasetPlan
from extract.jobs.scheduling import Extraction
from extract.media.recording import Recording
from extract.source import Source
from train.fitting import Split, TrainingData
from train.inputs import Input, Inputs
from train.layers.blocks import Steps, StreamShape
from train.neural.batches import Batch as TrainingBatch
from train.neural.batches import by_length, load_batches
from train.neural.loop import Trainer
from train.neural.predictor import Predictor
from train.recipe import NetworkRecipe, recipe_for
from train.tasks.regression import Regression
from underspeech import load_model, open_stream
from underspeech.clips import Clip
from underspeech.config import load_config
from underspeech.datasets import layout_of
from underspeech.iterables import in_groups
from underspeech.jobs.devices import keep_freed_memory
from underspeech.jobs.machine import Capacity
from underspeech.paths import store_of


def _recipe(model: str, dataset: str) -> NetworkRecipe:
    recipe = recipe_for(load_config(), model, dataset)
    assert isinstance(recipe, NetworkRecipe)
    return recipe


def _predictor(model: str, streams: str) -> Predictor:
    keep_freed_memory()
    shapes = [StreamShape(name, *STREAMS[name][:2]) for name in SETS[streams]]
    return Predictor(_recipe(model, "fi"), shapes, TRAITS).to(DEVICE)


def _trainer(predictor: Predictor, clips: list[str], precision: str, stores: dict[str, Any]) -> tuple[Trainer, Inputs]:
    settings = _recipe("linmult", "mosi")
    split, inputs = Split(clips, np.zeros((len(clips), TRAITS))), Inputs(stores, settings)
    data = TrainingData(inputs, Regression(task="regression", names=list("OCEAN")), split, split, {})
    return Trainer(predictor, data, settings, precision), inputs


def _step(model: str, streams: str, clips: int, precision: str) -> tuple[Callable[[], object], Figures]:
    predictor, drawn = _predictor(model, streams), random_clips(streams, clips, 15)
    trainer, _ = _trainer(predictor, [""] * clips, precision, {})
    arrays = [(values.cpu().numpy(), mask.cpu().numpy()) for values, mask in drawn]
    batch = TrainingBatch(
        {clip: [Input(data[clip], valid[clip]) for data, valid in arrays] for clip in range(clips)}, DEVICE
    )
    in_a_pass = len(batch.passes(trainer.gradients.size.rows)[0].indices)
    return lambda: trainer.step(batch), {"parameters": count_parameters(predictor), "in_a_pass": in_a_pass}


def training_step(model: str, streams: str, clips: int, precision: str) -> Figures:
    step, figures = _step(model, streams, clips, precision)
    return {"seconds": quickest(step, 6) / clips, **figures}


def calls(streams: str) -> Figures:
    return {"calls": count_calls(_step("linmult", streams, 1, "exact")[0])}


def inference(model: str, seconds: int) -> Figures:
    predictor, clip = _predictor(model, "oob").eval(), [Steps(*stream) for stream in random_clips("oob", 1, seconds)]
    with torch.inference_mode():
        return {"seconds": quickest(lambda: predictor.predict(clip), 2)}


def epoch(clips: list[str]) -> Figures:
    stores = {name: open_stream(store_of("lengths", f"{name}-rows")) for name in SETS["oob"]}
    trainer, inputs = _trainer(_predictor("linmult", "oob"), clips, "fast", stores)
    batches = by_length(inputs.stored_rows(clips), 16, np.random.default_rng(0))
    shares = []

    def run() -> None:
        started, working = time.perf_counter(), 0.0
        for batch in load_batches(inputs, clips, batches, trainer.gradients.size):
            working -= time.perf_counter()
            trainer.step(batch)["loss"].item()
            working += time.perf_counter()
        shares.append(1 - working / (time.perf_counter() - started))

    return {"seconds": quickest(run), "waiting": shares[-1]}


def _extractor(stream: str, halves: bool = True) -> Any:
    """Without `halves`, as on a processor that has no bfloat16."""
    if stream in ("wav2vec", "fabnet"):  # their random checkpoints are in the working folder
        os.environ.pop("UNDERSPEECH_WEIGHTS", None)
    config = load_config()
    extractor = build_extractor(stream_entry(config, stream, None), config.runtime, stream)
    with nullcontext() if halves else patch("extract.networks.frozen.half_type", return_value=None):
        extractor.load()
    return extractor


def _source(clip: Clip, extractor: Any) -> Source:
    return Source(clip, Recording(clip, extractor.runtime), {})


def _figures(extractor: Any, work: Callable[[Any], object], batches: list[Any], units: float) -> Figures:
    work(batches[0])  # to warm up
    seconds = quickest(lambda: list(map(work, batches))) / units
    return {"seconds": seconds, "halved": "bfloat16" in extractor.made_with["arithmetic"]}


def texts(transcripts: list[str], stream: str, halves: bool) -> Figures:
    extractor = _extractor(stream, halves)
    sources = [_source(Clip(text, text=text), extractor) for text in transcripts]
    return _figures(
        extractor, lambda group: list(extractor.extract_group(group)), [sources[:1], sources[1:]], len(sources)
    )


def speech(sounds: str, stream: str, halves: bool) -> Figures:
    extractor, clips = _extractor(stream, halves), list(np.load(sounds).values())
    return _figures(extractor, extractor.encode, clips, sum(map(len, clips)) / 16000)


def pictures(path: str, stream: str, halves: bool) -> Figures:
    extractor, crops = _extractor(stream, halves), np.load(path)
    batches = [extractor.stack(group) for group in in_groups(crops, extractor.batch_size)]
    return _figures(extractor, extractor.encode, batches, len(crops))


def transcription(paths: list[str], language: str) -> Figures:
    extractor = _extractor("transcript")

    def write(path: str) -> str:
        return " ".join(extractor.extract(_source(Clip(path, path, language=language), extractor)).words)

    return transcribed(write, paths)


def whole_batch(dataset: str, stream: str) -> Figures:
    """A batch job from its first clip to its last write, for each clip."""
    config = load_config()
    plan = DatasetPlan(dataset, layout_of(config, dataset).load(config.limits), config).stream(stream)
    batch = Extraction(Capacity()).index_job(plan).after[0].plan()
    assert isinstance(batch, BatchPlan)
    begun: list[float] = []
    Batch(batch).run(lambda _: begun.append(time.perf_counter()), (), {})
    return {"seconds": (time.perf_counter() - begun[0]) / len(batch.clips)}


def second_prediction(result: str, first: str, second: str, text: str | None) -> Figures:
    model = load_model(result)
    model.predict(first, text)
    started = time.perf_counter()
    model.predict(second, text)
    return {"seconds": time.perf_counter() - started}


if __name__ == "__main__":
    answer(
        training_step, calls, inference, epoch, texts, speech, pictures, transcription, whole_batch, second_prediction
    )
