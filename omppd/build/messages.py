"""What the compiler says of omppd's texts, put in terms of the user's source."""

import re
from collections.abc import Mapping, Sequence
from functools import cache

from omppd.regions.source import Sources
from omppd.support.diagnostics import NOWHERE, Diagnostic, Location, Note, Rejected
from omppd.support.documents import structured_warnings
from omppd.support.errors import ToolFailed
from omppd.support.patterns import lazy_pattern
from omppd.targets.target import HOST
from omppd.toolchains.interface import Compiled
from omppd.unit.messages import merge_messages, plain
from omppd.unit.passes import PassText

_WARNING = lazy_pattern(r"^(.*?):(\d+):\d+: .*\[(?:-Werror,)?-W(?:error=)?([\w+-]+)=?\]$", re.MULTILINE)
_ERROR = lazy_pattern(r"^(.*?:\d+):\d+: (?:fatal )?error: (.*)", re.MULTILINE)
_PLACE = lazy_pattern(r"(\S.*?):(\d+):\d+: ")
_QUOTED_CODE = lazy_pattern(r"(?<!\w)['‘](.*?)['’]")
_QUOTED_LINE = lazy_pattern(r"(?P<margin> +(?P<number>\d*) \|)(?P<text>.*)")
_GPU_ASSEMBLY = lazy_pattern(
    r"Assembler messages|impossible constraint|<inline asm>|invalid (?:in|out)put constraint|unknown register name"
)


def warnings_in(messages: str) -> list[tuple[str, int, str]]:
    """The file, line and name of each, also of one that -Werror has made an error."""
    in_text = [(file, int(line), name) for file, line, name in _WARNING.findall(plain(messages))]
    return in_text + structured_warnings(messages)


def error_lines(messages: str) -> list[str]:
    """Each as `FILE:LINE: TEXT`, without the column, which macros move."""
    return [f"{place}: {text}" for place, text in _ERROR.findall(plain(messages))]


def names_quoted_from(messages: str, start: Location) -> set[str]:
    """Those in the code that is quoted by the messages about that line and the rest of its file."""
    code, is_concerned = [], False
    for line in plain(messages).splitlines():
        if quoted := _QUOTED_LINE.match(line):
            code += [quoted["text"]] if is_concerned else []
        elif place := _PLACE.match(line):
            is_concerned = place[1] == start.file and int(place[2]) >= start.line
            code += _QUOTED_CODE.findall(line) if is_concerned else []
    return set(re.findall(r"\w+", " ".join(code)))


def with_users_lines(messages: str, sources: Sources) -> str:
    """Clang quotes the text that it compiled. Where that is not the user's line, quote theirs, with no caret."""

    @cache
    def lines_of(path: str) -> dict[int, str]:
        text = sources.get(path).text.removeprefix("\ufeff")
        return {number: line.rstrip() for number, line in enumerate(text.split("\n"), 1)}

    shown, file, is_replaced = [], "", False
    for line in messages.splitlines(keepends=True):
        bare = plain(line)
        quoted = _QUOTED_LINE.match(bare)
        if place := _PLACE.match(bare):
            file = place[1]
        if not quoted:
            is_replaced = False
        elif quoted["number"]:
            theirs = lines_of(file).get(int(quoted["number"]), "")
            is_replaced = bool(theirs) and theirs.split() != quoted["text"].split()
            line = f"{quoted['margin']} {theirs}\n" if is_replaced else line
        elif is_replaced:
            continue
        shown.append(line)
    return "".join(shown)


def failure_of(compiled: Mapping[str, Compiled], texts: Sequence[PassText], causes: Sequence[Diagnostic]) -> ToolFailed:
    """The messages of every pass, then omppd's own explanations, of which `causes` are the last."""
    said, notes = {}, []
    mismatches: dict[Diagnostic, list[str]] = {}  # with the passes that have each
    for text in texts:
        label = text.target.label
        messages = compiled[label].messages
        failed = text.signature_mismatches(messages)
        for mismatch in failed:
            mismatches.setdefault(mismatch, []).append(label)
        # Every call of a variant with the wrong type draws a message too, which would only distract.
        said[label] = "" if failed else messages
        if text.target.embedded and _GPU_ASSEMBLY.search(messages) and not compiled[HOST].status:
            notes.append(_on_gpu_assembly(label))
    own = [*(_in_passes(mismatch, labels, len(texts)) for mismatch, labels in mismatches.items()), *notes, *causes]
    status = next(found.status for found in compiled.values() if found.status)
    return ToolFailed(merge_messages(said), status, Rejected(*own) if own else None)


def _in_passes(diagnostic: Diagnostic, labels: Sequence[str], pass_count: int) -> Diagnostic:
    if len(labels) == pass_count:
        return diagnostic
    return diagnostic._replace(notes=(*diagnostic.notes, Note(f"in the pass for {', '.join(labels)}")))


def _on_gpu_assembly(label: str) -> Diagnostic:
    text = (
        f"{label} runs on this machine's processor, where GPU assembly cannot run;"
        f" build for {label.removesuffix('@cpu')} itself, or give the function a version in C"
    )
    return Diagnostic("", text, NOWHERE, severity="note")
