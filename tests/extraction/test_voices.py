"""Who speaks when, against dialogues whose truth is known because they were spliced."""

import tracemalloc
from functools import cache, partial

import numpy as np
import pytest
import soundfile
from support.media import ffmpeg, recording, tone
from support.real_data import data

from benchmarks.voices.dialogues import at_microphones, by_speaker, joined, read_rttm, score, splice
from extract.extractors import build_extractor
from extract.extractors.voices import FEWER_VOICES, NOT_HEARD, VOICES_ALIKE
from extract.faults import ClipFailed, NothingThere
from extract.source import Source
from extract.voices.clustering import find_voices
from extract.voices.frames import HOP, RATE, excerpts
from extract.voices.mixed import separate
from extract.voices.prints import WIDTH, unit
from underspeech.clips import Clip
from underspeech.config import load_config
from underspeech.conversations.recurrence import recurrence

slow = partial(pytest.param, marks=pytest.mark.slow)


@cache
def extractor():
    voices = build_extractor({"extractor": "voices"}, load_config().runtime, "voices")
    voices.load()
    return voices


class Found:
    def __init__(self, path, **fields):
        source = Source(Clip("clip", str(path), **fields), recording(path, **fields), {})
        self.rows = rows = extractor().extract(source)
        self.speech = [(int(voice), *time) for voice, time in zip(rows.data[:, 0], rows.time.tolist(), strict=True)]
        voices = np.unique(rows.data, axis=0)
        self.sources, self.prints = [tuple(each) for each in voices[:, 1:3].astype(int).tolist()], voices[:, 3:]
        self.warnings = rows.notes.get("warnings", []) + source.recording.notes.get("warnings", [])

    def share(self, truth, part="right", of="alone"):
        seconds = score(truth, self.speech)
        return seconds[part] / seconds[of]


@cache
def dialogue(kind="even", turns=4, people=("s03", "s09")):
    files = by_speaker(data("emodb"))
    return splice([files[person] for person in people], kind, turns, seed=0)


def saved(path, channels):
    soundfile.write(path, np.transpose(channels), RATE, "FLOAT")
    return path


def as_tracks(path, tracks):
    inputs = [part for at, each in enumerate(tracks) for part in ("-i", saved(path.with_name(f"{at}.wav"), each))]
    return ffmpeg(*inputs, *(f"-map {at}" for at in range(len(tracks))), "-c:a pcm_f32le", path)


def test_the_stream_holds_each_voices_speech_in_order_with_its_print(folder):
    voices, truth = dialogue(turns=6)
    folder.table([{"id": "talk", "media": saved(folder / "talk.wav", voices.sum(axis=0))}])
    stream = folder.stream("voices")
    rows = stream["talk"]
    assert stream.columns[:4] == ["voice", "track", "channel", "print0"] and rows.data.dtype == np.float32
    found = joined([(voice, *time) for voice, time in zip(rows.data[:, 0], rows.time, strict=True)], 0.3)
    assert [voice for voice, _, _ in found] == [voice for voice, _, _ in joined(truth, 0.3)]
    assert np.abs(np.subtract(found, joined(truth, 0.3)))[:, 1:].mean() < 0.06
    assert np.allclose(np.linalg.norm(rows.data[:, 3:], axis=1), 1) and not rows.data[:, 1:3].any()
    # With the ReLU that senko adds, no two people are this far apart.
    assert rows.data[0, 3:] @ rows.data[-1, 3:] < 0.35


@pytest.mark.parametrize(
    ("kind", "turns", "people"),
    [("short", 8, ("s09", "s13")), slow("lopsided", 2, ("s08", "s09")), ("rapid", 6, ("s03", "s13", "s08"))],
)
def test_short_answers_a_main_speaker_and_changes_without_a_pause(tmp_path, kind, turns, people):
    voices, truth = dialogue(kind, turns, people)
    found = Found(saved(tmp_path / "talk.wav", voices.sum(axis=0)), speakers=len(people))
    assert found.share(truth) > 0.9 and found.share(truth, "least right", "least alone") > 0.8
    assert not found.warnings


def test_overlap_is_marked_in_a_real_conversation():
    truth = read_rttm(data("conversations/turns.rttm"))["sample"]
    found = Found(data("conversations/sample.flac"), speakers=2)
    assert found.share(truth) > 0.85
    assert min(found.share(truth, "overlap found", of) for of in ("overlap", "overlap marked")) > 0.5


