"""JSON as the lint and explain print it."""

import json

from omppd.support.text import encode


def as_json(document: object) -> str:
    """Bytes that are not UTF-8 become U+FFFD, since strict readers refuse lone surrogates."""
    return encode(json.dumps(document, indent=2, ensure_ascii=False)).decode("utf-8", "replace") + "\n"
