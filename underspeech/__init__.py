"""Time-stamped feature streams from recordings of people talking, and fusion models trained on them."""

from underspeech.errors import UserError
from underspeech.paths import SNAKEFILE
from underspeech.store.reader import Stream, open_stream
from underspeech.store.rows import Rows

__all__ = ["SNAKEFILE", "Rows", "Stream", "UserError", "open_stream"]
