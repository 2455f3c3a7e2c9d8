"""CMU-MOSI and CMU-MOSEI, as MMSA distributes them (label.csv) or as CMU did (Raw/ and a .csd of labels)."""

import ast
import json
import re
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import ClassVar, Literal

import numpy as np

from underspeech.clips import SPLITS, Clip, Dataset
from underspeech.config import Limits
from underspeech.datasets.folders import files_under, require_folder
from underspeech.datasets.layout import Layout
from underspeech.datasets.splits import read_splits
from underspeech.errors import UserError, some
from underspeech.formats.csd import CsdFile
from underspeech.formats.tables import read_table
from underspeech.formats.text_files import read_text

_SDK = "https://github.com/CMU-MultiComp-Lab/CMU-MultimodalSDK"
_SAME_TIME = 0.02  # seconds between a label's times and its transcript line's
_EMOTIONS = ("happy", "sad", "anger", "surprise", "disgust", "fear")  # after the sentiment, in a row of MOSEI's labels


class Download:
    """The files under a dataset's folder."""

    def __init__(self, folder: Path, encoding: str) -> None:
        self.folder, self.encoding = folder, encoding
        self._by_name: dict[str, list[Path]] = defaultdict(list)
        for path in files_under(folder, (".mp4", ".csv", ".csd", ".txt", ".annotprocessed", ".json", ".py")):
            self._by_name[path.name].append(path)
        self._cut = {
            (path.parent.name, name): path
            for name, paths in self._by_name.items()
            if name.endswith(".mp4")
            for path in paths
        }

    def find(self, name: str, within: str = "") -> Path | None:
        """The least deep file of this name; with `within`, only one below a folder of that name."""
        paths = [
            path for path in self._by_name.get(name, ()) if not within or within in path.relative_to(self.folder).parts
        ]
        return min(paths, key=lambda path: len(path.parts), default=None)

    def segment(self, video: str, number: str) -> Path | None:
        return self._cut.get((video, f"{number}.mp4")) or self.find(f"{video}_{number}.mp4")


class CmuLayout(Layout):
    standard_split = True

    labels_file: ClassVar[str]

    def read(self, limits: Limits) -> Dataset:
        folder = require_folder(self.location, "the dataset, unzipped,")
        return self.read_download(Download(folder, self.encoding), limits)

    def read_download(self, download: Download, limits: Limits) -> Dataset:
        dataset = Dataset([], "sentiment", ["sentiment"])
        table, labels = download.find("label.csv"), download.find(self.labels_file)
        if table:
            dataset.clips = _read_mmsa(table, download, limits)
            if labels:
                self.add_times(dataset.clips, CsdFile(labels), download)
        elif labels:
            self.read_raw(dataset, CsdFile(labels), download)
        else:
            raise UserError(
                f"There is neither MMSA's label.csv nor CMU's {self.labels_file} under {download.folder}. "
                f"CMU's raw download has no labels: the SDK ({_SDK}) fetches that file."
            )
        return dataset

    def add_times(self, clips: list[Clip], labels: CsdFile, download: Download) -> None:
        """Where each clip lies in its video, which importing a .csd of features needs."""
        raise NotImplementedError

    def read_raw(self, dataset: Dataset, labels: CsdFile, download: Download) -> None:
        raise NotImplementedError


