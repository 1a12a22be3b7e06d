"""The survey's close look at a text, which tells words that may be part of a directive from those that cannot be."""

import re

_GAP = rb"(?:[\s\"]|/\*(?s:.*?)\*/)"
# Searched for with comments and all, so that no misjudged comment can hide one.
_PHRASES = {
    b"declare variant": rb"declare%b++variant\b" % _GAP,
    b"omp dispatch": rb"omp%b++dispatch\b|directive\s*\(\s*dispatch\b" % _GAP,
    b"pragma omppd": rb"#pragma omppd\b",
    b"pragma acc": rb"[pP]ragma[\s(]*+%b*+acc\b" % _GAP,
    b"target": rb"omp%b++(?:begin\s+)?(?:declare\s+)?target\b" % _GAP,
}
# Literals stay, since `_Pragma` takes one. Numbers are here for their digit separators.
_COMMENT_OR_LITERAL = re.compile(
    rb"""//[^\n\r]*+|/\*(?s:.*?)\*/|\#\s*include\s*[<"][^\n\r>"]*+[>"]
    |(R"(?P<fence>[^\s()\\]{0,16})\((?s:.*?)\)(?P=fence)"|"(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+'|\b\d[\w']*+)""",
    re.VERBOSE,
)
# Not as a member, nor as the template of that name.
_LOOSE_WORD = re.compile(rb"(?<![\w.])(?<!->)(?<!std::)(?<!boost::)(variant|target|acc)\b(?!\s*[<=.\[])")


def signs(text: bytes) -> set[bytes]:
    found = {sign for sign, phrase in _PHRASES.items() if sign.split()[-1] in text and re.search(phrase, text)}
    if any(word in text and word not in found for word in (b"variant", b"target", b"acc")):
        found.update(_LOOSE_WORD.findall(_COMMENT_OR_LITERAL.sub(lambda match: match[1] or b" ", text)))
    return found
