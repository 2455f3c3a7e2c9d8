"""OpenFace's CSV files, whether we had them written or the user brings them."""

import io
import math
import re
from bisect import bisect_left
from pathlib import Path
from typing import BinaryIO

import numpy as np
from pydantic import Field

from extract.extractor import StreamSettings
from extract.faults import ClipFailed
from underspeech.errors import some
from underspeech.store.rows import Rows

_UNITS = (1, 2, 4, 5, 6, 7, 9, 10, 12, 14, 15, 17, 20, 23, 25, 26, 45)
_ACTION_UNITS = [f"AU{unit:02}_r" for unit in _UNITS] + [f"AU{unit:02}_c" for unit in sorted((*_UNITS, 28))]
_MARGIN_SECONDS = 1.0  # read on each side of a span: longer than a frame, and enough to tell the frame rate
_SAMPLED_LINES = 32  # spread over a file, to see that its times rise

# Setting: OpenFace's flag, and the columns it adds.
EXTRAS = {
    "gaze": ("-gaze", [f"gaze_{eye}_{axis}" for eye in (0, 1) for axis in "xyz"] + ["gaze_angle_x", "gaze_angle_y"]),
    "pose": ("-pose", [f"pose_{kind}{axis}" for kind in "TR" for axis in "xyz"]),
    "landmarks": ("-2Dfp", [f"{axis}_{point}" for axis in "xy" for point in range(68)]),
}


class OutputSettings(StreamSettings):
    min_confidence: float = Field(ge=0, le=1)
    gaze: bool
    pose: bool
    landmarks: bool

    @property
    def extras(self) -> list[str]:
        return [name for name in EXTRAS if getattr(self, name)]

    @property
    def columns(self) -> list[str]:
        return _ACTION_UNITS + [column for name in self.extras for column in EXTRAS[name][1]]


def read_output(path: Path, settings: OutputSettings, span: tuple[float, float] | None = None) -> Rows:
    """All rows, or those in a `span` of seconds and a few around it.

    Rows without a face can hold any values, so only `success` and `confidence` say which are real.
    """
    with path.open("rb") as file:
        header = [name.strip() for name in file.readline().decode("utf-8-sig", "replace").split(",")]
        if missing := [
            name for name in ("timestamp", "confidence", "success", *settings.columns) if name not in header
        ]:
            raise ClipFailed(f"{path.name} lacks the columns {some(missing, 3)}. Use the file as OpenFace wrote it")
        body = _lines_around(file, header.index("timestamp"), span, path.name) if span else file.read()
    if not body.strip():
        return Rows.none(len(settings.columns))
    try:
        table = np.loadtxt(io.BytesIO(re.sub(rb"nan\(ind\)", b"nan", body)), delimiter=",", ndmin=2)
        column = dict(zip(header, table.T, strict=True))
    except ValueError as error:
        raise ClipFailed(f"{path.name} is cut short or is not all numbers ({str(error).split(';')[0]})") from None
    if len(np.unique(column.get("face_id", 0))) > 1:
        raise ClipFailed(f"{path.name} holds several faces. Keep the rows of one `face_id`")
    starts = column["timestamp"]
    step = float(np.median(np.diff(starts))) if len(starts) > 1 else 1 / 30
    return Rows(
        np.stack([column[name] for name in settings.columns], axis=1),
        np.stack([starts, starts + step], axis=1),
        (column["success"] == 1) & (column["confidence"] >= settings.min_confidence),
    )


def _lines_around(file: BinaryIO, column: int, span: tuple[float, float], name: str) -> bytes:
    """Bisects the bytes after the header by their timestamps, so that a span costs the same wherever it lies."""
    offsets = range(file.tell(), file.seek(0, io.SEEK_END))

    def next_line(offset: int) -> int:
        file.seek(offset - 1)
        return offset - 1 + len(file.readline())

    def seconds(offset: int) -> float:
        next_line(offset)
        try:
            return float(file.readline().split(b",", column + 1)[:-1][column])
        except (IndexError, ValueError):  # the end of the file, or a last line that is cut short
            return math.inf

    samples = [seconds(offset) for offset in offsets[:: len(offsets) // _SAMPLED_LINES + 1]]
    if samples != sorted(samples) or (len(samples) > 1 and not any(set(samples) - {math.inf})):
        raise ClipFailed(
            f"the timestamps of {name} do not rise, so it cannot be cut to a span. Keep one video in a file"
        )
    first, stop = (
        next_line(offsets.start + bisect_left(offsets, edge, key=seconds))
        for edge in (span[0] - _MARGIN_SECONDS, span[1] + _MARGIN_SECONDS)
    )
    file.seek(first)
    return file.read(stop - first)
