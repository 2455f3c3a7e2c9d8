"""A text stream that reads the clips before."""

import json

import numpy as np
import pytest
import torch
from support.media import tone, write_tiny_bert, write_wav
from support.planted_conversations import INTERVIEWER, plant, plant_interviews

from extract.context import earlier_clips
from train.folds import folds_of
from underspeech import UserError
from underspeech.cli.predict import predict_files
from underspeech.clips import Clip, Dataset

LINES = ["It began well.", "Then came the rain", "Nobody cared!", "We went home."]
HEARD = """
import numpy as np
from extract import ClipFailed, Extractor
from underspeech import Rows


class Heard(Extractor):
    reads = ("audio",)

    def extract(self, source):
        if source.clip.id == open("unheard.txt").read():
            raise ClipFailed("the disk is slow", retry=True)
        count = sum(map(len, source.recording.audio(8000))) // 4000
        return Rows.untimed(np.ones((count, 1)), words=["rain"] * count)
"""


def with_context(folder, positions=64):
    tiny = {"extractor": "text", "model": write_tiny_bert(folder / "tiny", positions), "layer": "last"}
    folder.configure(streams={"alone": tiny, "after": {**tiny, "context": 2}})


def story(lines=LINES, **cells):
    return [{"id": f"line{9 + n}", "text": text, "source": "film", **cells} for n, text in enumerate(lines)]


def ids_before(clips, count=2, **settings):
    earlier = earlier_clips(Dataset(clips, **settings), count)
    return {clip: "".join(other.id for other in others) for clip, others in earlier.items()}


@pytest.mark.parametrize("precision", ["exact", "fast"])
def test_its_rows_are_its_own_tokens_as_transformers_gives_them_after_the_two_before(folder, precision):
    from transformers import AutoModel, AutoTokenizer

    folder.table([*story()[::-1], {"id": "other", "text": LINES[3], "source": "another film"}])
    with_context(folder)
    folder.configure(precision=precision)
    alone, after = folder.stream("alone"), folder.stream("after")
    tokenizer, model = AutoTokenizer.from_pretrained(folder / "tiny"), AutoModel.from_pretrained(folder / "tiny")
    with torch.no_grad():
        states = model(**tokenizer(" [SEP] ".join(LINES[1:]), return_tensors="pt")).last_hidden_state[0]
    own = torch.cat([states[:1], states[-5:]])  # [CLS], and: we went home . [SEP]
    np.testing.assert_allclose(after["line12"].data, own, atol=1e-6 if precision == "exact" else 2e-3)
    assert after["line12"].word.tolist() == alone["line12"].word.tolist()
    assert np.abs(after["line12"].data - alone["line12"].data).max() > 0.1
    for first in ("line9", "other"):
        np.testing.assert_array_equal(after[first].data, alone[first].data)


def test_the_context_gives_way_where_the_window_is_full(folder):
    folder.table(story(["one " * 40, "two " * 10, "three " * 40]))
    with_context(folder, positions=16)
    alone, after = folder.stream("alone"), folder.stream("after")
    assert len(after["line10"]) == 12
    assert not np.array_equal(after["line10"].data, alone["line10"].data)
    np.testing.assert_array_equal(after["line11"].data, alone["line11"].data)


def test_an_edit_makes_stale_that_clip_and_the_two_after_it(folder):
    folder.table(story())
    with_context(folder)
    folder.stream("after")
    folder.table(story(["It began badly.", *LINES[1:]]))
    assert {clip.id for clip in folder.planner().stream("d", "after").pending.values()} == {"line9", "line10", "line11"}


def test_transcripts_are_context_and_are_in_the_keys(folder):
    rows = story(["", "", ""])
    for number, row in enumerate(rows):
        row["media"] = write_wav(folder / f"{number}.wav", tone(200 + number, 1))
        del row["text"]
    folder.table(rows, language="en")
    folder.write("heard.py", HEARD)
    folder.write("unheard.txt", "line9")
    with_context(folder)
    folder.configure(streams={"transcript": {"extractor": "heard.py:Heard"}})
    with pytest.raises(UserError, match="the disk is slow"):
        folder.stream("after")
    assert len(folder.planner().stream("d", "after").pending) == 3  # none was stored without it
    folder.write("unheard.txt", "")
    heard = folder.stream("after")["line11"].data
    write_wav(folder / "0.wav", tone(200, 2))
    assert len(folder.planner().stream("d", "after").pending) == 3
    folder.table(story(["rain rain"] * 3), name="typed", language="en")
    np.testing.assert_array_equal(folder.stream("after", "typed")["line11"].data, heard)


