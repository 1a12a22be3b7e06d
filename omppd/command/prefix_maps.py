"""`-ffile-prefix-map=OLD=NEW`, which keeps the build's folders out of what omppd records too."""

import json
import os
import re

from omppd.command.arguments import Flags
from omppd.command.properties import MAPS_DEBUG_PATHS

_ESCAPES = (r"\%03o", r"\%02X")


def _maps(flags: Flags) -> list[tuple[str, str]]:
    """The last one wins, so it comes first."""
    pairs = (flag.partition("=")[2].rpartition("=")[::2] for flag in flags.only(MAPS_DEBUG_PATHS))
    return [(old, new) for old, new in pairs if old][::-1]


def mapped_path(path: str, flags: Flags) -> str:
    return next((new + path.removeprefix(old) for old, new in _maps(flags) if path.startswith(old)), path)


def mapped_text(text: str, flags: Flags) -> str:
    """JSON, IR or preprocessed text, with each path that starts a string mapped."""
    if not (maps := _maps(flags)):
        return text
    by_old: dict[str, str] = {}
    for old, new in maps:
        for spelled, replacement in zip(_spellings(old), _spellings(new), strict=True):
            by_old.setdefault(spelled, replacement)
    choices = "|".join(map(re.escape, by_old))
    return re.sub(f"""(?<=["';=])(?:{choices})""", lambda found: by_old[found[0]], text)


def _spellings(path: str) -> list[str]:
    """In JSON, in GCC's line markers, in Clang's, and in IR. They differ for a letter such as é."""
    plain = json.dumps(path, ensure_ascii=False)[1:-1]
    escaped = ("".join(chr(byte) if byte < 128 else form % byte for byte in os.fsencode(plain)) for form in _ESCAPES)
    return [json.dumps(path)[1:-1], plain, *escaped]
