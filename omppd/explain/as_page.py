"""An explanation as one page that needs nothing else."""

from base64 import b64encode
from collections.abc import Iterable, Mapping
from hashlib import sha256
from importlib.resources import files as package_files
from itertools import zip_longest

from omppd.explain.listing import anchor, listing
from omppd.explain.markup import Html, joined, tag
from omppd.explain.model import Candidate, Choice, Explanation, Layout, Macro, Region, place
from omppd.support.diagnostics import Location
from omppd.support.text import encode

_HUES = (218, 160, 32, 280, 190, 325, 85, 55)


def render(explanation: Explanation, files: Mapping[str, str]) -> str:
    """`files` holds the text of each file to show."""
    assets = package_files("omppd.explain") / "page"
    style, script = ((assets / name).read_text("utf-8") for name in ("page.css", "page.js"))
    for position in range(len(explanation.targets)):
        style += f".t{position} {{ --hue: {_HUES[position % len(_HUES)]}; }}\n"
        style += f'[data-target="{position}"] .chip.t{position} {{ display: inline; }}\n'
    hashes = [b64encode(sha256(text.encode()).digest()).decode() for text in (style, script)]
    policy = f"default-src 'none'; style-src 'sha256-{hashes[0]}'; script-src 'sha256-{hashes[1]}'"
    head = tag(
        "head",
        Html('<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">'),
        Html(f'<meta http-equiv="Content-Security-Policy" content="{policy}">'),
        tag("title", f"{explanation.file} · omppd explain"),
        tag("style", Html(style)),
    )
    page = _Page(explanation, files)
    sources = tag("div", *(listing(explanation, files, file) for file in files), css="sources")
    body = tag("body", page.header(), tag("main", sources, tag("aside", *page.panels())), tag("script", Html(script)))
    return encode(f"<!DOCTYPE html>\n{tag('html', head, body, lang='en')}\n").decode("utf-8", "replace")


class _Page:
    def __init__(self, explanation: Explanation, files: Mapping[str, str]) -> None:
        self._explanation = explanation
        self._files = files

    def header(self) -> Html:
        buttons = [tag("button", "all targets", data_choose="all", aria_pressed="true")]
        for position, label in enumerate(self._explanation.targets):
            buttons.append(
                tag("button", label, css=f"target t{position}", data_choose=str(position), aria_pressed="false")
            )
        title = tag("h1", tag("span", "omppd explain", css="tool"), " ", self._explanation.file)
        return tag("header", title, tag("nav", *buttons, aria_label="Target"))

    def panels(self) -> list[Html]:
        found = self._explanation
        regions = [self._table(map(self._region, found.regions))] * bool(found.regions)
        macros = [self._table(map(self._macro, found.macros))] * bool(found.macros)
        remarks = [tag("p", remark) for remark in found.remarks]
        panels = {
            "regions": ("Regions", regions, "The unit has no regions."),
            "macros": ("Macros that differ", macros, "Every macro has one value."),
            "variants": ("Variants and their scores", list(map(self._choice, found.choices)), "Nothing has variants."),
            "layouts": (
                "Types that cross",
                [*map(self._layout, found.layouts), *remarks],
                "No struct or enum crosses.",
            ),
        }
        return [
            tag("section", tag("h2", title), *(parts or [tag("p", if_empty)]), css="card", id=name)
            for name, (title, parts, if_empty) in panels.items()
        ]

    def _link(self, location: Location | None) -> Html:
        if location and location.file in self._files:
            return tag("a", place(location), href="#" + anchor(self._files, location.file, location.line))
        return tag("span", place(location) if location else "", css="place")

    def _table(self, rows: Iterable[Html], has_row_heads: bool = True) -> Html:
        heads = [
            tag("th", label, css=f"target t{position}", data_column=str(position), scope="col")
            for position, label in enumerate(self._explanation.targets)
        ]
        head = tag("thead", tag("tr", *[tag("td")] * has_row_heads, *heads))
        return tag("div", tag("table", head, tag("tbody", *rows)), css="table")

    def _row(self, head: Iterable[str] | None, cells: Iterable[tuple[str, str]]) -> Html:
        """Each cell is its content and its class."""
        columns = (tag("td", content, css=f"t{n} {css}", data_column=str(n)) for n, (content, css) in enumerate(cells))
        return tag("tr", *([] if head is None else [tag("th", *head, scope="row")]), *columns)

    def _region(self, region: Region) -> Html:
        cells = (
            (joined([tag("b", found.verdict), tag("small", found.reason)]), "yes" if found.verdict == "kept" else "no")
            for found in region.verdicts.values()
        )
        return self._row([tag("code", region.selector), self._link(region.begin)], cells)

    def _macro(self, macro: Macro) -> Html:
        cells = (
            (joined([tag("code", found.value or "defined"), self._link(found.location)]), "")
            if found
            else ("undefined", "no")
            for found in macro.values.values()
        )
        return self._row([tag("code", macro.name)], cells)

    def _candidate(self, candidate: Candidate) -> Html:
        cells = (
            (tag("b", f"{score} ✓ wins".strip()), "yes") if label in candidate.wins else (str(score), "no")
            for label, score in candidate.scores.items()
        )
        return self._row([tag("code", candidate.name), self._link(candidate.location)], cells)

    def _choice(self, choice: Choice) -> Html:
        title = tag("h3", tag("code", choice.name), tag("span", choice.title.removeprefix(choice.name), css="aside"))
        return joined([title, self._table(map(self._candidate, choice.candidates))])

    def _layout(self, layout: Layout) -> Html:
        columns = list(layout.rows.values())
        members = zip_longest(*(rows[:-1] for rows in columns), fillvalue="")
        rows = []
        for row in [*members, tuple(found[-1] if found else "does not cross" for found in columns)]:
            cells = (
                (tag("code", cell), "differs" if cell != row[0] and column and columns[0] else "")
                for cell, column in zip(row, columns, strict=True)
            )
            rows.append(self._row(None, cells))
        verdict = tag("span", "differs", css="badge") if layout.differs else ""
        title = tag("h3", tag("code", layout.name), " ", self._link(layout.location), " ", verdict)
        return tag("div", title, self._table(rows, has_row_heads=False), css="layout")
