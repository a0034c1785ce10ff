"""Strict YAML: every file of settings is checked against a pydantic model and refused with its line."""

import difflib
import re
import types
import typing
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationError, ValidationInfo, model_validator
from ruamel.yaml import YAML
from ruamel.yaml.composer import MaxDepthExceededError
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, SequenceNode

from flawline.errors import SettingsError
from flawline.files.lengths import UnreadableNumber, parse_length

MAX_KILOBYTES = 256
MAX_DEPTH = 20
MAX_VALUES = 20_000
_MOST_PROBLEMS_SHOWN = 30
_ENDS_IN_A_UNIT = re.compile(r"[a-z'\"′″”]$", re.IGNORECASE)

Place = tuple[str | int, ...]
Schema = TypeVar("Schema", bound=BaseModel)


class Settings(BaseModel):
    """The base of all that users type: unknown keys are errors, and values never change."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, hide_input_in_errors=True)

    @model_validator(mode="before")
    @classmethod
    def _lengths_with_units(cls, values: Any) -> Any:
        return {key: _in_mm(key, value) for key, value in values.items()} if isinstance(values, dict) else values


def _in_mm(key: Any, value: Any) -> Any:
    """A key in mm also takes `1/8 in` or `10 ft`."""
    if str(key).endswith("_mm") and isinstance(value, str) and _ENDS_IN_A_UNIT.search(value):
        with suppress(UnreadableNumber):
            return parse_length(value)
    return value


def _beside_the_file(path: Path, info: ValidationInfo) -> Path:
    if "\0" in str(path) or (str(path).startswith("~") and path.parts[0] != "~"):
        raise ValueError("write the path in full")
    return (info.context or {}).get("folder", Path()) / path.expanduser()


RelativePath = Annotated[Path, AfterValidator(_beside_the_file)]
"""A path that counts from the folder of the file that names it."""


def read_settings(path: Path, schema: type[Schema], content: bytes | None = None) -> Schema:
    """`content` stands in for the file's own."""
    lines: dict[Place, int] = {}
    values = read_values(path, content, lines)
    try:
        return schema.model_validate(values, context={"folder": path.absolute().parent, "file": path.absolute()})
    except ValidationError as error:
        # A misspelt key is also reported as a missing one; the misspelling is the one to mend.
        problems = sorted(_causes(error.errors()), key=lambda problem: problem["type"] != "extra_forbidden")
        shown = [_explain(problem, path, lines, schema) for problem in problems[:_MOST_PROBLEMS_SHOWN]]
        raise SettingsError("\n".join(shown)) from None


def read_values(path: Path, content: bytes | None = None, lines: dict[Place, int] | None = None) -> Any:
    """Unchecked, and each as the text that was typed."""
    root = _parse(path, content)
    return {} if root is None else _Flattener(path, {} if lines is None else lines).value(root, ())


def suggestion(word: str, choices: list[str]) -> str:
    close = difflib.get_close_matches(word.lower(), choices, 1)
    return f"Did you mean {close[0]}?" if close else f"Choose from: {', '.join(choices)}."


def _parse(path: Path, content: bytes | None) -> Node | None:
    try:
        if content is None:
            with path.open("rb") as file:
                content = file.read(MAX_KILOBYTES * 1024 + 1)
        if len(content) > MAX_KILOBYTES * 1024:
            raise SettingsError(f"{path}: over the limit of {MAX_KILOBYTES} kB. Is it the right file?")
        yaml = YAML(typ="base", pure=True)
        yaml.max_depth = MAX_DEPTH
        return yaml.compose(content)
    except OSError as error:
        raise SettingsError(f"{path}: {error.strerror}. Check the path and its permissions.") from None
    except MaxDepthExceededError:
        raise SettingsError(f"{path}: nested deeper than {MAX_DEPTH} levels. Is it the right file?") from None
    except MarkedYAMLError as error:  # its own text quotes the line, which may hold a password
        line = error.problem_mark.line + 1
        raise SettingsError(f"{path}:{line}: {error.problem}. Indent with spaces, and quote odd values.") from None
    except (YAMLError, AssertionError, ValueError):
        raise SettingsError(f"{path}: not YAML text. Save it as plain text in UTF-8.") from None


