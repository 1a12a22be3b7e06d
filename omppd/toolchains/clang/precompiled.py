"""A precompiled header holds one target's view, so omppd's passes read the header from which it was made."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress

from omppd.command.dependency_files import prerequisites
from omppd.command.options import SEARCH_OPTIONS
from omppd.support import cache
from omppd.support.errors import ToolFailed
from omppd.survey.precompiled import SUFFIXES, header_behind, made_in_place_of
from omppd.toolchains.common import CompilerBase
from omppd.unit.source import Unit


def with_headers_as_text(clang: CompilerBase, unit: Unit) -> Unit:
    """`-include-pch all.pch` becomes `-include all.h`, which Clang would read before any other.

    Clang also takes over the macros with which it was made, and needs none of its folders. The text needs both.
    """
    # The driver takes `-include build/all.h` for `-include-pch build/all.h.pch`.
    absent = {name: made[0] for name in unit.values("-include") if (made := made_in_place_of(name))}
    paths = [*unit.values("-include-pch"), *absent.values()]
    beside = [name + suffix for name in unit.values("-include")[:1] if name not in absent for suffix in SUFFIXES]
    beside = list(filter(_is_clangs, beside))
    if not paths and not beside:
        return unit
    headers = [_header_of(clang, path) for path in paths]
    stored = [flag for path in (*paths, *beside) for flag in _flags_of(clang, path)]
    known = set(map(os.path.realpath, (*unit.values(*SEARCH_OPTIONS), *clang.standard_folders(unit.cxx))))
    macros = [flag for flag in stored if flag[0] != "-idirafter" and flag not in unit.preprocessor_flags]
    folders = [flag for flag in stored if flag[0] == "-idirafter" and os.path.realpath(flag[1]) not in known]
    named = set(map(os.path.realpath, unit.values("-include")))
    first = [("-include", header) for header in headers if os.path.realpath(header) not in named]
    others = [flag for flag in unit.preprocessor_flags if flag[0] != "-include-pch" and flag[1] not in absent]
    return unit._replace(preprocessor_flags=(*macros, *first, *others, *folders))


def past_the_driver(words: Sequence[str]) -> list[str]:
    """For `-include all.h`, the driver would take an `all.h.pch` that lies beside it."""
    is_forced = [before == "-include" for before in ["", *words]]
    forced = [word for word, is_header in zip(words, is_forced, strict=False) if is_header]
    if not any(os.path.exists(header + suffix) for header in forced for suffix in SUFFIXES):
        return list(words)
    passed = []
    for word, is_header in zip(words, is_forced, strict=False):
        passed += ["-Xclang", word] if is_header or word == "-include" else [word]
    return passed


def _is_clangs(path: str) -> bool:
    with suppress(OSError), open(path, "rb") as file:
        return file.read(4) == b"CPCH"
    return False


def _header_of(clang: CompilerBase, path: str) -> str:
    def ask() -> str:
        question = ["-include-pch", path, "-w", "-M", "-MG", "-undef", "-nostdinc", "-x", "c", os.devnull]
        completed = clang.runner.run([clang.driver, *question])
        files = [file for file in prerequisites(completed.stdout) if file != os.devnull]
        if not files:
            raise ToolFailed(completed.stderr, completed.status or 1)
        return files[0]

    return header_behind(path) or cache.remember(("precompiled", os.path.abspath(path), cache.stamp(path)), ask)


def _flags_of(clang: CompilerBase, path: str) -> list[tuple[str, str]]:
    """Clang lists them like this:

    Predefined macros:
      -DPRECISION=2
    User entries:
      include
    """

    def ask() -> list[tuple[str, str]]:
        listing = clang.runner.check([clang.driver, "-module-file-info", "-x", "ast", path]).stdout

        def under(heading: str) -> list[str]:
            found = re.search(rf"^    {heading}:\n((?:      .*\n)*)", listing, re.MULTILINE)
            return re.findall("      (.*)", found[1]) if found else []

        macros = [(word[:2], word[2:]) for word in under("Predefined macros")]
        return macros + [("-idirafter", folder) for folder in under("User entries") if os.path.isdir(folder)]

    key = ("flags of precompiled", os.getcwd(), path, cache.stamp(path))
    return [] if header_behind(path) else cache.remember(key, ask)
