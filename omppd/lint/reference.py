"""The rules' own words, for `omppd rule` and for docs/rules.md."""

import textwrap
from collections.abc import Sequence

from omppd.lint.rules.rule import Rule

_INTRODUCTION = """# Rules

<!-- Made from omppd/lint/rules by: omppd rule --format markdown > docs/rules.md -->

Each of omppd's messages ends with the name of a rule, such as `[layout-mismatch]`. Look it up here, or with
`omppd rule layout-mismatch`, for an example and a remedy. `omppd lint` checks every rule, and a build checks some. If
what it found is meant, you can [accept the finding](lint.md#accepting-a-finding).

| rule | finds | in a build |
|---|---|---|
"""


def _paragraphs(text: str, width: int, indent: str = "") -> str:
    return "\n\n".join(
        textwrap.fill(
            " ".join(part.split()), width, initial_indent=indent, subsequent_indent=indent, break_on_hyphens=False
        )
        for part in text.strip().split("\n\n")
    )


def _facts(rule: Rule) -> str:
    in_lint = f"{rule.severity}, with a compiler only" if rule.needs_compiler else rule.severity
    return f"In lint: {in_lint}. In a build: {rule.in_a_build}."


def as_text(rule: Rule) -> str:
    sections = {
        "Why": _paragraphs(rule.why, 80, "  "),
        "Example": textwrap.indent(rule.example_text, "  ").rstrip(),
        "Remedy": _paragraphs(rule.remedy, 80, "  "),
    }
    head = f"{rule.name}\n\n{_paragraphs(f'{rule.finds} {_facts(rule)}', 80, '  ')}\n"
    return head + "".join(f"\n{title}\n\n{body}\n" for title, body in sections.items())


def as_markdown(rule: Rule) -> str:
    parts = [
        f"## {rule.name}",
        _paragraphs(f"{rule.finds} {_facts(rule)}", 120),
        _paragraphs(f"**Why.** {rule.why}", 120),
        f"```{rule.example_language}\n{rule.example_text}```",
        _paragraphs(f"**Remedy.** {rule.remedy}", 120),
    ]
    return "\n\n".join(parts) + "\n"


def as_page(rules: Sequence[Rule]) -> str:
    rows = [f"| [`{rule.name}`](#{rule.name}) | {rule.finds} | {rule.in_a_build} |\n" for rule in rules]
    return "\n".join([_INTRODUCTION + "".join(rows), *map(as_markdown, rules)])


def as_list(rules: Sequence[Rule]) -> str:
    lines = (textwrap.fill(f"{rule.name:<24}{rule.finds}", 110, subsequent_indent=" " * 24) for rule in rules)
    return "\n".join(lines) + "\n"
