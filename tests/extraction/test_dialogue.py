"""A whole conversation is transcribed once, and each word goes to the voice that said it."""

import itertools

import numpy as np
import pytest
import soundfile
from support.media import hub_folder, samples_of
from support.real_data import DEMO, data

from extract.alignment.attention import best_edges
from extract.media.recording import Recording
from extract.networks.recogniser import Recogniser
from extract.source import Source
from extract.spec import Resolver
from extract.transcription.speakers import voices_of
from extract.transcription.transcript import Word
from underspeech.clips import Clip
from underspeech.store.rows import Outcome, Rows

TINY, RATE = "openai/whisper-tiny", 16000
TERRIBLE, ORDINARY = DEMO / "s01-4.mp4", DEMO / "s01-1.mp4"  # "The ... was ... terrible", "The music was ordinary."


def converse(folder, turns, own_channels=False):
    """`turns` holds (voice, start, file). With `own_channels`, each voice also bleeds into the other's channel."""
    sounds = [samples_of(path) for _, _, path in turns]
    spans = np.array([(start, start + len(sound) / RATE) for (_, start, _), sound in zip(turns, sounds, strict=True)])
    mix = np.zeros((int(spans.max() + 1) * RATE, 2), np.float32)
    for (voice, start, _), sound in zip(turns, sounds, strict=True):
        gains = np.where(np.arange(2) == voice, 0.7, 0.1) if own_channels else np.full(2, 0.7)
        mix[int(start * RATE) :][: len(sound)] += sound[:, None] * gains
    soundfile.write(folder / "talk.wav", mix, RATE)

    class Voices:
        def outcome(self, clip):
            facts = np.array([(voice, 0, (voice + 1) * own_channels) for voice, _, _ in turns], np.float32)
            return Outcome("fresh", Rows(facts, spans, np.ones(len(turns), bool)))

    folder.configure(streams={"dialogue": {"model": hub_folder(TINY)}})
    config, clip = folder.planner().config, Clip("talk", "talk.wav")
    extractor = Resolver(config, config.runtime).stream("dialogue").extractor
    extractor.load()
    rows = extractor.extract(Source(clip, Recording(clip, config.runtime), {"voices": Voices()}))
    said = []
    for (voice, _, _), (start, end) in zip(turns, spans, strict=True):
        inside = (rows.time[:, 0] >= start - 0.1) & (rows.time[:, 1] <= end + 0.1) & (rows.data[:, 1] == voice)
        said.append(" ".join(itertools.compress(rows.words, inside)).lower())
    assert sum(len(text.split()) for text in said) == len(rows) and (np.diff(rows.time[:, 0]) >= 0).all()
    return said, rows


def test_words_keep_their_time_and_voice_across_silence_that_is_skipped(folder, monkeypatch):
    listen, heard = Recogniser.listen, []
    monkeypatch.setattr(Recogniser, "listen", lambda *given: heard.append(len(given[1]) / RATE) or listen(*given))
    said, rows = converse(folder, [(0, 40, ORDINARY), (1, 300, TERRIBLE)])
    assert "music" in said[0] and "terrible" in said[1]
    assert sum(heard) < 15 and rows.notes == {"language": "en"}


def test_each_voice_is_heard_from_its_own_channel_and_the_bleed_is_not(folder):
    said, _ = converse(folder, [(0, 0, ORDINARY), (1, 1, TERRIBLE), (0, 6, ORDINARY)], own_channels=True)
    assert ["music" in text for text in said] == [True, False, True]
    assert ["terrible" in text for text in said] == [False, True, False]


def test_voices_that_differ_in_language_are_each_written_in_their_own(folder):
    german = data("emodb/audio/03b03Nb.ogg")  # An den Wochenenden bin ich jetzt immer nach Hause gefahren ...
    said, rows = converse(folder, [(0, 0, ORDINARY), (1, 2.5, german), (0, 7, TERRIBLE)])
    assert "music" in said[0] and "nach hause" in said[1] and "terrible" in said[2]
    assert rows.notes["languages"] == {"0": "en", "1": "de"}


