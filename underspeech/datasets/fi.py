"""ChaLearn First Impressions V2."""

import math
import re
from pathlib import Path
from typing import Any

from underspeech.clips import Clip, Dataset
from underspeech.config import Limits
from underspeech.datasets.folders import files_under, require_folder
from underspeech.datasets.layout import Layout
from underspeech.errors import UserError, some
from underspeech.formats.pickles import read_pickle
from underspeech.formats.tables import read_table

# As distributed, a high `neuroticism` means emotional stability.
TRAITS = ["openness", "conscientiousness", "extraversion", "agreeableness", "neuroticism"]
_SPLITS = {"training": "train", "validation": "valid", "test": "test"}
_VIDEO_ZIP = re.compile(r"((training|validation|test)80_\d+|(train|val|test)-\de?)\.zip")
_ZIPS = (
    "The zips of videos hold further zips, such as training80_01.zip, which need unpacking too. "
    "The test zips need the organisers' key"
)
_GROUPS = {
    "gender": {"1": "male", "2": "female"},
    "ethnicity": {"1": "Asian", "2": "Caucasian", "3": "African-American"},
}


class FirstImpressions(Layout):
    standard_split = True

    def read(self, limits: Limits) -> Dataset:
        folder = require_folder(self.location, "First Impressions V2, unzipped,")
        files: dict[str, Path] = {}
        for path in files_under(folder, (".mp4", ".pkl", ".csv", ".zip")):
            files.setdefault(path.name, path)
        dataset = Dataset([], "traits", TRAITS)
        for part, split in _SPLITS.items():
            if f"annotation_{part}.pkl" not in files:
                dataset.notes.append(
                    f"there is no annotation_{part}.pkl under {folder}; its zip needs the organisers' key"
                )
                continue
            texts = files.get(f"transcription_{part}.pkl")
            if not texts:
                dataset.notes.append(
                    f"there is no transcription_{part}.pkl under {folder}, so those clips are transcribed"
                )
            transcripts = _read_dictionary(texts) if texts else {}
            for name, labels in _read_labels(files[f"annotation_{part}.pkl"]).items():
                media = str(files.get(name, folder / "**" / name))  # a missing one is reported where it is needed
                clip = name.removesuffix(".mp4")
                dataset.clips.append(
                    Clip(clip, media, transcripts.get(name), split=split, source=clip.rpartition(".")[0], labels=labels)
                )
        if not dataset.clips:
            raise UserError(
                f"There is no annotation_training.pkl anywhere under {folder}. Unzip the annotations there. {_ZIPS}."
            )
        lacking = sum(f"{clip.id}.mp4" not in files for clip in dataset.clips)
        if lacking and (
            zips := sorted(filter(_VIDEO_ZIP.fullmatch, files), key=lambda name: ("80_" not in name, name))
        ):
            dataset.notes.append(f"{lacking} videos are not unpacked. Unzip {some(zips, 3)} under {folder}. {_ZIPS}")
        for name, path in files.items():
            if name.startswith("eth_gender_annotations"):
                _add_groups(dataset, path, limits)
        return dataset


def _read_dictionary(path: Path) -> dict[str, Any]:
    content = read_pickle(path)
    if not isinstance(content, dict):
        raise UserError(f"{path} is not a First Impressions pickle. Download it again.")
    return content


def _read_labels(path: Path) -> dict[str, dict[str, float | str]]:
    content = _read_dictionary(path)
    try:
        labels = {name: [float(content[trait][name]) for trait in TRAITS] for name in sorted(content[TRAITS[0]])}
    except (KeyError, TypeError, ValueError) as error:
        raise UserError(f"{path} does not hold five traits for every clip ({error!r}). Download it again.") from None
    for name, values in labels.items():
        if not all(map(math.isfinite, values)):
            raise UserError(f"{path}: a trait of {name} is not a number. Download it again.")
    return {name: dict(zip(TRAITS, values, strict=True)) for name, values in labels.items()}


def _add_groups(dataset: Dataset, path: Path, limits: Limits) -> None:
    columns = ["VideoName", "YouTubeID", "Ethnicity", "Gender"]
    table = read_table(path, ("videoname",), limits.table_megabytes, default_header=columns)
    clips = {clip.id: clip for clip in dataset.clips}
    dataset.groups = list(_GROUPS)
    for group, names in _GROUPS.items():
        for video, code in zip(table.texts("VideoName"), table.texts(group), strict=True):
            if code and (clip := clips.get(video.removesuffix(".mp4"))):
                clip.groups[group] = names.get(code, code)
