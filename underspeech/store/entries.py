"""The records that a store keeps as JSON. docs/store.md describes the format."""

from collections.abc import Mapping
from typing import Any, NotRequired

from typing_extensions import TypedDict  # pydantic needs this one before Python 3.12

from underspeech.records import Record
from underspeech.store.rows import State

FORMAT_VERSION = 1


class Entry(TypedDict):
    """What is known of a clip without reading its rows."""

    state: State
    start: int  # its rows within its segment
    stop: int
    valid_rows: NotRequired[int]
    crc32: NotRequired[int]
    reason: NotRequired[str]
    retry: NotRequired[bool]
    clip: NotRequired[str]
    words: NotRequired[list[str]]
    notes: NotRequired[dict[str, Any]]


class Index(TypedDict):
    """Where each current clip's rows are."""

    format_version: int
    digest: str
    recipe: dict[str, Any]
    columns: list[str]
    has_words: bool
    clips: dict[str, tuple[str | None, str]]  # id: (segment, key)
    failed: list[str]
    retry: bool
    files: dict[str, list[int]]  # the size and mtime of each file that it relies on
    unread: dict[str, Entry]  # by id, for the clips without a segment


class StreamKeys(Record):
    """A stream as a plan names it: exactly which rows are meant, wherever the store's index points by then."""

    dataset: str
    name: str
    digest: str  # of the whole stream, also where `keys` holds only some of its clips
    recipe: dict[str, Any]
    keys: dict[str, str]  # by id
    unread: dict[str, Entry]  # by id, for clips known to have no rows without opening anything


def no_rows(state: State, reason: str) -> Entry:
    return {"state": state, "reason": reason, "start": 0, "stop": 0}


def before_pooling(recipe: Mapping[str, Any]) -> Mapping[str, Any]:
    """The recipe of the stream that a word-pooled one was made from; any other as it is."""
    return recipe["upstream"]["stream"] if recipe["extractor"] == "pooled" else recipe
