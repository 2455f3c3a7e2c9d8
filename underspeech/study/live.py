"""A trained model on a sliding window of frames and samples, as they are fed to it."""

import math
import threading
import time as clock
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from extract.faults import ClipFailed
from extract.in_memory import InMemory
from extract.jobs.preflight import make_ready
from extract.live.feed import Feed, Window, why_not_live
from extract.live.tracks import SoundTrack
from train.trained import TrainedModel
from underspeech.clips import Clip, Modality
from underspeech.config import Config
from underspeech.errors import UserError
from underspeech.study.window_scorer import WindowScorer
from underspeech.working_folder import working_in

Update = dict[str, Any]  # as a line of `live --json`

STEP_SECONDS = 0.5  # between updates
_LONGEST_WINDOW, _LONGEST_USUAL_WINDOW = 120, 30  # seconds
_LONGEST_WAIT = 60  # seconds by which sound and pictures may be apart, before updates go on without the one behind
_LOUDEST = 4  # decoded sound may overshoot 1, but not by this much
_LONGEST_GAP = 3600  # seconds between frames; more must be a time of day


class Live:
    """Feed it with `add_frame` and `add_samples`, each from one thread, and call `update` as often as you like.

    Sound and pictures share one clock, which starts at 0.
    """

    def __init__(self, model: TrainedModel, config: Config, folder: Path, window: float | None = None) -> None:
        self.window = usual_window(model) if window is None else window
        if not STEP_SECONDS <= self.window <= _LONGEST_WINDOW:
            raise UserError(f"The window is {window:g} s. Give {STEP_SECONDS:g} to {_LONGEST_WINDOW}.")
        self._folder = folder
        memory = InMemory(recording_of=lambda clip, runtime: Window(self.feed, clip, runtime))
        self._scorer = WindowScorer(model, config, transcribe=False, memory=memory)
        _refuse_unfit(self._scorer)
        make_ready(self._scorer.needed, config)
        self.is_due = threading.Event()  # set whenever `update` has something to score
        self._lock = threading.Lock()
        self._last_frame: tuple[tuple[int, ...], float] | None  # its shape and time
        self._begin()
        self._warm_up()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.feed.close()

    def add_frame(self, picture: ArrayLike, time: float | None = None) -> None:
        """RGB, (height, width, 3) uint8. `time` is in seconds; by default, those since the feed began."""
        picture = np.array(picture, order="C")  # a copy, since a camera's library may fill its array again
        if picture.dtype != np.uint8 or picture.ndim != 3 or picture.shape[2] != 3 or not picture.size:
            raise UserError(
                f"A frame must be RGB, (height, width, 3) of uint8, not {picture.shape} of {picture.dtype}."
            )
        time = self._seconds_since_start() if time is None else time
        shape, last = self._last_frame or (picture.shape, 0.0)
        if picture.shape != shape:
            raise UserError(f"The frames were {shape}, and this one is {picture.shape}. Keep to one size.")
        if not last <= time <= last + _LONGEST_GAP:
            raise UserError(
                f"A frame at {time:g} s follows {last:g} s. Give the seconds since the feed began, in order."
            )
        self._last_frame = shape, time
        if tracks := self.feed.frame_tracks:
            for track in tracks:
                track.add(picture, time)
            self._reach("video", time + 1 / self.feed.best_fps)

    def add_samples(self, samples: ArrayLike, rate: int) -> None:
        """The next samples, without a gap: (samples,) or (samples, channels), as floats from -1 to 1 or as int16."""
        samples = np.asarray(samples)
        is_known = samples.dtype == np.int16 or samples.dtype.kind == "f"
        if not is_known or samples.ndim not in (1, 2) or samples.shape[1:] > (8,):
            raise UserError(
                f"Samples must be (samples,) or (samples, channels) of floats or int16, not {samples.shape} of "
                f"{samples.dtype}."
            )
        if samples.dtype.kind == "f" and not (peak := np.abs(samples).max(initial=0)) <= _LOUDEST:
            raise UserError(f"A sample is {peak:g}. Floats must lie from -1 to 1.")
        if not 8000 <= rate <= 384_000:
            raise UserError(f"The sample rate is {rate}. Give the samples a second, from 8000 to 384000.")
        if self.feed.sound and rate != self.feed.sound.rate:
            raise UserError(f"The sample rate was {self.feed.sound.rate}, and is now {rate}. Keep to one rate.")
        self._seconds_since_start()  # starts the clock by which frames without a time are timed
        if self.feed.hears:
            sound = self.feed.sound = self.feed.sound or SoundTrack(int(rate))
            mono = samples.mean(axis=1) if samples.ndim == 2 else samples
            sound.add((mono / (32768 if samples.dtype == np.int16 else 1)).astype(np.float32))
            self._reach("audio", sound.end)

    def end(self, modality: Modality) -> None:
        """Says that no more `audio`, or no more `video`, will come, so that updates do not wait for it."""
        if modality not in ("audio", "video"):
            raise UserError(f"'{modality}' is not fed, so it cannot end. Give 'audio' or 'video'.")
        self._ended.add(modality)
        if modality in self._ends:
            self._reach(modality, self._ends[modality])

    def update(self) -> Update | None:
        """The score of the window that ends at the latest half second which has been fed. None if that has been given.

        Half seconds that were fed and not asked for are skipped.
        """
        with self._lock:
            self.is_due.clear()
            end, reached = self._due
            self._needed_from = end - self.window
        return self._score(end, reached)

    def finish(self) -> Update | None:
        """The last update, whose window ends where the feed does. None if nothing that the model reads was fed."""
        return self._score(max(self._ends.values()), clock.monotonic()) or self._latest

    def _begin(self) -> None:
        self.feed = Feed(stream.extractor for stream in self._scorer.needed)
        reads: dict[Modality, bool] = {"audio": self.feed.hears, "video": self.feed.sees}
        self._ends = {modality: 0.0 for modality in reads if reads[modality]}  # seconds that have been fed
        self._ended: set[Modality] = set()
        self._due = 0.0, 0.0  # the end of the newest window, and the clock's time when the feed reached it
        self._scored = 0.0  # the end of the last window that was scored
        self._needed_from = math.inf  # the start of the window that is being scored, which the tracks must keep
        self._last_frame = None
        self._latest: Update | None = None
        self._started: float | None = None

    def _warm_up(self) -> None:
        """Loads every network on a made-up second, so that the first real update is not late."""
        self.add_frame(np.zeros((64, 64, 3), np.uint8), 0)
        self.add_samples(np.random.default_rng(0).normal(0, 0.1, 22050), 22050)
        self.finish()
        self.close()
        self.is_due.clear()
        self._begin()

    def _seconds_since_start(self) -> float:
        self._started = self._started or clock.monotonic()
        return clock.monotonic() - self._started

    def _reach(self, modality: Modality, seconds: float) -> None:
        with self._lock:
            self._ends[modality] = seconds
            furthest = max(self._ends.values())
            common = min((end for each, end in self._ends.items() if each not in self._ended), default=furthest)
            due = math.floor(max(common, furthest - _LONGEST_WAIT) / STEP_SECONDS + 1e-6) * STEP_SECONDS
            if due > self._due[0]:
                self._due = due, clock.monotonic()
                self.is_due.set()
                self.feed.forget_before(min(due - self.window, self._needed_from))

    def _score(self, end: float, reached: float) -> Update | None:
        try:
            if end <= self._scored + 1e-6:
                return None
            self._scored = end
            with working_in(self._folder):
                (scored,) = self._scorer.score([Clip("live", start=max(end - self.window, 0), end=end)])
        except ClipFailed as error:
            raise UserError(f"The window that ends at {end:.1f} s cannot be scored: {error}.") from None
        finally:
            self._needed_from = math.inf
        warnings = {"warnings": scored.warnings} if scored.warnings else {}
        delay = round(clock.monotonic() - reached, 3)
        self._latest = {"time": round(end, 3), **self._scorer.describe(scored), **warnings, "delay": delay}
        return self._latest


def usual_window(model: TrainedModel) -> float:
    """Long enough to hold nearly any training clip whole, and no longer than the model reads."""
    lengths, read = model.clip_seconds, model.about.recipe.max_seconds or math.inf
    steps = math.ceil(min(lengths.longest, 2 * lengths.typical) / STEP_SECONDS)
    return max(min(steps * STEP_SECONDS, read, _LONGEST_USUAL_WINDOW), STEP_SECONDS)


def _refuse_unfit(scorer: WindowScorer) -> None:
    about = scorer.model.about
    if about.recipe.standardise == "speaker":
        raise UserError(
            "This model was trained with `standardise: speaker`, and needs all of a person's recordings at once. "
            "To run live, train one with `standardise: all`."
        )
    reasons = {
        name: "it is imported" if trained.recipe.get("origin") else why_not_live(scorer.resolve(name))
        for name, trained in about.streams.items()
    }
    if unfit := [f"'{name}' cannot run live: {reason}." for name, reason in reasons.items() if reason]:
        fit = "+".join(name for name, reason in reasons.items() if not reason) or "egemaps+blendshapes"
        raise UserError(
            f"{' '.join(unfit)} The set {fit} can: `underspeech run results/{about.dataset}/pool_{fit}.json`."
        )
