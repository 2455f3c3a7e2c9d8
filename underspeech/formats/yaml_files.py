"""Reading a YAML file that a person typed, and writing YAML that is easy to edit."""

import io
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, YAMLError
from ruamel.yaml.comments import CommentedMap, CommentedSeq
from ruamel.yaml.constructor import DuplicateKeyError, SafeConstructor

from underspeech.errors import UserError
from underspeech.formats.text_files import read_text
from underspeech.names import tidy_name

_TEXT = "tag:yaml.org,2002:str"


def read_yaml(path: Path) -> dict[str, Any]:
    reader = YAML(typ="safe", pure=True)
    reader.Constructor = _NamesAsText
    text = read_text(path).replace("\N{NO-BREAK SPACE}", " ")
    try:
        values = reader.load(text)
    except YAMLError as error:
        raise UserError(_describe_yaml_error(path, text, error)) from None
    if not isinstance(values, dict | None):
        raise UserError(f"{path} must hold `key: value` lines, with a space after each colon.")
    return values or {}


def as_yaml(values: Mapping[str, Any], comments: Mapping[str, str] | None = None) -> str:
    """`comments` end the lines of the keys that they are under."""

    def styled(value: Any) -> Any:
        if isinstance(value, list):
            items = CommentedSeq(map(styled, value))
            if not any(isinstance(item, Mapping) for item in value):
                items.fa.set_flow_style()
            return items
        if not isinstance(value, Mapping):
            return value
        entries = CommentedMap((key, styled(item)) for key, item in value.items())
        for key, comment in (comments or {}).items():
            if key in entries:
                entries.yaml_add_eol_comment(" ".join(comment.split()), key, column=0)
        return entries

    writer, text = YAML(), io.StringIO()
    writer.width = 1000
    writer.indent(sequence=4, offset=2)
    writer.dump(styled(values), text)
    return text.getvalue()


class _NamesAsText(SafeConstructor):
    """Keeps keys, and values such as `007` or `2024-01-01`, as they were typed. A setting reads a number from text."""

    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        for key, _ in node.value:
            if isinstance(key.value, str) and key.value != "<<":
                key.tag, key.value = _TEXT, tidy_name(key.value)
        return super().construct_mapping(node, deep)

    def construct_object(self, node: Any, deep: bool = False) -> Any:
        if isinstance(node.value, str) and re.fullmatch(r"0\d+|\d+(_\d\d?)+|\d{4}-\d\d-\d\d", node.value):
            node.tag = _TEXT
        return super().construct_object(node, deep)


def _describe_yaml_error(path: Path, text: str, error: YAMLError) -> str:
    mark = getattr(error, "problem_mark", None)
    fault = getattr(error, "problem", None) or str(error).splitlines()[0]
    if mark is None:
        return f"{path} is not valid YAML: {fault}."
    line = [*text.splitlines(), ""][min(mark.line, len(text.splitlines()))]
    if isinstance(error, DuplicateKeyError):
        fault, remedy = fault.split(" with value")[0], "Join the two entries into one."
    elif "\t" in line:
        remedy = "Indent with spaces, not tabs."
    elif re.search(r'"[^"]*\\', line):
        remedy = "Write the path with / or put it in single quotes."
    else:
        remedy = "Check the indentation, the brackets and the space after each colon."
    return f"{path}, line {mark.line + 1}: {fault}. {remedy}"
