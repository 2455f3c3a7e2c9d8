"""Cuts to someone else, told from how a face looks and whether it talks. No face recognition model is involved."""

from itertools import accumulate, pairwise

import numpy as np

from extract.faces.tracks import Face, Track, is_still, liveliness, mouth_movement, overlap_of

LISTENER_MASKED = "A shot of a silent face that does not look like the speaker's was masked."
MAYBE_SOMEONE_ELSE = "Some frames may show someone other than the speaker. Look at the clip with `underspeech inspect`."

_THUMBNAIL = 48  # pixels along the longer side
_CUT_LEVELS, _CUT_RATIO = 3, 3  # at a cut, pixels change by this much on average, and by this many times the usual
_LOOK_SECONDS = 0.3  # a look is averaged over this long, and a shorter shot is too short to judge
# A look is a vector that describes a face's colours (see `_looks`), and these are distances between looks.
# Two takes of one person are about 0.35 apart, and two people 0.5 to 1.4.
_ALIKE, _CHANGED, _UNLIKE = 0.35, 0.45, 0.5
_USUAL_DRIFT, _DRIFTS = 0.2, 3  # from one look to the next; and how many of those make another person
_PASSING_SECONDS = 0.75  # without a cut, a look that changes for less than this is passed over
_STILLER = 2.5  # a listener's mouth is this many times less lively than the speaker's
_MOST_LOOKS = 256  # a longer stretch is thinned to this many looks before it is compared


