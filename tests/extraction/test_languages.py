"""Speech is written in its own language, and no English-only tool reads another unannounced."""

import json
import shutil

import numpy as np
import pytest
from support.media import ffmpeg, hub_folder, write_glove, write_tiny_bert, write_wav
from support.networks import write_tiny_text_encoder
from support.real_data import DEMO, data

from extract.languages import knows_only_english
from extract.networks.recogniser import Heard, Recogniser, Written
from extract.outcomes import extract_outcomes
from extract.source import Source
from extract.transcription import transcript as transcription
from underspeech import UserError
from underspeech.clips import Clip
from underspeech.store.rows import Rows

TINY = "openai/whisper-tiny"
ENGLISH = DEMO / "s01-1.mp4"


@pytest.fixture
def german(folder):
    """Heute abend könnte ich es ihm sagen."""
    folder.configure(streams={"transcript": {"model": TINY}})
    return next(iter(sorted(data("emodb/audio").glob("03a04*"))))


def warnings(rows):
    return " ".join(rows.notes.get("warnings", ()))


def test_the_language_is_detected_stored_and_passed_on(folder, german):
    folder.table([{"id": "de", "media": german}, {"id": "en", "media": ENGLISH}])
    folder.configure(streams={"bert": {"model": write_tiny_bert(folder / "tiny")}})
    bert, transcript = folder.stream("bert"), folder.stored("transcript")
    assert "ich es ihm sagen" in " ".join(transcript["de"].words)
    assert [transcript[clip].notes["language"] for clip in ("de", "en")] == ["de", "en"]
    assert "only English" in warnings(bert["de"]) and "xlm-roberta-base" in warnings(bert["de"])
    assert not any(map(warnings, (bert["en"], transcript["de"], transcript["en"])))


def test_a_given_language_is_used_and_doubted_where_another_is_heard(folder, german):
    folder.table([{"id": name, "media": german, "language": name} for name in ("de", "en", "Zulu")])
    stream = folder.stream("transcript")
    assert (stream["de"].notes["language"], warnings(stream["de"])) == ("de", "")
    assert stream["en"].notes["language"] == "en" and "may have translated" in warnings(stream["en"])
    assert "knows no language 'zu'" in stream.entry("Zulu")["reason"]
    folder.configure(streams={"transcript": {"language": "Klingon"}})
    with pytest.raises(UserError, match="knows no language 'Klingon'"):
        folder.stream("transcript")


@pytest.mark.slow
def test_english_is_written_alike_whether_its_language_is_detected_or_given(folder):
    folder.table([{"id": path.stem, "media": path} for path in sorted(DEMO.iterdir())[::20]])
    detected = {clip: rows.words for clip, rows in folder.stream("transcript").items()}
    folder.configure(streams={"transcript": {"language": "en"}})
    assert detected == {clip: rows.words for clip, rows in folder.stream("transcript").items()}


@pytest.mark.slow
def test_a_change_of_language_is_not_translated(folder, german, monkeypatch):
    monkeypatch.setattr(transcription, "_WINDOW", 5 * 16000)
    joined = "[0:a]aresample=16000,apad=whole_dur=5[a];[1:a]aresample=16000[b];[a][b]concat=v=0:a=1"
    ffmpeg("-i", ENGLISH, "-i", german, "-filter_complex", joined, folder / "both.wav")
    folder.table([{"id": "a", "media": "both.wav"}])
    rows = folder.stream("transcript")["a"]
    assert "ich" in rows.words and "several languages" in warnings(rows)


def test_an_english_only_whisper_says_so(folder):
    shutil.copytree(hub_folder(TINY), folder / "tiny.en")
    path = folder / "tiny.en/generation_config.json"
    options = {key: value for key, value in json.loads(path.read_text()).items() if not key.endswith("_to_id")}
    path.write_text(json.dumps({**options, "is_multilingual": False, "forced_decoder_ids": None}))
    folder.table([{"id": name or "unknown", "media": ENGLISH, "language": name} for name in ("", "en")])
    folder.configure(streams={"transcript": {"model": "tiny.en"}})
    stream = folder.stream("transcript")
    assert "writes English whatever is spoken" in warnings(stream["unknown"]) and not warnings(stream["en"])


def plant_speech(folder, monkeypatch, seconds, languages, text_a_second):
    """Whisper hears `languages` in noise, and writes the text once for each second, as far as it is allowed to."""

    def write(self, heard, language, most_tokens):
        tokens = self._processor.tokenizer.encode(text_a_second * heard.states, add_special_tokens=False)[:most_tokens]
        return Written(tokens, np.ones((1, len(tokens) + 1, 50 * heard.states)))

    monkeypatch.setattr(
        Recogniser, "listen", lambda self, samples, rate: Heard(round(len(samples) / rate), 1, languages)
    )
    monkeypatch.setattr(Recogniser, "write", write)
    write_wav(folder / "a.wav", np.random.default_rng(0).uniform(-0.1, 0.1, 16000 * seconds))
    folder.table([{"id": "a", "media": "a.wav"}])
    folder.configure(streams={"transcript": {"model": TINY}})
    return folder.stream("transcript")["a"]