def test_one_person_is_not_silently_made_two():
    path = data("speech/acoustic_corpus.wav")
    assert len(Found(path, end=12).prints) == 1
    assert {FEWER_VOICES, VOICES_ALIKE} & set(Found(path, end=12, speakers=2).warnings)


@pytest.mark.parametrize(("bleed", "gains"), [(-15, (-25, 0)), slow(-20, (0, 0)), slow(-200, (0, -10))])
def test_a_microphone_each_gives_the_channels_and_the_overlap(tmp_path, bleed, gains):
    voices, truth = dialogue("overlapping", 8)
    found = Found(saved(tmp_path / "talk.wav", at_microphones(voices, bleed, gains)[::-1]))
    assert found.sources == [(0, 2), (0, 1)] and not found.warnings
    assert found.share(truth) > 0.95
    assert min(found.share(truth, "overlap found", of) for of in ("overlap", "overlap marked")) > 0.75


def test_a_mix_and_a_silent_track_beside_the_single_ones_are_no_voices(tmp_path):
    voices, truth = dialogue("overlapping", people=("s03", "s09", "s10"))
    first, second, third = heard = at_microphones(voices, -18, (0, -6, 3))
    path = as_tracks(tmp_path / "talk.mkv", [heard.sum(axis=0), first, 0 * first, [second, second], [0 * third, third]])
    found = Found(path, speakers=3)
    assert found.sources == [(2, 0), (4, 0), (5, 2)] and not found.warnings
    assert found.share(truth) > 0.95


@pytest.mark.parametrize("layout", ["stereo", "5.1", slow("dual mono"), slow("one side")])
def test_channels_that_are_nobodys_own_are_heard_as_a_mix(tmp_path, layout):
    voices, truth = dialogue()
    mix = voices.sum(axis=0)
    seconds = np.arange(len(mix)) / RATE
    music = sum(np.sin(2 * np.pi * hertz * seconds) for hertz in (220, 277, 330)) * np.exp(-4 * (seconds % 1)) / 60
    channels = {
        "stereo": [[0.6, 0.4], [0.4, 0.6]] @ voices,
        "dual mono": [mix, mix / 3],
        "one side": [np.random.default_rng(0).normal(0, 1e-4, len(mix)), mix],
        "5.1": [music + mix / 10, music + mix / 10, mix, 0 * mix, music / 2, music / 2],
    }
    found = Found(saved(tmp_path / "talk.wav", channels[layout]), speakers=2)
    assert found.sources == [(0, 0), (0, 0)] and found.share(truth) > 0.9


@pytest.mark.parametrize(("speakers", "turns"), [(3, 6), slow(None, 18)])
def test_two_people_who_share_a_channel_are_told_apart(tmp_path, speakers, turns):
    voices, truth = dialogue(turns=turns, people=("s03", "s09", "s13"))
    found = Found(saved(tmp_path / "talk.wav", [voices[0] + voices[1], voices[2] / 20]), speakers=speakers)
    assert len(found.prints) == 3 and found.share(truth) > 0.9 and not found.warnings


def test_a_named_channel_is_the_only_one_heard(tmp_path):
    voices, truth = dialogue()
    found = Found(saved(tmp_path / "talk.wav", voices), channel=2)
    assert found.share([stretch for stretch in truth if stretch[0] == 1]) > 0.95 and len(found.prints) == 1
    with pytest.raises(ClipFailed, match="asks for number 3"):
        Found(tmp_path / "talk.wav", track=3)


def test_given_speech_is_kept_exactly_and_gets_prints_and_channels(tmp_path):
    voices, truth = dialogue()
    given = [(4 - 3 * voice, start, end) for voice, start, end in truth] + [(7, 100.0, 101.0)]
    mixed = Found(saved(tmp_path / "mix.wav", voices.sum(axis=0)), speech=given[::-1])
    assert mixed.speech == given and mixed.warnings == [NOT_HEARD]
    apart = Found(saved(tmp_path / "two.wav", at_microphones(voices, -15, (0, -20))), speech=given[:-1])
    assert apart.sources == [(0, 2), (0, 1)] and not apart.warnings
    assert np.array_equal(mixed.prints[:2] @ apart.prints.T > 0.6, np.eye(2))


