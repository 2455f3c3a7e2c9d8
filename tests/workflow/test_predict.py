import json
import shutil

import numpy as np
import pytest
from support.media import samples_of, tone, write_glove, write_wav
from support.planted_conversations import plant, plant_interviews
from support.real_data import DEMO
from support.studies import SPLITS, spoken_study

from underspeech import UserError
from underspeech.cli.predict import predict_files


@pytest.fixture
def predict(capsys):
    def run(result, *media, text=None):
        capsys.readouterr()
        predict_files(result, list(media), text, as_json=True)
        return json.loads(capsys.readouterr().out)

    return run


def stored(folder, name, clip):
    return np.mean([row["prediction"] for row in folder.predictions(name) if row["id"] == clip])


def test_a_copy_of_a_test_video_gets_its_stored_prediction_elsewhere_and_after_config_changes(folder):
    takes = [(speaker, take) for speaker in ("s01", "s09", "s11") for take in (1, 2)]
    splits = {"s01": "train", "s09": "valid", "s11": "test"}
    rows = [
        {
            "id": f"{who}-{take}",
            "media": DEMO / f"{who}-{take}.mp4",
            "text": f"Take {take}.",
            "split": splits[who],
            "y": take,
        }
        for who, take in takes
    ]
    folder.table(rows, task="regression", targets="y", max_seconds=1)
    folder.configure(train={"epochs": 2, "layers": 1, "seeds": [0, 1]})
    folder.result("linmult_egemaps+bert")
    expected = stored(folder, "linmult_egemaps+bert", "s11-2")
    shutil.move(folder / "results/d/linmult_egemaps+bert", folder / "taken along")
    for top in ("features", "results", ".underspeech"):
        shutil.rmtree(folder / top)
    folder.configure(precision="exact", streams={"bert": {"layer": 2}, "egemaps": {"sample_rate": 16000}})
    shutil.copy(DEMO / "s11-2.mp4", folder / "copy.mp4")
    (answer,) = json.loads(folder.command("predict", "taken along", "copy.mp4", "--text", "Take 2.", "--json").stdout)
    assert answer == {"media": "copy.mp4", "prediction": {"y": pytest.approx(expected, abs=1e-3)}}


def test_a_folder_with_transcripts_and_a_broken_file(folder, predict, capsys):
    rows = spoken_study(folder)
    folder.result("linear_levels+glove")
    result = folder / "results/d/linear_levels+glove.json"
    for number in (3, 7):
        folder.write(f"new/{number}.wav", (folder / f"audio/{number}.wav").read_bytes())
        folder.write(f"new/{number}.txt", rows[number]["text"] + "\r\n")
    expected = [pytest.approx(stored(folder, "linear_levels+glove", clip)) for clip in ("c3", "c7")]
    assert [answer["prediction"]["y"] for answer in predict(result, folder / "new")] == expected
    folder.write("new/3.wav", b"")
    with pytest.raises(UserError, match=r"1 of 2 recordings got no score.*zero bytes"):
        predict(result, folder / "new")
    assert [answer["prediction"] for answer in json.loads(capsys.readouterr().out)] == [None, {"y": expected[1]}]


def test_an_aligned_model_aligns_the_new_recording(folder, predict):
    texts = {1: "The music was ordinary.", 2: "This story was brilliant.", 3: "That show was quite fun."}
    folder.table(
        [
            {"id": take, "media": DEMO / f"s01-{take}.mp4", "text": texts[take], "split": SPLITS[take], "y": take}
            for take in texts
        ]
        + [{"id": 4, "media": DEMO / "s01-4.mp4", "text": "The film was terrible.", "split": "train", "y": 0}],
        task="regression",
        targets="y",
    )
    folder.configure(train={"epochs": 1, "layers": 1})
    folder.result("late_egemaps")
    (answer,) = predict(folder / "results/d/late_egemaps.json", DEMO / "s01-3.mp4", text=texts[3])
    assert answer["prediction"]["y"] == pytest.approx(stored(folder, "late_egemaps", "3"), abs=1e-5)


def test_one_voice_is_taken_for_the_participants_with_a_warning(folder, predict):
    plant_interviews(folder)
    folder.result("linear_said")
    plant(folder, "alone", [(7, 0.5, 2, "Well.")], seconds=2)
    for path in list((folder / "talks").glob("alone.*")):
        path.rename(folder / path.name)
    (answer,) = predict(folder / "results/d/linear_said.json", folder / "alone.wav", text="Well.")
    assert "If others speak, give --speakers" in answer["warnings"][0]


def test_other_features_are_refused(folder, predict):
    spoken_study(folder)
    folder.result("linear_glove")
    write_glove(folder, ["other"])
    with pytest.raises(UserError, match=r"trained on other 'glove' features. Their weights"):
        predict(folder / "results/d/linear_glove.json", text="fine")


def test_a_long_recording_gets_a_score_for_each_window(folder, predict):
    spoken_study(folder, 24)
    folder.result("linear_levels")
    write_wav(folder / "long.wav", np.concatenate([tone(300, 6, level) for level in (0.15, 0.55)]))
    (answer,) = predict(folder / "results/d/linear_levels.json", folder / "long.wav")
    assert [window["end"] for window in answer["windows"]] == pytest.approx(np.linspace(0, 12, 25)[1:])
    assert [answer["windows"][place]["prediction"]["y"] for place in (0, -1)] == pytest.approx([0.1, 0.9], abs=0.1)


def test_a_transcript_is_shared_among_windows_or_made_by_whisper(folder, predict):
    rows = [
        {"text": f"The film was {word}.", "media": DEMO / "s01-1.mp4", "id": split + word, "split": split, "y": word}
        for split in ("train", "valid", "test")
        for word in ("terrible", "brilliant")
    ]
    folder.table(rows, task="classification", targets="y")
    write_glove(folder, ["terrible", "brilliant"])
    folder.configure(streams={"transcript": {"model": "openai/whisper-tiny"}})
    folder.result("linear_glove+egemaps")
    result = folder / "results/d/linear_glove+egemaps.json"
    assert predict(result, DEMO / "s01-4.mp4")[0]["prediction"] == {"y": "terrible"}
    write_wav(
        folder / "long.wav",
        np.concatenate([samples_of(DEMO / "s01-4.mp4"), np.zeros(64000), samples_of(DEMO / "s01-2.mp4")]),
    )
    (answer,) = predict(result, folder / "long.wav", text="The film was terrible. This story was brilliant.")
    assert [answer["windows"][place]["prediction"]["y"] for place in (0, -1)] == ["terrible", "brilliant"]
    assert answer["windows"][2]["absent"]["glove"] == "no words"


def test_a_model_is_scored_on_another_dataset(folder):
    rows = spoken_study(folder)
    own = folder.result("linear_levels")["metrics"]["test"]
    folder.table([{**row, "id": f"other-{row['id']}"} for row in rows], "other", task="regression", targets="y")
    scores = json.loads(folder.command("evaluate", "results/d/linear_levels.json", "other", "--json").stdout)
    assert scores["metrics"]["test"] == pytest.approx(own)
    folder.configure(streams={"levels": {"gain": 3}})
    assert (
        "trained on other 'levels' features"
        in folder.command("evaluate", "results/d/linear_levels", "other", fails=True).output
    )
