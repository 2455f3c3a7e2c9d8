"""The recordings that a user names for scoring, as clips with any transcripts."""

from pathlib import Path

from underspeech.clips import Clip
from underspeech.config import Config
from underspeech.datasets.faces import FACE_CELLS, face_region
from underspeech.datasets.folders import SOUND_SUFFIXES, VIDEO_SUFFIXES, files_under
from underspeech.datasets.layout import tidy_text
from underspeech.errors import UserError
from underspeech.formats.text_files import read_text


def find_recordings(media: list[Path], text: str | None, config: Config, face: str | None = None) -> list[Clip]:
    region = None if face is None else face_region(face)
    if face is not None and region is None:
        raise UserError(f"--face is '{face}'. Write {FACE_CELLS}.")
    paths: list[Path | None] = []
    for path in media:
        found = list(files_under(path, VIDEO_SUFFIXES + SOUND_SUFFIXES)) if path.is_dir() else [path] * path.is_file()
        if not found:
            raise UserError(
                f"{path} {'holds no recordings' if path.is_dir() else 'is not a local file'}. Check the path."
            )
        paths += found
    if not paths and text is None:
        raise UserError("Name a recording or a folder, or give --text.")
    if text is not None and len(paths) > 1:
        raise UserError("--text is for one recording. For several, put each transcript in NAME.txt beside its file.")
    clips = []
    for recording in paths or [None]:
        beside = recording.with_suffix(".txt") if recording else None
        clip = Clip(str(recording or ""), str(recording) if recording else None, text, face=region)
        if text is None and beside and beside.is_file():
            clip.text = read_text(beside)
        tidy_text(clip, config.limits)
        clips.append(clip)
    return clips
