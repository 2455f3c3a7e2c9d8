"""The base of the typed records that we write for ourselves: plans, and what is saved with a model."""

from pydantic import BaseModel, ConfigDict


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)
