"""What the extractors that run a Hugging Face model have in common."""

from functools import cached_property
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, NonNegativeInt

from extract.extractor import Extractor, StreamSettings
from underspeech.settings import OneOrMore, PathText
from underspeech.weights import HubModel

Layers = Annotated[OneOrMore[NonNegativeInt | Literal["middle", "last"]], Field(min_length=1)]


class HubSettings(StreamSettings):
    model: PathText
    revision: str | None = None  # overrides `revisions`


class HubExtractor(Extractor):
    settings: HubSettings
    packages: tuple[str, ...] = ("torch", "transformers")
    locations: tuple[str, ...] = ("revision",)  # the weights' identity holds it
    licence = "see the model's card"
    neural = True
    load_seconds = 8.0

    def weights(self) -> list[HubModel]:
        return [HubModel(self.settings.model, self.settings.revision)]

    @cached_property
    def folder(self) -> Path:
        folder = self.path_of(self.weights()[0])
        if folder.parent.name == "snapshots":  # named by its commit, which an unpinned model's key does not hold
            self.made_with[self.settings.model] = folder.name
        return folder
