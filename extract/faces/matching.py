"""Which face belongs to which voice: the one whose mouth moves while that voice speaks, and rests while it does not."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from extract.faces.persons import COLUMNS, SAME_PLACE
from extract.faces.tracks import overlap_of
from underspeech.store.rows import Rows

NO_FACE = "A voice moves no mouth in view, so its turns have no face. Check the recording with `underspeech inspect`."
UNSURE = "A voice was matched to its face on little evidence. Check the recording with `underspeech inspect`."

Speech = Sequence[tuple[int, float, float]]  # voice, start, end

# A mouth's movement is log(1 + change / _JITTER), where the change of its opening is in face heights a frame.
# Talkers average 1 to 2 and listeners 0.2 to 0.8.
_JITTER, _WIDEST = 0.004, 0.04
_RESTING, _STIRRING, _TALKING = 0.4, 0.6, 1.1
_SPREAD = 0.7  # the movement's standard deviation between frames
_RESTING_FRAMES = 10  # a face that is never seen at rest is taken to have rested for so many
_EDGE_SECONDS = 0.3  # a mouth opens before the speech and closes after it, so these are not rest
_LEAST_GAIN = 0.2
_SURE, _LIKELY = 2.5, 1.5  # a gain of so many standard errors makes a match sure, or likely
_BRIEF = 0.25  # a face is seen briefly if for less than this share of a voice's speech
_MOSTLY = 0.4  # a face is mostly in view if in this share of the frames that show anyone
_AS_LIVELY = 0.6  # a new face in a speaker's place must move its mouth this much, as a share of the speaker's usual

# A place is a part of the picture in which a person stays for a while, such as a seat or a tile of a video call.
_PLACE_RADIUS, _PLACE_MARGIN = 0.6, 0.15  # in face sizes
_GRID = 50  # regions are rounded outwards to one part in so many
_VISIT = 0.1  # a place in which the speaker spends less than this share of a turn does not widen the turn's region
_TELLING_FRAMES = 8  # fewer do not show whether a mouth talks
_INTRUSION = 1 / 3  # a turn has no face if someone else takes the speaker's place for more than this share of it


class Sighting(NamedTuple):
    start: float
    end: float
    person: int
    voice: int | None
    box: list[float]  # left, top, right, bottom, as shares of the picture


class _Faces:
    """The rows of `people`, by column."""

    def __init__(self, people: Rows) -> None:
        data, self.spans = people.data[people.valid].astype(float), people.time[people.valid]
        self.person, self.box, mouth = data[:, 0].astype(int), data[:, 1:5], data[:, 5]
        self.centre = (self.box[:, :2] + self.box[:, 2:]) / 2
        self.step = float(np.ptp(self.spans[0])) if len(data) else 1.0
        self.time = self.spans.mean(axis=1)  # when the picture was taken
        self.frame = (self.time / self.step).astype(int)
        self.movement = np.full(len(data), np.nan)  # since the frame before, if the person was in that
        order = np.lexsort((self.frame, self.person))
        follows = (np.diff(self.person[order]) == 0) & (np.diff(self.frame[order]) == 1)
        change = np.abs(np.diff(mouth[order])).clip(max=_WIDEST)
        self.movement[order[1:][follows]] = np.log1p(change[follows] / _JITTER)

    def within(self, region: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return rows[((region[:2] <= self.centre[rows]) & (self.centre[rows] <= region[2:])).all(axis=1)]


@dataclass
class _Evidence:
    person: int
    voice: int
    movement: float  # of the person's mouth while the voice speaks
    gain: float  # over its movement otherwise
    score: float  # the gain in standard errors
    share: float  # of the voice's speech, during which the person is in view

    @property
    def is_plausible(self) -> bool:
        """In a long recording, even a listener's smiles differ by many standard errors between voices."""
        least = _LEAST_GAIN * (1 if self.movement >= _TALKING else 2)
        return self.movement >= _STIRRING and self.gain >= least


class _Choices:
    def __init__(self, faces: _Faces) -> None:
        self._faces = faces
        self.pairs: list[_Evidence] = []

    @property
    def voices(self) -> dict[int, int]:
        return {pair.person: pair.voice for pair in self.pairs}

    def offer(self, pair: _Evidence) -> None:
        """Gives the person the voice, unless that contradicts an earlier choice."""
        faces = self._faces
        if pair.person in self.voices:
            return
        rivals = [other.person for other in self.pairs if other.voice == pair.voice]
        if np.isin(faces.frame[faces.person == pair.person], faces.frame[np.isin(faces.person, rivals)]).any():
            return
        # Someone who is briefly in another's place is more likely that other, laughing or turned aside.
        if rivals or pair.share >= _BRIEF or not self.voices_in_place_of(pair.person):
            self.pairs.append(pair)

    def voices_in_place_of(self, person: int) -> set[int]:
        faces = self._faces
        there = overlap_of(np.median(faces.box[faces.person == person], axis=0), faces.box) > SAME_PLACE
        persons = set(faces.person[there].tolist())
        return {pair.voice for pair in self.pairs if pair.person in persons}


