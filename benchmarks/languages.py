"""Other languages than English: `python -m benchmarks.languages DATA FOLDER [alignment] [emodb] [dialogue] [sims]`.

DATA holds emodb (clips.csv and the sound) and sims (sims.csv). `alignment` needs espeak-ng.
"""

import csv
import json
import re
import resource
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import soundfile

from benchmarks.word_errors import word_error
from underspeech import open_stream
from underspeech.study.running import snakemake_command
from underspeech.words import split_words

_VOICES = {"de": "de", "zh": "cmn-latn-pinyin", "ru": "ru", "hi": "hi", "ko": "ko", "ar": "ar", "ja": "ja"}
_SENTENCES = {
    "ru": ["Мой брат уже давно живёт в другом городе", "Вчера вечером мы долго говорили по телефону"],
    "hi": ["मेरा भाई दूसरे शहर में रहता है", "कल शाम हमने बहुत देर तक बात की"],
    "ko": ["우리 형은 다른 도시에 살고 있습니다", "어제 저녁에 우리는 오래 이야기했습니다"],
    "ar": ["أخي يعيش في مدينة أخرى منذ زمن طويل", "تحدثنا كثيرا مساء أمس عن العمل"],
    "ja": ["わたし の あに は べつ の まち に すんで います", "きのう の よる ながい あいだ はなし を しました"],
}


def splice(words: Sequence[str], language: str, path: Path, seed: int = 0) -> np.ndarray:
    """Synthesises each word by itself and joins them, with a pause after one in five. Returns their true times."""
    random, parts, times = np.random.default_rng(seed), [np.zeros(6000)], []
    for word in words:
        subprocess.run(["espeak-ng", "-z", "-v", _VOICES[language], "-w", path, "--", word], check=True)
        sound, rate = soundfile.read(path)
        loud, start = np.flatnonzero(np.abs(sound) > 0.01), sum(map(len, parts))
        times.append((start / rate, (start + loud[-1] - loud[0]) / rate))
        parts += [sound[loud[0] : loud[-1]], np.zeros(int(0.4 * rate * (random.random() < 0.2)))]
    sound = np.concatenate([*parts, np.zeros(6000)])
    soundfile.write(path, sound + random.normal(0, 0.001, len(sound)), rate)
    return np.array(times)


def alignment(data: Path, folder: Path) -> None:
    sentences = _SENTENCES | {
        "de": sorted({row["text"] for row in _read(data / "emodb/clips.csv")}),
        "zh": ["".join(re.findall("[\u4e00-\u9fff]", row["text"])) for row in _read(data / "sims/sims.csv")[100:115]],
    }
    texts = {f"{language}{index}": text for language in sentences for index, text in enumerate(sentences[language])}
    truth = {
        clip: splice(split_words(text), clip[:2], folder / f"{clip}.wav", seed)
        for seed, (clip, text) in enumerate(texts.items())
    }
    _write(folder / "spliced.csv", [["id", "media", "text"], *([clip, f"{clip}.wav", texts[clip]] for clip in texts)])
    _run(folder, "spliced", {"path": "spliced.csv"}, "features/spliced/words.json")
    words = open_stream(folder / "features/spliced/words.zarr")
    for language in sentences:
        errors = 1000 * np.abs(np.vstack([words[clip].time - truth[clip] for clip in truth if clip[:2] == language]))
        print(f"{language}: {len(errors)} words, mean {errors.mean():.0f} ms, median {np.median(errors):.0f} ms")


def emodb(data: Path, folder: Path) -> None:
    """The table has neither text nor language."""
    rows = _read(data / "emodb/clips.csv")
    _write(folder / "emodb.csv", [["id", "media"], *([row["id"], data / "emodb" / row["media"]] for row in rows)])
    cpu = _run(folder, "emodb", {"path": "emodb.csv"}, "features/emodb/transcript.json")
    stream = open_stream(folder / "features/emodb/transcript.zarr")
    heard = [" ".join(stream[row["id"]].words or []) for row in rows]
    error, words = word_error([row["text"] for row in rows], heard)
    german = sum(stream[row["id"]].notes.get("language") == "de" for row in rows)
    seconds = sum(soundfile.info(data / "emodb" / row["media"]).duration for row in rows)
    print(f"word error {error:.1%} of {words} words; {german} of {len(rows)} clips heard as German")
    print(f"{cpu:.0f} CPU s for {seconds:.0f} s of sound")


def dialogue(data: Path, folder: Path) -> None:
    """Two of EmoDB's speakers take 60 turns in one channel, with up to 0.8 s between them."""
    random, rows = np.random.default_rng(0), _read(data / "emodb/clips.csv")
    lines = [[row for row in rows if row["speaker"] == speaker] for speaker in ("s11", "s14")]
    turns = [lines[index % 2][random.integers(len(lines[index % 2]))] for index in range(60)]
    sounds, rates = zip(*(soundfile.read(data / "emodb" / row["media"]) for row in turns), strict=True)
    sounds = tuple(np.pad(sound, (0, int(random.uniform(0, 0.8) * rates[0]))) for sound in sounds)
    ends = np.cumsum(list(map(len, sounds))) / rates[0]
    (folder / "talks").mkdir(exist_ok=True)
    soundfile.write(folder / "talks/talk.wav", np.concatenate(sounds), rates[0])
    settings = {"layout": "recordings", "path": "talks", "speakers": 2}
    _run(folder, "talks", settings, "features/talks/voices.json")
    cpu = _run(folder, "talks", settings, "features/talks/dialogue.json")
    words = open_stream(folder / "features/talks/dialogue.zarr")["talk"]
    error, count = word_error([" ".join(row["text"] for row in turns)], [" ".join(words.words or [])])
    same = np.mean(np.searchsorted(ends, words.time.mean(axis=1)) % 2 == words.data[:, 1])
    print(f"word error {error:.1%} of {count} words")
    print(f"{max(same, 1 - same):.1%} of words with the right voice; {cpu:.0f} CPU s for {ends[-1]:.0f} s of sound")


def sims(data: Path, folder: Path) -> None:
    settings = {"path": str(data / "sims/sims.csv"), "task": "regression", "targets": ["sentiment"]}
    for name in ("linear_bert", "pool_bert"):
        _run(folder, "sims", settings, f"results/sims/{name}.json")
        metrics = json.loads((folder / f"results/sims/{name}.json").read_text())["metrics"]
        print(name, {split: round(scores["corr"], 3) for split, scores in metrics.items()})


def _read(path: Path) -> list[dict[str, str]]:
    return list(csv.DictReader(path.read_text(encoding="utf-8").splitlines()))


def _write(path: Path, rows: list[list]) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)


def _run(folder: Path, dataset: str, settings: dict, target: str) -> float:
    """Returns the CPU seconds that it took."""
    (folder / "config.yaml").write_text(json.dumps({"datasets": {dataset: settings}}))
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    subprocess.run(snakemake_command([target, "--cores", "1"]), cwd=folder, stdout=sys.stderr, check=True)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


if __name__ == "__main__":
    data, folder = (Path(path).resolve() for path in sys.argv[1:3])
    folder.mkdir(parents=True, exist_ok=True)
    for measure in (alignment, emodb, dialogue, sims):
        if measure.__name__ in sys.argv[3:] or not sys.argv[3:]:
            measure(data, folder)
