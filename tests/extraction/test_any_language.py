"""Word times and text streams in other languages, with no setting."""

import csv

import numpy as np
import pytest
from support.media import write_tiny_bert
from support.networks import write_tiny_text_encoder
from support.real_data import DEMO, data, need_program

from benchmarks.languages import splice
from extract.alignment.spelling import spell
from extract.languages import Survey
from extract.spec import Resolver, StreamSpec
from underspeech.clips import Clip
from underspeech.words import split_words

MULTILINGUAL, ENGLISH_MODEL = "FacebookAI/xlm-roberta-base", "google-bert/bert-base-uncased"
GERMAN, CHINESE = "Der Zug kommt heute leider später an.", "我们今天很高兴，明天再见。"
ENGLISH = ["The train is late again.", "Oh!", "Ross?", "My neighbour drives a Citroën.", "We ate at a small café"]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("他说：「我用iPhone」，3个。", "他 说： 「我 用 iPhone」， 3 个。"),
        ("闭嘴 不是来抓你的", "闭 嘴 不 是 来 抓 你 的"),
        ("今日はちょっとコーヒー", "今 日 は ちょっ と コー ヒー"),
        ("今天 天气 很好。", "今天 天气 很好。"),  # divided already
        ("谢谢 [笑声]", "谢谢"),
        ("오늘 날씨가 좋다", "오늘 날씨가 좋다"),
    ],
)
def test_text_without_spaces_is_divided_into_characters(text, words):
    assert split_words(text) == words.split()


@pytest.mark.parametrize(
    ("word", "language", "spelt", "guessed"),
    [
        ("Größe", "de", "GROSSE", False),
        ("1.200", "de", "EINTAUSENDZWEIHUNDERT", True),
        ("1200", "am", "ONE|THOUSAND|TWO|HUNDRED", True),  # num2words fails on these three
        ("1000200", "am", "ONE|MILLION|TWO|HUNDRED", True),
        ("900000000000", "te", "NINE|HUNDRED|BILLION", True),
        ("你好！", "zh", "NIHAO", False),
        ("да", None, "DA", False),
        ("山", "ja", "SHAN", True),  # Japanese reads it otherwise
        ("да", "en", "", True),
    ],
)
def test_words_are_romanised_and_numbers_said_in_their_language(word, language, spelt, guessed):
    alphabet = {sign: ord(sign) for sign in "ABCDEFGHIJKLMNOPQRSTUVWXYZ|'"}
    assert spell(word, alphabet, language) == (list(map(ord, spelt)), guessed)


def test_german_and_chinese_words_are_found_where_they_were_planted(folder):
    need_program("espeak-ng")
    texts = {"de": "Wir haben 25 große Äpfel gekauft.", "zh": CHINESE}
    truth = {code: splice(split_words(text), code, folder / f"{code}.wav") for code, text in texts.items()}
    folder.table([{"id": code, "media": f"{code}.wav", "text": text} for code, text in texts.items()])
    for code, rows in folder.stream("words").items():
        assert rows.valid.all() and "warnings" not in rows.notes
        assert np.abs(rows.time - truth[code]).mean() < 0.04


def clips(texts, **fields):
    return [Clip(str(index), text=text, **fields) for index, text in enumerate(texts)]


@pytest.mark.parametrize(
    ("dataset", "language"),
    [
        (clips(ENGLISH * 8 + [GERMAN] * 3 + [CHINESE]), None),
        (clips(ENGLISH * 4 + [GERMAN] * 20), "de"),
        (clips(["Ja.", "Nein.", "Gut.", GERMAN, "Ich habe das nicht gewusst"]), "de"),
        (clips([CHINESE, "", "", "", "", "", ""]), "zh"),
        (clips([None, "Ja."], language="de"), "de"),
        (clips([GERMAN], language="en"), None),
    ],
)
def test_a_few_foreign_lines_do_not_change_a_datasets_language(dataset, language):
    assert Survey(dataset).language() == Survey(dataset[::-1]).language() == language


