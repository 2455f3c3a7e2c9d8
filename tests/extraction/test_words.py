import csv
from collections import defaultdict

import numpy as np
import pytest
from support.media import ffmpeg, samples_of, tone, word_vector, write_glove, write_wav
from support.real_data import DEMO, data, grid_clips

from extract.alignment import ctc
from extract.alignment.spelling import spell
from underspeech import UserError
from underspeech.formats.textgrids import read_tiers

ALPHABET = {letter: number for number, letter in enumerate("_|'ABCDEFGHIJKLMNOPQRSTUVWXYZ")}
GRID = """File type = "ooTextFile"\nObject class = "TextGrid"\n\n0\n4\n<exists>\n1\n"IntervalTier"\n"words"\n0\n4\n4
0\n1\n"café"\n1\n2\n"sp"\n2\n3\n"au"\n3\n4\n"lait"\n"""


@pytest.mark.parametrize(
    ("word", "said", "guessed"),
    [
        ("don't,", "DON'T", False),
        ("re-do", "RE|DO", False),
        ("Café", "CAFE", False),
        ("$43,000", "FORTY|THREE|THOUSAND|DOLLARS", True),
        ("2016", "TWENTY|SIXTEEN", True),
        ("3.5%", "THREE|POINT|FIVE|PERCENT", True),
        ("21st", "TWENTY|FIRST", True),
        ("你好", "", True),
    ],
)
def test_spelling(word, said, guessed):
    assert spell(word, ALPHABET) == ([ALPHABET[letter] for letter in said], guessed)


@pytest.mark.parametrize("most_cells", [10**9, 3000])
def test_a_planted_path_is_recovered_whole_or_in_parts(monkeypatch, most_cells):
    monkeypatch.setattr(ctc, "_MOST_CELLS", most_cells)
    random = np.random.default_rng(0)
    words = [random.integers(3, 29, random.integers(1, 5)).tolist() for _ in range(60)]
    path, expected = [], []
    for word in words:
        path += [0] * random.integers(1, 20)
        expected.append((len(path), len(path) + 2 * len(word) - 2))
        path += [frame for letter in word for frame in (letter, 0)] + [1]
    scores = np.log(np.eye(29, dtype=np.float32)[path] * 0.9 + 0.003)
    assert [(span.first, span.last) for span in ctc.Aligner(0, 1).align(scores, words)] == expected


def test_boundaries_on_real_speech(folder):
    clips = grid_clips(12, "test")
    passage = {**clips[0], "id": "passage", "media": data("speech/acoustic_corpus.wav")}
    truth = defaultdict(list, passage=dict(read_tiers(data("speech/acoustic_corpus.TextGrid")))["words"])
    with data("grid/words.csv").open() as file:
        for row in csv.DictReader(file):
            truth[row["id"]].append((row["word"], float(row["start"]), float(row["end"])))
    folder.table([{**clip, "text": " ".join(word for word, *_ in truth[clip["id"]])} for clip in [*clips, passage]])
    errors = {
        name: np.abs(rows.time - [times for _, *times in truth[name]]) for name, rows in folder.stream("words").items()
    }
    assert errors.pop("passage").mean() <= 0.045
    assert np.concatenate(list(errors.values())).mean() <= 0.045


def test_every_word_is_kept_and_guesses_are_marked(folder):
    write_wav(folder / "short.wav", tone(300, 0.1))
    ffmpeg("-i", DEMO / "s01-1.mp4", "-an", folder / "mute.mp4")
    odd = "The 你好 music [inaudible 00:00:05] was 4 ?"
    media = {"odd": DEMO / "s01-1.mp4", "short": "short.wav", "mute": "mute.mp4"}
    folder.table([{"id": name, "media": path, "text": odd} for name, path in media.items()])
    stream = folder.stream("words")
    assert all(rows.words == ["The", "你好", "music", "was", "4"] for rows in stream.values())
    assert stream["odd"].valid.tolist() == [True, False, True, True, True]
    assert stream["odd"].data[:, 1].tolist() == [0, 0, 0, 0, 1]
    assert (np.diff(stream["odd"].time.ravel()) >= 0).all()
    assert not stream["short"].valid.any()
    assert not stream["mute"].valid.any()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_textgrid_gives_words_and_times_without_media(folder, encoding):
    folder.write("grids/talk.TextGrid", GRID.encode(encoding))
    folder.table(
        [{"id": "all", "media": "talk.wav", "start": ""}, {"id": "late", "media": "talk.wav", "start": 1.5}],
        timings="grids",
    )
    stream = folder.stream("words")
    assert (stream["all"].words, stream["all"].time.tolist()) == (["café", "au", "lait"], [[0, 1], [2, 3], [3, 4]])
    assert (stream["late"].words, stream["late"].time.tolist()) == (["au", "lait"], [[0.5, 1.5], [1.5, 2.5]])


