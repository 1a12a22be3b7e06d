"""Dependency files: the make rules that say what an output was made from. Cheap to import.

    a.o: a.c \\
     my\\ headers/a.h
    my\\ headers/a.h:
"""

from __future__ import annotations

from omppd.command.arguments import Command

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable


def escaped(path: str) -> str:
    """As make reads it. Backslashes are doubled only where they stand before a blank."""
    spelled, backslashes = [], 0
    for character in path:
        if character in " \t":
            spelled.append("\\" * (backslashes + 1))
        spelled.append({"#": "\\#", "$": "$$"}.get(character, character))
        backslashes = backslashes + 1 if character == "\\" else 0
    return "".join(spelled)


def _words(line: str) -> list[str]:
    line = line.replace("$$", "$").replace("\\#", "#")
    if "\\" not in line and "\t" not in line:
        return [word for word in line.split(" ") if word]
    words: list[list[str]] = [[]]
    backslashes = 0
    for character in line:
        if character == "\\":
            backslashes += 1
            continue
        is_blank = character in " \t"
        words[-1].append("\\" * (backslashes // 2 if is_blank else backslashes))
        if is_blank and backslashes % 2 == 0:
            words.append([])
        else:
            words[-1].append(character)
        backslashes = 0
    words[-1].append("\\" * backslashes)
    return [word for word in map("".join, words) if word]


def prerequisites(rules: str) -> list[str]:
    """The files that the first rule depends on."""
    rule = rules.replace("\r\n", "\n").replace("\\\n", " ").partition("\n")[0]
    return _words(rule.partition(": ")[2])


def _shown(path: str) -> str:
    while path.startswith("./"):
        path = path[2:].lstrip("/")
    return escaped(path)


def write_rules(command: Command, default_target: str, files: Iterable[str]) -> str:
    """`files` start with the source. `default_target` is empty if the command's own targets replace it."""
    named = [
        escaped(argument.value) if argument.option == "-MQ" else argument.value
        for argument in (*command.arguments, *command.handed_on_rules)
        if argument.option in ("-MT", "-MQ")
    ]
    paths = list(dict.fromkeys(map(_shown, files)))
    targets = " ".join([_shown(default_target), *named] if default_target else named)
    return f"{targets}: " + " \\\n ".join(paths) + "\n" + _empty_rules(command, paths[1:])


def _empty_rules(command: Command, paths: Iterable[str]) -> str:
    return "".join(f"{path}:\n" for path in paths) if command.has("-MP") else ""


def with_prerequisites(command: Command, rules: str, files: Iterable[str]) -> str:
    """A compiler's rules, with more files in the first."""
    end = rules.replace("\\\r\n", "   ").replace("\\\n", "  ").find("\n")
    known = set(map(_shown, prerequisites(rules)))
    added = [path for path in dict.fromkeys(map(_shown, files)) if path not in known]
    return rules[:end] + "".join(f" \\\n {path}" for path in added) + rules[end:] + _empty_rules(command, added)
