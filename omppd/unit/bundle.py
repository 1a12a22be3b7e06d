"""One text that records all of a unit's passes: valid host code, with the device passes in `#pragma` lines.

Compiling it gives the same program as compiling the source, which is all that ccache and distcc need.
"""

import base64
import json
import zlib
from collections.abc import Sequence
from typing import Any, NamedTuple

from omppd.regions.elide import Elided
from omppd.support.diagnostics import Diagnostic, Location, Note
from omppd.support.errors import Refusal
from omppd.syntax.tokens import Dialect
from omppd.syntax.unit import Parsed
from omppd.targets.target import Target
from omppd.unit.bundle_markers import dependency_markers
from omppd.unit.front import PassText
from omppd.variants.signatures import SignatureCheck

START = "#pragma omppd passes "
_DATA = "#pragma omppd data "
_FORMAT = 1
_WIDTH = 4000


class Bundle(NamedTuple):
    source: str
    texts: list[PassText]
    targets_given: bool
    generic: bool  # whether its text would be the same for any other target too
    warnings: list[Diagnostic]


def write_bundle(bundle: Bundle, shown: str, files: Sequence[str]) -> str:
    """`shown` is the host's code for others to read. `files` are those that it has no line marker for."""
    record = {
        "source": bundle.source,
        "targets_given": bundle.targets_given,
        "generic": bundle.generic,
        "warnings": bundle.warnings,
        "passes": [
            {
                "target": text.target._replace(trait_file="", includes=(), fast_math_includes=()),
                "text": None if text.lowered.text == shown else text.lowered.text,
                "checks": text.checks,
            }
            for text in bundle.texts
        ],
    }
    data = base64.b64encode(zlib.compress(json.dumps(record).encode(), 1)).decode()
    lines = "".join(f'{_DATA}"{data[start : start + _WIDTH]}"\n' for start in range(0, len(data), _WIDTH))
    return f"{shown}\n{START}{_FORMAT}\n{dependency_markers(bundle.source, files)}{lines}"


def read_bundle(text: str, file: str, dialect: Dialect) -> Bundle | None:
    host_text, found, rest = text.rpartition("\n" + START)
    if not found:
        return None
    if rest.split("\n", 1)[0].strip() != str(_FORMAT):
        raise Refusal(f"{file} was preprocessed by another version of omppd", "use the same version for both steps")
    try:
        data = "".join(line[len(_DATA) :].strip('"') for line in rest.splitlines() if line.startswith(_DATA))
        record = json.loads(zlib.decompress(base64.b64decode(data)))
        texts = [_pass_text(stored, host_text, dialect) for stored in record["passes"]]
        warnings = [
            Diagnostic(rule, words, Location(*place), tuple(Note(note[0]) for note in notes), severity, tuple(names))
            for rule, words, place, notes, severity, names, _ in record["warnings"]
        ]
        return Bundle(record["source"], texts, record["targets_given"], record["generic"], warnings)
    except (ValueError, zlib.error, KeyError, TypeError):
        raise Refusal(f"the device passes in {file} are damaged", "preprocess the source again") from None


def _pass_text(stored: dict[str, Any], host_text: str, dialect: Dialect) -> PassText:
    target = Target._make(tuple(field) if isinstance(field, list) else field for field in stored["target"])
    checks = [
        SignatureCheck(tag, base, Location(*place), Location(*(base_place or place)), tuple(heads))
        for tag, base, place, base_place, heads in stored["checks"]
    ]
    text = host_text if stored["text"] is None else stored["text"]
    return PassText(target, Elided("", [], {}, {}, "", []), Parsed(text, dialect), True, checks, [])
