"""`labels: people.xlsx`: a second table, with a row for each person or recording, joined to the clips."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from underspeech.clips import PARTICIPANT, Clip, Dataset
from underspeech.datasets.joining import find_join, unmatched_notes
from underspeech.datasets.labels import read_columns, read_people
from underspeech.datasets.other_columns import other_columns
from underspeech.formats.tables import Table
from underspeech.names import caseless_key, loose_key, tidy_name

KEY_COLUMNS = ("speaker", "recording", "participant", "id")  # the usual ones, by which the header is found


def join_labels(table: Table, dataset: Dataset, codes: list[str] | None) -> None:
    """Gives the clips the targets, groups, fold and split that the table holds. `codes` stand for a missing value."""
    clips = [clip for clip in dataset.clips if clip.role == PARTICIPANT] or dataset.clips
    targets, groups = ([name for name in names if name in table] for names in (dataset.targets, dataset.groups))
    join = find_join(table, clips, [*targets, *groups, "split"])
    dataset.notes += table.notes
    if (caseless_key(join.column), join.kind) != ("speaker", "speaker"):
        dataset.notes.append(f"the column '{join.column}' of {table.path} is taken to name each {join.kind}")
    dataset.notes += unmatched_notes(table, join, clips)

    by_row: dict[int, list[Clip]] = defaultdict(list)
    for clip in clips:
        if (row := join.row_of(clip)) is not None:
            by_row[row].append(clip)
    # A row that belongs to no clip, such as a sheet's totals, may hold anything.
    rows = sorted(by_row)
    table = replace(table, rows=[table.rows[row] for row in rows], lines=[table.lines[row] for row in rows])
    clips_by_row = [by_row[row] for row in rows]

    # Each row is read as a clip would be, and its clips then take what it has.
    entries = replace(dataset, clips=list(map(Clip, table.texts(join.column))), targets=targets, groups=groups)
    read_columns(table, entries, codes)
    if join.person_column:
        _name_speakers(read_people(table, entries, join.person_column, codes), clips_by_row)
    for entry, its_clips in zip(entries.clips, clips_by_row, strict=True):
        for clip in its_clips:
            clip.labels |= entry.labels
            if join.names_people or (dataset.unit == "speaker" and join.kind != "clip"):
                clip.speaker = clip.speaker or tidy_name(entry.id)  # so a recording is a person
            clip.groups |= entry.groups
            clip.fold, clip.split = entry.fold or clip.fold, entry.split or clip.split
    dataset.columns |= other_columns(table, lambda: clips_by_row, [join.column, "speaker", "split", *targets, *groups])


def _name_speakers(people: Sequence[str], clips_by_row: list[list[Clip]]) -> None:
    """One person may have several recordings. Other people's clips are taken out of `clips_by_row`."""
    spellings: dict[str, str] = {}
    for person in sorted(people):
        spellings.setdefault(loose_key(person), person)
    new_names: dict[str | None, set[str]] = defaultdict(set)
    for row, person in enumerate(people):
        spoken = [clip for clip in clips_by_row[row] if clip.speaker and loose_key(clip.speaker) == loose_key(person)]
        clips_by_row[row] = spoken or clips_by_row[row]
        for clip in clips_by_row[row]:
            new_names[clip.speaker].add(loose_key(person))
    for person, clips in zip(people, clips_by_row, strict=True):
        for clip in clips if person else ():
            # A name that the clips give across several people's recordings is somebody else's, and stays.
            if not clip.speaker or clip.role == PARTICIPANT or len(new_names[clip.speaker]) == 1:
                clip.speaker = spellings[loose_key(person)]
