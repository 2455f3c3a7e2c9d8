"""The four benchmarks in miniature, laid out as their downloads are, around the talking-head clips given."""

import json
import pickle
import shutil
from pathlib import Path

import h5py
import numpy as np

from support.media import ffmpeg
from support.real_data import data
from underspeech.formats.pickles import read_pickle

SPLITS = ["train", "train", "valid", "test"]


def _copy(source, target):
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(source, target)


def _write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def python2_pickle(value):
    """As numpy 1 wrote it under protocol 2."""
    return pickle.dumps(value, protocol=2).replace(b"numpy._core.multiarray", b"numpy.core.multiarray")


def write_csd(path, videos, columns=("sentiment",)):
    """`videos` maps a name to (features, intervals)."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with h5py.File(path, "w") as file:
        for name, (features, intervals) in videos.items():
            file[f"root/data/{name}/features"], file[f"root/data/{name}/intervals"] = features, intervals
        file["root/metadata/dimension names"] = [json.dumps(list(columns))]


def fi_tree(root, clips):
    names = ["-dash.001.mp4", "abc.002.mp4", "abc.003.mp4", "12345678901.000.mp4"]
    folders = ["train-1/training80_01", "training80_02", "val", "deep/er/test-1e/test80_01"]
    traits = ["extraversion", "neuroticism", "agreeableness", "conscientiousness", "interview", "openness"]
    for part, indices in {"training": (0, 1), "validation": (2,), "test": (3,)}.items():
        labels = {
            trait: {names[index]: np.float64(index / 10 + rank / 10) for index in indices}
            for rank, trait in enumerate(traits)
        }
        for index in indices:
            _copy(clips[index]["media"], root / folders[index] / names[index])
        (root / f"annotation_{part}.pkl").write_bytes(python2_pickle(labels))
        (root / f"transcription_{part}.pkl").write_bytes(
            python2_pickle({names[index]: clips[index]["text"] for index in indices})
        )
    _write(root / "__MACOSX" / "val" / names[2], "not a video")
    _write(root / "eth_gender_annotations_dev.csv", f"VideoName;YouTubeID;Ethnicity;Gender\n{names[0]};-dash;2;2\n")
    _write(root / "eth_gender_annotations_test.csv", f"{names[3]};12345678901;3;1\n")


def real_fi_tree(root, count):
    """The first of the real clips at hand, with their real labels and transcripts.

    Nearly all are training clips, so they are dealt out to the three parts anew.
    """
    videos = sorted(data("vlogs/video").glob("*.mp4"))[:count]
    labels, texts = {}, {}
    for part in ("training", "validation", "test"):
        texts |= read_pickle(data(f"fi/transcription_{part}.pkl"))
        for trait, values in read_pickle(data(f"fi/annotation_{part}.pkl")).items():
            labels.setdefault(trait, {}).update(values)
    for part, split in {"training": "train", "validation": "valid", "test": "test"}.items():
        names = [video.name for index, video in enumerate(videos) if SPLITS[index % 4] == split]
        for name in names:
            _copy(data("vlogs/video") / name, root / f"{part}80_01" / name)
        annotation = {trait: {name: values[name] for name in names} for trait, values in labels.items()}
        (root / f"annotation_{part}.pkl").write_bytes(python2_pickle(annotation))
        (root / f"transcription_{part}.pkl").write_bytes(python2_pickle({name: texts[name] for name in names}))


def mmsa_tree(root, clips):
    videos = ["-3g5yACwYnA", "a_b_c", "007", "1e5"]
    lines = ["video_id,clip_id,text,label,annotation,mode,label_by"]
    for index, (video, clip) in enumerate(zip(videos, clips, strict=True)):
        _copy(clip["media"], root / "MOSI" / "Raw" / video / f"{index + 1}.mp4")
        lines.append(f"{video},{index + 1},{clip['text'].upper()},{index - 1.5},Neutral,{SPLITS[index]},0")
    _write(root / "MOSI" / "label.csv", "\n".join(lines))


def raw_mosi_tree(root, clips):
    videos = {"03bSnISJMiM": clips[:2], "Z_valid": clips[2:3], "zhpQhgha_KU": clips[3:]}
    for video, items in videos.items():
        for number, clip in enumerate(items, start=1):
            _copy(clip["media"], root / "Raw/Video/Segmented" / f"{video}_{number}.mp4")
        lines = [f"{number}_DELIM_{clip['text'].upper()}" for number, clip in enumerate(items, start=1)]
        _write(root / "Raw/Transcript/Segmented" / f"{video}.annotprocessed", "\n".join(lines))
    spans = {video: np.array([[10.0, 13.0], [20.0, 23.0]])[: len(items)] for video, items in videos.items()}
    write_csd(
        root / "CMU_MOSI_Opinion_Labels.csd",
        {video: (np.float32([[2.4], [-0.8]])[: len(items)], items) for video, items in spans.items()},
    )


def raw_mosei_tree(root, clips):
    """Each whole video has an unlabelled line, and a labelled one that starts before the video does."""
    videos = ["-3g5yACwYnA", "100178", "a_b", "zz"]
    for video, clip in zip(videos, clips, strict=True):
        _copy(clip["media"], root / "Raw/Videos/Full/Combined" / f"{video}.mp4")
        lines = f"{video}___0___2.6___2.9___unlabelled\n{video}___1___-0.48___2.5___{clip['text']}\n"
        _write(root / "Raw/Transcript/Segmented/Combined" / f"{video}.txt", lines)
    labels = {
        video: ([[index - 1.0, index / 3, 0, 0, 0, 0, 3 - index % 4]], [[-0.48, 2.5]])
        for index, video in enumerate([*videos, "unfolded"])
    }
    write_csd(root / "CMU_MOSEI_Labels.csd", labels)
    folds = {"train": videos[:2], "valid": videos[2:3], "test": videos[3:]}
    _write(
        root / "cmu_mosei_std_folds.py", "\n".join(f"standard_{split}_fold={items!r}" for split, items in folds.items())
    )


def iemocap_tree(root, clips):
    """A dialogue a session, with the first clip's speaker on the left. Session 3 holds the training clips."""
    for session, (left, right) in {3: clips[:2], 2: clips[2:], 1: clips[:1:-1]}.items():
        top, dialogue = root / "IEMOCAP_full_release" / f"Session{session}", f"Ses0{session}F_impro01"
        video = top / "dialog/avi/DivX" / f"{dialogue}.avi"
        video.parent.mkdir(parents=True)
        ffmpeg(
            "-i",
            Path(left["media"]),
            "-i",
            Path(right["media"]),
            "-filter_complex hstack,scale=720:240,pad=720:480:0:120 -c:v mpeg4 -q:v 3 -c:a pcm_s16le",
            video,
        )
        turns = [
            ("F000", "ang", left["text"]),
            ("M000", "hap", right["text"]),
            ("M001", "exc", "[LAUGHTER]"),
            ("F001", "xxx", "no"),
        ]
        header = "% [START_TIME - END_TIME] TURN_NAME EMOTION [V, A, D]\n\n"
        labels = [
            f"[0.3000 - 2.3000]\t{dialogue}_{turn}\t{code}\t[2.5000, 2.5000, 2.5000]\nC-E2:\tNeutral;\t()\n"
            for turn, code, _ in turns
        ]
        _write(top / "dialog/EmoEvaluation" / f"{dialogue}.txt", header + "\n".join(labels))
        _write(top / "dialog/EmoEvaluation" / f"._{dialogue}.txt", "\0\0")
        lines = [f"{dialogue}_{turn} [000.3000-002.3000]: {text}" for turn, _, text in turns]
        _write(top / "dialog/transcriptions" / f"{dialogue}.txt", "\n".join([*lines, "M: Mmhmm."]))
        for turn, _, text in turns[:2]:
            words = [
                f"\t {20 + 20 * index} {39 + 20 * index} -1000 {word.upper()}(2)"
                for index, word in enumerate(text.split())
            ]
            rows = ["\t SFrm EFrm SegAScr Word", "\t 0 19 -5 <s>", *words, "\t 190 199 -5 </s>", " Total score: -9"]
            _write(top / "sentences/ForcedAlignment" / dialogue / f"{dialogue}_{turn}.wdseg", "\n".join(rows))