class Mosi(CmuLayout):
    """Row i of a video's labels is its clip i + 1."""

    labels_file = "CMU_MOSI_Opinion_Labels.csd"

    def add_times(self, clips: list[Clip], labels: CsdFile, download: Download) -> None:
        intervals = {
            video: labels.intervals(video).tolist() for video in labels.names & {clip.source for clip in clips}
        }
        for clip in clips:
            number, spans = clip.id.rpartition("_")[2], intervals.get(str(clip.source), [])
            if number.isdigit() and 0 < int(number) <= len(spans):
                clip.source_span = tuple(spans[int(number) - 1])

    def read_raw(self, dataset: Dataset, labels: CsdFile, download: Download) -> None:
        split_of = _given_folds(download, "cmu_mosi_std_folds.py") or _mosi_fold
        for video in sorted(labels.names):
            transcript = download.find(f"{video}.annotprocessed")
            lines = (
                dict(re.findall(r"^(\d+)_(?:DELIM_)?(.*)$", read_text(transcript, self.encoding), re.MULTILINE))
                if transcript
                else {}
            )
            for row, (label, *_) in enumerate(labels.features(video)[:].tolist(), start=1):
                clip = Clip(f"{video}_{row}", text=lines.get(str(row)), split=split_of(video), source=video)
                clip.labels = {"sentiment": _as_written(label)}
                dataset.clips.append(clip)
        self.add_times(dataset.clips, labels, download)
        for clip in dataset.clips:
            _add_media(clip, download, download.folder / "Raw/Video/Segmented" / f"{clip.id}.mp4")


class Mosei(CmuLayout):
    """Labels are joined to transcript lines by their times; a clip takes its line's number."""

    labels_file = "CMU_MOSEI_Labels.csd"

    task: Literal["sentiment", "multilabel"] = "sentiment"  # `multilabel` is the six emotions

    def read_download(self, download: Download, limits: Limits) -> Dataset:
        dataset = super().read_download(download, limits)
        if self.task == "multilabel":
            if not (path := download.find(self.labels_file)):
                raise UserError(
                    f"MOSEI's emotions are only in CMU's {self.labels_file}, which is not under {download.folder}. "
                    f"The SDK ({_SDK}) fetches it."
                )
            _label_emotions(dataset, path)
        return dataset

    def add_times(self, clips: list[Clip], labels: CsdFile, download: Download) -> None:
        lines = {video: _mosei_lines(download, video) for video in {str(clip.source) for clip in clips}}
        for clip in clips:
            if line := lines[str(clip.source)].get(clip.id.rpartition("_")[2]):
                clip.source_span = line[:2]

    def read_raw(self, dataset: Dataset, labels: CsdFile, download: Download) -> None:
        split_of = _given_folds(download, "cmu_mosei_std_folds.py")
        if not split_of:
            raise UserError(
                f"MOSEI's standard folds are not under {download.folder}. Copy cmu_mosei_std_folds.py there from the "
                f"SDK ({_SDK}, in mmsdk/mmdatasdk/dataset/standard_datasets/CMU_MOSEI). It is read, never run."
            )
        if without_fold := sorted(video for video in labels.names if not split_of(video)):
            dataset.notes.append(
                f"{len(without_fold)} videos are in no standard fold and are left out: {some(without_fold, 3)}"
            )
        without_text = []
        for video in sorted(labels.names - set(without_fold)):
            lines = _mosei_lines(download, video)
            for row, (span, values) in enumerate(zip(labels.intervals(video), labels.features(video)[:], strict=True)):
                number = next((key for key, line in lines.items() if np.abs(span - line[:2]).max() < _SAME_TIME), None)
                clip = Clip(f"{video}_{number or f'label{row}'}", text=lines.pop(number)[2] if number else "")
                clip.split, clip.source, clip.source_span = split_of(video), video, tuple(span.tolist())
                clip.labels = {"sentiment": _as_written(values[0])}
                _add_media(
                    clip, download, download.folder / "Raw/Videos/Full/Combined" / f"{video}.mp4", prefer_whole=True
                )
                dataset.clips.append(clip)
                if number is None:
                    without_text.append(clip.id)
        if without_text:
            dataset.notes.append(
                f"no line under Raw/Transcript/Segmented has these labels' times, so no text: {some(without_text)}"
            )


