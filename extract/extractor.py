"""What an extractor is. Its file must import quickly: heavy libraries are imported inside `load`."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, ClassVar, Literal

import numpy as np

from extract.source import Source
from underspeech.clips import Clip, Dataset, Modality
from underspeech.config import Runtime
from underspeech.hashes import FileHashes
from underspeech.settings import Settings
from underspeech.store.rows import Rows
from underspeech.weights import Weights, require

Input = Literal["audio", "video", "text", "timings", "language", "speakers", "cues"]


class StreamSettings(Settings):
    modality: Modality | None = None  # overrides the extractor's


class Extractor:
    Settings: ClassVar[type[StreamSettings]] = StreamSettings

    version = 1  # raise it whenever the values change; that makes stored rows stale
    same_meaning_since = 1  # the oldest version whose columns mean what ours do; models trained before it are refused
    modality: Modality | None = None
    reads: tuple[Input, ...] = ()  # the parts of a clip that the rows depend on
    packages: tuple[str, ...] = ()  # their versions go into the recipe
    licence = ""
    neural = False  # computes in torch: may use a GPU, and `precision` applies
    embeds = False  # the rows are embeddings, which float16 holds well enough
    group_size = 1  # how many clips `extract_group` is given at once
    feeds_in_threads = False  # clips are decoded side by side, ahead of its network
    most_threads = 1  # that one clip's work can use, where there are fewer clips than cores
    sound_rate: int | None = None  # set by `load`, it lets a job with several threads decode the next clips' sound
    locations: tuple[str, ...] = ()  # settings that say where something is, and change no value
    per_dataset: tuple[str, ...] = ()  # settings that say how a file is written; a model may meet other ones
    by_product: str | None = None  # an extractor that needs the same analysis of a recording, and so runs beside this
    optional_upstream: tuple[str, ...] = ()  # roles that the stream can do without

    # For sizing batches and asking the scheduler.
    cost = 0.05  # CPU seconds for a second of the clip
    feed_cost = 0.002  # the part of that which a GPU cannot take over, such as decoding
    load_seconds = 1.0
    memory_mb = 0  # beyond what its rule asks for

    columns: list[str]  # set by `load` or, at the latest, by the first `extract`

    def __init__(self, settings: Any, runtime: Runtime) -> None:
        self.settings = settings
        self.runtime = runtime
        self.modality = settings.modality or self.modality
        self.made_with: dict[str, str] = {}  # found out while loading, for the recipe
        self.columns = list(getattr(self, "columns", []))

    def adapt_to(self, dataset: Dataset) -> None:
        """Runs while planning. It may replace `settings` with what they come to for this dataset."""

    def for_language(self, language: Callable[[], str | None]) -> bool:
        """Runs while planning, and says whether it replaced `settings` with those for a language other than English.

        `language` gives None for a dataset in English. Calling it may have the dataset transcribed first.
        """
        return False

    @property
    def origin(self) -> str | None:
        """Where imported rows came from."""
        return None

    @property
    def image(self) -> str | None:
        """The container image that it runs."""
        return None

    @property
    def context(self) -> int:
        """How many of the clips before it a clip's rows depend on. `Source.texts_before` has their texts."""
        return 0

    @property
    def decodes(self) -> bool:
        return "audio" in self.reads or "video" in self.reads

    def threads(self, on_gpu: bool) -> int:
        """How many CPUs a job should have. Decoding on one would leave a GPU waiting."""
        return self.runtime.jobs.feed_threads if on_gpu and self.feeds_in_threads else 1

    def weights(self) -> Sequence[Weights]:
        return ()

    def upstream(self) -> dict[str, str]:
        """Streams whose rows `extract` reads, by the role under which `Source.rows` hands them over."""
        return {}

    def files(self, clip: Clip) -> list[str]:
        """Files besides the recording whose content the clip's rows depend on."""
        return []

    def passes_over(self, clip: Clip) -> str | None:
        """Why the clip has no rows, if planning can tell. No job is then started for it."""
        return None

    def version_for(self, clip: Clip) -> str:
        """Part of the clip's key. Where a change concerns only some clips, this makes those stale and no others."""
        return ""

    def identity(self, hashes: FileHashes) -> dict[str, str]:
        """Whatever else besides the settings decides the values: the weights, or a program."""
        return {weights.name: weights.identity(self.runtime, hashes) for weights in self.weights()}

    def check(self) -> None:
        """Runs before any job and any download. Raises UserError if a package or a program is missing."""

    def prepare(self) -> None:
        """Runs once before any job, with the weights fetched."""

    def load(self) -> None:
        """Runs once in each job."""

    def extract(self, source: Source) -> Rows:
        """Raises NothingThere or ClipFailed for a clip that has no rows."""
        raise NotImplementedError

    def extract_group(self, sources: Sequence[Source]) -> Iterator[Rows | Exception]:
        """One result for each source, in order. Override it where clips are cheaper together."""
        for source in sources:
            try:
                yield self.extract(source)
            except Exception as error:
                yield error

    def path_of(self, weights: Weights) -> Path:
        return require(weights, self.runtime)

    def compact(self, data: np.ndarray) -> np.ndarray:
        """`data` in the type it is stored in: float16 for embeddings under `precision: fast`, where they fit."""
        halve = self.embeds and self.runtime.precision == "fast"
        if halve and (data.dtype == np.float16 or np.abs(data).max(initial=0) < np.finfo(np.float16).max):
            return data.astype(np.float16, copy=False)
        return data.astype(np.float32, copy=False)


def numbered_columns(width: int) -> list[str]:
    return [f"dim{index}" for index in range(width)]
