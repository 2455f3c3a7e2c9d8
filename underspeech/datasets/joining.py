"""Which row of a second table is whose: finding its key column, and matching ids as people type them."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache

from underspeech.clips import PARTICIPANT, Clip
from underspeech.datasets.folders import SOUND_SUFFIXES, VIDEO_SUFFIXES
from underspeech.errors import UserError, some
from underspeech.formats.cells import as_number
from underspeech.formats.tables import Table
from underspeech.names import caseless_key, loose_key, name_key

_SUFFIX = re.compile(f"({'|'.join(map(re.escape, VIDEO_SUFFIXES + SOUND_SUFFIXES))})$", re.IGNORECASE)
_PERSON = r"speaker|participant|subj(ect)?|person|patient|actor|respondent|interviewee|child|proband|vpn?|pp?n?"
_RECORDING = r"recording|media|file|video|audio|source|path|session|interview|clip"
_NUMBERED = r"(id|name|code|no|nr|num(ber)?)"
_RECORDINGS = ("source", "recording", "folder")

# A column's title, without spaces and marks; and what it may name, in the order in which that is tried.
_TITLES = [
    (re.compile("speaker"), ("speaker", *_RECORDINGS)),
    (re.compile(f"({_RECORDING})s?{_NUMBERED}?"), (*_RECORDINGS, "clip")),
    (re.compile(f"({_PERSON})s?{_NUMBERED}?"), ("speaker", *_RECORDINGS)),
    (re.compile(f"{_NUMBERED}|.+id"), ("speaker", *_RECORDINGS, "clip")),
    (re.compile(".+"), ("speaker", *_RECORDINGS, "clip")),
]
_SPEAKER_RANK, _RECORDING_RANK, _PERSON_RANK = range(3)  # a column's rank is the index of its title in _TITLES


def _without_suffix(path: str) -> str:
    return _SUFFIX.sub("", path.replace("\\", "/"))


# What a row may stand for, and a clip's name as that.
_NAMES: dict[str, Callable[[Clip], str | None]] = {
    "speaker": lambda clip: clip.speaker,
    "source": lambda clip: clip.source and _without_suffix(clip.source),
    "recording": lambda clip: clip.media and _without_suffix(clip.media),
    "folder": lambda clip: clip.media and clip.media.rpartition("/")[0],
    "clip": lambda clip: clip.id,
}


@dataclass
class Join:
    column: str  # of the second table
    kind: str  # what that column names
    rows: dict[str, int] = field(default_factory=dict)  # by name
    fault: UserError | None = None  # why it cannot be used
    person_column: str | None = None  # beside a column of recordings, one that says whom they are of
    names_people: bool = False  # by its title, such as `participant`
    by_number: bool = False  # only because 7 was taken for `P07`

    def name_of(self, clip: Clip) -> str | None:
        return _NAMES[self.kind](clip)

    def row_of(self, clip: Clip) -> int | None:
        return self.rows.get(self.name_of(clip) or "")


def find_join(table: Table, clips: Sequence[Clip], not_keys: Collection[str]) -> Join:
    """The column that evidently names the clips' speakers, or else their recordings. `not_keys` are other columns."""

    @cache
    def names(kind: str) -> list[str]:
        return sorted(set(filter(None, map(_NAMES[kind], clips))))

    found: list[tuple[int, Join]] = []
    candidates = _candidates(table, set(map(caseless_key, not_keys)))
    for rank, column, meanings in candidates:
        for kind in meanings:
            join = _match(table, column, kind, names(kind))
            if join.rows and (rank, kind, join.fault) == (_SPEAKER_RANK, "speaker", None):
                return join
            if join.rows:
                found.append((rank, join))
    if not found:
        kinds = [kind for kind in ("speaker", "recording") if names(kind)]
        known = "".join(f" The {kind}s are {some(_shown(kind, names(kind)), 3)}." for kind in kinds)
        for _, column, _ in candidates[:1]:
            known += f" Its '{column}' holds {some(_shown('cell', filter(None, table.texts(column))), 3) or 'nothing'}."
        raise UserError(
            f"No column of {table.path} names the clips' speakers or recordings.{known} "
            "Give it a column `speaker` or `recording` that holds those names."
        )
    join = _choose(table, clips, found)
    people = [
        column
        for rank, column, _ in candidates
        if rank == _SPEAKER_RANK or (rank == _PERSON_RANK and column != join.column)
    ]
    join.person_column = people[0] if people and join.kind != "speaker" else None
    join.names_people = any(column == join.column for rank, column, _ in candidates if rank == _PERSON_RANK)
    return join