def _label_emotions(dataset: Dataset, path: Path) -> None:
    """An emotion is there if any rater saw it, so that its mean intensity is above 0."""
    labels = CsdFile(path)
    videos = {
        video: (labels.intervals(video), labels.features(video)[:])
        for video in labels.names & {str(clip.source) for clip in dataset.clips}
    }
    dataset.task, dataset.targets = "multilabel", list(_EMOTIONS)
    for clip in dataset.clips:
        clip.labels = {}
        if clip.source_span and clip.source in videos:
            spans, rows = videos[clip.source]
            apart = np.abs(spans - clip.source_span).max(axis=1)
            if apart.min() < _SAME_TIME:
                rated = zip(_EMOTIONS, rows[apart.argmin(), 1:], strict=True)
                clip.labels = {name: float(value > 0) for name, value in rated if not np.isnan(value)}
    lacking = [clip.id for clip in dataset.clips if not clip.labels]
    if len(lacking) == len(dataset.clips):
        raise UserError(
            f"No clip could be joined to the emotions in {path}, which takes the clips' times. "
            "Put CMU's Raw/Transcript/Segmented in the dataset's folder."
        )
    if lacking:
        dataset.notes.append(f"no emotions at these clips' times, so left out of training: {some(lacking)}")


def _read_mmsa(path: Path, download: Download, limits: Limits) -> list[Clip]:
    table = read_table(path, ("video_id",), limits.table_megabytes, download.encoding)
    columns = [*map(table.texts, ("video_id", "clip_id", "text")), table.numbers("label"), read_splits(table, "mode")]
    clips: dict[str, Clip] = {}
    for row, (video, number, text, label, split) in enumerate(zip(*columns, strict=True)):
        name = f"{video}_{number}"
        if name in clips or label is None or not (video and number and split):
            fault = "is listed twice" if name in clips else "has an empty cell"
            raise table.error(row, f"clip '{name}' {fault}. Restore the file from the download.")
        media = download.segment(video, number) or path.parent / "Raw" / video / f"{number}.mp4"
        clips[name] = Clip(name, str(media), text, split=split, source=video, labels={"sentiment": label})
    return list(clips.values())


def _add_media(clip: Clip, download: Download, expected: Path, prefer_whole: bool = False) -> None:
    video, _, number = clip.id.rpartition("_")
    cut, whole = download.segment(video, number), download.find(f"{video}.mp4")
    if whole and clip.source_span and (prefer_whole or not cut):
        clip.media, (clip.start, clip.end) = str(whole), clip.source_span
    else:
        clip.media = str(cut or expected)


def _mosei_lines(download: Download, video: str) -> dict[str, tuple[float, float, str]]:
    path = download.find(f"{video}.txt", within="Segmented")
    text = read_text(path, download.encoding) if path else ""
    lines = re.findall(r"___(\d+)___(-?[\d.]+)___(-?[\d.]+)___(.*)$", text, re.MULTILINE)
    return {number: (float(start), float(end), said) for number, start, end, said in lines}


def _as_written(label: float) -> float:
    """The files hold float32: 2.4, not 2.4000000953674316."""
    return float(str(np.float32(label)))


def _mosi_fold(video: str) -> str:
    """MOSI's standard folds cut its sorted video ids at two places."""
    return "train" if video < "WKA5OygbEKI" else "valid" if video <= "c5xsKMxpXnc" else "test"


def _given_folds(download: Download, sdk_file: str) -> Callable[[str], str | None] | None:
    """From the SDK's own file, or from JSON with the same three names."""
    path = download.find(sdk_file) or download.find("sdk_folds.json")
    if not path:
        return None
    text = read_text(path)
    try:
        if path.suffix == ".json":
            folds = json.loads(text)
        else:
            statements = [statement for statement in ast.parse(text).body if isinstance(statement, ast.Assign)]
            folds = {ast.unparse(statement.targets[0]): ast.literal_eval(statement.value) for statement in statements}
        return {video: split for split in SPLITS for video in folds[f"standard_{split}_fold"]}.get
    except (KeyError, ValueError, SyntaxError, TypeError):
        raise UserError(f"{path} must list standard_train_fold, standard_valid_fold and standard_test_fold.") from None
