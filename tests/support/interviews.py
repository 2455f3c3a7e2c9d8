"""Interviews and calls spliced from the `javanese` actors, with their own sound, and the truth about each."""

import math
import subprocess
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import cycle, islice
from pathlib import Path

import imageio_ffmpeg
import numpy as np

from tests.support.media import recording, samples_of, write_wav
from tests.support.real_data import data

FPS, RATE = 25, 16000
_STEP = RATE // FPS  # samples a frame
_WIDTH, _HEIGHT = 360, 270  # of the corpus's pictures
_NEUTRAL, _HAPPY = 1, 3  # the corpus's numbers for these emotions


@dataclass
class Interview:
    path: Path
    seconds: float
    actors: list[int]  # by voice: the corpus's actor, 1 to 10
    turns: list[tuple[int, float, float]]  # voice, start, end
    tiles: list[list[float]]  # left, top, right, bottom, as shares of the picture; row by row
    seats: list[tuple[float, list[int | None]]]  # from this time on, the voice in each tile

    def tile_of(self, voice, time=0):
        """None while that person is not in view."""
        seated = [seated for start, seated in self.seats if start <= time][-1]
        return self.tiles[seated.index(voice)] if voice in seated else None


def interview(
    path,
    actors,
    seconds=25,
    size=(640, 360),
    shares=None,
    seats=None,
    lively=False,
    seed=0,
    preset="ultrafast",
    video=None,
    restless=False,
):
    """Writes a video of about `seconds` in which `actors` (1 to 10) take turns. Voice i is `actors[i]`.

    shares: each voice's share of the talk; equal unless given. A person with 0 only listens.
    seats: the voice in each tile, row by row; by default all, in order. None is an empty tile, and a voice that is
        left out is off camera. Or a function of a turn's start and its voice that gives such a list.
    lively: listeners smile and nod. Otherwise they only move as they did before and after their own lines.
    restless: those silences are played at full speed, so that a listener's mouth moves almost as a talker's does.
    video: the corpus's folder of videos.
    """
    video = Path(video or data("javanese/video"))
    random = np.random.default_rng(seed)
    shares = np.array(shares or [1] * len(actors), float)
    lines = [cycle(random.permutation(_takes(video, actor)).tolist()) for actor in actors]
    seats = list(range(len(actors))) if seats is None else seats

    script, turns, seating, sound = [], [], [], []
    talked, frames, voice = np.zeros(len(actors)), 0, None
    while frames < seconds * FPS:
        voice = _next_voice(talked, shares, voice, random)
        count = max(round(shares[voice] / shares[shares > 0].min() * random.uniform(0.7, 1.3)), 1)
        takes = list(islice(lines[voice], min(count, math.ceil((seconds - frames / FPS) / 3))))
        pause = int(random.uniform(0.2, 0.7) * FPS)
        samples = np.concatenate([*map(_sound, takes), np.zeros(pause * _STEP)])
        length = len(samples) // _STEP
        start = frames + _speech(takes[0])[0]
        end = frames + length - pause - len(_sound(takes[-1])) // _STEP + _speech(takes[-1])[1]
        seated = list(seats(frames / FPS, voice) if callable(seats) else seats)
        if not seating or seating[-1][1] != seated:
            seating.append((frames / FPS, seated))
        script.append((voice, takes, length, seated))
        turns.append((voice, start / FPS, end / FPS))
        sound.append(samples.astype(np.float32))
        talked[voice] += end - start
        frames += length

    columns = math.ceil(math.sqrt(len(seated)))
    rows = math.ceil(len(seated) / columns)
    tiles = [
        [tile % columns / columns, tile // columns / rows, (tile % columns + 1) / columns, (tile // columns + 1) / rows]
        for tile in range(len(seated))
    ]
    width = round(_HEIGHT * (size[0] / columns) / (size[1] / rows) / 2) * 2  # of a tile, before scaling
    shown = min(width, _WIDTH)

    def pictures():
        for voice, takes, length, seated in script:
            views = {
                tile: _view(video, actors[who], takes if who == voice else [], lively, restless, random)
                for tile, who in enumerate(seated)
                if who is not None
            }
            canvas = np.zeros((rows * _HEIGHT, columns * width, 3), np.uint8)
            for _ in range(length):
                for tile, view in views.items():
                    top, left = tile // columns * _HEIGHT, tile % columns * width + (width - shown) // 2
                    canvas[top : top + _HEIGHT, left : left + shown] = next(view)[:, (_WIDTH - shown) // 2 :][:, :shown]
                yield canvas

    path = Path(path)
    wav = write_wav(path.with_name(f".{path.stem}.wav"), np.concatenate(sound).clip(-1, 1), RATE)
    command = [
        *(imageio_ffmpeg.get_ffmpeg_exe(), "-v", "error", "-y"),
        *f"-f rawvideo -pix_fmt rgb24 -s {columns * width}x{rows * _HEIGHT} -r {FPS} -i pipe: -i".split(),
        wav,
        *f"-vf scale={size[0]}:{size[1]}:flags=bilinear,setsar=1 -pix_fmt yuv420p -threads 1 -g 50".split(),
        *("-preset", preset, path),
    ]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as encoder:
        for picture in pictures():
            encoder.stdin.write(picture.data)
    wav.unlink()
    assert encoder.returncode == 0
    return Interview(path, frames / FPS, list(actors), turns, tiles, seating)


def _next_voice(talked, shares, last, random):
    """Whoever is furthest behind their share, other than the last speaker."""
    voices = [voice for voice in np.flatnonzero(shares).tolist() if voice != last] or [last]
    return min(voices, key=lambda voice: (talked[voice] + random.random()) / shares[voice])


def _takes(video, actor, emotion="??"):
    return sorted(map(str, video.glob(f"{actor:02}-??-{emotion:02}_01.mp4")))


@cache
def _sound(take):
    samples = samples_of(take, RATE)
    return samples[: len(samples) // _STEP * _STEP]


def _speech(take):
    """The first frame with speech, and the one after the last."""
    levels = _sound(take).reshape(-1, _STEP).std(axis=1)
    loud = np.flatnonzero(levels > levels.max() / 30)
    return int(loud[0]), int(loud[-1]) + 1


def _decode(take):
    return list(recording(take).frames(FPS))


_pictures = lru_cache(16)(_decode)


@cache
def _silences(video, actor, emotion):
    """The actor's two longest silences before or after a line, as pictures, without those next to the speech."""
    found = []
    for take in _takes(video, actor, emotion):
        first, stop = _speech(take)
        length = len(_sound(take)) // _STEP
        found += [(first - 3, take, slice(0, max(first - 3, 1))), (length - stop - 2, take, slice(stop + 2, None))]
    best = sorted(found, key=lambda silence: -silence[0])[:2]
    return [_decode(take)[part] or _decode(take)[-1:] for _, take, part in best]


def _view(video, actor, takes, lively, restless, random):
    """The actor's pictures, without end: the actor speaks these takes, and then listens."""
    for take in takes:
        pictures = _pictures(take)
        yield from (pictures[min(index, len(pictures) - 1)] for index in range(len(_sound(take)) // _STEP))
    while True:
        silences = _silences(video, actor, _HAPPY if lively and random.random() < 0.5 else _NEUTRAL)
        silence = silences[random.integers(len(silences))]
        nod = 8 * (lively and random.random() < 0.6)  # pixels
        to_and_fro = cycle(picture for picture in silence + silence[-2:0:-1] for _ in range(1 if restless else 8))
        for index, picture in enumerate(islice(to_and_fro, int(random.uniform(1.5, 3) * FPS) if lively else None)):
            yield np.roll(picture, round(nod * math.sin(index / 2)), axis=0) if nod else picture
