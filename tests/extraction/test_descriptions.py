"""One FFmpeg describes several files, and each is known as it would be alone."""

import os

import pytest
from support.media import card, ffmpeg

from extract import ClipFailed
from extract.media import descriptions
from extract.media.probe import probe


@pytest.fixture
def paths(folder):
    first = card(folder / "both.mp4")
    others = {"mono.wav": "-vn -ac 1 -t 1", "stereo.flac": "-vn -ac 2 -ar 22050 -t 2", "silent.mkv": "-an -c copy"}
    return [str(first), *(str(ffmpeg("-i", first, options, folder / name)) for name, options in others.items())]


@pytest.fixture
def asked(monkeypatch):
    """How many files each FFmpeg was given."""
    counts, ask = [], descriptions._ask
    monkeypatch.setattr(descriptions, "_ask", lambda paths, *rest: counts.append(len(paths)) or ask(paths, *rest))
    return counts


def probed(folder, paths, together):
    runtime, found = folder.planner().config.runtime, []
    for path in paths:
        os.utime(path, (1, 1) if together else (0, 0))  # so that no earlier answer is kept
    descriptions.expect(paths if together else [])
    for path in paths:
        try:
            found.append(probe(path, runtime))
        except ClipFailed as error:
            found.append(str(error).partition("(")[0])
    return found


def test_a_batch_starts_one_ffmpeg_to_describe_its_files(folder, paths, asked):
    assert probed(folder, paths, together=True) == probed(folder, paths, together=False)
    assert asked == [4, 1, 1, 1, 1]
    asked.clear()
    folder.table([{"id": index, "media": path} for index, path in enumerate(paths)])
    for path in paths:
        os.utime(path)
    assert len(folder.stream("egemaps")["1"]) > 90
    assert asked == [4]


@pytest.mark.parametrize("name", ["broken.mp4", "guessed.aac", "a\nInput #2, wav, from b.wav"])
def test_an_odd_file_changes_nothing_about_its_neighbours(folder, paths, name):
    odd = folder.write(name, "no video") if "broken" in name else ffmpeg("-i", folder / "mono.wav", folder / name)
    paths.insert(1, str(odd))
    assert probed(folder, paths, together=True) == probed(folder, paths, together=False)


def test_a_file_that_is_replaced_after_it_was_described_is_described_again(folder, paths):
    runtime = folder.planner().config.runtime
    descriptions.expect(paths)
    probe(paths[0], runtime)
    ffmpeg("-i", folder / "both.mp4", "-vn -t 3", folder / "mono.wav")
    assert probe(paths[1], runtime).seconds == 3
