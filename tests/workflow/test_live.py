"""Scoring sound and pictures as they arrive."""

import json
import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import closing
from itertools import islice

import numpy as np
import pytest
from support.folders import COMMAND
from support.media import ffmpeg, recording, samples_of, tone, write_wav
from support.real_data import grid_clips
from support.studies import feature_study, spoken_study
from support.terminal import on_terminal

from extract.faces.landmarker import Landmarker
from extract.live.capture import Clock, Devices, PacedFile
from extract.live.tracks import FaceTrack
from underspeech import UserError, load_model
from underspeech.config import load_config
from underspeech.study.following import follow

RESULT = "results/d/linear_levels.json"
QUIET, LOUD = 0.15, 0.55  # levels of a tone, which `spoken_study` labels 0.1 and 0.9


@pytest.fixture
def model(folder):
    spoken_study(folder, 24)
    folder.result("linear_levels")
    return load_model(RESULT)


def predicted(updates):
    return [update["prediction"]["y"] for update in updates]


def test_the_window_slides_twice_a_second_and_old_sound_is_dropped(model):
    samples = np.concatenate([tone(300, 3, QUIET), tone(300, 3.2, LOUD)])
    with model.live(window=1) as live:
        updates = [live.add_samples(block, 16000) or live.update() for block in np.split(samples, 62)]
        updates = [*filter(None, updates), live.finish()]
        assert len(live.feed.sound.between(0, 6.2)) < 1.5 * 16000
    assert [update["time"] for update in updates] == [*np.arange(0.5, 6.1, 0.5), 6.2]
    assert predicted(updates[:6]) == pytest.approx([0.1] * 6, abs=0.1)
    assert predicted(updates[7:]) == pytest.approx([0.9] * 6, abs=0.1)


def test_half_seconds_that_were_not_asked_for_are_skipped(model):
    with model.live() as live:
        live.add_samples(np.tile(tone(300, 4.2, LOUD)[:, None] * 32767, 2).astype(np.int16), 16000)
        update = live.update()
        assert (update["time"], live.update()) == (4, None)
    assert predicted([update]) == pytest.approx([0.9], abs=0.1)


def test_a_slow_model_skips_updates_and_does_not_fall_behind(folder, model):
    write_wav(folder / "long.wav", tone(300, 4))
    with model.live() as live:
        folder.write("live.fault", "time.sleep(1.1)")
        updates = list(follow(live, PacedFile(folder / "long.wav", load_config().runtime)))
    assert len(updates) <= 6 and updates[-1]["time"] == 4
    assert all(update["delay"] >= 1.1 for update in updates)


@pytest.mark.parametrize(
    ("feed", "message"),
    [
        (lambda live: live.add_frame(np.zeros((3, 8, 8))), "must be RGB"),
        (lambda live: live.add_frame(np.zeros((8, 8, 3), np.uint8), time.time()), "seconds since the feed began"),
        (lambda live: [live.add_frame(np.zeros((side, 8, 3), np.uint8)) for side in (8, 9)], "Keep to one size"),
        (lambda live: live.add_samples(np.zeros((2, 800)), 8000), r"\(samples, channels\)"),
        (lambda live: live.add_samples(np.full(800, 3000.0), 8000), "from -1 to 1"),
        (lambda live: [live.add_samples(np.zeros(800), rate) for rate in (8000, 16000)], "was 8000, and is now 16000"),
        (lambda live: live.end("pictures"), "'audio' or 'video'"),
    ],
)
def test_a_feed_that_would_be_misread_is_refused(model, feed, message):
    with model.live() as live, pytest.raises(UserError, match=message):
        feed(live)


def test_a_stream_that_cannot_run_live_is_named_with_a_set_that_can(folder):
    spoken_study(folder)
    folder.result("linear_levels+glove")
    with pytest.raises(UserError, match=r"'glove' cannot run live: it needs a transcript.*The set levels can"):
        load_model("results/d/linear_levels+glove.json").live()
    feature_study(folder)
    folder.result("linear_a")
    with pytest.raises(UserError, match=r"'a' cannot run live: it is imported. The set egemaps\+blendshapes can"):
        load_model("results/d/linear_a.json").live()


def test_the_command_plays_a_file_at_its_own_pace_and_records_nothing(folder, model):
    write_wav(folder / "long.wav", np.concatenate([tone(300, 1, QUIET), tone(300, 1.2, LOUD)]))
    files = set(folder.root.rglob("*"))
    said = folder.command("live", RESULT, "--input", "long.wav", "--json").stdout
    updates = list(map(json.loads, said.splitlines()))
    assert updates[-1].keys() == {"time", "prediction", "delay"} and updates[-1]["time"] == 2.2
    assert predicted([updates[0], updates[-1]]) == pytest.approx([0.1, 0.9], abs=0.1)
    assert set(folder.root.rglob("*")) == files

    *_, plot, status = on_terminal("live", RESULT, "--input", "long.wav")[1]
    assert plot.split()[1].startswith("▁") and plot.split()[1].endswith("█") and status.startswith("2.2 s, ")
    ffmpeg("-f lavfi -i color=black:64x48:30:d=1", folder / "mute.mp4")
    assert "has no sound" in folder.command("live", RESULT, "--input", "mute.mp4", fails=True).output
    folder.write("empty.wav", b"")
    assert "zero bytes" in folder.command("live", RESULT, "--input", "empty.wav", fails=True).output