def test_timings_for_other_clips_are_refused(folder):
    folder.write("words.csv", "id,word,start,end\nother,x,0,1")
    folder.table([{"id": "a", "text": "x"}], timings="words.csv")
    with pytest.raises(UserError, match="timings for no clip"):
        folder.dataset()


def test_pooled_rows_are_the_mean_of_the_valid_frames_under_each_word(folder):
    frames = np.arange(40.0)[:, None]  # 10 a second; frame i holds i
    frames[[3, 20, 21]] = np.nan
    np.save(folder / "a.npy", frames)
    timings = ["one,0.2,0.5", "two,0.45,0.7", "blip,1.02,1.035", "lost,2.0,2.2", "after,5,6"]
    folder.write("words.csv", "\n".join(["id,word,start,end", *(f"{clip},{row}" for clip in "ab" for row in timings)]))
    folder.table([{"id": clip, "text": "One two, blip unsaid lost after"} for clip in "ab"], timings="words.csv")
    folder.configure(streams={"x": {"extractor": "npy", "path": ".", "rate": 10}})
    write_glove(folder, ["two"])
    pooled, tokens = folder.stream("x.words"), folder.stream("glove.words")
    assert pooled["a"].data[:, 0].tolist() == [3, 5, 10, 0, 0, 0]
    assert pooled["a"].valid.tolist() == [True, True, True, False, False, False]
    assert pooled["b"].valid.tolist() == [False] * 6  # it has no frames, and still the same rows
    assert tokens["a"].words == pooled["a"].words == folder.stored("words")["a"].words
    np.testing.assert_array_equal(tokens["a"].time, pooled["a"].time)
    np.testing.assert_allclose(tokens["a"].data[1], word_vector("two"), rtol=1e-6)


def test_a_table_of_media_alone_yields_text_streams_and_silence_yields_none(folder):
    speech = samples_of(DEMO / "s01-4.mp4")
    write_wav(folder / "speech.wav", speech)
    write_wav(folder / "silence.wav", np.zeros(32000))
    write_wav(folder / "noise.wav", 0.02 * np.random.default_rng(0).normal(size=32000))
    folder.table([{"media": f"{name}.wav"} for name in ("speech", "silence", "noise")])
    folder.configure(streams={"transcript": {"model": "openai/whisper-tiny"}})
    words, bert = folder.stream("words"), folder.stream("bert")
    assert "terrible" in " ".join(words["speech.wav"].words).lower()
    assert words["speech.wav"].valid.all()
    assert bert["speech.wav"].word.max() == len(words["speech.wav"]) - 1
    for name in ("silence.wav", "noise.wav"):
        assert (bert.entry(name)["state"], bert.entry(name)["reason"]) == ("empty", "no speech")


def test_a_word_processors_punctuation_changes_no_features(folder):
    typed = {"plain": 'Don\'t say "no" - ever', "curled": "Don\u2019t say \u201cno\u201d \u2013 ever"}
    folder.table([{"id": name, "text": text} for name, text in typed.items()])
    folder.configure(precision="exact")
    stream = folder.stream("bert")
    np.testing.assert_array_equal(stream["curled"].data, stream["plain"].data)
    assert stream["curled"].word.tolist() == stream["plain"].word.tolist()