def test_chinese_is_divided_into_words_and_keeps_every_character(folder, monkeypatch):
    text = "我们今天很高兴,饕餮也来了。"  # the rare characters take several tokens each
    rows = plant_speech(folder, monkeypatch, 1, {"zh": 1}, text)
    assert "".join(rows.words) == text
    assert {"我们", "今天", "饕"} <= set(rows.words)


def test_a_script_of_many_tokens_is_not_cut_short(folder, monkeypatch):
    rows = plant_speech(folder, monkeypatch, 29, {"hi": 1}, " आज मौसम बहुत अच्छा है")  # over 20 tokens a second
    assert (rows.words.count("मौसम"), warnings(rows)) == (29, "")


def test_doubt_and_a_loop_of_repeats_are_announced(folder, monkeypatch):
    rows = plant_speech(folder, monkeypatch, 1, {"en": 0.4, "jv": 0.3, "id": 0.3}, " no" * 100)
    assert "unsure of the language" in warnings(rows) and "did not come to an end" in warnings(rows)


def test_whispers_languages_go_by_iso_codes(folder, german):
    folder.table([{"id": "a", "media": german}])
    tokens = folder.planner().stream("d", "transcript").extractor._language_tokens
    assert (len(tokens), tokens["jv"], tokens["de"]) == (99, "<|jw|>", "<|de|>")


TYPED = {
    "english": "My neighbour drives a Citroën.",
    "short": "No.",
    "german": "Der Zug kommt heute leider später an.",
    "spanish": "No quiero hablar de eso ahora",
    "russian": "Я не знаю",
    "chinese": "我们今天很高兴",
}


@pytest.mark.parametrize("name", ["bert", "glove"])
def test_typed_text_in_another_language_is_announced(folder, name):
    rows = [{"id": clip, "text": text, "language": ""} for clip, text in TYPED.items()]
    folder.table([*rows, {"id": "declared", "text": "No.", "language": "it"}])
    folder.configure(streams={"bert": {"model": write_tiny_bert(folder / "tiny")}})
    write_glove(folder, ["my", "neighbour", "drives", "a", "no"])
    said = {clip: warnings(rows) for clip, rows in folder.stream(name).items()}
    assert {clip for clip in said if not said[clip]} == {"english", "short"}
    assert all("only English" in warning and "xlm-roberta-base" in warning for warning in filter(None, said.values()))


def test_a_multilingual_encoder_warns_only_of_a_script_that_it_lacks(folder):
    folder.table([{"id": clip, "text": text} for clip, text in {**TYPED, "amharic": "ዛሬ በጣም ደስ ብሎኛል"}.items()])
    model = write_tiny_text_encoder(folder / "tiny", "bert", "google-bert/bert-base-multilingual-cased")
    folder.configure(streams={"bert": {"model": model}})
    said = {clip: warnings(rows) for clip, rows in folder.stream("bert").items() if warnings(rows)}
    assert list(said) == ["amharic"] and "has no tokens for" in said["amharic"]


@pytest.mark.parametrize(
    ("name", "english_only"),
    [
        ("google-bert/bert-base-uncased", True),
        ("FacebookAI/roberta-large", True),
        pytest.param("FacebookAI/xlm-roberta-base", False, marks=pytest.mark.slow),
        pytest.param("google-bert/bert-base-chinese", False, marks=pytest.mark.slow),
        pytest.param("google-bert/bert-base-german-cased", False, marks=pytest.mark.slow),
    ],
)
def test_the_vocabulary_tells_what_the_models_card_says(name, english_only):
    from transformers import AutoTokenizer

    assert knows_only_english(AutoTokenizer.from_pretrained(name)) == english_only


def test_an_extractors_warnings_join_the_recordings(folder):
    class Recording:
        notes = {"warnings": ["Of the sound."]}

    folder.table([{"id": "a", "text": "hi"}])
    extractor = folder.planner().stream("d", "glove").extractor
    extractor.extract = lambda source: Rows.untimed(np.ones((1, 2)), notes={"warnings": ["Of the text."]})
    (outcome,) = extract_outcomes(extractor, [Source(Clip("a"), Recording(), {})])
    assert outcome.rows.notes["warnings"] == ["Of the sound.", "Of the text."]
