"""An explanation as data. Every mapping is by the label of a target, the host first."""

from typing import NamedTuple

from omppd.support.diagnostics import Location

KEPT, ELIDED, UNREACHED = "kept", "elided", "not reached"


class Verdict(NamedTuple):
    verdict: str
    reason: str


class RegionRow(NamedTuple):
    begin: Location
    end: Location
    selector: str
    headers: tuple[str, ...]
    verdicts: dict[str, Verdict]


class MacroValue(NamedTuple):
    value: str
    location: Location


class MacroRow(NamedTuple):
    name: str
    values: dict[str, MacroValue | None]


class Candidate(NamedTuple):
    name: str  # its selector, or what is chosen when none matches
    location: Location | None
    scores: dict[str, int | str]  # or why it has no score
    wins: list[str]


class ChoiceTable(NamedTuple):
    """A function with variants, in one nest of constructs; or a metadirective."""

    name: str
    constructs: tuple[str, ...]
    places: list[Location]  # the calls
    candidates: list[Candidate]

    @property
    def title(self) -> str:
        inside = f" inside '{' '.join(self.constructs)}'" if self.constructs else ""
        more = f" and {len(self.places) - 3} more" if len(self.places) > 3 else ""
        places = f", at {', '.join(map(place, self.places[:3]))}{more}" if self.places else ", not called here"
        return f"{self.name}{inside}{places}"


class LayoutTable(NamedTuple):
    name: str
    location: Location | None
    rows: dict[str, list[str]]  # no rows for a target on which it does not cross

    @property
    def differs(self) -> bool:
        return len({tuple(rows) for rows in self.rows.values() if rows}) > 1


class Explanation(NamedTuple):
    file: str
    targets: list[str]
    regions: list[RegionRow]
    macros: list[MacroRow]
    choices: list[ChoiceTable]
    layouts: list[LayoutTable]
    remarks: list[str]  # what could not be shown

    @property
    def files(self) -> list[str]:
        """Those that hold something it speaks of, the unit's own last."""
        places = [
            *(end for region in self.regions for end in (region.begin, region.end)),
            *(found.location for macro in self.macros for found in macro.values.values() if found),
            *(candidate.location for choice in self.choices for candidate in choice.candidates),
            *(layout.location for layout in self.layouts),
        ]
        named = [
            *(found.file for found in places if found),
            *(file for region in self.regions for file in region.headers),
        ]
        return [*dict.fromkeys(file for file in named if file != self.file), self.file]


def place(location: Location) -> str:
    return f"{location.file.removeprefix('./')}:{location.line}"