class Changes:
    """How much each frame differs from the one before, in levels of a colour channel."""

    def __init__(self) -> None:
        self._previous: np.ndarray | None = None

    def of(self, frame: np.ndarray) -> float:
        step = max(max(frame.shape) // _THUMBNAIL, 1)
        previous, self._previous = self._previous, frame[::step, ::step].astype(np.int16)
        return 0.0 if previous is None else float(np.abs(self._previous - previous).mean())


def find_cuts(changes: np.ndarray, fps: float) -> np.ndarray:
    """The first frames of the shots after the first."""
    reach = max(round(_LOOK_SECONDS * fps), 2)
    around = np.lib.stride_tricks.sliding_window_view(np.pad(changes, reach), 2 * reach + 1)
    usual = np.sort(around)[:, -3]  # the two largest may be this cut and the next
    return np.flatnonzero((changes > _CUT_LEVELS) & (changes > _CUT_RATIO * usual))


def mask_listeners(speaker: list[Face | None], cuts: np.ndarray, fps: float) -> tuple[list[Face | None], list[str]]:
    """`speaker` without the shots that show a listener, and warnings.

    A shot is a listener's if its face neither talks nor looks like the speaker's. One that talks may be the speaker
    from another camera, so it stays, with a warning. So does a face whose look changes without a cut.
    """
    span = max(round(_LOOK_SECONDS * fps), 1)
    shots = _shots(speaker, cuts)
    parted = [_stretches(shot, span) for shot in shots]
    stretches = [stretch for parts in parted for stretch in parts]
    if len(stretches) < 2:
        return speaker, []
    main = max(range(len(stretches)), key=lambda index: mouth_movement(stretches[index], fps))
    talking = liveliness(stretches[main], fps)

    def is_silent(track: Track) -> bool:
        settled = dict(list(track.items())[min(len(track) // 4, span) :])  # the landmarks take a moment to settle
        return len(track) >= span and is_still(settled, fps) and liveliness(settled, fps) * _STILLER < talking

    looks = [_looks(stretch, span) for stretch in stretches]
    talkers = {index for index, stretch in enumerate(stretches) if len(stretch) >= span and not is_silent(stretch)}
    # A stretch's first and last look may be half someone else's, so they can prevent masking but never a warning.
    from_speaker, from_talkers = _distances(looks, {main}, trim=1), _distances(looks, {main, *talkers}, trim=0)
    masked: set[int] = set()
    doubt = False
    for shot, (first, stop) in zip(shots, pairwise([0, *accumulate(map(len, parted))]), strict=True):
        if is_silent(shot) and from_talkers[first:stop].min() > _UNLIKE:
            masked.update(shot)
            continue
        doubt |= len(shot) >= span and from_speaker[first:stop].min() > (_ALIKE if is_silent(shot) else _UNLIKE)
        for index in range(first, stop):
            # Another person keeps the other look. A hand before the face or a turning head does not.
            steps = _steps(looks[index])
            drift = np.median(steps) if len(steps) else _USUAL_DRIFT
            lasts = len(stretches[index]) >= min(_PASSING_SECONDS * fps, len(shot))
            doubt |= lasts and from_speaker[index] > max(_CHANGED, _DRIFTS * drift)
    warnings = [LISTENER_MASKED] * bool(masked) + [MAYBE_SOMEONE_ELSE] * bool(doubt)
    return [None if index in masked else face for index, face in enumerate(speaker)], warnings


def _shots(speaker: list[Face | None], cuts: np.ndarray) -> list[Track]:
    """The faces, parted at each cut and wherever the face is suddenly somewhere else."""
    shots: list[Track] = []
    cuts_so_far = np.searchsorted(cuts, np.arange(len(speaker)), side="right")
    last = 0
    for index, face in enumerate(speaker):
        if face is None:
            continue
        if not shots or cuts_so_far[index] > cuts_so_far[last] or not overlap_of(face.box, shots[-1][last].box[None]):
            shots.append({})
        shots[-1][index], last = face, index
    return shots


def _stretches(shot: Track, span: int) -> list[Track]:
    """A shot, parted where the look changes within a second, as in a dissolve."""
    looks = _looks(shot, span)
    changes = np.linalg.norm(looks[3:] - looks[:-3], axis=1)
    around = np.pad(changes, 1)
    peaks = np.flatnonzero((changes > _CHANGED) & (changes >= around[:-2]) & (changes > around[2:]))
    steps = _steps(looks)
    edges = sorted({(peak + 1 + int(steps[peak : peak + 3].argmax())) * span for peak in peaks.tolist()})
    items = list(shot.items())
    return [dict(items[start:stop]) for start, stop in pairwise([0, *edges, len(items)])]


def _looks(track: Track, span: int) -> np.ndarray:
    """(looks, values): the pattern of colours over the face, whatever the exposure, for every `span` frames."""
    faces = list(track.values())
    looks = []
    for start in range(0, max(len(faces) - span, 0) + 1, span):
        colours = np.stack([face.colours for face in faces[start : start + span]]).astype(np.float32)
        pattern = (colours - colours.mean(axis=1, keepdims=True)).reshape(len(colours), -1)
        looks.append((pattern / np.linalg.norm(pattern, axis=1, keepdims=True).clip(min=1)).mean(axis=0))
    return np.array(looks)


def _steps(looks: np.ndarray) -> np.ndarray:
    return np.linalg.norm(np.diff(looks, axis=0), axis=1)


def _distances(looks: list[np.ndarray], speakers: set[int], trim: int) -> np.ndarray:
    """How unlike the speaker each stretch looks.

    The stretches in `speakers` show the speaker, and so does any that looks like one of those. `trim` looks at each
    end of such a stretch are not compared with.
    """
    looks = [each[:: -(-len(each) // _MOST_LOOKS)] for each in looks]
    references = [each[trim : len(each) - trim] if len(each) > 2 * trim else each for each in looks]
    nearest = [np.full(len(each), np.inf) for each in looks]  # from each look to any of the speaker's
    known, new = set(speakers), list(speakers)
    while new:
        speaker = np.concatenate([references[index] for index in new])
        for each, so_far in zip(looks, nearest, strict=True):
            squares = np.square(each).sum(axis=1)[:, None] + np.square(speaker).sum(axis=1) - 2 * each @ speaker.T
            np.minimum(so_far, np.sqrt(squares.min(axis=1).clip(min=0)), out=so_far)
        distances = np.array([np.median(each) for each in nearest])
        new = [index for index in np.flatnonzero(distances <= _ALIKE).tolist() if index not in known]
        known.update(new)
    distances[list(known)] = 0
    return distances
