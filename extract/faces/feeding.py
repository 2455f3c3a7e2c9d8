"""Keeping an image network fed: threads decode and crop several clips at once, a few batches ahead of it."""

import threading
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field
from queue import SimpleQueue

import numpy as np

from extract.extractor import Extractor
from extract.faults import NothingThere
from extract.source import Source
from underspeech.iterables import in_groups
from underspeech.store.rows import Rows

Pictures = Generator[np.ndarray | None, None, None]  # None where a frame has no face

_CLIPS_A_DECODER = 12  # in a group; at its end the decoders finish unevenly, and some wait


@dataclass
class _Clip:
    pictures: Pictures | None = None
    valid: list[bool] = field(default_factory=list)
    parts: list[np.ndarray] = field(default_factory=list)
    error: Exception | None = None
    ended: bool = False


class PictureEncoder(Extractor):
    """An extractor that gives a row for each picture. A batch holds pictures of one clip, so no other affects it."""

    feeds_in_threads = True
    batch_size: int
    decoders = 1

    def pictures(self, source: Source) -> Pictures:
        """Called in the job's thread, and read in a decoder's."""
        raise NotImplementedError

    def stack(self, pictures: list[np.ndarray]) -> np.ndarray:
        """The network's input. Runs in a decoder's thread."""
        return np.stack(pictures)

    def encode(self, batch: np.ndarray) -> np.ndarray:
        """(pictures, width). Runs in the job's thread."""
        raise NotImplementedError

    def use_threads(self) -> None:
        """A decoder for each of the job's threads, which torch takes from OMP_NUM_THREADS."""
        import torch

        self.decoders = threads = torch.get_num_threads()
        self.group_size = threads * _CLIPS_A_DECODER if threads > 1 else 1

    def extract(self, source: Source) -> Rows:
        (result,) = self.extract_group([source])
        if isinstance(result, Exception):
            raise result
        return result

    def extract_group(self, sources: Sequence[Source]) -> Iterator[Rows | Exception]:
        clips = [_Clip() for _ in sources]
        for clip, source in zip(clips, sources, strict=True):
            try:
                clip.pictures = self.pictures(source)
            except Exception as error:
                clip.error = error
        with closing(_batches(clips, self.stack, self.batch_size, self.decoders)) as batches:
            for wanted in clips:
                while not wanted.ended:
                    self._take(*next(batches))
                yield wanted.error or self._rows(wanted)

    def _take(self, clip: _Clip, batch: np.ndarray | None) -> None:
        if batch is None:
            clip.ended = True
        elif not clip.error:
            try:
                clip.parts.append(self.encode(batch))
            except Exception as error:
                clip.error = error

    def _rows(self, clip: _Clip) -> Rows | Exception:
        if not clip.parts:
            return NothingThere("no face")
        encoded, clip.parts = np.concatenate(clip.parts), []
        data = np.zeros((len(clip.valid), encoded.shape[1]), encoded.dtype)
        data[clip.valid] = encoded
        return Rows.at_rate(data, self.settings.fps, valid=clip.valid)


def _batches(
    clips: list[_Clip], stack: Callable[[list[np.ndarray]], np.ndarray], size: int, decoders: int
) -> Generator[tuple[_Clip, np.ndarray | None], None, None]:
    """Batches as they become ready, each clip's in order and followed by None."""
    ready: SimpleQueue[tuple[_Clip, np.ndarray | None]] = SimpleQueue()
    room = threading.Semaphore(decoders)  # so many batches wait, besides the one that each decoder is filling
    stopped = threading.Event()

    def present(clip: _Clip, pictures: Pictures) -> Iterator[np.ndarray]:
        for picture in pictures:
            if stopped.is_set() or clip.error:
                return
            clip.valid.append(picture is not None)
            if picture is not None:
                yield picture

    def decode(clip: _Clip) -> None:
        try:
            if clip.pictures:
                with closing(clip.pictures):
                    for batch in map(stack, in_groups(present(clip, clip.pictures), size)):
                        room.acquire()
                        ready.put((clip, batch))
        except Exception as error:
            clip.error = clip.error or error
        finally:
            ready.put((clip, None))

    pool = ThreadPoolExecutor(decoders, "decoder")
    try:
        for clip in clips:
            pool.submit(decode, clip)
        while True:
            clip, batch = ready.get()
            if batch is not None:
                room.release()
            yield clip, batch
    finally:
        # No waiting: after an interrupt the job must save its rows now, even if a decoder is stuck on a slow disk.
        stopped.set()
        pool.shutdown(wait=False, cancel_futures=True)
        room.release(2 * decoders)
