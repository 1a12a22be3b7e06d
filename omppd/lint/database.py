"""The units of a `compile_commands.json`."""

import json
import os
import re
import shlex
import sys
from contextlib import chdir
from typing import Any

from omppd.command.arguments import Command
from omppd.lint.job import Job, language_of, relevant_flags
from omppd.lint.report import Failure
from omppd.support.environment import LAUNCHERS
from omppd.support.errors import Refusal
from omppd.support.text import read_text

NAME = "compile_commands.json"
_PREFIXES = (*LAUNCHERS, "env", "nice", "time", "buildcache")
_ASSIGNMENT = re.compile(r"\w+=")
_MODEL_FLAGS = re.compile(r"-fopen(?:mp|acc)(?:=|$)")


def read_database(path: str) -> tuple[list[Job], list[Failure]]:
    """Its C and C++ units, each once for each set of flags; and the entries that cannot be read."""
    path = os.path.join(path, NAME) if os.path.isdir(path) else path
    if not os.path.isfile(path):
        raise Refusal(f"{path} does not exist", "CMake writes one with -DCMAKE_EXPORT_COMPILE_COMMANDS=ON")
    try:
        entries = json.loads(read_text(path).removeprefix("\ufeff"))
    except ValueError as error:
        raise Refusal(f"{path} is not JSON: {error}") from None
    if not isinstance(entries, list):
        raise Refusal(f"{path} is not a compilation database: it must hold a list")
    jobs: dict[object, Job] = {}
    failures = []
    for number, entry in enumerate(entries, 1):
        try:
            if job := _job(entry, os.path.dirname(os.path.abspath(path))):
                jobs.setdefault((job.path, job._replace(source="")), job)
        except Refusal as refusal:
            failures.append(Failure(path, f"omppd: error: entry {number} of {path}: {refusal.text}\n"))
    # A unit that is built without OpenMP has no variants. If none has the flag, a wrapper must be adding it.
    with_model = [job for job in jobs.values() if any(map(_MODEL_FLAGS.match, job.flags))]
    return with_model or list(jobs.values()), failures


def _words(entry: Any) -> list[str]:
    if not isinstance(entry, dict) or not all(isinstance(entry.get(key), str) for key in ("file", "directory")):
        raise Refusal("it needs a 'file' and a 'directory'")
    words = entry.get("arguments")
    if words is None and isinstance(entry.get("command"), str):
        try:
            words = shlex.split(entry["command"])
        except ValueError as error:
            raise Refusal(f"its command cannot be split into words: {error}") from None
    if not words or not isinstance(words, list) or not all(isinstance(word, str) for word in words):
        raise Refusal("it needs a 'command' or a list of 'arguments'")
    if any("\0" in word for word in (*words, entry["file"], entry["directory"])):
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
        elif not (is_wrap or os.path.basename(word) in _PREFIXES or _ASSIGNMENT.match(word)):
            return word, own_flags + words[index + 1 :]
    raise Refusal("its command names no compiler")


def _job(entry: Any, folder: str) -> Job | None:
    compiler, arguments = _without_launchers(_words(entry))
    directory = os.path.normpath(os.path.join(folder, entry["directory"]))
    if not os.path.isdir(directory):
        raise Refusal(f"its directory {directory} does not exist")
    with chdir(directory):
        command = Command(arguments)
        named = [found for found in command.sources if os.path.realpath(found.value) == os.path.realpath(entry["file"])]
    language = named[0].language if named else language_of(entry["file"])
    if language not in ("c", "c++"):
        return None
    is_promoted = "++" in os.path.basename(compiler) and not command.has("-x")
    return Job(directory, entry["file"], "c++" if is_promoted else language, compiler, relevant_flags(command))
