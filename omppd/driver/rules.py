"""Dependency files: the make rules that say what an output was made from."""

import re
from collections.abc import Iterable, Sequence

from omppd.driver.command import Command

_WORD = re.compile(r"(?:\\[^\n]|[^\s\\])+")
_ESCAPED = re.compile(r"((?:\\\\)*)\\([ \t])|\\(#)|\$(\$)")
_END_OF_TARGETS = re.compile(r"(?<!\\):(?=\s|$)")


def escaped(path: str) -> str:
    return re.sub(r"(\\*)([ \t])", r"\1\1\\\2", path).replace("#", "\\#").replace("$", "$$")


def prerequisites(rules: str) -> list[str]:
    """Those of the first rule."""
    rule = rules.replace("\r\n", "\n").replace("\\\n", " ").partition("\n")[0]
    words = _WORD.findall(_END_OF_TARGETS.split(rule, maxsplit=1)[-1])
    return [_ESCAPED.sub(lambda match: (match[1] or "")[::2] + match[match.lastindex or 0], word) for word in words]


def _shown(path: str) -> str:
    while path.startswith("./"):
        path = path[2:].lstrip("/")
    return escaped(path)


def write_rules(command: Command, default_target: str, files: Iterable[str], trait_files: Sequence[str]) -> str:
    """`files` start with the source."""
    named = [
        escaped(argument.value) if argument.option == "-MQ" else argument.value
        for argument in command.arguments
        if argument.option in ("-MT", "-MQ")
    ]
    paths = list(dict.fromkeys(map(_shown, [*files, *trait_files])))
    # A trait file may move with omppd's installation, which should cause a rebuild and no error.
    optional = paths[1:] if command.has("-MP") else map(_shown, dict.fromkeys(trait_files))
    targets = " ".join(named) or _shown(default_target)
    return f"{targets}: " + " \\\n ".join(paths) + "\n" + "".join(f"{path}:\n" for path in optional)
