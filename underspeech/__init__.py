"""Time-stamped feature streams from recordings of people talking, and fusion models trained on them."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from underspeech.errors import UserError
from underspeech.paths import SNAKEFILE
from underspeech.store.reader import Stream, open_stream
from underspeech.store.rows import Rows

if TYPE_CHECKING:
    from underspeech.study.loaded_model import load_model
    from underspeech.study.study import Study

__all__ = ["SNAKEFILE", "Rows", "Stream", "Study", "UserError", "load_model", "open_stream"]

_APPLICATION = {"Study": "underspeech.study.study", "load_model": "underspeech.study.loaded_model"}


def __getattr__(name: str) -> Any:
    """The application is imported on first use, since both stages import this package."""
    from underspeech.working_folder import our_packages

    if name not in _APPLICATION:
        raise AttributeError(f"module 'underspeech' has no attribute '{name}'")
    with our_packages():
        return getattr(import_module(_APPLICATION[name]), name)


def __dir__() -> list[str]:
    return __all__