def test_the_command_ends_quietly_when_its_reader_does(folder, model, monkeypatch):
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    write_wav(folder / "long.wav", tone(300, 4))
    command = [COMMAND, "live", RESULT, "--input", "long.wav", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as live:
        live.stdout.readline()
        live.stdout.close()
        assert "BrokenPipe" not in live.stderr.read()


def test_a_microphone_is_not_padded_with_the_computers_uptime_when_the_camera_fails(folder, monkeypatch):
    clock, padded = Clock(2), []
    clock.started.set()  # as `follow` does, so that no source waits for the one that failed
    monkeypatch.setattr(np, "pad", lambda block, widths: padded.append(widths[0] / 8000) or block)
    with closing(Devices(None, "lavfi=sine", load_config().runtime).sound(8000, clock)) as sound:
        next(sound)
    assert sum(padded) < 20


def test_faces_may_be_fed_from_a_thread_while_the_track_is_closed(folder, landmarker, monkeypatch):
    events, is_finding, close = [], threading.Event(), Landmarker.close

    def find(*_):
        is_finding.set()
        time.sleep(0.2)
        events.append("found")
        return []

    monkeypatch.setattr(Landmarker, "find", find)
    monkeypatch.setattr(Landmarker, "close", lambda self: events.append("closed") or close(self))
    track, picture = FaceTrack(folder / "weights/face_landmarker.task", 30, 64, 1), np.zeros((8, 8, 3), np.uint8)
    camera = threading.Thread(target=lambda: [track.add(picture, index / 30) for index in range(3)])
    camera.start()
    is_finding.wait()
    track.close()
    camera.join()
    assert events[-1] == "closed"


NEVER_CLOSED = """
import gc, pathlib, numpy
from extract.live.tracks import FaceTrack

for _ in range(6):
    track = FaceTrack(pathlib.Path("weights/face_landmarker.task"), 30, 64, 1)
    track.add(numpy.zeros((8, 8, 3), numpy.uint8), 0)
    track.itself = track  # as in a live scorer, only the garbage collector can free it
    gc.collect()
"""


def test_a_track_that_is_never_closed_does_not_hang_the_process(folder, landmarker):
    subprocess.run([sys.executable, "-c", NEVER_CLOSED], check=True, timeout=120)


def test_an_interrupt_ends_the_command_quietly(folder, model):
    command = [COMMAND, "live", RESULT, "--json", "--microphone", "lavfi=sine,arealtime"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, start_new_session=True) as live:
        assert json.loads(live.stdout.readline())["prediction"]
        os.killpg(live.pid, signal.SIGINT)  # as a terminal does: to FFmpeg too
        said = live.communicate(timeout=60)[1].decode()
    assert (live.returncode, said) == (0, "Scoring the last 0.5 s, twice a second. Ctrl-C ends it.\n")


def test_devices_are_read_through_ffmpeg(model):
    runtime = load_config().runtime
    devices = Devices("lavfi=color=red:1280x720:30,realtime", f"lavfi=aevalsrc={LOUD}*sin(1885*t),arealtime", runtime)
    with model.live() as live, closing(follow(live, devices)) as updates:
        assert predicted(islice(updates, 1, 3))[-1] == pytest.approx(0.9, abs=0.2)
    with closing(devices.pictures(30, 640, Clock(1))) as pictures:
        times, frames = zip(*islice(pictures, 3), strict=True)
    assert frames[0].shape == (360, 640, 3) and frames[2][0, 0, 0] > 250 and 0 <= times[0] < times[2]
    with pytest.raises(UserError, match=r"The camera 'absent' cannot be read \(.*No such file.*--camera"):
        list(Devices("absent", None, runtime).pictures(30, 640, Clock(1)))


@pytest.mark.parametrize("streams", ["egemaps+blendshapes", pytest.param("faces-voices", marks=pytest.mark.system)])
def test_on_a_clip_of_one_window_the_last_update_is_the_prediction(folder, landmarker, monkeypatch, streams):
    rows = [
        {**row, "y": index} for split in ("train", "valid", "test") for index, row in enumerate(grid_clips(2, split))
    ]
    folder.table(rows, task="regression", targets="y")
    folder.configure(train={"epochs": 10, "blend": False, "average": 0})
    folder.result(f"pool_{streams}")
    model, path = load_model(f"results/d/pool_{streams}.json"), rows[0]["media"]
    expected = model.predict(path)["prediction"]["y"]
    assert abs(expected - model.predict(rows[1]["media"])["prediction"]["y"]) > 0.05

    with model.live(window=4) as live:
        looks, find = [], Landmarker.find
        monkeypatch.setattr(Landmarker, "find", lambda *arguments: looks.append(arguments[2]) or find(*arguments))
        samples, updates = samples_of(path, rate := live.feed.best_rate), []
        for index, frame in enumerate(recording(path).frames(30)):
            live.add_frame(frame, index / 30)
            live.add_samples(samples[index * rate // 30 : (index + 1) * rate // 30], rate)
            updates.append(live.update())
        *earlier, last = filter(None, [*updates, live.finish()])
    assert last["prediction"]["y"] == pytest.approx(expected, abs=0.01) and "absent" not in last
    assert len(earlier) >= 5 and looks == list(range(index + 1))

    with model.live(window=1) as live:  # a camera that is covered, and no microphone
        for index in range(15):
            live.add_frame(np.zeros((72, 128, 3), np.uint8), index / 30)
        assert live.update() is None  # the sound may yet come
        live.end("audio")
        update = live.update()
        assert live.finish() == update
    assert update["prediction"] is None and update["absent"]["blendshapes"] == "no face"
