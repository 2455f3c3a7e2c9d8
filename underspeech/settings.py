"""Checking a part of the configuration, with errors that name the key."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, TypeVar, get_args

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, ValidationError

from underspeech.errors import UserError, suggest

NAME = r"(?:[^\W_]|-)+"  # `_`, `+` and `.` separate names in a target's path

S = TypeVar("S", bound=BaseModel)
T = TypeVar("T")

# `targets: warmth` means `targets: [warmth]`.
OneOrMore = Annotated[list[T], BeforeValidator(lambda value: value if isinstance(value, list) else [value])]

# Typed on Windows or not, a path means the same.
PathText = Annotated[str, BeforeValidator(lambda value: value.replace("\\", "/") if isinstance(value, str) else value)]


def _known_encoding(name: str) -> str:
    try:
        "a".encode(name)
    except (LookupError, ValueError):
        raise ValueError(f"'{name}' is no encoding. Write one such as cp1252, cp1251, gbk or shift-jis") from None
    return name


Encoding = Annotated[str, AfterValidator(_known_encoding)]


class Settings(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True, defer_build=True
    )


def validate(kind: type[S], values: Any, where: str) -> S:
    """`where` is the dotted key of `values` in the configuration."""
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        # A misspelt key also leaves the right one missing; the spelling is the cause.
        faults = sorted(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
        raise UserError(_describe(kind, faults, where)) from None


def check_name(section: str, name: str) -> None:
    if not re.fullmatch(NAME, name):
        better = re.sub(r"[\W_]+", "-", name)
        raise UserError(
            f"config.yaml: the name '{name}' under `{section}` may hold only letters, digits and '-', "
            f"because it becomes part of a file name. Call it '{better}'."
        )


def merge(base: Mapping[str, Any], *overrides: Mapping[str, Any]) -> dict[str, Any]:
    """Mappings are merged key by key; any other value is replaced."""
    merged = dict(base)
    for override in overrides:
        for key, value in override.items():
            both = isinstance(value, Mapping) and isinstance(merged.get(key), Mapping)
            merged[key] = merge(merged[key], value) if both else value
    return merged


def _describe(kind: type[BaseModel], faults: list[Any], where: str) -> str:
    fault = faults[0]
    keys = _keys_along(fault["loc"])
    key = ".".join(filter(None, [where, *keys]))
    if fault["type"] == "extra_forbidden":
        name = str(fault["loc"][-1])
        return f"config.yaml: unknown key `{key}`. {suggest(name, _known_keys(kind, fault['loc'][:-1]))}"
    if fault["type"] == "missing":
        return f"config.yaml: `{key}` is missing. Add it."
    if fault["type"] == "value_error":
        return f"config.yaml: `{key}`: {fault['ctx']['error']}."
    wishes = dict.fromkeys(
        other["msg"].removeprefix("Input should be ").split(", unable")[0].replace("dictionary", "mapping")
        for other in faults
        if _keys_along(other["loc"]) == keys
    )
    wish = re.sub(r" or instance of \w+", "", ", or ".join(wishes))
    return f"config.yaml: `{key}` is {fault['input']!r}; expected: {wish}."


def _keys_along(location: tuple[Any, ...]) -> list[str]:
    """The location without the labels that pydantic gives to the members of a union."""
    labels = ("int", "float", "str", "bool")
    return [str(part) for part in location if part not in labels and not re.search(r"\[|^constrained-", str(part))]


def _known_keys(kind: type[BaseModel], location: tuple[Any, ...]) -> list[str]:
    for part in location:
        if part in kind.model_fields:
            kind = _model_within(kind.model_fields[part].annotation) or kind
    return list(kind.model_fields)


def _model_within(annotation: Any) -> type[BaseModel] | None:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(_model_within, get_args(annotation))), None)
