"""Finding an extractor, layout or architecture by name: a built-in one, or `file.py:Class` of the user's."""

import ast
import importlib
import site
import sys
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

from underspeech.errors import UserError, look_up
from underspeech.hashes import digest, digest_text

PLUGIN_MODULE = "underspeech_plugin_"  # begins the name under which a user's file is imported
_OUR_PACKAGES = ("underspeech", "extract", "train")
_helpers_in_use: dict[tuple[Path, str], Path] = {}  # by working folder and module name, which can mean one file only


def is_plugin(name: str) -> bool:
    return ".py:" in name


def find(kind: str, name: str, built_in: Mapping[str, str]) -> Any:
    """`built_in` maps names to `module:Class`, so that only what is used gets imported."""
    where, _, attribute = (name if is_plugin(name) else look_up(kind, name, built_in)).rpartition(":")
    module = _import_file(_file_of(name), code_digest(name)) if is_plugin(name) else importlib.import_module(where)
    return look_up(f"name in {where}:", attribute, vars(module))


def code_digest(name: str) -> str:
    """Changes with the code in a user's file and in the user's files that it imports, not with comments or layout."""
    path = _file_of(name)
    helpers = {module: ast.unparse(_parse(file)) for module, file in _helpers(path).items()}
    return digest_text(ast.unparse(_parse(path))) + (f"+{digest(helpers)}" if helpers else "")


def is_same_code(trained: str | None, present: str | None) -> bool:
    """A model of format 1 knows only the digest of the file itself."""
    return trained in (present, present and present.partition("+")[0])


def _file_of(name: str) -> Path:
    path = Path(name.rpartition(":")[0])
    if not path.is_file():
        raise UserError(f"The configuration names {path}, which does not exist. Paths start at the working folder.")
    return path.resolve()


def _parse(path: Path) -> ast.Module:
    try:
        return ast.parse(path.read_bytes())
    except SyntaxError as error:
        raise UserError(f"{path}, line {error.lineno}: {error.msg}.") from None


def _helpers(plugin: Path) -> dict[str, Path]:
    """The user's files that `plugin` imports, also through each other or inside functions, by module name.

    They are found without running anything, because an architecture's file imports torch and planning must not.
    """
    on_path = (Path(entry).resolve() for entry in sys.path)
    roots = [plugin.parent, Path.cwd(), *(folder for folder in on_path if not _holds_libraries(folder))]
    found: dict[str, Path] = {}
    waiting = [("", plugin)]
    while waiting:
        importer, file = waiting.pop()
        tree = _parse(file)
        roots += _folders_added(tree, file)
        for level, name in _imports(tree):
            if not level and name.partition(".")[0] in _OUR_PACKAGES:
                continue
            helper = _module_file(name, [file.parents[level - 1]] if 0 < level <= len(file.parents) else roots)
            if helper and helper != plugin and helper not in found.values():
                module = f"{importer}{'.' * level}{name}" if level else name
                found[module] = helper
                waiting.append((module, helper))
    return found


def _holds_libraries(folder: Path) -> bool:
    """Python's own folders, and any other that pip has installed into, as a cluster's modules put on PYTHONPATH."""
    pythons = (Path(prefix).resolve() for prefix in (sys.prefix, sys.base_prefix, site.getuserbase()))
    is_named_so = folder.name in ("site-packages", "dist-packages")
    return is_named_so or any(map(folder.is_relative_to, pythons)) or any(folder.glob("*.dist-info"))


def _imports(tree: ast.Module) -> Iterator[tuple[int, str]]:
    """Each dotted name that may be a module, with the number of dots before it. Packages come before their modules."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            level, package = (node.level, node.module) if isinstance(node, ast.ImportFrom) else (0, None)
            for alias in node.names:
                parts = [*(package.split(".") if package else ()), *alias.name.split(".")]
                yield from ((level, ".".join(parts[:count])) for count in range(1, len(parts) + 1))


def _module_file(name: str, roots: list[Path]) -> Path | None:
    stem = name.replace(".", "/")
    files = (root / relative for root in roots for relative in (f"{stem}/__init__.py", f"{stem}.py"))
    return next(filter(Path.is_file, files), None)


def _folders_added(tree: ast.Module, file: Path) -> Iterator[Path]:
    """The folders that the file names where it extends `sys.path`."""
    for call in (node for node in ast.walk(tree) if isinstance(node, ast.Call)):
        if isinstance(call.func, ast.Attribute) and ast.unparse(call.func.value) == "sys.path":
            texts = (node.value for node in ast.walk(call) if isinstance(node, ast.Constant))
            named = Path(*(text for text in texts if isinstance(text, str))).expanduser()
            yield from ((top / named).resolve() for top in (file.parent, Path.cwd(), file.parent.parent))


@cache
def _import_file(path: Path, code: str) -> ModuleType:
    """`code` is its digest, so that a process which lives through an edit imports the file again."""
    name = f"{PLUGIN_MODULE}{digest_text(f'{path}{code}')}"
    for module, file in _helpers(path).items():
        other = _helpers_in_use.setdefault((Path.cwd(), module), file)
        if other != file and not module.startswith("."):  # a relative import is private to its plug-in
            raise UserError(f"{file} and {other} are both imported as '{module}'. Rename one of them.")
        sys.modules.pop(module, None)
    # Last on the path, so that a user's own train.py or numpy.py shadows nothing.
    sys.path += [str(folder) for folder in dict.fromkeys([path.parent, Path.cwd()]) if str(folder) not in sys.path]
    sys.dont_write_bytecode = True  # a cached .pyc would miss a same-length edit made within a second
    importlib.invalidate_caches()
    plugin = sys.modules[name] = ModuleType(name)
    plugin.__file__, plugin.__package__, plugin.__path__ = str(path), name, [str(path.parent)]
    try:
        exec(compile(path.read_bytes(), path, "exec"), vars(plugin))
    except Exception as error:
        raise UserError(f"{path} cannot be imported: {type(error).__name__}: {error}.") from error
    return plugin
