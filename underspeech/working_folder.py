"""Working in a study's folder from a user's own process, such as a notebook or a script.

Our paths start at the working folder, and the packages `extract` and `train` have names that users give their own
scripts. So each call enters the folder and puts our packages in place, and leaves both as it found them.
"""

import importlib.util
import os
import sys
import threading
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import chdir, contextmanager, nullcontext
from importlib.machinery import PathFinder
from pathlib import Path
from types import ModuleType

from underspeech.errors import UserError
from underspeech.jobs.locks import release_gpus

_STAGES = {name: Path(__file__).parents[1] / name / "__init__.py" for name in ("extract", "train")}

_set_aside: dict[str, ModuleType] = {}  # our modules, while the user's have their names
_plugin_paths: dict[Path, list[str]] = defaultdict(list)  # what each folder's plug-ins added to `sys.path`
_entered: list[Path] = []
_one_thread = threading.RLock()  # a process has one working directory, and one `sys.modules`


def existing_folder(given: str | os.PathLike[str]) -> Path:
    if not (folder := Path(given).expanduser().resolve()).is_dir():
        raise UserError(f"{folder} is not a folder. Name the one that holds your config.yaml.")
    return folder


@contextmanager
def working_in(folder: Path) -> Iterator[None]:
    """`folder` is absolute. Threads take turns. Calls may be nested, and the outermost gives up any GPU's lock."""
    with _one_thread, nullcontext() if folder in _entered[-1:] else _entering(folder):
        yield


@contextmanager
def _entering(folder: Path) -> Iterator[None]:
    before, wrote_no_bytecode = list(sys.path), sys.dont_write_bytecode  # importing a plug-in changes both
    with our_packages(), nullcontext() if folder == Path.cwd() else chdir(folder):
        _entered.append(folder)
        sys.path += _plugin_paths[folder]
        try:
            yield
        finally:
            _entered.pop()
            _plugin_paths[folder] = [entry for entry in sys.path if entry not in before]
            sys.path[:] = [entry for entry in sys.path if entry in before]
            sys.dont_write_bytecode = wrote_no_bytecode
            if not _entered:
                release_gpus()


@contextmanager
def our_packages() -> Iterator[None]:
    """Within it, `extract` and `train` are ours, even where the user has modules of those names."""
    with _one_thread:
        taken = [name for name in _STAGES if _is_users(name)]
        theirs = _take_out(sys.modules, taken)
        sys.modules.update(_take_out(_set_aside, [name for name in _STAGES if name not in sys.modules]))
        try:
            for name in (name for name in taken if name not in sys.modules):
                spec = importlib.util.spec_from_file_location(name, _STAGES[name])
                assert spec and spec.loader
                sys.modules[name] = importlib.util.module_from_spec(spec)
                spec.loader.exec_module(sys.modules[name])
            yield
        finally:
            _set_aside.update(_take_out(sys.modules, taken))
            sys.modules.update(theirs)


def _is_users(name: str) -> bool:
    """Whether `import name` would give something else than our package."""
    spec = sys.modules[name].__spec__ if name in sys.modules else PathFinder.find_spec(name)
    return not (spec and spec.origin and Path(spec.origin).resolve() == _STAGES[name].resolve())


def _take_out(modules: dict[str, ModuleType], packages: Collection[str]) -> dict[str, ModuleType]:
    names = [name for name in list(modules) if name.partition(".")[0] in packages] if packages else []
    return {name: modules.pop(name) for name in names}