class _Flattener:
    """Keeps every value as the text that was typed, so the schema decides: `010` and `no` stay what they are."""

    def __init__(self, path: Path, lines: dict[Place, int]) -> None:
        self._path, self._lines = path, lines

    def value(self, node: Node, place: Place) -> Any:
        self._lines.setdefault(place, node.start_mark.line + 1)
        if len(place) > MAX_DEPTH or len(self._lines) > MAX_VALUES:
            raise self._error(
                node, f"over the limit of {MAX_DEPTH} levels or {MAX_VALUES} values. Is it the right file?"
            )
        if isinstance(node, SequenceNode):
            return [self.value(item, (*place, index)) for index, item in enumerate(node.value)]
        if isinstance(node, MappingNode):
            return dict(self._entries(node, place))
        return None if not getattr(node, "style", None) and node.value in ("", "~", "null") else node.value

    def _entries(self, node: MappingNode, place: Place) -> Iterator[tuple[str, Any]]:
        for key, value in node.value:
            if not isinstance(key.value, str):
                raise self._error(key, "a key must be a plain word.")
            if node.flow_style and key.value[:1].isdigit() and value.value == "":
                raise self._error(
                    key, f"the comma before {key.value} ends the value. Write a decimal point, as in 1.5."
                )
            if first := self._lines.get((*place, key.value)):
                raise self._error(key, f"{key.value} is already set on line {first}. Keep one of the two.")
            self._lines[(*place, key.value)] = key.start_mark.line + 1
            yield key.value, self.value(value, (*place, key.value))

    def _error(self, node: Node, text: str) -> SettingsError:
        return SettingsError(f"{self._path}:{node.start_mark.line + 1}: {text}")


def _causes(problems: list[Any]) -> list[Any]:
    """A list is also called too short when its items were refused."""
    around = {problem["loc"][:depth] for problem in problems for depth in range(len(problem["loc"]))}
    return [problem for problem in problems if problem["type"] != "too_short" or problem["loc"] not in around]


def _explain(problem: Any, path: Path, lines: dict[Place, int], schema: type[BaseModel]) -> str:
    place: Place = ()
    for part in problem["loc"]:  # pydantic adds parts of its own for unions
        if (*place, part) in lines:
            place = (*place, part)
    name = ".".join(map(str, place))
    if problem["type"] == "extra_forbidden":
        text = f"unknown key {name}. {suggestion(str(place[-1]), _keys_at(schema, problem['loc'][:-1]))}"
    elif problem["type"] == "missing":
        text = f"{name or 'the file'} lacks {problem['loc'][-1]}. Add it."
    elif problem["type"] == "union_tag_not_found":
        text = f"{name} lacks {_tag_key(problem)}. Add it. Choose from: {_tags_at(schema, problem)}."
    elif problem["type"] == "union_tag_invalid":
        place, tag = (*place, _tag_key(problem)), problem["ctx"]["tag"]
        text = f"{name}.{place[-1]} cannot be {tag[:40]!r}. Choose from: {_tags_at(schema, problem)}."
    elif problem["type"] in ("model_type", "dict_type", "model_attributes_type"):
        text = f"{name or 'the file'} should hold lines of the form `key: value`, each indented alike."
    else:
        text = f"{name + ': ' if name else ''}{problem['msg'].removeprefix('Value error, ').rstrip('.')}."
        if problem["type"] in ("float_parsing", "int_parsing"):
            is_length = name.endswith("_mm")
            text += (
                f" Write digits and a decimal point{', or a length like 3/8 in' if is_length else ', with no unit'}."
            )
    return f"{path}:{lines.get(place, 1)}: {text}"


def _tag_key(problem: Any) -> str:
    return problem["ctx"]["discriminator"].strip("'")


def _tags_at(schema: type[BaseModel], problem: Any) -> str:
    choices = _fields_at(schema, problem["loc"])
    return ", ".join(repr(tag) for fields in choices for tag in typing.get_args(fields[_tag_key(problem)]))


def _keys_at(schema: type[BaseModel], place: Place) -> list[str]:
    return list(dict.fromkeys(key for fields in _fields_at(schema, place) for key in fields))


def _fields_at(annotation: Any, place: Place) -> list[dict[str, Any]]:
    """The keys and their types, for each model that the schema allows at a place."""
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if origin is Annotated:
        return _fields_at(arguments[0], place)
    if origin in (typing.Union, types.UnionType):
        return [fields for choice in arguments for fields in _fields_at(choice, place)]
    if origin in (dict, list, tuple):
        return _fields_at(arguments[-1 if origin is dict else 0], place[1:])
    if not (isinstance(annotation, type) and issubclass(annotation, BaseModel)):
        return []
    fields = {field.alias or name: field.annotation for name, field in annotation.model_fields.items()}
    if not place:
        return [fields]
    if place[0] in fields:
        return _fields_at(fields[str(place[0])], place[1:])
    is_own_tag = any(place[0] in typing.get_args(field) for field in fields.values())
    return _fields_at(annotation, place[1:]) if is_own_tag else []
