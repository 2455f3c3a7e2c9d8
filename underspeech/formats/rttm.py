"""NIST's RTTM: who speaks when, in one recording or in many."""

from collections import defaultdict
from pathlib import Path

from underspeech.errors import UserError
from underspeech.formats.cells import as_number
from underspeech.formats.text_files import read_text
from underspeech.formats.utterances import Utterance
from underspeech.names import tidy_name


def read_rttm(path: Path, encoding: str) -> dict[str, list[Utterance]]:
    """By the name that the file gives each recording."""
    found = defaultdict(list)
    for number, line in enumerate(read_text(path, encoding).splitlines(), start=1):
        # The type, recording, channel, start, duration, two unused fields, the speaker, and up to two more.
        fields = line.split()
        if fields[:1] != ["SPEAKER"]:
            continue
        start, duration = (as_number(field) for field in fields[3:5]) if 8 <= len(fields) <= 10 else (None, None)
        if start is None or duration is None or duration < 0:
            raise UserError(
                f"{path}, line {number}: write it like `SPEAKER p01 1 6.69 0.43 <NA> <NA> anna <NA> <NA>`, "
                "with no space within a name."
            )
        speaker = None if fields[7] == "<NA>" else tidy_name(fields[7])
        found[fields[1]].append(Utterance(start, round(start + duration, 3), speaker))
    return found
