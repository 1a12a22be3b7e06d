"""Each metadirective replaced by the directive that it chooses, or by a chain of `if`s when the run decides."""

from typing import NamedTuple

from omppd.diagnostics import Location, reject
from omppd.lower.setting import Pass, Setting, no_dispatch
from omppd.lower.syntax.statements import statement_end
from omppd.lower.syntax.tokens import Tokens
from omppd.lower.syntax.unit import Parsed
from omppd.selector.directive import Directive, parse_directive, split_outside_brackets
from omppd.selector.model import Selector
from omppd.selector.scoring import tried
from omppd.text import Edit

# Each level of run-time metadirectives multiplies the text inside it.
GROWTH_LIMIT = 64 << 20
_FORM = "write metadirective when(SELECTOR: DIRECTIVE) … otherwise(DIRECTIVE)"


class _Choice(NamedTuple):
    condition: str
    directive: Directive | None


def lower_metadirectives(unit: Parsed, lowered_pass: Pass) -> Parsed:
    """Outermost first, since a choice changes the constructs around the metadirectives inside it."""
    size = len(unit.text)
    while "metadirective" in unit.text:
        setting, edits, done = Setting(unit, lowered_pass), [], -1
        for index in unit.tokens.pragmas:
            directive = unit.tokens.directive(index)
            if index > done and directive and directive.name.endswith("metadirective"):
                new_edits, done = _lower(setting, index, directive)
                edits += new_edits
                if len(unit.text) > size + GROWTH_LIMIT:
                    text = f"nested run-time metadirectives expand past the limit of {GROWTH_LIMIT >> 20} MiB"
                    raise reject("unsupported", text, unit.tokens.location(index))
        if not edits:
            break
        unit = unit.edited(edits)
    return unit


def refuse_dispatch(unit: Parsed, lowered_pass: Pass) -> None:
    """A compiler that does not know the directive would drop it silently."""
    for index in unit.tokens.pragmas if "dispatch" in unit.text and not lowered_pass.compiler_has_dispatch else ():
        if (directive := unit.tokens.directive(index)) and directive.name == "dispatch":
            raise no_dispatch(unit.tokens.location(index))


def _lower(setting: Setting, index: int, directive: Directive) -> tuple[list[Edit], int]:
    """The edits, and the last token that they concern."""
    tokens = setting.unit.tokens
    if directive.name == "end metadirective":
        raise reject("unbalanced-region", "'end metadirective' has no 'begin metadirective'", tokens.location(index))
    choices = _choices(setting, index, directive)
    governs = any(choice.directive and choice.directive.governs_statement for choice in choices)
    if directive.name == "begin metadirective":
        last = _matching_end(tokens, index)
        edits = [tokens.replace(last, "}" if governs else _closing(choices[0].directive))]
        if governs:
            # As an ordinary metadirective over a block, it is chosen in the next round.
            plain = directive._replace(words=("metadirective",))
            is_one_statement = statement_end(tokens, index + 1) == last - 1
            block = [tokens.replace(last, "")] if is_one_statement else [tokens.behind(index, "{"), *edits]
            return [tokens.replace(index, str(plain)), *block], last
    else:
        last, edits = statement_end(tokens, index + 1) if governs else index, []
    if not choices[0].condition:
        return [tokens.replace(index, str(choices[0].directive or "")), *edits], last
    item = setting.unit.item_at(index)
    if not item or item.first == index:
        text = "a metadirective outside a function cannot have a run-time condition"
        raise reject("unsupported", text, tokens.location(index))
    return [_chain(tokens, index, last if governs else index, choices), *edits], last


def _closing(directive: Directive | None) -> str:
    is_range = directive and not directive.argument and (directive.words[0] == "begin" or not directive.clauses)
    if not directive or not is_range or directive.name.removeprefix("begin ") not in ("declare target", "assumes"):
        return ""
    return f"#pragma omp end {directive.name.removeprefix('begin ')}"


def _matching_end(tokens: Tokens, begin: int) -> int:
    depth = 0
    for index in tokens.pragmas_in(begin, tokens.count):
        name = directive.name if (directive := tokens.directive(index)) else ""
        depth += (name == "begin metadirective") - (name == "end metadirective")
        if not depth:
            return index
    raise reject("unbalanced-region", "'begin metadirective' has no 'end metadirective'", tokens.location(begin))


def _choices(setting: Setting, index: int, directive: Directive) -> list[_Choice]:
    """In the order tried. The last has no condition."""
    location = setting.unit.tokens.location(index)
    fallbacks = directive.arguments("otherwise", "default")
    unknown = [clause.name for clause in directive.clauses if clause.name not in ("when", "otherwise", "default")]
    if unknown or directive.unparsed or len(fallbacks) > 1:
        culprit = directive.unparsed or (unknown[0] if unknown else "otherwise")
        raise reject("bad-selector", f"unexpected '{culprit}' in a metadirective", location, _FORM)
    clauses: list[tuple[Selector, str]] = []
    for when in directive.arguments("when"):
        selector, *written = split_outside_brackets(when, ":")
        if len(written) != 1:
            raise reject("bad-selector", "a 'when' clause needs one ':' behind its selector", location, _FORM)
        clauses.append((setting.of_pass.reader.read(selector, location), written[0]))
    # Among equal scores, a written directive comes before an implied `nothing`.
    clauses.sort(key=lambda clause: not clause[1])
    choices = [
        _Choice(setting.condition_at(index, ranked), _variant(clauses[ranked.position][1], location))
        for ranked in tried(setting.rank_at(index, [selector for selector, _ in clauses]))
    ]
    choices.append(_Choice("", _variant("".join(fallbacks), location)))
    choices = [choice._replace(condition="") if choice.condition == "1" else choice for choice in choices]
    choices = [choice for choice in choices if choice.condition != "0"]
    return choices[: 1 + next(position for position, choice in enumerate(choices) if not choice.condition)]


def _variant(written: str, location: Location) -> Directive | None:
    directive = parse_directive(f"#pragma omp {written}") if written not in ("", "nothing") else None
    if directive and (directive.name.endswith("metadirective") or directive.name == "begin declare variant"):
        raise reject("bad-selector", f"a metadirective cannot choose '{directive.name}'", location)
    return directive


def _chain(tokens: Tokens, index: int, last: int, choices: list[_Choice]) -> Edit:
    here, statement = tokens.lines.at(tokens.starts[index]), tokens.text[tokens.end(index) : tokens.end(last)]
    resume = tokens.lines.at(tokens.end(last))
    branches = [
        f"{f'if ({condition}) ' if condition else ''}{{\n{here}\n{directive or ''}{statement}\n{here}\n}}"
        for condition, directive in choices
    ]
    return Edit(tokens.starts[index], tokens.end(last), f"{{ {' else '.join(branches)} }}\n{resume}\n")
