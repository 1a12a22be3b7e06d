"""Reading and checking one trait file."""

import os
import re
from collections.abc import Callable
from typing import Any

from omppd.support import cache
from omppd.support.diagnostics import nearest
from omppd.support.errors import Refusal
from omppd.support.text import read_bytes

SIZE_LIMIT = 1 << 20
Traits = dict[str, Any]
_Reader = Callable[[Any, str], Any]


class _Malformed(Exception):
    def __init__(self, node: Any, text: str) -> None:
        super().__init__(text)
        self.problem = text
        self.problem_mark = node.start_mark


def load(path: str) -> Traits:
    try:
        if os.path.getsize(path) > SIZE_LIMIT:
            raise Refusal(f"the trait file {path} is larger than the limit of {SIZE_LIMIT >> 20} MiB")
        source = read_bytes(path)
    except OSError as error:
        raise Refusal(f"cannot read the trait file {path}: {error.strerror}") from None
    # Importing PyYAML takes as long as a small compile.
    return cache.remember(("traits", cache.stamp(__file__), source), lambda: _parse(source, path))


def _parse(source: bytes, path: str) -> Traits:
    import yaml

    try:
        # Nodes keep values as they were typed: `010` and `no` mean one thing to YAML and another to C.
        root = yaml.compose(source.decode("utf-8-sig", "replace"), yaml.BaseLoader)
        traits: Traits = _FILE(root, "the file") if root else {}
    except (yaml.YAMLError, _Malformed, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        place = f"{path}:{mark.line + 1}:{mark.column + 1}" if mark else path
        problem = getattr(error, "problem", None) or str(error).splitlines()[0]
        raise Refusal(f"{place}: broken trait file: {problem}", "docs/targets.md gives the format") from None
    if not traits.get("kind"):
        raise Refusal(f"{path}: broken trait file: it has no 'kind'", "add a line such as 'kind: [nohost, gpu]'")
    if "default_isa" in traits and traits["default_isa"] not in traits.get("isas", {}):
        raise Refusal(f"{path}: broken trait file: 'default_isa' is not one of 'isas'")
    return traits


def _word(pattern: str, expected: str) -> _Reader:
    def read(node: Any, what: str) -> str:
        if node.id != "scalar" or not re.fullmatch(pattern, node.value):
            raise _Malformed(node, f"{what} must be {expected}")
        return str(node.value)

    return read


def _list_of(item: _Reader) -> _Reader:
    def read(node: Any, what: str) -> list[Any]:
        items = node.value if node.id == "sequence" else [node] if node.value else []
        return [item(entry, f"each entry of {what}") for entry in items]

    return read


def _pairs(node: Any, what: str, key: _Reader) -> dict[str, tuple[Any, Any]]:
    if node.id != "mapping" and node.value:
        raise _Malformed(node, f"{what} must hold 'name: value' pairs")
    pairs = {}
    for key_node, value_node in node.value:
        name = key(key_node, f"each name in {what}")
        if name in pairs:
            raise _Malformed(key_node, f"'{name}' is given twice")
        pairs[name] = (key_node, value_node)
    return pairs


def _map_of(key: _Reader, value: _Reader) -> _Reader:
    return lambda node, what: {name: value(pair[1], f"'{name}'") for name, pair in _pairs(node, what, key).items()}


def _record(**fields: _Reader) -> _Reader:
    def read(node: Any, what: str) -> Traits:
        record = {}
        for name, (key_node, value_node) in _pairs(node, what, _LINE).items():
            if name not in fields:
                hint = nearest(name, fields) or f"; the keys are {', '.join(fields)}"
                raise _Malformed(key_node, f"unknown key '{name}'{hint}")
            record[name] = fields[name](value_node, f"'{name}'")
        return record

    return read


def _pattern(node: Any, what: str) -> str:
    try:
        return re.compile(str(_LINE(node, what))).pattern
    except re.error as error:
        raise _Malformed(node, f"{what} must be a regular expression: {error}") from None


_LINE = _word(r"[^\n\r\0]*", "one line of text")
_NAME = _word(r"[\w.+-]+", "a name; write a list as [one, two]")
_MACRO = _word(r"[A-Za-z_]\w*(\([\w\s,.]*\))?", "a macro name")
_FLAG = _word("true|false", "true or false")
_PROCESSOR = {
    "arch": _list_of(_NAME),
    "isa": _list_of(_NAME),
    "isa_macros": _map_of(_NAME, _MACRO),
    "defines": _map_of(_MACRO, _LINE),
    "include": _list_of(_word(r"[^\n\r\0]+", "a header's path")),
}
_FILE = _record(
    description=_LINE,
    kind=_list_of(_NAME),
    vendor=_list_of(_NAME),
    **_PROCESSOR,
    aliases=_map_of(_NAME, _NAME),
    isas=_map_of(_NAME, _record(**_PROCESSOR)),
    any_isa=_record(pattern=_pattern, defines=_map_of(_word(r"[A-Za-z_][\w${}]*", "a macro name"), _LINE)),
    features=_map_of(_NAME, _record(**_PROCESSOR)),
    default_isa=_NAME,
    machines=_map_of(_NAME, _record(**_PROCESSOR)),
    host_processor=_FLAG,
    unified_memory=_FLAG,
    fast_math=_record(include=_PROCESSOR["include"]),
    triples=_list_of(_NAME),
)
