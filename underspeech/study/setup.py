"""`underspeech init`: a configuration from what can be seen of the data."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from underspeech.clips import PARTICIPANT, Dataset
from underspeech.config import LOCAL, Config, load_config
from underspeech.datasets import layout_of
from underspeech.datasets.folders import SOUND_SUFFIXES, VIDEO_SUFFIXES, files_under
from underspeech.datasets.guessing import guess_columns
from underspeech.datasets.joining import find_join
from underspeech.datasets.recordings import RecordingsLayout
from underspeech.datasets.table import CLIP_COLUMNS
from underspeech.errors import UserError, counted, some
from underspeech.files import replacing
from underspeech.formats.tables import Table, read_table
from underspeech.formats.yaml_files import as_yaml
from underspeech.names import caseless_key
from underspeech.progress import note
from underspeech.study.sampling import Sample

_TABLES = (".csv", ".tsv", ".xlsx", ".xls", ".ods")
_UNCUT_SECONDS = 180  # files that are usually longer are whole sessions, even if a table lists them
_FOLDS, _LEAST_PEOPLE, _FEW_PEOPLE = 5, 3, 8
_NETWORK_CLIPS = 200  # with fewer, or with labels by person, a network has too little to learn from


@dataclass
class _Draft:
    """A dataset's entry in the making."""

    name: str
    entry: dict[str, Any]
    comments: dict[str, str] = field(default_factory=dict)  # by setting

    @property
    def config(self) -> Config:
        return load_config({"datasets": {self.name: self.entry}}, local=None)

    def clips(self) -> Dataset:
        """Uncut recordings get a clip for each person who is known to be in them, which is enough to join labels."""
        config = self.config
        layout = layout_of(config, self.name)
        if not isinstance(layout, RecordingsLayout):
            return layout.load(config.limits)
        uncut = layout.uncut(config.limits, longest_turn=float("inf"))
        clips = [
            replace(recording, id=f"{recording.id} {person}", speaker=person, source=recording.id, role=PARTICIPANT)
            for recording in uncut.recordings.clips
            for person in getattr(uncut.annotations.get(recording.id), "names", None) or [recording.id]
        ]
        return layout.label(layout.new_dataset(clips), layout.second_table(config.limits))


def write_config(path: Path, labels: Path | None, targets: Sequence[str], speakers: int | None) -> str:
    """Returns what to tell the user."""
    for given in filter(None, (path, labels)):
        if not given.exists():
            raise UserError(f"{given} does not exist (looked from {Path.cwd()}). Check the path.")
    draft = _draft_for(path)
    dataset = draft.clips()
    sample = Sample(dataset.clips, draft.config)
    if draft.entry["layout"] == "recordings":
        _count_speakers(draft, dataset, sample, speakers)
    _choose_labels(draft, dataset, [labels] if labels else _tables_near(path), targets, insists=bool(labels))
    experiment = _choose_experiment(draft, sample)
    text = as_yaml({"datasets": {draft.name: draft.entry}, "experiments": [experiment]}, draft.comments)
    if LOCAL.exists():
        raise UserError(f"There is a {LOCAL} here already. Start in an empty folder, or add this to it:\n\n{text}")
    with replacing(LOCAL) as partial:
        partial.write_text(text, encoding="utf-8")
    return f"Wrote {LOCAL}:\n\n{text}\nCheck it, then start with `underspeech run`."


def _draft_for(path: Path) -> _Draft:
    folder = path if path.is_dir() else path.parent
    if path.is_file() and path.suffix.lower() not in _TABLES:
        raise UserError(f"{path} is no table. Name a folder of recordings, or a .csv or .xlsx table.")
    name = re.sub(r"[\W_]+", "-", folder.resolve().name).strip("-") or "mine"
    if name in load_config(local=None).datasets:
        name = f"my-{name}"
    has_recordings = any(files_under(folder, VIDEO_SUFFIXES + SOUND_SUFFIXES))
    listings = []
    for table in [path] if path.is_file() else _tables_in(folder):
        draft = _Draft(name, {"layout": "table", "path": table.as_posix()})
        try:
            read = read_table(table, ("media", "text"), draft.config.limits.table_megabytes)
        except UserError:
            if table == path and not has_recordings:
                raise
            continue
        if has_recordings and "media" not in read and table != path:  # such as a questionnaire with a column of remarks
            continue
        if "start" in read or "text" in read or Sample(draft.clips().clips, draft.config).seconds < _UNCUT_SECONDS:
            listings.append(draft)
    if len(listings) > 1:
        raise UserError(f"{some([each.entry['path'] for each in listings])} all list clips. Name the one to use.")
    return listings[0] if listings else _Draft(name, {"layout": "recordings", "path": folder.as_posix()})