@pytest.mark.parametrize("samples", [np.zeros(RATE), tone(440, 2), np.zeros((2, 100)), np.ones(500) / 9])
def test_a_recording_without_speech_is_empty(tmp_path, samples):
    with pytest.raises(NothingThere, match="no speech"):
        Found(saved(tmp_path / "none.wav", samples), speakers=2)


def test_the_rows_repeat_and_do_not_depend_on_the_gain(tmp_path):
    mix = dialogue(turns=2).voices.sum(axis=0)
    loud, again = (Found(saved(tmp_path / "loud.wav", mix), speakers=2).rows for _ in range(2))
    assert np.array_equal(loud.data, again.data) and np.array_equal(loud.time, again.time)
    assert np.allclose(Found(saved(tmp_path / "faint.wav", mix / 300), speakers=2).rows.time, loud.time, atol=0.04)


def test_excerpts_run_across_blocks_and_past_both_ends():
    spans = [(-3, 4), (2, 2), (2, 30), (5, 6), (60, 70), (95, 104), (120, 122)]
    padded = np.pad(np.arange(1, 101), 30)
    found = excerpts(np.array_split(np.arange(1, 101), 13), spans)
    assert [each.tolist() for each in found] == [padded[start + 30 : end + 30].tolist() for start, end in spans]


@pytest.mark.slow
def test_three_hours_of_sound_are_never_held():
    """With stand-ins for the networks: two people, who take turns each minute and are told by their samples' sign."""
    import scipy.cluster.hierarchy
    import scipy.signal  # noqa: F401  (so that importing is not counted)

    frames, talking = 3 * 3600 * RATE // HOP, np.tile(np.eye(7)[1], (589, 1))

    def sound():
        return (np.full(10 * RATE, (-1) ** (block // 6), np.float32) for block in range(3 * 360))

    tracemalloc.start()
    speech = separate(
        sound, np.arange(frames) % 9.0, 2, lambda _: talking, lambda x: np.eye(2, WIDTH)[int(x.mean() > 0)]
    ).speech
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert np.allclose(speech.mean(axis=1), 0.5, atol=0.02) and peak < 150e6


def like(centre, cosine, count, random):
    """Unit vectors that have about this cosine with each other."""
    return unit(np.sqrt(cosine) * centre + np.sqrt(1 - cosine) * unit(random.normal(size=(count, WIDTH))))


def test_neither_a_mood_nor_some_laughter_takes_the_place_of_a_quiet_person():
    random = np.random.default_rng(0)
    shared, main, quiet, laughter = np.eye(4, WIDTH)
    main, quiet = unit(main + 0.7 * shared), unit(quiet + 0.7 * shared)
    centres = [*like(main, 0.7, 2, random), quiet, laughter]
    counts = [700, 700, 100, 8]
    phrases = np.concatenate([like(centre, 0.6, count, random) for centre, count in zip(centres, counts, strict=True)])
    for speakers in (2, None):
        found = find_voices(phrases, np.full(len(phrases), 2.0), speakers).centres
        assert len(found) == 2 and (found @ quiet).max() > 0.95


@pytest.mark.parametrize(("strangers", "oneself"), [(0.1, 0.6), (0.6, 0.9)])
@pytest.mark.parametrize(("interviewers", "recordings"), [(1, 2), (2, 4), (2, 100), (5, 5)])
def test_interviewers_recur_however_alike_all_voices_are(strangers, oneself, interviewers, recordings):
    random = np.random.default_rng(0)
    people = like(np.eye(WIDTH)[0], strangers / oneself, interviewers + recordings, random)
    prints = [
        np.concatenate([like(people[person], oneself, 1, random) for person in (-1 - index, index % interviewers)])
        for index in range(recordings)
    ]
    counts = np.array(recurrence(prints))
    assert not counts[:, 0].any()
    assert (counts[:, 1] <= recordings // interviewers - 1).all()
    assert (counts[:, 1] >= 0.8 * (recordings // interviewers - 1)).all()


def test_recurrence_bears_recordings_with_no_voice_one_voice_or_an_unheard_one():
    one, other = np.eye(2, WIDTH)
    prints = [np.zeros((0, WIDTH)), np.array([one]), np.array([0 * one, other, one]), np.array([0 * one])]
    assert [each.tolist() for each in recurrence(prints)] == [[], [1], [0, 0, 1], [0]]
    assert recurrence([]) == [] and recurrence(prints[2:3])[0].tolist() == [0, 0, 0]