def _choose(table: Table, clips: Sequence[Clip], found: list[tuple[int, Join]]) -> Join:
    """By title, among those that match about as many names as the best: numbers also match by chance."""
    most = max(len(join.rows) for _, join in found)
    found = [(rank, join) for rank, join in found if 2 * len(join.rows) > most]
    # A person's name may repeat where each recording has a row. But a row number is no way around a repeated name.
    usable = [(rank, join) for rank, join in found if not join.fault and rank <= max(found[0][0], _RECORDING_RANK)]
    rank, best = min(usable or found, key=lambda pair: (pair[0], -len(pair[1].rows)))
    if best.fault:
        raise best.fault
    # Bare numbers may only count the rows, so a column that spells the names out rivals them under any title.
    rivals = [join for its_rank, join in usable if its_rank == rank]
    rivals += [join for _, join in found if best.by_number and not join.by_number and not join.fault]
    for other in (join for join in rivals if join.column != best.column):
        if any(len({best.row_of(clip), other.row_of(clip)} - {None}) > 1 for clip in clips):
            raise UserError(
                f"{table.path}: both '{best.column}' and '{other.column}' could say whose row is whose, and they "
                "disagree. Call the right one `speaker` or `recording`."
            )
    return best


def _candidates(table: Table, not_keys: Collection[str]) -> list[tuple[int, str, Sequence[str]]]:
    """Each column's rank, title and what it may name, the likeliest first."""
    columns = []
    for index, title in enumerate(table.header):
        letters = re.sub(r"[\W_]+", "", title.casefold()) or "-"
        rank = next(rank for rank, (pattern, _) in enumerate(_TITLES) if pattern.fullmatch(letters))
        if rank != _SPEAKER_RANK and caseless_key(title) in not_keys:
            continue
        cells = [row[index] for row in table.rows]
        # Under any other title, only words that never repeat are taken for names: an age may equal someone's number.
        if rank < len(_TITLES) - 1 or (len(set(cells)) == len(cells) and all(as_number(c) is None for c in cells)):
            columns.append((rank, title, _TITLES[rank][1]))
    return sorted(columns, key=lambda column: column[0])


def _match(table: Table, column: str, kind: str, names: Sequence[str]) -> Join:
    join = Join(column, kind)
    is_path = kind in _RECORDINGS
    cells = {row: _without_suffix(cell) if is_path else cell for row, cell in enumerate(table.texts(column)) if cell}
    keys = {text: loose_key(text.rpartition("/")[2] if is_path else text) for text in (*cells.values(), *names)}
    # Names without a number, such as `interviewer` or a row of means, have no say in the pattern.
    typed, known = ([text for text in texts if re.search(r"\d", keys[text])] for texts in (cells.values(), names))
    if {keys[name] for name in known}.isdisjoint(keys[cell] for cell in typed):
        numbers = _bare_numbers(keys, known, typed) | _bare_numbers(keys, typed, known)
        keys, join.by_number = keys | numbers, bool(numbers and typed and known)
    alike: dict[str, tuple[list[int], list[str]]] = defaultdict(lambda: ([], []))
    for row, cell in cells.items():
        alike[keys[cell]][0].append(row)
    for name in names:
        alike[keys[name]][1].append(name)
    folders = {_parts(name)[-2:-1] for name in names} if is_path else set()

    for rows, owners in alike.values():
        claims: dict[str, list[int]] = defaultdict(list)  # by owner; or, where there is none, by what is written
        for row in rows:
            close = _closest(cells[row], owners, folders) if is_path else _same(cells[row], owners) or owners
            if len(close) > 1:
                join.fault = join.fault or table.error(
                    row, f"'{cells[row]}' could be the {kind} {close[0]} or {close[1]}. Write it just as that one is."
                )
            join.rows |= dict.fromkeys(close, row)
            claims[close[0] if close else "/".join(_parts(cells[row]))].append(row)
        for first, second, *_ in (rows for rows in claims.values() if rows[1:]):
            join.fault = join.fault or table.error(
                second,
                f"'{column}' is '{table.cell(second, column)}' here and '{table.cell(first, column)}' on line "
                f"{table.lines[first]}. Keep one row for each {kind}; labels that change from one recording to the "
                "next need a column `recording`.",
            )
    return join


