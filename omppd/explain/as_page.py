"""An explanation as one page that needs nothing else. `page/page.html` is its template."""

from base64 import b64encode
from collections.abc import Iterator, Mapping
from hashlib import sha256
from itertools import zip_longest

from jinja2 import Environment, PackageLoader, StrictUndefined

from omppd.explain.listing import listing
from omppd.explain.model import Explanation, LayoutTable, place
from omppd.support.text import encode

_HUES = (218, 160, 32, 280, 190, 325, 85, 55)


def render(explanation: Explanation, files: Mapping[str, str]) -> str:
    """`files` holds the text of each file to show."""
    templates = Environment(
        loader=PackageLoader("omppd.explain", "page"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"place": place, "side_by_side": _side_by_side, "sha256": _sha256}
    page = templates.get_template("page.html").render(
        explanation=explanation,
        targets=explanation.targets,
        files=list(files),
        listings=[listing(explanation, file, text) for file, text in files.items()],
        hues=_HUES,
    )
    return encode(page + "\n").decode("utf-8", "replace")


def _sha256(text: str) -> str:
    """For the page's policy, which lets no other style or script run."""
    return b64encode(sha256(text.encode()).digest()).decode()


def _side_by_side(layout: LayoutTable) -> Iterator[list[tuple[str, bool]]]:
    """Rows with a cell for each target: its text, and whether it differs from the host's. The totals come last."""
    columns = list(layout.rows.values())
    members = zip_longest(*(rows[:-1] for rows in columns), fillvalue="")
    totals = tuple(rows[-1] if rows else "does not cross" for rows in columns)
    for row in [*members, totals]:
        yield [(cell, bool(rows and columns[0]) and cell != row[0]) for cell, rows in zip(row, columns, strict=True)]
