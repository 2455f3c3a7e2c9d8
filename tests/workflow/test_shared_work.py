"""No key is computed twice in one working folder."""

import json
import shutil

import pytest
from support.folders import carry_out, plans_behind
from support.media import tone, write_wav
from support.real_data import grid_clips
from support.studies import spoken_row, spoken_study

from extract.extractors import face
from extract.extractors.glove import GloVe
from extract.media.recording import Recording


def calls(folder):
    return (folder / "calls.txt").read_text().split()


def test_a_second_dataset_on_the_same_files_loads_and_decodes_nothing(folder, monkeypatch):
    rows = spoken_study(folder)
    first = folder.result("linear_levels+glove+egemaps")
    folder.build("stream", "d", "audio")
    shutil.copytree(folder / "audio", folder / "copies")
    renamed = [{**row, "id": f"x{row['id']}", "media": row["media"].replace("audio", "copies")} for row in rows]
    folder.table(renamed, "e", task="regression", targets="y")
    monkeypatch.setattr(GloVe, "load", lambda self: pytest.fail("it was loaded"))
    monkeypatch.setattr(Recording, "__init__", lambda *_: pytest.fail("a recording was opened"))
    assert folder.result("linear_levels+glove+egemaps", "e")["metrics"] == first["metrics"]
    folder.build("stream", "e", "audio")
    assert len(json.loads((folder / "features/e/audio.json").read_text())["files"]) == 8
    expected = folder.stored("egemaps")["c3"].data
    shutil.rmtree(folder / "features/d")
    assert (folder.stored("egemaps", "e")["xc3"].data == expected).all()


def test_two_datasets_in_one_run_share_what_they_have_in_common(folder):
    rows = spoken_study(folder)
    folder.table([*rows[4:], spoken_row(folder, 8)], "e")
    run = folder.run("features/d/levels.json", "features/e/levels.json")
    assert sorted(calls(folder)) == [f"c{number}" for number in range(9)]
    assert run.jobs == {"plugin": 2, "copy": 1, "index": 2}
    assert (folder.stored("levels", "e")["c5"].data == folder.stored("levels")["c5"].data).all()


def test_a_renamed_stream_is_copied_and_other_settings_or_content_are_not(folder):
    rows = spoken_study(folder, 4)
    folder.stream("levels")
    folder.configure(streams={name: {"extractor": "mine.py:Levels", "gain": 1 + (name == "b")} for name in "ab"})
    folder.stream("a")
    assert len(calls(folder)) == 4
    assert folder.stream("b")["c1"].data == pytest.approx(2 * folder.stored("a")["c1"].data)
    write_wav(folder / "other.wav", tone(100, level=0.9))
    folder.table([{**rows[0], "media": "other.wav"}], "e")
    assert folder.stream("levels", "e")["c0"].data[0, 1] == pytest.approx(0.9, abs=0.01)


def test_rows_that_are_keyed_by_id_alone_stay_in_their_dataset(folder):
    code = """
import extract, numpy, underspeech
class Mine(extract.Extractor):
    def extract(self, source):
        return underspeech.Rows.untimed(numpy.array([[len(source.clip.text)]]))
"""
    folder.write("mine.py", code)
    folder.configure(streams={"mine": {"extractor": "mine.py:Mine"}})
    folder.table([{"id": "c", "text": "one"}])
    folder.table([{"id": "c", "text": "three"}], "e")
    assert [folder.stream("mine", dataset)["c"].data.item() for dataset in "de"] == [3, 5]


@pytest.mark.parametrize("together", [True, False])
def test_mediapipe_runs_once_for_the_face_and_its_blendshapes(folder, landmarker, monkeypatch, together):
    folder.table([{"media": clip["media"], "end": 0.4} for clip in grid_clips(2)])
    passes, find_speaker = [], face.find_speaker
    monkeypatch.setattr(face, "find_speaker", lambda *given, **named: passes.append(1) or find_speaker(*given, **named))
    if together:
        graph, seen = folder.graph(), set()
        for job in [graph.stream("d", "blendshapes"), graph.stream("d", "face")]:
            for plan in plans_behind(job, seen):
                carry_out(plan)
    boxes, shapes = folder.stream("face"), folder.stream("blendshapes")
    assert len(passes) == 2
    assert all(rows.valid.all() and len(rows) == 12 for stream in (boxes, shapes) for rows in stream.values())
