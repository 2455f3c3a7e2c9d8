"""Running an outside program under a time limit."""

import fcntl
import os
import select
import signal
import subprocess
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, Self

from extract.faults import ClipFailed
from underspeech.errors import UserError

KEPT_BYTES = 2**16  # of each end of what a program says
_PIPE_BYTES = 2**20  # pictures cross it in far fewer system calls than they cross the usual 64 kB


def program_path(name: str) -> str:
    """A bare name is left for the PATH to find."""
    return str(Path(name).expanduser().absolute()) if "/" in name else name


class Program:
    """A process whose output is read from a pipe. It is killed when it gives none for `patience` seconds."""

    def __init__(
        self,
        command: Sequence[str],
        patience: float,
        environment: dict[str, str] | None = None,
        fed_by: "Program | None" = None,
    ) -> None:
        self._name = Path(command[0]).name
        self._patience = patience
        self._said = tempfile.TemporaryFile()  # noqa: SIM115  (closed by __exit__)
        self._heard = 0  # how many bytes of it `new_messages` has returned
        self._output = b""  # the end of what `finish` has read
        source = fed_by._pipe if fed_by else subprocess.DEVNULL
        try:
            self._process = subprocess.Popen(
                command, 0, stdin=source, stdout=subprocess.PIPE, stderr=self._said, env=environment
            )
        except (FileNotFoundError, PermissionError) as error:
            self._said.close()
            raise UserError(f"{command[0]} cannot be run: {error.strerror}. Correct its path in config.yaml.") from None
        assert self._process.stdout
        self._pipe: IO[bytes] = self._process.stdout
        with suppress(AttributeError, OSError):  # only Linux can, and only up to a quota
            fcntl.fcntl(self._pipe, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
        self._poll = select.poll()
        self._poll.register(self._pipe, select.POLLIN)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._process.poll() is None:
            self._pipe.close()
            self._process.terminate()  # a container's client passes this on; it cannot pass on a kill
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(2)
            self._process.kill()
        self._process.wait()
        self._pipe.close()
        self._said.close()

    def read(self, size: int) -> bytearray:
        """Fewer bytes only at the end of the output."""
        content = bytearray(size)
        filled = 0
        with memoryview(content) as view:
            while filled < size:
                if not self._poll.poll(self._patience * 1000):
                    raise self._timed_out()
                if not (count := os.readv(self._pipe.fileno(), [view[filled:]])):
                    break
                filled += count
        del content[filled:]
        return content

    def new_messages(self) -> str:
        """The whole lines that the running program has written to its error channel since the last call."""
        file = self._said.fileno()
        said = os.pread(file, os.fstat(file).st_size - self._heard, self._heard)
        said = said[: said.rfind(b"\n") + 1]
        self._heard += len(said)
        return said.decode(errors="replace")

    @property
    def said(self) -> str:
        """On either channel so far; of a long text, both ends."""
        file = self._said.fileno()
        tail = max(KEPT_BYTES, os.fstat(file).st_size - KEPT_BYTES)
        errors = os.pread(file, KEPT_BYTES, 0) + os.pread(file, KEPT_BYTES, tail)
        return (self._output + errors).decode(errors="replace")

    def finish(self) -> tuple[int, str]:
        """Wait for the end. Returns the exit status, and what the program said on either channel."""
        while self._poll.poll(self._patience * 1000) and (more := os.read(self._pipe.fileno(), KEPT_BYTES)):
            self._output = (self._output + more)[-KEPT_BYTES:]
        try:
            status = self._process.wait(self._patience if self._poll.poll(0) else 0)  # a closed pipe polls as ready
        except subprocess.TimeoutExpired:
            raise self._timed_out() from None
        said = self.said
        if -status in (signal.SIGKILL, signal.SIGTERM, signal.SIGINT) or "received signal" in said[-200:]:
            raise OSError(f"{self._name} was stopped from outside, perhaps for lack of memory")
        for fault in ("No space left on device", "Cannot allocate memory", "Resource temporarily unavailable"):
            if status and fault in said:
                raise OSError(f"{self._name}: {fault}")
        return status, said

    def _timed_out(self) -> ClipFailed:
        return ClipFailed(
            f"{self._name} timed out after {self._patience:g} s; raise `limits.silent_seconds` if the disk is slow",
            retry=True,
        )
