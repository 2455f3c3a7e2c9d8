"""Keeping to the part of the picture that `Clip.face` names."""

from collections.abc import Sequence

import numpy as np

from extract.faces.tracks import Face
from extract.faults import NothingThere
from extract.source import Source

_MARGIN = 0.2  # of a region's sides: a face on its edge is still seen whole
_INSIDE = 0.9  # a face with less of its box in the region is on its edge


def region_of(source: Source) -> list[float] | None:
    """Where the clip's person is, if that is known. Raises NothingThere if the person is not in view."""
    if source.clip.face == []:
        raise NothingThere("the speaker's face is not in view")
    return source.clip.face


def surroundings(region: Sequence[float]) -> list[float]:
    """The part of the picture that is analysed."""
    low, high = np.reshape(region, (2, 2))
    margin = _MARGIN * (high - low)
    return np.concatenate([low - margin, high + margin]).clip(0, 1).round(4).tolist()


def faces_within(faces: list[Face], region: Sequence[float], part: Sequence[float]) -> list[Face]:
    """Of the faces of one frame, which were found in `part` of the picture, those whose centre is in `region`.

    A face on the region's edge gives way to a like-sized one inside it: `left` is not the middle one of three.
    """
    corner, opposite = np.reshape(part, (2, 2))
    low, high = (np.reshape(region, (2, 2)) - corner) / (opposite - corner)
    boxes = np.reshape([face.box for face in faces], (-1, 2, 2)).clip(0, 1)
    centres, areas = boxes.mean(axis=1), (boxes[:, 1] - boxes[:, 0]).prod(axis=1)
    inside = (np.minimum(boxes[:, 1], high) - np.maximum(boxes[:, 0], low)).clip(min=0).prod(axis=1) >= _INSIDE * areas
    kept = ((low <= centres) & (centres <= high)).all(axis=1) & (inside | (areas > 2 * areas[inside].max(initial=0)))
    return [face for face, keep in zip(faces, kept, strict=True) if keep]
