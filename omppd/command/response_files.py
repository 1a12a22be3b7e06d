"""`@file` arguments, read as GCC reads them. Cheap to import."""

import os

from omppd.support.errors import Refusal

NESTING_LIMIT = 32
SIZE_LIMIT = 64 << 20


def split_words(text: str) -> list[str]:
    """Unlike in a shell, a backslash escapes inside single quotes too, and `#` starts no comment."""
    if "'" not in text and '"' not in text and "\\" not in text:
        # As bytes, since Python knows more kinds of white space than GCC.
        return [os.fsdecode(word) for word in os.fsencode(text).split()]
    words: list[list[str]] = []
    quote, escaped, between = "", False, True
    for character in text:
        if character in " \t\n\r\f\v" and not quote and not escaped:
            between = True
            continue
        if between:
            words.append([])
            between = False
        if escaped:
            words[-1].append(character)
            escaped = False
        elif character == "\\":
            escaped = True
        elif character == quote:
            quote = ""
        elif character in "'\"" and not quote:
            quote = character
        else:
            words[-1].append(character)
    return ["".join(word) for word in words]


def expand(arguments: list[str]) -> list[str]:
    """An `@name` that names no file is an ordinary argument."""
    expanded, size = [], 0
    pending = [(word, 0) for word in reversed(arguments)]
    while pending:
        word, depth = pending.pop()
        if word[:1] != "@" or "\0" in word or not os.path.isfile(word[1:]):
            expanded.append(word)
            continue
        size += os.path.getsize(word[1:]) + 4096
        if depth == NESTING_LIMIT or size > SIZE_LIMIT:
            limits = f"{NESTING_LIMIT} levels or {SIZE_LIMIT >> 20} MiB"
            raise Refusal(f"the response file {word[1:]} nests or grows past the limit of {limits}")
        with open(word[1:], "rb") as file:
            text = os.fsdecode(file.read().removeprefix(b"\xef\xbb\xbf").partition(b"\0")[0])
        pending += [(inner, depth + 1) for inner in reversed(split_words(text))]
    return expanded
