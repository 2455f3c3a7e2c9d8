"""Why OpenFace gave nothing even for the bundled clip, and what to do about it."""

import re
import signal
import tempfile

from extract.media.probe import last_words
from extract.openface.engines import Engine
from underspeech.errors import UserError

_BUILD = "build OpenFace on this machine and set `streams.openface.program`"


def does_not_run(engine: Engine, status: int | None, said: str) -> UserError:
    """`status` is None where it had to be stopped."""
    if status is None:
        how = "it hangs"
        remedy = f"Give it the two CPUs that 2.0 needs; on a slow disk, raise `limits.silent_seconds`; or {_BUILD}"
    elif status in (-signal.SIGILL, 128 + signal.SIGILL):
        how = "it dies of an illegal instruction"
        remedy = f"It was built for another processor. Use other nodes, or {_BUILD}"
    elif engine.image and re.search(r"Failed to open the video|\bmount", said):
        how = "it cannot read the clips"
        remedy = f"Set TMPDIR to a folder that {engine.kind} may mount; it is now {tempfile.gettempdir()}"
    elif engine.image and status in (125, 126, 127, 255):  # Docker's own codes, and Apptainer's
        how = f"{engine.kind} cannot start it (exit status {status})"
        remedy = f"Check that {engine.kind} runs {engine.local_image} here, and delete it if it is damaged; or {_BUILD}"
    else:
        how = f"it writes no output (exit status {status})"
        remedy = f"Check `streams.openface` in config.yaml, and that its model files are there; or {_BUILD}"
    return UserError(f"OpenFace does not run, even on the bundled clip: {how}. It said: {last_words(said)}. {remedy}.")
