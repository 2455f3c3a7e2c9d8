"""OpenFace's 35 action-unit values, and its gaze, pose and landmarks on request."""

import os
import tempfile
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Literal, NamedTuple

from pydantic import PositiveFloat, PositiveInt

from extract.extractor import Extractor
from extract.faces.crops import keep_to_track, speaker_crops
from extract.faults import ClipFailed, NothingThere
from extract.media.probe import last_words
from extract.media.programs import Program
from extract.media.video_files import write_video
from extract.openface.engines import THREAD_LIMITS, Engine, choose_engine
from extract.openface.failures import does_not_run
from extract.openface.output import EXTRAS, OutputSettings, read_output
from extract.sample import SAMPLE, sample_source
from extract.source import Source
from underspeech.clips import Dataset
from underspeech.errors import UserError
from underspeech.hashes import FileHashes
from underspeech.settings import PathText
from underspeech.store.rows import Rows
from underspeech.weights import weight_hashes

_FRAMES_A_LIMIT = (
    600  # OpenFace prints nothing as it works, so every 600 frames add `limits.silent_seconds` to its time
)


class _Video(NamedTuple):
    path: Path
    frames: int
    track: Rows | None
    is_sample: bool

    @property
    def output(self) -> Path:
        return self.path.with_suffix(".csv")


class OpenFace(Extractor):
    class Settings(OutputSettings):
        fps: PositiveFloat
        max_side: PositiveInt
        track: str | None
        engine: Literal["auto", "local", "apptainer", "docker"]
        program: PathText | None
        image: PathText | None
        tracker: Literal["auto", "ceclm", "clnf"]
        static: bool

    settings: Settings
    modality = "video"
    reads = ("video",)
    licence = "non-commercial research only"
    locations = ("engine", "program", "image")  # `identity` stands for them
    group_size = 8  # starting OpenFace takes as long as a short clip
    cost = 1.2
    load_seconds = 3.0

    @cached_property
    def _engine(self) -> Engine:
        return choose_engine(self.settings.engine, self.settings.program, self.settings.image)

    def adapt_to(self, dataset: Dataset) -> None:
        """Settles `auto` here, so that every cluster node runs what was planned."""
        engine, tracker = self._engine, self.settings.tracker
        if tracker == "auto":
            tracker = "clnf" if engine.lacks_default_tracker() else "ceclm"
        settled = {"engine": engine.kind, "program": engine.program, "image": engine.image, "tracker": tracker}
        self.settings = self.settings.model_copy(update=settled)

    @property
    def image(self) -> str | None:
        return self._engine.image

    def upstream(self) -> dict[str, str]:
        return {"track": self.settings.track} if self.settings.track else {}

    def identity(self, hashes: FileHashes) -> dict[str, str]:
        return self._engine.identity(hashes)

    def check(self) -> None:
        self._engine.check()

    def prepare(self) -> None:
        self._engine.fetch()

    def threads(self, on_gpu: bool) -> int:
        return 2 if self.image else 1  # see `Engine.would_hang`

    def load(self) -> None:
        if self._engine.would_hang:
            raise UserError("OpenFace's image hangs on one CPU, and this job has one. Give the rule `openface` two.")
        self.columns = self.settings.columns
        self.made_with |= self._engine.content(weight_hashes())

    def extract_group(self, sources: Sequence[Source]) -> Iterator[Rows | Exception]:
        results: dict[int, Rows | Exception] = {}
        with tempfile.TemporaryDirectory(prefix="underspeech-") as scratch:
            videos = {}
            for index, source in enumerate(sources):
                try:
                    videos[index] = self._write(source, Path(scratch) / f"clip{index}.mp4")
                except (ClipFailed, NothingThere) as error:
                    results[index] = error
            # OpenFace exits with 0 at a file that it cannot read, and skips those after it.
            while videos:
                said = self._call(list(videos.values()))
                if not any(video.output.exists() for video in videos.values()):  # is it this clip, or the machine?
                    self._call([self._write(sample_source(self.runtime), Path(scratch) / "sample.mp4")])
                for index in list(videos):
                    results[index] = self._collect(videos.pop(index), said)
                    if isinstance(results[index], ClipFailed):
                        break
        return (results[index] for index in range(len(sources)))

    def _write(self, source: Source, path: Path) -> _Video:
        """OpenFace reads rotation tags and variable frame rates wrongly, so it never sees the user's file."""
        fps, track = self.settings.fps, source.rows_if_any("track")
        if crops := speaker_crops(source, track, fps):
            frames = write_video(path, crops, fps, self.runtime)
        else:
            frames = source.recording.copy_video(path, fps, self.settings.max_side)
        return _Video(path, frames, track, source.clip is SAMPLE)

    def _call(self, videos: list[_Video]) -> str:
        """Returns what OpenFace said. Raises UserError if it gives nothing for the bundled clip."""
        settings, folder, is_sample = self.settings, videos[0].path.parent, videos[0].is_sample
        flags = ["-aus", *(EXTRAS[name][0] for name in settings.extras), *["-au_static"] * settings.static]
        flags += ["-mloc", "model/main_clnf_general.txt"] * (settings.tracker == "clnf")
        inputs = [part for video in videos for part in ("-f", str(video.path))]
        command = [*self._engine.command(folder), *inputs, "-out_dir", str(folder), *flags]
        limit = self.runtime.limits.silent_seconds
        patience = limit / 5 if is_sample else limit * (1 + sum(video.frames for video in videos) / _FRAMES_A_LIMIT)
        videos[0].output.unlink(missing_ok=True)
        status: int | None = None
        with Program(command, patience, {**os.environ, **dict.fromkeys(THREAD_LIMITS, "1")}) as program:
            try:
                status, said = program.finish()
            except ClipFailed:
                said = f"{program.said}\n(it was stopped after {patience:g} s of silence)"
        if status != 0:  # it rewrites each file when it has seen the whole video, so the last one is unfinished
            for video in [video for video in videos if video.output.exists()][-1:]:
                video.output.unlink()
        if is_sample and not videos[0].output.exists():
            raise does_not_run(self._engine, status, said)
        return said

    def _collect(self, video: _Video, said: str) -> Rows | Exception:
        try:
            written = read_output(video.output, self.settings) if video.output.exists() else Rows.none(0)
            if len(written) != video.frames:
                raise ClipFailed(f"it wrote {len(written)} rows for {video.frames} frames")
            return keep_to_track(Rows.at_rate(written.data, self.settings.fps, valid=written.valid), video.track)
        except ClipFailed as error:  # we wrote the video ourselves, so the fault may well be the installation's
            return ClipFailed(f"OpenFace failed: {error}, and said: {last_words(said)}", retry=True)
        except NothingThere as error:
            return error