def test_time_orders_the_clips_before_their_names_do():
    cut = [Clip(name, "talk.mp4", start=start) for name, start in zip("abcd", (30, 0, 20, 10), strict=True)]
    assert ids_before(cut) == {"b": "", "d": "b", "c": "bd", "a": "dc"}
    files = [Clip(clip.id, f"{clip.id}.mp4", source="talk", source_span=(clip.start, 40)) for clip in cut]
    assert ids_before(files, count=1) == {"b": "", "d": "b", "c": "d", "a": "c"}


def test_it_never_reaches_across_a_split_but_hears_an_interviewer():
    sides = ["train", "test", "train", "test", "valid"]
    clips = [Clip(name, source="s", split=split, speaker=split) for name, split in zip("abcde", sides, strict=True)]
    apart = {"a": "", "b": "", "c": "a", "d": "b", "e": ""}
    assert ids_before(clips) == apart  # without labels too, as for features that are exported
    for clip in clips:
        clip.labels = {"y": 1}
    assert ids_before(clips) == apart
    question = Clip("b2", source="s", split="train", speaker="host", role="interviewer")
    assert ids_before([*clips, question]) == {"a": "", "b": "", "b2": "", "c": "ab2", "d": "bb2", "e": "b2"}


@pytest.mark.parametrize("folds", [3, "speaker"])
def test_it_never_reaches_across_a_fold(folds):
    people = np.random.default_rng(0).integers(6, size=90)
    clips = [Clip(f"c{n}", source="one meeting", speaker=f"p{who}", labels={"y": n}) for n, who in enumerate(people)]
    dataset = Dataset(clips, "regression", ["y"], folds=folds)
    pairs = [(clip, other.id) for clip, others in earlier_clips(dataset, 2).items() for other in others]
    assert len(pairs) == 2 * 90 - 3 * 6
    for fold in folds_of("d", dataset):
        side = {clip: split for split, ids in fold.clips.items() for clip in ids}
        assert all(side[clip] == side[other] for clip, other in pairs)


def test_a_dataset_without_sources_is_told_so(folder, capfd):
    folder.table([{"id": "a", "text": "One."}, {"id": "b", "text": "Two."}])
    with_context(folder)
    folder.stream("after")
    assert "'after' has no earlier clips to read" in capfd.readouterr().err


def test_predict_is_given_the_context_and_says_when_it_is_not(folder, capfd):
    splits = {"film": "test", "play": "train", "book": "train", "song": "valid"}
    rows = [
        {"id": f"{source}{n}", "text": LINES[(n + shift) % 4], "source": source, "split": split, "y": n + shift}
        for shift, (source, split) in enumerate(splits.items())
        for n in range(4)
    ]
    folder.table(rows, task="regression", targets="y")
    with_context(folder)

    def predicted(name, *context):
        folder.result(name)
        capfd.readouterr()
        predict_files(folder / f"results/d/{name}.json", [], LINES[3], True, context=context)
        return json.loads(capfd.readouterr().out)[0]

    answer = predicted("linear_after", *LINES[:3])
    (stored,) = (row["prediction"] for row in folder.predictions("linear_after") if row["id"] == "film3")
    assert answer == {"media": None, "prediction": {"y": pytest.approx(stored, abs=1e-5)}}
    without = predicted("linear_after")
    assert without["prediction"] != answer["prediction"]
    assert "--context" in without["warnings"][0]
    with pytest.raises(UserError, match="Leave out --context"):
        predicted("linear_alone", LINES[0])


def test_a_turn_is_read_after_the_question_in_training_and_in_predict(folder, capfd):
    plant_interviews(folder, language="en")
    with_context(folder)
    folder.dataset()
    folder.result("linear_after")
    earlier = folder.planner().stream("d", "after").earlier
    assert [clip.text for clip in earlier["p01_0004"]] == ["Hello there.", "Go on."]
    predictions = []
    for name, question in (("kind", "Tell me more."), ("rude", "Stop that at once.")):
        plant(folder, name, [(INTERVIEWER, 0.5, 3, question), (7, 4, 5, "Well.")])
        for path in list((folder / "talks").glob(f"{name}.*")):
            path.rename(folder / path.name)
        capfd.readouterr()
        predict_files(folder / "results/d/linear_after.json", [folder / f"{name}.wav"], None, True)
        predictions.append(json.loads(capfd.readouterr().out)[0]["prediction"])
    assert predictions[0] != predictions[1]