@pytest.mark.parametrize(
    ("table", "language"),
    [("mosei/label.csv", None), ("grid/clips.csv", None), ("emodb/clips.csv", "de"), ("sims/sims.csv", "zh")],
)
def test_real_corpora_are_told_by_their_text(table, language):
    with data(table).open(encoding="utf-8") as file:
        assert Survey(clips(row["text"] for row in csv.DictReader(file))).language() == language


def model_of(folder, name="bert", dataset="d"):
    return folder.planner().stream(dataset, name).spec.settings["model"]


def test_the_encoder_follows_the_dataset_unless_it_was_named(folder, capsys):
    folder.table([{"id": "a", "text": GERMAN}])
    folder.table([{"id": "a", "text": GERMAN}], "other")
    folder.table([{"id": "a", "text": ENGLISH[0]}], "english")
    assert {model_of(folder, name) for name in ("bert", "roberta", "roberta15", "roberta15-18")} == {MULTILINGUAL}
    assert capsys.readouterr().err.count(f"it holds German, so 'bert' uses the multilingual {MULTILINGUAL}") == 1
    english = folder.planner().stream("english", "bert").spec
    assert english.settings == {"model": ENGLISH_MODEL, "layer": ["last"], "plain_punctuation": True}

    config = folder.planner().config
    trained = StreamSpec(**folder.planner().stream("d", "bert").spec.to_json())
    assert Resolver(config, config.runtime).stream("bert", trained).spec == trained  # as `predict` resolves it

    folder.configure(streams={"bert": {"datasets": {"d": {"model": ENGLISH_MODEL}}}})
    assert (model_of(folder), model_of(folder, dataset="other")) == (ENGLISH_MODEL, MULTILINGUAL)
    folder.configure(streams={"bert": {"model": ENGLISH_MODEL}, "roberta": {"multilingual": None}})
    assert model_of(folder, dataset="other") == ENGLISH_MODEL
    assert model_of(folder, "roberta") == "FacebookAI/roberta-large"


def use_tiny_encoders(folder):
    other = {"model": write_tiny_text_encoder(folder / "many", "bert", MULTILINGUAL), "layer": 1}
    bert = {"model": write_tiny_bert(folder / "english"), "multilingual": other}
    folder.configure(streams={"bert": bert, "transcript": {"model": "openai/whisper-tiny"}})


def test_chinese_is_read_alike_with_and_without_spaces_and_every_word_has_a_token(folder):
    folder.table([{"id": "plain", "text": CHINESE}, {"id": "spaced", "text": "我们 今天 很 高兴， 明天 再见。"}])
    use_tiny_encoders(folder)
    pooled, tokens = folder.stream("bert.words"), folder.stored("bert")
    np.testing.assert_array_equal(tokens["plain"].data, tokens["spaced"].data)
    assert [(len(pooled[clip]), pooled[clip].valid.all()) for clip in ("plain", "spaced")] == [(11, True), (6, True)]
    np.testing.assert_array_equal(pooled["plain"].data[2:4], pooled["spaced"].data[[1, 1]])  # 今天 is one token


@pytest.mark.system
def test_one_run_hears_the_language_and_then_chooses_the_encoder(folder):
    german = [{"id": path.stem, "media": path} for path in sorted(data("emodb/audio").glob("03b0*"))[:2]]
    folder.table([*german, {"id": "en", "media": DEMO / "s01-4.mp4"}])
    use_tiny_encoders(folder)
    assert "rule text" in folder.run("-n", "features/d/bert.json").output
    run = folder.run("features/d/bert.json")
    assert run.output.count("it holds German") == 1 and run.extracted == {"transcript": 3, "bert": 3}
    assert folder.stored("bert").recipe["settings"]["model"].endswith("many")
    assert folder.planner().stream("d", "bert").is_current
