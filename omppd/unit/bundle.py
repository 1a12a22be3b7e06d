"""One text that records all of a unit's passes: valid host code, with the device passes in `#pragma` lines.

    int lanes = 1;
    #pragma omppd passes 1
    #pragma omppd data "eAGrVirOLy1KTlWyUlBK1Est…"

Compiling it gives the same program as compiling the source, which is all that ccache and distcc need.
"""

import base64
import json
import zlib
from collections.abc import Sequence
from typing import NamedTuple, NotRequired, TypedDict

from omppd.regions.source import Sources
from omppd.regions.trace import Macro
from omppd.support.diagnostics import NOWHERE, Diagnostic, reject
from omppd.support.errors import Refusal
from omppd.support.text import digest, without_markers
from omppd.targets.target import Target
from omppd.unit.bundle_markers import dependency_markers
from omppd.unit.macro_uses import per_target_macros, statements_with
from omppd.unit.passes import Configuration, PassText, stored_pass
from omppd.variants.decisions import Export
from omppd.variants.rewriting.signatures import SignatureCheck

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

    def for_devices(self, devices: Sequence[Target], file: str) -> "Bundle":
        """With just these devices' passes. `file` holds the bundle."""
        by_label = {text.label: text for text in self.texts}
        for device in devices:
            if device.label not in by_label:
                problem = f"{file} was not preprocessed for {device.label}"
                raise reject("missing-pass", problem, NOWHERE, "give both steps the same --omppd-targets")
        return self._replace(texts=[self.texts[0], *(by_label[device.label] for device in devices)])


class _StoredPass(TypedDict):
    target: Target
    text: str | None  # None for the text that stands before the record
    checks: list[SignatureCheck]
    macros: NotRequired[dict[str, Macro]]
    exports: NotRequired[list[Export]]


class _Stored(TypedDict):
    source: str
    targets_given: bool
    generic: bool
    warnings: list[Diagnostic]
    passes: list[_StoredPass]
    excerpts: NotRequired[dict[str, str]]  # by file; macro_uses.py says why
    shown: NotRequired[str]  # a digest of the text that stands before the record


def write_bundle(bundle: Bundle, shown: str, files: Sequence[str], sources: Sources) -> str:
    """`shown` is the host's code for others to read. `files` are those that it has no line marker for."""
    leading, needed = per_target_macros(bundle.texts)
    passes = [
        _StoredPass(
            # Paths would keep two machines from sharing a cache.
            target=text.target._replace(trait_file="", includes=(), fast_math_includes=()),
            text=None if text.lowered.text == shown else text.lowered.text,
            checks=list(text.checks),
            macros={name: macro for name, macro in text.elided.macros.items() if name in needed},
            exports=list(text.exports),
        )
        for text in bundle.texts
    ]
    stored = _Stored(
        source=bundle.source,
        targets_given=bundle.targets_given,
        generic=bundle.generic,
        warnings=bundle.warnings,
        passes=passes,
        excerpts=statements_with(leading, bundle.texts, sources),
        shown=_code_digest(shown),
    )
    data = base64.b64encode(zlib.compress(json.dumps(stored).encode(), 1)).decode()
    lines = "".join(f'{_DATA}"{data[start : start + _WIDTH]}"\n' for start in range(0, len(data), _WIDTH))
    return f"{shown}\n{START}{_FORMAT}\n{dependency_markers(bundle.source, files)}{lines}"


def read_bundle(configuration: Configuration) -> Bundle | None:
    """The one that a unit's source holds, if `omppdcc -E` wrote it. Its name may end in .c all the same."""
    shown, has_record, record = configuration.text_of_source().rpartition("\n" + START)
    if not has_record:
        return None
    stored = _decoded(record, configuration.unit.source)
    is_extended = any(line.strip() and not line.startswith((_DATA, "# ")) for line in record.split("\n")[1:])
    has_lost_markers = not shown.startswith("# ") and "\n# " not in shown
    if is_extended or has_lost_markers or stored.get("shown") not in (None, _code_digest(shown)):
        problem = f"{configuration.unit.source} was changed after omppd wrote it, and its device passes were not"
        raise Refusal(problem, "make the change in the source, and preprocess that again")
    for file, excerpt in stored.get("excerpts", {}).items():
        configuration.sources.put(file, excerpt)
    texts = []
    for each in stored["passes"]:
        text = shown if each["text"] is None else each["text"]
        texts.append(stored_pass(configuration, each["target"], text, each["checks"], each.get("macros", {})))
        texts[-1].exports = each.get("exports", [])
    return Bundle(stored["source"], texts, stored["targets_given"], stored["generic"], stored["warnings"])


def _code_digest(text: str) -> str:
    """Tools that carry the text may change its line markers and line ends."""
    return digest(without_markers(text.replace("\r", ""))).hex()


def _decoded(record: str, file: str) -> _Stored:
    import msgspec

    version, *lines = record.split("\n")
    if version.strip() != str(_FORMAT):
        raise Refusal(f"{file} was preprocessed by another version of omppd", "use the same version for both steps")
    damaged = Refusal(f"the device passes in {file} are damaged", "preprocess the source again")
    data = "".join(line.removeprefix(_DATA).strip('"\r') for line in lines if line.startswith(_DATA))
    try:
        stored = msgspec.convert(json.loads(zlib.decompress(base64.b64decode(data))), _Stored)
    except (ValueError, zlib.error, msgspec.ValidationError):
        raise damaged from None
    if not stored["passes"] or not stored["passes"][0]["target"].is_host:
        raise damaged
    return stored
