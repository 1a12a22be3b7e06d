"""HTML in which a string is text unless it was made here."""

from collections.abc import Iterable
from html import escape


class Html(str):
    __slots__ = ()


def joined(parts: Iterable[str]) -> Html:
    return Html("".join(part if isinstance(part, Html) else escape(part, quote=False) for part in parts))


def tag(name: str, *children: str, **attributes: str) -> Html:
    """`css` is the class. An underscore in an attribute's name is a hyphen, and an empty attribute is left out."""
    spelled = "".join(
        f' {"class" if key == "css" else key.replace("_", "-")}="{escape(value)}"'
        for key, value in attributes.items()
        if value
    )
    return Html(f"<{name}{spelled}>{joined(children)}</{name}>")
