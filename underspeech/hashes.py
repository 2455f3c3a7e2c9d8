"""Identity by content: digests of settings, and hashes of files remembered between runs."""

import hashlib
import json
import os
import stat
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from underspeech.files import read_record, write_json
from underspeech.iterables import in_groups
from underspeech.paths import HASHES
from underspeech.progress import Progress

_NOTED_BYTES = 2**30  # hashing less than this is over before anyone wonders


def digest(value: Any) -> str:
    """128 bits that stand for a JSON value."""
    return digest_text(json.dumps(value, sort_keys=True))


def digest_text(text: str) -> str:
    return hashlib.blake2b(text.encode(errors="surrogatepass"), digest_size=16).hexdigest()


def hash_file(path: str | Path) -> str:
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def signature(path: str | Path) -> list[int] | None:
    """What changes whenever a file's content does; None unless it is a plain file.

    ctime catches a replacement that has the same size and an older mtime.
    """
    try:
        status = os.stat(path)  # noqa: PTH116  (a Path for each of 200,000 files costs more than the call)
    except (OSError, ValueError):
        return None
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns] if stat.S_ISREG(status.st_mode) else None


def cache_key(path: str | Path) -> tuple[int, ...]:
    """The signature in a form that a cache can be keyed by."""
    return tuple(signature(path) or ())


class FileHashes:
    """SHA-256 of files, each read once for as long as its signature stays the same."""

    def __init__(self, memory: Path | None = None) -> None:
        self._memory = memory
        self._seen: dict[str, str | None] = {}

    @cached_property
    def _remembered(self) -> dict[str, list[Any]]:
        """path: [*signature, hash]"""
        return read_record(self._memory) if self._memory else {}

    def of(self, path: str | Path) -> str | None:
        """None for a file that is missing or unreadable."""
        name = str(path)
        if name not in self._seen:
            self.learn([name])
        return self._seen[name]

    @property
    def seen(self) -> Iterable[str]:
        """The paths that have been asked about."""
        return self._seen.keys()

    def record(self, path: str) -> list[Any]:
        """[size, mtime, ctime, hash] of a file that `of` has found."""
        return self._remembered[path]

    def learn(self, paths: Iterable[str]) -> None:
        unread = {}
        for path in paths:
            if path in self._seen:
                continue
            now, before = signature(path), self._remembered.get(path)
            self._seen[path] = before[3] if before and before[:3] == now else None
            if now and not self._seen[path]:
                unread[path] = now
        if unread:
            try:
                self._read(unread)
            finally:
                self._save()

    def forget_unseen(self) -> None:
        self._remembered = {path: record for path, record in self._remembered.items() if self._seen.get(path)}
        self._save()

    def _read(self, unread: dict[str, list[int]]) -> None:
        def read(path: str) -> str | None:
            with suppress(FileNotFoundError, PermissionError):
                return hash_file(path)
            return None

        noted = sum(size for size, _, _ in unread.values()) > _NOTED_BYTES
        progress = Progress("hashing", len(unread), "files", announced=noted)
        pool = ThreadPoolExecutor(4)
        try:
            for group in in_groups(unread, 1000):
                for path, content in zip(group, pool.map(read, group), strict=True):
                    self._seen[path] = content
                    if content:
                        self._remembered[path] = [*unread[path], content]
                    progress.advance()
        finally:
            pool.shutdown(cancel_futures=True)

    def _save(self) -> None:
        if self._memory:
            with suppress(PermissionError):  # `status` works in someone else's folder, only slower
                write_json(self._memory, self._remembered)


def dataset_hashes(dataset: str) -> FileHashes:
    return FileHashes(HASHES / f"{dataset}.json")
