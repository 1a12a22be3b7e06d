"""The survey's close look at one file, for a word such as `target` that is common in ordinary code too.

A sign is a phrase of a directive, or a word that a macro could make part of one:

    #pragma omp target          gives "target"
    #define WHERE target        gives "target"
    p->target = 0;  // target   gives nothing
"""

import re

from omppd.support.patterns import lazy_pattern

_GAP = rb"(?:[\s\"]|/\*(?s:.*?)\*/)"
# They are looked for in comments too, so that a mistake about where a comment ends cannot hide one.
_PHRASES = {
    b"declare variant": rb"declare%b++variant\b" % _GAP,
    b"omp dispatch": rb"(?:omp%b++|define\s+\w+(?:\([^)]*\))?\s+)dispatch\b|\([\s\"]*dispatch(?:\s*[)\"]|\s+\w)" % _GAP,
    b"begin declare target": rb"begin%b++declare(?:_|%b++)target\b" % (_GAP, _GAP),
    b"attribute for target": rb"directive\s*\(\s*(?:begin\s+)?declare[\s_]+target\b",
    b"clause enter": rb"\benter\s*\(",
    b"pragma omppd": rb"#pragma omppd\b",
    b"pragma acc": rb"[pP]ragma[\s(]*+%b*+acc\b" % _GAP,
    b"target": rb"omp%b++(?:begin\s+)?(?:declare\s+)?target\b" % _GAP,
}
# Group 1 is what stays: a string, since `_Pragma` takes one, and a number, whose `1'000` starts no character.
_COMMENT_OR_LITERAL = lazy_pattern(
    rb"""//[^\n\r]*+|/\*(?s:.*?)\*/|\#\s*include\s*[<"][^\n\r>"]*+[>"]
    |(R"(?P<fence>[^\s()\\]{0,16})\((?s:.*?)\)(?P=fence)"|"(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+'|\b\d[\w']*+)""",
    re.VERBOSE,
)
# The word by itself: not `a.target`, `target = 1` or `std::variant<int>`.
_LOOSE_WORD = lazy_pattern(rb"(?<![\w.])(?<!->)(?<!std::)(?<!boost::)(variant|target|acc)\b(?!\s*[<=.\[])")


def spells_device_directive(text: bytes) -> bool:
    return any(re.search(_PHRASES[sign], text) for sign in (b"target", b"pragma acc"))


def signs(text: bytes) -> set[bytes]:
    found = {sign for sign, phrase in _PHRASES.items() if sign.split()[-1] in text and re.search(phrase, text)}
    if any(word in text and word not in found for word in (b"variant", b"target", b"acc")):
        found.update(_LOOSE_WORD.findall(_COMMENT_OR_LITERAL.sub(lambda match: match[1] or b" ", text)))
    return found