def test_speech_that_whisper_passed_over_is_heard_again(folder, monkeypatch):
    write, calls = Recogniser.write, itertools.count()

    def end_early(self, heard, language, most_tokens):
        written = write(self, heard, language, most_tokens)
        if not next(calls):
            stop = [piece for piece, _ in self.pieces(written.tokens)].index(" music") + 4
            written.tokens, written.attention = written.tokens[:stop], written.attention[:, : stop + 1]
        return written

    monkeypatch.setattr(Recogniser, "write", end_early)
    said, _ = converse(folder, [(0, 0, ORDINARY), (0, 3, TERRIBLE)])
    assert "music" in said[0] and "terrible" in said[1]


@pytest.mark.parametrize(
    ("text", "first", "second", "expected"),
    [
        ("Are you well? Yes. Good to hear.", [(0, 0.9), (1.2, 2.1)], [(0.9, 1.2)], "0001000"),
        ("Are you well? I am fine.", [(0, 1.15)], [(1.15, 1.8)], "000111"),  # the change is found too late
        ("Are you well? I am fine.", [(0, 0.65)], [(0.65, 1.8)], "000111"),  # or too early
        ("I went to the shop then.", [(0, 0.6), (0.9, 1.8)], [(0.55, 0.95)], "000000"),  # a murmur that is not written
        ("I went to no you did not", [(0, 0.9)], [(0.9, 2.1)], "0001111"),  # an interruption
    ],
)
def test_a_change_of_voice_follows_the_sentence_where_the_times_are_a_little_off(text, first, second, expected):
    words = [Word(word, 0.3 * index, 0.3 * index + 0.3, 1, "en") for index, word in enumerate(text.split())]
    assert "".join(map(str, voices_of(words, {0: np.array(first), 1: np.array(second)}))) == expected


def test_the_frames_are_shared_as_a_search_of_every_way_shares_them():
    scores = np.random.default_rng(0).normal(size=(4, 11))
    ways = [(0, *cuts, 11) for cuts in itertools.combinations(range(1, 11), 3)]
    best = max(ways, key=lambda way: sum(row[way[index] : way[index + 1]].sum() for index, row in enumerate(scores)))
    assert tuple(best_edges(scores)) == best


def test_the_passes_give_what_transformers_gives(folder):
    import torch
    import transformers

    folder.configure(precision="exact")
    path, samples = hub_folder(TINY), samples_of(TERRIBLE)
    recogniser = Recogniser(path, TINY, folder.planner().config.runtime, {"en": "<|en|>"})
    written = recogniser.write(recogniser.listen(samples, RATE), "en", 40)
    network = transformers.WhisperForConditionalGeneration.from_pretrained(path, attn_implementation="eager")
    features = transformers.WhisperProcessor.from_pretrained(path)(samples, sampling_rate=RATE, return_tensors="pt")
    with torch.inference_mode():
        states = network.get_encoder()(features.input_features)
        assert written.tokens == network.generate(encoder_outputs=states, language="en", task="transcribe")[0].tolist()
        tokens = torch.tensor([[50258, 50259, 50359, 50363, *written.tokens]])
        looks = network(encoder_outputs=states, decoder_input_ids=tokens, output_attentions=True).cross_attentions
    theirs = np.stack([looks[layer][0, head, 3:] for layer, head in network.generation_config.alignment_heads])
    np.testing.assert_allclose(written.attention, theirs[..., : written.attention.shape[-1]], atol=1e-4)


@pytest.mark.system
def test_rounding_and_thinned_padding_leave_the_default_model_its_words_and_its_doubt_of_noise(folder):
    soundfile.write(folder / "noise.wav", np.random.default_rng(0).normal(0, 0.02, 2 * RATE), RATE)
    folder.table([{"id": "de", "media": data("emodb/audio/03a01Fa.ogg")}, {"id": "noise", "media": "noise.wav"}])
    stream = folder.stream("transcript")
    assert (" ".join(stream["de"].words), stream["de"].notes) == (
        "Der Lappen liegt auf dem Eisschrank.",
        {"language": "de"},
    )
    assert stream.entry("noise")["reason"] == "no speech"
