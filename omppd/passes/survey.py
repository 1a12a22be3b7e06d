"""A quick look at raw files, which says whether a unit can need more than the compiler's own work.

It sits in every OpenMP compile, so it searches bytes and parses nothing. It may say yes wrongly, never no.
"""

import os
import re
from collections.abc import Iterable, Sequence

from omppd.passes.unit import FORCED_INCLUDE_OPTIONS, SEARCH_OPTIONS, Unit
from omppd.text import encode, read_bytes

_INCLUDE = re.compile(rb'#[ \t]*(?:include|include_next|import)[ \t]*(?:"([^"\n]+)"|<([^>\n]+)>)')
_DIRECTIVE_WORDS = (b"variant", b"metadirective", b"dispatch", b"#pragma omppd")
# `variant` is a common word; in a directive, only comments and line splices can come between it and `declare`.
_DIRECTIVE = re.compile(
    rb"declare(?:[\s\\_\"]|/\*(?s:.*?)\*/)+variant|metadirective|omp[\s\\]+dispatch|directive\s*\(\s*dispatch|#pragma omppd"
)
_DEVICE_CODE = re.compile(
    rb"(?:omp|directive\s*\()[\s\\]*(?:begin\s+)?(?:declare[\s_]+)?target|pragma[\s(\"]+acc\b", re.I
)
_SPLICE = re.compile(rb"\\\r?\n")
_SCATTERED_WORDS = (b"omp", b"target")
_PREFIX = 5


class Survey:
    def __init__(self, macros: Iterable[str], standard_folders: Sequence[str], own_folders: Sequence[str]) -> None:
        """`macros` are those that some pass defines and the plain compiler does not."""
        self._macros: dict[bytes, list[bytes]] = {}
        for macro in map(str.encode, macros):
            self._macros.setdefault(macro[:_PREFIX], []).append(macro)
        self._own_folders = tuple(os.path.join(folder, "") for folder in own_folders)
        self._standard_folders = tuple(os.path.join(folder, "") for folder in standard_folders)
        self._seen: set[str] = set()
        self.files: list[str] = []
        self.may_differ = False
        self.mentions_device_code = False
        self._words: set[bytes] = set()

    @property
    def may_have_device_code(self) -> bool:
        """Macros can put a directive together from words that stand apart."""
        return self.mentions_device_code or len(self._words) == len(_SCATTERED_WORDS)

    def look_at_text(self, text: bytes, is_standard: bool = False) -> None:
        if b"\\\n" in text or b"\\\r" in text:
            text = _SPLICE.sub(b"", text)
        has_directive = any(word in text for word in _DIRECTIVE_WORDS) and _DIRECTIVE.search(text)
        has_macro = any(macro in text for prefix, macros in self._macros.items() if prefix in text for macro in macros)
        self.may_differ = self.may_differ or bool(has_directive) or has_macro
        self._words.update(word for word in _SCATTERED_WORDS if not is_standard and word in text)
        if not self.mentions_device_code and (b"omp" in text or b"acc" in text):
            self.mentions_device_code = (b"target" in text or b"pragma acc" in text) and bool(_DEVICE_CODE.search(text))

    def look_at(self, path: str) -> bytes:
        """The file's text, if this is the first look at it."""
        name = os.path.realpath(path) if ".." in path else os.path.abspath(path)
        if name in self._seen or name.startswith(self._own_folders) or not os.path.isfile(path):
            return b""
        self._seen.add(name)
        try:
            text = read_bytes(path)
        except OSError:
            return b""
        self.files.append(path)
        self.look_at_text(text, name.startswith(self._standard_folders))
        return text

    def follow_includes(self, unit: Unit, piped: str = "") -> None:
        """Look at the source and whatever it could include from the user's folders, whichever way its `#if`s go."""
        self.look_at_text(encode("\n".join([piped, *unit.values("-D", "-U", "-Xpreprocessor")])))
        folders = unit.values(*SEARCH_OPTIONS)
        searched: set[bytes] = set()
        forced = "".join(f'#include "{path}"\n' for path in unit.values(*FORCED_INCLUDE_OPTIONS))
        pending = [("", encode(forced + piped)), (unit.source, self.look_at(unit.source))]
        while pending:
            includer, text = pending.pop()
            for quoted, bracketed in _INCLUDE.findall(text):
                name = os.fsdecode(quoted or bracketed)
                paths = [os.path.join(os.path.dirname(includer), name)] if quoted else []
                if not (paths and os.path.isfile(paths[0])) and (quoted or bracketed) not in searched:
                    searched.add(quoted or bracketed)
                    paths = [os.path.join(folder, name) for folder in folders]
                if path := next(filter(os.path.isfile, paths), None):
                    pending.append((path, self.look_at(path)))
