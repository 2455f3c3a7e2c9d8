"""What a run does with broken clips, mistakes and faults of the machine."""

import json
import re

import pytest
from support.media import tone, write_wav
from support.real_data import DEMO
from support.studies import spoken_study

from underspeech import UserError

pytestmark = pytest.mark.system  # each starts Snakemake several times

LEVELS = "features/d/levels.json"


def calls(folder):
    path = folder / "calls.txt"
    called = path.read_text().split()
    path.unlink()
    return called


def test_every_clip_is_accounted_for_and_scored(folder):
    rows = spoken_study(folder, 12)
    folder.write("audio/1.wav", b"")
    (folder / "audio/7.wav").unlink()
    rows[2]["media"] = ""
    folder.table(rows)
    run = folder.run("results/d/mean_levels.json")
    assert re.search(r"c1: \S+ has zero bytes", run.output)
    assert folder.scores("mean_levels")["clips"] == {"train": 6, "valid": 3, "test": 3}
    assert json.loads(folder.command("status", "d", "--json").stdout) == {
        "levels": {"fresh": 9, "stale": 0, "empty": 1, "failed": 2}
    }
    assert re.search(r"1 failed \(c7\): \S+7.wav is missing", folder.command("status", "d").stdout)
    write_wav(folder / "audio/7.wav", tone(100))
    assert folder.run(LEVELS).extracted == {"levels": 1}


def test_too_many_failures_stop_the_run_with_the_cause_last(folder):
    spoken_study(folder)
    folder.configure(failures={"count": 1})
    for number in (1, 2):
        folder.write(f"audio/{number}.wav", f"text {number} " * 50)
    last = folder.run("results/d/mean_levels.json", fails=True).output.rpartition("\nError: d/levels")[2]
    assert re.match(r": 2 of 8 clips failed.\n  c1: .*not a readable recording", last)
    assert "Complete log" not in last.partition("failures.share")[0]
    folder.run("results/d/report.html")
    assert "not a readable recording" in (folder / "results/d/report.html").read_text()
    folder.configure(failures={"share": 0.5})
    assert folder.run(LEVELS).extracted == {}


def test_a_clip_that_crashes_a_native_library_fails_alone_and_once(folder):
    spoken_study(folder)
    folder.write("c3.fault", "os.kill(os.getpid(), signal.SIGSEGV)")
    folder.run(LEVELS)
    stream = folder.stored("levels")
    assert [clip for clip in stream if not len(stream[clip])] == ["c3"]
    assert "SIGSEGV" in stream.entry("c3")["reason"]
    assert not folder.run(LEVELS).jobs


@pytest.mark.parametrize(
    ("fault", "message"), [("raise MemoryError", "Out of memory"), ("raise OSError(28, 'full')", "disk is full")]
)
def test_a_fault_of_the_machine_is_never_stored_and_finished_clips_are_kept(folder, fault, message):
    spoken_study(folder)
    folder.write("c5.fault", fault)
    assert message in folder.run(LEVELS, fails=True).output
    (folder / "c5.fault").unlink()
    calls(folder)
    folder.run(LEVELS)
    assert calls(folder) == ["c5", "c6", "c7"]


def test_a_job_that_is_killed_is_named_even_in_a_quiet_run(folder):
    spoken_study(folder, 2)
    folder.write("c0.fault", "os.kill(os.getppid(), signal.SIGKILL); time.sleep(9)")
    said = folder.run("--quiet", "all", "--", LEVELS, fails=True).output
    assert re.search(r"ended without saying why.*logs/features/d/levels/\S+batch1.log", said)


def test_a_file_that_changes_while_its_job_waits_is_not_stored_under_the_old_key(folder):
    spoken_study(folder)
    original = (folder / "audio/5.wav").read_bytes()
    folder.write("c0.fault", "Path('audio/5.wav').write_bytes(Path('audio/1.wav').read_bytes())")
    assert "changed during the run" in folder.stream("levels").entry("c5")["reason"]
    folder.write("audio/5.wav", original)
    assert folder.stream("levels")["c5"].data[0, 1] == pytest.approx(0.2, abs=0.01)