def _bare_numbers(keys: Mapping[str, str], worded: Iterable[str], plain: Iterable[str]) -> dict[str, str]:
    """`P07` is 7, and `300_AUDIO` is 300, if one side has only numbers and the other one pattern around a number."""
    forms = {re.sub(r"\d+", "0", keys[text]) for text in worded}
    if len(forms) != 1 or forms.pop().count("0") != 1 or not all(keys[text].isdigit() for text in plain):
        return {}
    return {text: re.sub(r"\D", "", keys[text]) for text in worded}


def _same(cell: str, names: Iterable[str]) -> list[str]:
    return [name for name in names if name_key(name) == name_key(cell)]


def _parts(path: str) -> tuple[str, ...]:
    return tuple(loose_key(part) for part in path.split("/") if part not in ("", ".", ".."))


def _closest(cell: str, paths: Sequence[str], folders: Collection[tuple[str, ...]]) -> list[str]:
    """Of the paths with the cell's last name, those that end most like it. `folders` hold the recordings."""
    typed = _parts(cell)

    def likeness(path: str) -> tuple[int, bool]:
        pairs = list(zip(_parts(path)[-2::-1], typed[-2::-1], strict=False))
        depth = next((depth for depth, (one, other) in enumerate(pairs) if one != other), len(pairs))
        # A folder on another computer says nothing; but `ben/take1` is not `anna/take1`.
        if pairs and not depth and (len(paths) > 1 or typed[-2:-1] in folders):
            return -1, False
        return depth, bool(_same(cell.rpartition("/")[2], [path.rpartition("/")[2]]))

    scores = {path: likeness(path) for path in paths}
    best = max([(0, False), *scores.values()])
    return [path for path in paths if scores[path] == best]


def _shown(kind: str, names: Iterable[str]) -> list[str]:
    return [f"'{name.rpartition('/')[2] if kind in ('recording', 'folder') else name}'" for name in names]


def unmatched_notes(table: Table, join: Join, clips: Sequence[Clip]) -> Iterator[str]:
    """What found no partner, on either side."""
    used = set(join.rows.values())
    cells = table.texts(join.column)
    if spare := [f"'{cell}' (line {table.lines[row]})" for row, cell in enumerate(cells) if row not in used]:
        whose = " with a participant" * (join.kind != "speaker" and all(clip.role == PARTICIPANT for clip in clips))
        yield f"these rows of {table.path} match no {join.kind}{whose}, and are not used: {some(spare, 20)}"
    lacking = [clip for clip in clips if join.row_of(clip) is None]
    if names := sorted(set(filter(None, map(join.name_of, lacking)))):
        yield f"{table.path} has no row, and so no label, for the {join.kind} {some(_shown(join.kind, names), 20)}"
    if nameless := [f"'{clip.id}'" for clip in lacking if not join.name_of(clip)]:
        yield f"these clips name no {join.kind}, so {table.path} gives them no label: {some(nameless)}"
