"""The units of a `compile_commands.json`."""

import json
import os
import shlex
import sys
from contextlib import chdir
from functools import cache
from typing import Any

from omppd.command.arguments import Command
from omppd.project.entry import Unchecked, UnitEntry, language_of, relevant_flags
from omppd.support.environment import LAUNCHERS, PREFIXES, is_assignment
from omppd.support.errors import Refusal
from omppd.support.patterns import lazy_pattern
from omppd.support.text import read_text

NAME = "compile_commands.json"
# CMake leaves launchers out of its database, so omppd.cmake writes its flags in this file of the build folder.
_HOOK_FLAGS = "omppd-flags.txt"
_PREFIXES = (*LAUNCHERS, *PREFIXES, "buildcache")
_MODEL_FLAGS = lazy_pattern(r"-fopen(?:mp|acc)(?:=|$)")


def read_database(path: str) -> tuple[list[UnitEntry], list[Unchecked]]:
    """Its C and C++ units, each once for each set of flags; and the entries that cannot be read."""
    path = os.path.join(path, NAME) if os.path.isdir(path) else path
    if not os.path.isfile(path):
        raise Refusal(f"{path} does not exist", "CMake writes one with -DCMAKE_EXPORT_COMPILE_COMMANDS=ON")
    try:
        records = json.loads(read_text(path).removeprefix("\ufeff"))
    except ValueError as error:
        raise Refusal(f"{path} is not JSON: {error}") from None
    if not isinstance(records, list):
        raise Refusal(f"{path} is not a compilation database: it must hold a list")
    entries: dict[object, UnitEntry] = {}
    failures = []
    for number, record in enumerate(records, 1):
        try:
            if entry := _entry(record, os.path.dirname(os.path.abspath(path))):
                entries.setdefault((entry.path, entry._replace(source="")), entry)
        except Refusal as refusal:
            failures.append(Unchecked(path, Refusal(f"entry {number} of {path}: {refusal.text}").render()))
    # A unit that is built without OpenMP has no variants. If none has the flag, a wrapper must be adding it.
    with_model = [entry for entry in entries.values() if any(map(_MODEL_FLAGS.match, entry.flags))]
    return with_model or list(entries.values()), failures


def _words(record: Any) -> list[str]:
    if not isinstance(record, dict) or not all(isinstance(record.get(key), str) for key in ("file", "directory")):
        raise Refusal("it needs a 'file' and a 'directory'")
    words = record.get("arguments")
    if words is None and isinstance(record.get("command"), str):
        try:
            words = shlex.split(record["command"])
        except ValueError as error:
            raise Refusal(f"its command cannot be split into words: {error}") from None
    if not words or not isinstance(words, list) or not all(isinstance(word, str) for word in words):
        raise Refusal("it needs a 'command' or a list of 'arguments'")
    if any("\0" in word for word in (*words, record["file"], record["directory"])):
        raise Refusal("it holds a null character")
    return [sys.intern(word) for word in words]


def _without_launchers(words: list[str]) -> tuple[str, list[str]]:
    """The compiler and its arguments."""
    own_flags = []
    for index, word in enumerate(words):
        is_wrap = os.path.basename(word) == "omppd" or (word == "wrap" and index > 0)
        if word.startswith("--omppd-"):
            own_flags.append(word)
        elif word.startswith("-"):
            # As in `distcc -c a.c`.
            return "", own_flags + words[index:]
        elif not (is_wrap or os.path.basename(word) in _PREFIXES or is_assignment(word)):
            return word, own_flags + words[index + 1 :]
    raise Refusal("its command names no compiler")


@cache
def _flags_of_hook(directory: str) -> list[str]:
    """Those of the CMake build that a directory belongs to."""
    path = os.path.join(directory, _HOOK_FLAGS)
    if os.path.isfile(path):
        return [line for line in read_text(path).splitlines() if line.startswith("--omppd-")]
    is_top = os.path.exists(os.path.join(directory, "CMakeCache.txt")) or directory == os.path.dirname(directory)
    return [] if is_top else _flags_of_hook(os.path.dirname(directory))


def _entry(record: Any, folder: str) -> UnitEntry | None:
    compiler, arguments = _without_launchers(_words(record))
    directory = os.path.normpath(os.path.join(folder, record["directory"]))
    if not os.path.isdir(directory):
        raise Refusal(f"its directory {directory} does not exist")
    with chdir(directory):
        command = Command([*_flags_of_hook(directory), *arguments])
        named = [
            found for found in command.sources if os.path.realpath(found.value) == os.path.realpath(record["file"])
        ]
    language = named[0].language if named else language_of(record["file"])
    if language not in ("c", "c++"):
        return None
    is_promoted = "++" in os.path.basename(compiler) and not command.has("-x")
    return UnitEntry(directory, record["file"], "c++" if is_promoted else language, compiler, relevant_flags(command))
