"""`-ffile-prefix-map=OLD=NEW`, which keeps the build's folders out of what omppd records too."""

import json
import re

from omppd.command.arguments import Flags
from omppd.command.properties import MAPS_DEBUG_PATHS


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
    by_old = {json.dumps(old)[1:-1]: json.dumps(new)[1:-1] for old, new in maps[::-1]}
    choices = "|".join(re.escape(json.dumps(old)[1:-1]) for old, _ in maps)
    return re.sub(f"""(?<=["';=])(?:{choices})""", lambda found: by_old[found[0]], text)