class FaceMatch:
    def __init__(self, faces: _Faces, voices: dict[int, int], warnings: list[str]) -> None:
        self._faces = faces
        self.voices = voices  # by person; someone who is silent has none
        self.warnings = warnings
        self._voice = np.array([voices.get(person, -1) for person in faces.person.tolist()], int)
        self._place = np.zeros(len(self._voice), int)
        self._regions: list[np.ndarray] = []  # by place
        for voice in sorted(set(voices.values())):
            for rows in _places(faces, np.flatnonzero(self._voice == voice)):
                self._place[rows] = len(self._regions)
                self._regions.append(_region_around(faces.box[rows]))

    def region(self, voice: int, start: float, end: float) -> list[float]:
        """The `Clip.face` of a turn. It is made of the speaker's places in the whole recording, so it is stable."""
        faces, middle = self._faces, (start + end) / 2
        reach = max(end - start, faces.step) / 2 + 1e-6
        rows = np.arange(*np.searchsorted(faces.time, [middle - reach, middle + reach]))
        speaker, others = rows[self._voice[rows] == voice], rows[self._voice[rows] != voice]
        if not len(speaker) or self._is_anothers_turn(speaker, others):
            return []
        visits = np.bincount(self._place[speaker])
        main, *further = np.argsort(-visits, kind="stable")[: np.count_nonzero(visits)].tolist()
        region = self._regions[main]
        for place in further:
            both = np.stack([region, self._regions[place]])
            wider = np.concatenate([both[:, :2].min(axis=0), both[:, 2:].max(axis=0)])
            takes_in_others = len(faces.within(wider, others)) > len(faces.within(region, others))
            if visits[place] >= _VISIT * len(speaker) and not takes_in_others:
                region = wider
        present = faces.frame[faces.within(region, speaker)]
        intruded = np.setdiff1d(faces.frame[faces.within(region, others)], present)
        return [] if len(intruded) > _INTRUSION * (len(intruded) + len(present)) else region.tolist()

    def _is_anothers_turn(self, speaker: np.ndarray, others: np.ndarray) -> bool:
        """The speaker's mouth rests while someone else's talks. Then two faces were mixed up, or two voices."""
        faces = self._faces

        def movement(rows: np.ndarray) -> float:
            measured = faces.movement[rows][np.isfinite(faces.movement[rows])]
            return float(measured.mean()) if len(measured) >= _TELLING_FRAMES else np.nan

        rivals = (others[faces.person[others] == person] for person in np.unique(faces.person[others]))
        return movement(speaker) < _RESTING and any(movement(rows) >= _TALKING for rows in rivals)

    def side(self, voice: int) -> float | None:
        """The usual centre of the voice's face, from 0 at the picture's left to 1 at its right."""
        centres = self._faces.centre[self._voice == voice, 0]
        return round(float(np.percentile(centres, 50, method="nearest")), 3) if len(centres) else None

    def sightings(self) -> list[Sighting]:
        """Each face in each frame, in order of time."""
        faces = self._faces
        rows = zip(faces.spans.round(3).tolist(), faces.person.tolist(), faces.box.round(3).tolist(), strict=True)
        return [Sighting(start, end, person, self.voices.get(person), box) for (start, end), person, box in rows]


