"""An explanation as tables."""

from collections.abc import Sequence

from omppd.explain.model import Candidate, ChoiceTable, Explanation, MacroRow, RegionRow, place


def render(explanation: Explanation) -> str:
    targets = explanation.targets
    sections = {
        "Regions": _regions(explanation.regions, targets),
        "Macros that differ": _macros(explanation.macros, targets),
        "Variants (scores; * marks the winner)": [
            line for choice in explanation.choices for line in _choice(choice, targets)
        ][:-1],
    }
    lines = [f"{explanation.file}, for {', '.join(targets)}"]
    for title, body in sections.items():
        lines += ["", title, *(f"  {line}".rstrip() for line in body or ["none"])]
    return "\n".join(lines) + "\n"


def _table(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)) for row in rows]


def _regions(regions: Sequence[RegionRow], targets: Sequence[str]) -> list[str]:
    if not regions:
        return []
    rows = [
        [place(region.begin), region.selector, *(found.verdict for found in region.verdicts.values())]
        for region in regions
    ]
    lines = [*_table([["region", "selector", *targets], *rows]), ""]
    reasons = [
        [place(region.begin) if label == targets[0] else "", label, f"{found.verdict}: {found.reason}"]
        for region in regions
        for label, found in region.verdicts.items()
    ]
    return lines + _table(reasons)


def _macros(macros: Sequence[MacroRow], targets: Sequence[str]) -> list[str]:
    rows = [
        [
            macro.name,
            *(
                f"{found.value or 'defined'} ({place(found.location)})" if found else "undefined"
                for found in macro.values.values()
            ),
        ]
        for macro in macros
    ]
    return _table([["macro", *targets], *rows]) if rows else []


def _choice(choice: ChoiceTable, targets: Sequence[str]) -> list[str]:
    def row(candidate: Candidate) -> list[str]:
        scores = (
            f"{score} *".strip() if label in candidate.wins else str(score) for label, score in candidate.scores.items()
        )
        return [f"  {candidate.name}", place(candidate.location) if candidate.location else "", *scores]

    return [choice.title, *_table([["", "", *targets], *map(row, choice.candidates)]), ""]