def test_a_passing_failure_is_tried_again_and_retrains_only_if_it_passed(folder):
    spoken_study(folder)
    folder.write("c0.fault", "from extract import ClipFailed; raise ClipFailed('timed out', retry=True)")
    folder.result("mean_levels")
    assert folder.run("results/d/mean_levels.json").trained == []
    (folder / "c0.fault").unlink()
    assert folder.run("results/d/mean_levels.json").trained == ["mean_levels"]


@pytest.mark.parametrize(
    ("target", "message"),
    [
        ("results/d/linmlt_levels.json", "Unknown model 'linmlt'. Did you mean 'linmult'?"),
        ("results/d/linmult.json", "MODEL_SET"),
        ("features/e/levels.json", "Unknown dataset 'e'"),
        ("results/fi/linmult_oowfr.json", "data/fi does not exist"),
    ],
)
def test_a_mistake_is_one_plain_message(folder, target, message):
    spoken_study(folder)
    assert message in folder.run(target, fails=True).output.strip().splitlines()[-1]


def test_missing_weights_stop_the_run_before_any_job(folder, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    spoken_study(folder)
    folder.configure(streams={"other": {"extractor": "text", "model": "nobody/nothing"}})
    run = folder.run("results/d/mean_levels+other.json", fails=True)
    assert re.search(
        r"other: nobody/nothing could not be fetched.*weights/nobody/nothing.\nThe set 'lite' works", run.output
    )
    assert not run.extracted


def test_weights_are_fetched_ahead_and_checked_against_their_hash(folder):
    import functools
    import hashlib
    import http.server
    import threading

    folder.write("served/w.bin", b"weights")
    server = http.server.ThreadingHTTPServer(
        ("127.0.0.1", 0), functools.partial(http.server.SimpleHTTPRequestHandler, directory="served")
    )
    threading.Thread(target=server.serve_forever, daemon=True).start()
    code = """
from extract import Extractor
from underspeech.weights import WeightFile
class Mine(Extractor):
    def weights(self):
        return [WeightFile("w.bin", "http://127.0.0.1:{}/w.bin", "{}")]
"""
    folder.configure(streams={"mine": {"extractor": "mine.py:Mine"}})
    try:
        folder.write("mine.py", code.format(server.server_port, "0" * 64))
        assert "could not be fetched" in folder.command("weights", "mine", fails=True).output
        folder.write("mine.py", code.format(server.server_port, hashlib.sha256(b"weights").hexdigest()))
        folder.command("weights", "mine")
    finally:
        server.shutdown()
        server.server_close()
    assert (folder / folder.command("weights", "mine").stdout.removeprefix("mine: ").strip()).read_bytes() == b"weights"


def test_a_stream_that_needs_media_says_so_to_a_table_without_any(folder):
    folder.table([{"text": "only words"}])
    with pytest.raises(UserError, match="needs recordings"):
        folder.stream("egemaps")


def test_work_is_spread_over_the_cores_only_when_it_outweighs_loading(folder):
    def batches(clips):
        folder.table([{"id": number, "media": DEMO / "s01-1.mp4", "end": 3 + number / 1000} for number in range(clips)])
        return int(
            re.search(r"\nspeech +(\d+)", folder.command("run", "-n", "-c8", "features/d/wav2vec2.json").output)[1]
        )

    assert (batches(10), batches(1000)) == (1, 8 + 1)  # and the trial


def test_targets_may_be_typed_as_the_shell_completes_them_and_scores_are_listed(folder):
    rows = spoken_study(folder)
    folder.run("results/d/mean_glove/", folder / "features/d/glove.json")
    mae = folder.scores("mean_glove")["metrics"]["test"]["mae"]
    assert re.search(rf"mean_glove +{mae:.3f}", folder.command("scores", "d").stdout)
    folder.table(rows[1:])
    assert "Stale results, which a run would make again: mean_glove" in folder.command("status", "d").stdout
