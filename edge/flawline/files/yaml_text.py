"""Changes values in YAML text and leaves every other character, so comments and layout stay as they were typed.

Values are as `read_values` gives them: dicts, lists, text and None.
"""

import json
import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode

from flawline.errors import SettingsError
from flawline.files.settings import read_values

_PLAIN = re.compile(r"(?!null$)(?:[\w/]|[.-][\w./])(?:[\w./ -]*[\w./])?")
_INDENT = 2

Splice = tuple[int, int, str]  # from, to, and what goes there


def as_typed(value: Any) -> Any:
    """Numbers, switches and paths as the text that stands for them."""
    if isinstance(value, dict):
        return {str(key): as_typed(inner) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return list(map(as_typed, value))
    if isinstance(value, bool):
        return str(value).lower()
    return None if value is None else f"{value:.12g}" if isinstance(value, float) else str(value)


def new_text(values: dict[str, Any], comment: str) -> bytes:
    lines = [f"# {line}\n" for line in comment.splitlines()]
    return "".join([*lines, *(f"{_entry(key, value, 0)}\n" for key, value in as_typed(values).items())]).encode()


def with_values(path: Path, content: bytes, values: dict[str, Any]) -> bytes:
    """`path` serves only in messages."""
    old, values = read_values(path, content), as_typed(values)
    if old == values:
        return content
    try:
        text = content.decode("utf-8-sig").replace("\r\n", "\n").removesuffix("\n") + "\n"
        splices = _Splicer(text).change(YAML(typ="base", pure=True).compose(text), old, values)
        # From the end, and of two insertions at one place the outer, later one first.
        for start, end, new in sorted(splices, key=lambda splice: splice[:2])[::-1]:
            text = text[:start] + new + text[end:]
        changed = text.replace("\n", "\r\n" if b"\r\n" in content else "\n").encode()
        if read_values(path, changed) == values:
            return changed
    except (ValueError, SettingsError):
        pass
    raise SettingsError(f"{path}: cannot be changed safely from here. Save it as UTF-8, without anchors (& and *).")


class _Splicer:
    def __init__(self, text: str) -> None:
        self._text = text

    def change(self, node: Node, old: Any, new: Any) -> Iterator[Splice]:
        if old == new:
            return
        if _is_block(node) and new and type(old) is type(new):
            yield from self._mapping(node, old, new) if isinstance(old, dict) else self._sequence(node, old, new)
        elif isinstance(old, dict) and isinstance(new, dict) and old.keys() == new.keys():
            for key, value in node.value:
                yield from self._value(key, value, old[key.value], new[key.value], is_flow=True)
        else:
            yield node.start_mark.index, self._end(node), _flow(new)

    def _mapping(self, node: Node, old: dict[str, Any], new: dict[str, Any]) -> Iterator[Splice]:
        for key, value in node.value:
            if key.value in new:
                yield from self._value(key, value, old[key.value], new[key.value], is_flow=False)
            else:
                yield self._removal(key.start_mark.index, self._entry_end(key, value))
        column, end = node.value[0][0].start_mark.column, self._next_line(self._end(node))
        yield end, end, "".join(f"{' ' * column}{_entry(key, new[key], column)}\n" for key in new if key not in old)

    def _value(self, key: Node, node: Node, old: Any, new: Any, is_flow: bool) -> Iterator[Splice]:
        if old == new:
            return
        if _is_empty(node) or (_is_block(node) and not (new and type(old) is type(new))):
            entry = f"{_flow(key.value)}: {_flow(new)}" if is_flow else _entry(key.value, new, key.start_mark.column)
            yield key.start_mark.index, self._entry_end(key, node), entry
        else:
            yield from self.change(node, old, new)

    def _sequence(self, node: Node, old: list[Any], new: list[Any]) -> Iterator[Splice]:
        """An item that has moved takes its text along."""
        text = self._text
        dashes = [text.rindex("-", 0, item.start_mark.index) for item in node.value]
        column = dashes[0] - self._line_start(dashes[0])
        ends = [self._next_line(self._end(item)) for item in node.value]
        starts = [self._line_start(dashes[0]), *ends[:-1]]  # with the comments above each
        old_keys, new_keys = ([json.dumps(item, sort_keys=True) for item in items] for items in (old, new))
        written = {key: text[start:end] for key, start, end in zip(old_keys, starts, ends, strict=True)}
        for _, first, last, new_first, new_last in SequenceMatcher(None, old_keys, new_keys, False).get_opcodes():
            at, to = first, new_first
            while at < last and to < new_last and (old_keys[at] == new_keys[to] or new_keys[to] not in written):
                yield from self.change(node.value[at], old[at], new[to])
                at, to = at + 1, to + 1
            start = ends[at - 1] if at else starts[0]
            items = (
                written.get(new_keys[n]) or f"{' ' * column}{_item(new[n], column)}\n" for n in range(to, new_last)
            )
            yield start, ends[last - 1] if at < last else start, "".join(items)

    def _removal(self, start: int, end: int) -> Splice:
        if self._text[self._line_start(start) : start].strip():  # the first key of an item shares the dash's line
            return start, end, ""
        return self._line_start(start), self._next_line(end), ""

    def _end(self, node: Node) -> int:
        """A block's own end lies beyond the comments that follow it."""
        if not _is_block(node):
            return node.start_mark.index + len(self._text[node.start_mark.index : node.end_mark.index].rstrip())
        return self._entry_end(*node.value[-1]) if isinstance(node, MappingNode) else self._end(node.value[-1])

    def _entry_end(self, key: Node, value: Node) -> int:
        return self._text.index(":", key.end_mark.index) + 1 if _is_empty(value) else self._end(value)

    def _line_start(self, index: int) -> int:
        return self._text.rfind("\n", 0, index) + 1

    def _next_line(self, index: int) -> int:
        return self._text.index("\n", index) + 1


def _is_block(node: Node) -> bool:
    return isinstance(node, MappingNode | SequenceNode) and not node.flow_style


def _is_empty(node: Node) -> bool:
    return isinstance(node, ScalarNode) and node.value == "" and not node.style


def _has_tables(value: Any) -> bool:
    return isinstance(value, list) and any(isinstance(item, dict) for item in value)


def _entry(key: str, value: Any, column: int) -> str:
    inner = column + _INDENT
    if value and isinstance(value, dict):
        lines = [_entry(name, each, inner) for name, each in value.items()]
    elif _has_tables(value):
        lines = [_item(each, inner) for each in value]
    else:
        return f"{_flow(key)}: {_flow(value)}"
    return f"\n{' ' * inner}".join([f"{_flow(key)}:", *lines])


def _item(value: Any, column: int) -> str:
    if not (isinstance(value, dict) and any(map(_has_tables, value.values()))):
        return f"- {_flow(value)}"
    return "- " + f"\n{' ' * (column + 2)}".join(_entry(key, each, column + 2) for key, each in value.items())


def _flow(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_flow(key)}: {_flow(each)}" for key, each in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_flow, value))}]"
    if value is not None and _PLAIN.fullmatch(value):
        return value
    text = json.dumps(value, ensure_ascii=False)
    return "".join(sign if sign.isprintable() else f"\\U{ord(sign):08x}" for sign in text)
