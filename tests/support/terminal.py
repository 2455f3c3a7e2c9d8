"""Running a command on a terminal, and reading the screen as a user would."""

import os
import pty
import subprocess
from contextlib import suppress

import pyte

from support.folders import COMMAND


def on_terminal(*arguments):
    """All that was ever drawn, and the lines that are left on the screen at the end."""
    ours, theirs = pty.openpty()
    environment = {**os.environ, "TERM": "xterm", "COLUMNS": "300", "LINES": "100"}
    with subprocess.Popen(
        [COMMAND, *arguments], stdin=theirs, stdout=theirs, stderr=theirs, env=environment
    ) as process:
        os.close(theirs)
        drawn = b""
        with suppress(OSError):  # how a terminal says that all have left it
            while more := os.read(ours, 2**16):
                drawn += more
    os.close(ours)
    screen = pyte.Screen(300, 100)
    pyte.ByteStream(screen).feed(drawn)
    lines = [line.rstrip() for line in screen.display if line.strip()]
    assert process.returncode == 0 and not screen.cursor.hidden, lines
    return drawn.decode(), lines