def _tables_in(folder: Path) -> list[Path]:
    """Without the lock files of a spreadsheet that is open."""
    return sorted(path for path in folder.glob("[!.~]*") if path.suffix.lower() in _TABLES and path.is_file())


def _tables_near(path: Path) -> list[Path]:
    folder = path if path.is_dir() else path.parent
    near = (table for each in (folder, Path(), folder.parent) for table in _tables_in(each))
    return list({table.resolve(): table for table in near}.values())


def _count_speakers(draft: _Draft, dataset: Dataset, sample: Sample, given: int | None) -> None:
    if given:
        draft.entry["speakers"] = given
    elif not all(clip.speech for clip in dataset.clips) and (found := sample.people()):
        draft.entry["speakers"] = found[0]
        draft.comments["speakers"] = f"from the {found[1]}. Correct it if it is wrong: it decides who says what"


def _choose_labels(draft: _Draft, dataset: Dataset, near: list[Path], wanted: Sequence[str], insists: bool) -> None:
    """From the clips' own table if it has any, and else from the one table nearby whose rows are these people's."""
    megabytes, own = draft.config.limits.table_megabytes, Path(draft.entry["path"])
    table, taken = None, [*CLIP_COLUMNS]
    if own.is_file() and not insists:
        table = read_table(own, ("media", "text"), megabytes)
        if not (all(name in table for name in wanted) and guess_columns(table, taken, wanted).targets):
            table = None
    if not table:
        joined = []
        for path in (path for path in near if path.resolve() != own.resolve()):
            try:
                second = read_table(path, list(map(caseless_key, wanted)), megabytes)
                joined.append((second, find_join(second, dataset.clips, wanted)))
            except UserError as error:
                if insists:
                    raise
                note(f"Note: the labels are not taken from {path.name}. {error}")
        if len(joined) > 1:
            raise UserError(
                f"{some([each.path for each, _ in joined])} could all hold the labels. Name one as --labels."
            )
        if not joined:
            if wanted:
                raise UserError(f"No table holds {some(wanted)}. Name one as --labels.")
            return
        table, join = joined[0]
        taken += [join.column, join.person_column or ""]
        draft.entry["labels"] = table.path.as_posix()
    _choose_targets(draft, table, taken, wanted)


def _choose_targets(draft: _Draft, table: Table, taken: list[str], wanted: Sequence[str]) -> None:
    guess = guess_columns(table, taken, wanted)
    draft.entry |= {key: value for key in ("task", "targets", "groups") if (value := getattr(guess, key))}
    if guess.others:
        draft.comments["targets" if guess.targets else "path"] = f"the table also has {some(guess.others, 8)}"
    if not guess.targets:
        return
    clips = [clip for clip in draft.clips().clips if clip.labels]
    labels = defaultdict(set)
    for clip in clips:
        labels[clip.speaker].add(tuple(clip.labels.items()))
    has_several = draft.entry["layout"] == "recordings" or len(labels) < len(clips)
    if has_several and None not in labels and all(len(distinct) == 1 for distinct in labels.values()):
        draft.entry["unit"] = "speaker"
        draft.comments["unit"] = "each person counts once"
    if not any("split" in each for each in (table, *_clip_table(draft))):
        people = len({clip.speaker or clip.source or clip.id for clip in clips})
        # With so few, every one is needed for training, and the folds still fit if a recording drops out.
        draft.entry["folds"] = "speaker" if people < _FEW_PEOPLE and None not in labels else min(_FOLDS, max(people, 2))
        draft.comments["folds"] = (
            f"cross-validation over {counted(people, 'speaker' if None not in labels else 'clip')}"
        )


def _clip_table(draft: _Draft) -> list[Table]:
    path = Path(draft.entry["path"])
    return [read_table(path, ("media", "text"), draft.config.limits.table_megabytes)] if path.is_file() else []


def _choose_experiment(draft: _Draft, sample: Sample) -> dict[str, Any]:
    dataset = draft.clips()
    experiment: dict[str, Any] = {"datasets": [draft.name]}
    hears, sees = sample.has("audio"), sample.has("video")
    reads = hears or any(clip.text for clip in dataset.clips)
    if len({clip.speaker or clip.id for clip in dataset.labelled}) >= _LEAST_PEOPLE:
        is_large = dataset.unit == "clip" and len(dataset.labelled) >= _NETWORK_CLIPS
        measures = ["functionals", "fluency"] * hears + ["expression"] * sees
        streams = ["egemaps"] * hears + ["blendshapes"] * sees + ["bert"] * reads
        sets = ["behaviour", "lite"] if hears and sees else ["+".join(each) for each in (measures, streams) if each]
        experiment |= {"models": ["linear", *["pool"] * is_large], "sets": sets}
    return experiment | {"report": True} | ({"behaviour": True} if hears or sees else {})