def match_faces(people: Rows | None, speech: Speech) -> FaceMatch:
    """`people` is that stream's rows for a recording, or None if it shows nobody. `speech` may overlap.

    A face has at most one voice, and a voice one face at a time.
    """
    faces = _Faces(people or Rows.none(len(COLUMNS)))
    heard = {voice for voice, _, _ in speech}
    evidence = sorted(_weigh(faces, speech), key=lambda pair: -pair.score)
    chosen = _Choices(faces)
    for pair in evidence:
        if pair.score >= _SURE and pair.is_plausible:
            chosen.offer(pair)
    sure = set(chosen.voices.values())

    # With little speech, a mouth that plainly talks will do. So will any that stirs, if there is nobody else.
    alone = len(heard) == 1 and len(np.unique(faces.frame)) == len(faces.frame)
    for pair in evidence:
        likely = pair.score >= _LIKELY and pair.is_plausible and pair.movement >= _TALKING
        wanted = pair.voice not in chosen.voices.values() and (likely or (alone and pair.movement >= _STIRRING))
        if wanted and not chosen.voices_in_place_of(pair.person):
            chosen.offer(pair)

    # A turned head or a change of light makes a new person, who gets the voice of that place if it has had only one.
    usual = {pair.voice: pair.movement for pair in reversed(chosen.pairs)}
    for pair in evidence:
        talks = pair.gain > 0 and pair.movement >= _AS_LIVELY * usual.get(pair.voice, np.inf)
        if talks and chosen.voices_in_place_of(pair.person) == {pair.voice}:
            chosen.offer(pair)

    matched = set(chosen.voices.values())
    warnings = [NO_FACE] * bool(len(faces.frame) and heard - matched) + [UNSURE] * bool(matched - sure and not alone)
    return FaceMatch(faces, chosen.voices, warnings)


def mouth_movements(people: Rows, spans: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each mouth's summed movement in each span, and the number of frames in that sum.

    `spans` is (spans, 2) in seconds. Both results are (spans, people), for the people who are mostly in view.
    """
    faces = _Faces(people)
    sums, frames = np.zeros((2, len(spans), faces.person.max(initial=-1) + 1))
    usual = np.flatnonzero(np.bincount(faces.person) >= _MOSTLY * len(np.unique(faces.frame)))
    for person in usual.tolist():
        rows = np.flatnonzero((faces.person == person) & np.isfinite(faces.movement))
        first, stop = np.searchsorted(faces.time[rows] - faces.step / 2, spans.T)
        totals = np.append(0, faces.movement[rows].cumsum())
        sums[:, person], frames[:, person] = totals[stop] - totals[first], stop - first
    return sums[:, usual], frames[:, usual]


def _weigh(faces: _Faces, speech: Speech) -> Iterator[_Evidence]:
    """For each person and each voice that speaks while that person is in view."""
    measured = np.isfinite(faces.movement)
    person, movement, times = faces.person[measured], faces.movement[measured], faces.time[measured] - faces.step / 2
    count = person.max(initial=-1) + 1

    def totals(chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return np.bincount(person[chosen], minlength=count), np.bincount(person[chosen], movement[chosen], count)

    for voice in sorted({voice for voice, _, _ in speech}):
        spans = np.array([(start, end) for who, start, end in speech if who == voice])
        edge = _EDGE_SECONDS + faces.step / 2
        frames, moved = totals(_during(times, spans))
        rest_frames, rest_moved = totals(~_during(times, spans + np.array([-edge, edge])))
        for who in np.flatnonzero(frames).tolist():
            resting = rest_frames[who] + _RESTING_FRAMES
            mean = moved[who] / frames[who]
            gain = mean - (rest_moved[who] + _RESTING * _RESTING_FRAMES) / resting
            error = _SPREAD * np.sqrt(1 / frames[who] + 1 / resting)
            share = frames[who] * faces.step / np.ptp(spans, axis=1).sum()
            yield _Evidence(who, voice, mean, gain, gain / error, share)


def _during(times: np.ndarray, spans: np.ndarray) -> np.ndarray:
    begun, ended = (np.searchsorted(np.sort(edges), times, side="right") for edges in spans.T)
    return begun > ended


def _places(faces: _Faces, rows: np.ndarray) -> Iterator[np.ndarray]:
    """The rows in groups whose boxes lie close together."""
    while len(rows):
        centres = faces.centre[rows]
        usual = np.abs(centres - np.median(centres, axis=0)).sum(axis=1).argmin()
        size = np.abs(faces.box[rows[usual], 2:] - faces.box[rows[usual], :2])
        near = (np.abs(centres - centres[usual]) <= _PLACE_RADIUS * size).all(axis=1)
        yield rows[near]
        rows = rows[~near]


def _region_around(boxes: np.ndarray) -> np.ndarray:
    margin = _PLACE_MARGIN * np.median(boxes[:, 2:] - boxes[:, :2], axis=0)
    low = np.floor((np.percentile(boxes[:, :2], 2, axis=0) - margin) * _GRID).clip(0, _GRID - 1)
    high = np.ceil((np.percentile(boxes[:, 2:], 98, axis=0) + margin) * _GRID).clip(1, _GRID)
    return np.concatenate([low, high]) / _GRID + 0.0  # adding zero turns -0.0 into 0.0
