"""Finding the JSON and SARIF documents among what a compiler says."""

import json
import re
from typing import Any

from omppd.support.patterns import lazy_pattern

_DOCUMENT_START = lazy_pattern(r"^[\[{]", re.MULTILINE)


def structured_warnings(said: str) -> list[tuple[str, int, str]]:
    """The file, line and name of each warning in GCC's JSON:

    [{"kind": "warning", "option": "-Waddress", "locations": [{"caret": {"file": "a.c", "line": 7}}]}]
    """
    entries = [entry for document in take_documents(said)[0] if isinstance(document, list) for entry in document]
    return [
        (place["caret"]["file"], place["caret"]["line"], entry["option"].removeprefix("-W").removeprefix("error="))
        for entry in entries
        if isinstance(entry, dict) and "option" in entry
        for place in entry["locations"][:1]
    ]


def take_documents(said: str) -> tuple[list[Any], str]:
    """The documents, and the text around them."""
    documents, rest, position = [], [], 0
    decoder = json.JSONDecoder()
    for start in _DOCUMENT_START.finditer(said):
        if start.start() >= position:
            try:
                document, end = decoder.raw_decode(said, start.start())
            except ValueError:
                continue
            documents.append(document)
            rest.append(said[position : start.start()])
            position = end
    return documents, "".join(rest) + said[position:]
