"""A GloVe vector for each word. The text file is parsed once, into arrays that every job maps into memory."""

import hashlib
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from extract.extractor import Extractor, StreamSettings, numbered_columns
from extract.languages import REMEDY, english_only_warning, is_english
from extract.source import Source
from underspeech.errors import UserError
from underspeech.files import replacing
from underspeech.hashes import digest
from underspeech.iterables import in_groups
from underspeech.progress import Progress, tell
from underspeech.store.rows import Rows
from underspeech.weights import WeightFile, cache_folder, weight_hashes
from underspeech.words import bare, split_words, without_shouting

_PUBLISHED = "https://huggingface.co/stanfordnlp/glove/resolve/main"
_ENGLISH_FILES = ("glove.6B", "glove.42B", "glove.840B", "glove.2024", "glove.twitter")  # Stanford's


class GloVe(Extractor):
    class Settings(StreamSettings):
        file: str

    settings: Settings
    modality = "text"
    reads = ("text",)
    licence = "PDDL"
    cost = 0.0002

    def weights(self) -> list[WeightFile]:
        stem = self.settings.file.removesuffix(".txt").removesuffix(".zip")
        unpacked = (self.runtime.weights_folder / f"{stem}.txt").is_file()
        return [WeightFile(f"{stem}.txt" if unpacked else f"{stem}.zip", f"{_PUBLISHED}/{stem}.zip")]

    def prepare(self) -> None:
        vectors, index = self._parsed()
        if not (vectors.exists() and index.exists()):
            _parse(self.path_of(self.weights()[0]), vectors, index)

    def load(self) -> None:
        self.prepare()
        vectors, index = self._parsed()
        self._hashes, self._line_numbers = np.load(index, mmap_mode="r")  # sorted by the hash of each line's word
        self._vectors = np.memmap(vectors, np.float32, "r").reshape(len(self._hashes), -1)
        self.columns = numbered_columns(self._vectors.shape[1])

    def extract(self, source: Source) -> Rows:
        """A word is looked up as written, then lower-cased; an unknown one is zeros."""
        data = np.zeros((len(source.words), len(self.columns)), np.float32)
        unknown = 0
        for row, word in enumerate(map(bare, split_words(without_shouting(source.text)))):
            line = self._find(word)
            line = self._find(word.lower()) if line is None else line
            if line is None:
                unknown += 1
            else:
                data[row] = self._vectors[line]
        rows = Rows.untimed(data, word=np.arange(len(data)), notes={"unknown_words": unknown} if unknown else {})
        if self.settings.file.startswith(_ENGLISH_FILES) and not is_english(source):
            rows.notes["warnings"] = [english_only_warning(self.settings.file)]
        elif unknown > len(data) / 2:
            rows.notes["warnings"] = [f"{self.settings.file} has no vectors for most of the words. {REMEDY}"]
        return rows

    def _find(self, word: str) -> int | None:
        wanted = _hash(word.encode())
        index = int(np.searchsorted(self._hashes, wanted))
        return int(self._line_numbers[index]) if index < len(self._hashes) and self._hashes[index] == wanted else None

    def _parsed(self) -> tuple[Path, Path]:
        folder = cache_folder() / f"glove-{digest(self.identity(weight_hashes()))[:12]}"
        return folder / "vectors.float32", folder / "index.npy"


def _hash(token: bytes) -> int:
    """64 bits: among two million words, the chance that any two share them is one in ten million."""
    return int.from_bytes(hashlib.blake2b(token, digest_size=8).digest(), signed=True)


def _lines(path: Path) -> Iterator[bytes]:
    with ExitStack() as stack:
        if path.suffix == ".zip":
            archive = stack.enter_context(zipfile.ZipFile(path))
            member = max(archive.infolist(), key=lambda member: member.file_size)
            file, size = stack.enter_context(archive.open(member)), member.file_size
        else:
            file, size = stack.enter_context(path.open("rb")), path.stat().st_size
        progress = Progress(path.name, size >> 20, "MB")
        while lines := file.readlines(2**20):
            yield from filter(None, map(bytes.rstrip, lines))
            progress.advance()


def _parse(path: Path, vectors: Path, index: Path) -> None:
    tell(f"Indexing {path.name}; this is done once")
    hashes: list[int] = []
    width = 0
    try:
        with replacing(vectors) as partial, partial.open("wb") as file:
            for lines in in_groups(_lines(path), 4096):
                width = width or lines[0].count(b" ")
                fields = [line.rsplit(b" ", width) for line in lines]  # from the right: some tokens hold spaces
                hashes += [_hash(token) for token, *_ in fields]
                file.write(np.array([values for _, *values in fields], np.float32).reshape(len(lines), width).data)
            if not width:
                raise ValueError("no vectors")
    except (ValueError, zipfile.BadZipFile) as error:
        raise UserError(f"{path} is not a whole file of GloVe vectors ({error}). Download it again.") from None
    order = np.argsort(hashes, kind="stable")
    with replacing(index) as partial:
        np.save(partial, np.stack([np.array(hashes)[order], order]))
