"""Decoding and cropping ahead of an image network."""

import threading
import time
from types import SimpleNamespace

import numpy as np
import pytest
from support.media import ffmpeg, recording

from extract import ClipFailed, NothingThere
from extract.faces import crops
from extract.faces.feeding import PictureEncoder
from underspeech.store.rows import Rows


class Counting(PictureEncoder):
    """A source is a function that yields numbers, and a picture's row is its number beside its batch's first."""

    batch_size, decoders = 4, 2

    def __init__(self):
        super().__init__(SimpleNamespace(modality="video", fps=10), None)

    def pictures(self, source):
        return source()

    def encode(self, batch):
        if (batch < 0).any():
            raise ValueError("the network failed")
        return np.stack([batch, np.full_like(batch, batch[0])], axis=1)


def clip(*numbers, error=None):
    def pictures():
        yield from numbers
        if error:
            raise error

    return pictures


def without_track():
    raise NothingThere("no video track")


def test_each_clip_gets_its_own_rows_or_fault_in_order():
    good = clip(1, None, 2, 3, 4, 5)
    bad = [clip(7, error=ClipFailed("cut short")), without_track, clip(None), clip(*range(-1, 50))]
    results = list(Counting().extract_group([clip(*range(100)), good, *bad, good]))
    assert results[0].data[:, 0].tolist() == list(range(100))
    assert list(map(str, results[2:6])) == ["cut short", "no video track", "no face", "the network failed"]
    for rows in (results[1], results[6], Counting().extract(good)):
        assert rows.data.tolist() == [[1, 1], [0, 0], [2, 1], [3, 1], [4, 1], [5, 5]]
        assert rows.valid.tolist() == [True, False, True, True, True, True]


def test_clips_are_decoded_at_once_and_only_a_few_batches_ahead():
    both, made, ahead = threading.Barrier(2, timeout=60), [], []

    def pictures():
        both.wait()
        for number in range(100):
            made.append(number)
            yield number

    class Slow(Counting):
        def encode(self, batch):
            time.sleep(0.002)
            ahead.append(len(made) - 4 * len(ahead))
            return super().encode(batch)

    assert [len(rows) for rows in Slow().extract_group([pictures, pictures])] == [100, 100]
    assert max(ahead) <= 4 * (1 + 2 + 2)  # in the network, waiting, and being filled


def test_an_interrupt_stops_the_decoders():
    closed = threading.Semaphore(0)
    both = threading.Barrier(2, timeout=60)

    def endless():
        both.wait()
        try:
            while True:
                yield 1
        finally:
            closed.release()

    class Interrupted(Counting):
        def encode(self, batch):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        list(Interrupted().extract_group([endless] * 5))
    assert closed.acquire(timeout=60) and closed.acquire(timeout=60)


@pytest.mark.parametrize("left", [0.02, 0.4, 0.83])
def test_crops_from_a_region_are_those_of_the_whole_picture(folder, monkeypatch, left):
    path = ffmpeg("-f lavfi -i testsrc2=322x182:10:d=1 -pix_fmt yuv420p", folder / "a.mp4")
    boxes = np.array([[left + n / 200, 0.3 + n / 40, left + 0.13 + n / 200, 0.7 + n / 40] for n in range(10)], "f4")
    track = Rows.at_rate(boxes, 10, valid=np.arange(10) != 4)
    monkeypatch.setattr(crops, "_RESTART_PIXELS", 0)
    ours = list(crops.face_crops(recording(path), track, 10, 64, 0.25))
    pillows = [
        crops.cut_square(frame, box, 64, 0.25) for frame, box in zip(recording(path).frames(10), boxes, strict=True)
    ]
    assert ours.pop(4) is None
    difference = np.abs(np.array(ours, int) - np.delete(pillows, 4, axis=0))
    assert difference.max() <= 2
    assert difference.mean() < 0.02
