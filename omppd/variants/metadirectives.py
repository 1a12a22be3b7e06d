"""Each metadirective replaced by the directive that it chooses, or by a chain of `if`s when the run decides."""

from typing import NamedTuple

from omppd.openmp.directive import Directive, parse_directive, split_outside_brackets
from omppd.openmp.model import Selector
from omppd.openmp.scoring import tried
from omppd.support.diagnostics import Location, reject
from omppd.support.text import Edit, apply_edits
from omppd.syntax.bodies.statements import statement_end
from omppd.syntax.declarators import starts_declaration
from omppd.syntax.tokens import Tokens
from omppd.syntax.unit import Parsed
from omppd.variants.decisions import METADIRECTIVE, Decision, Option
from omppd.variants.setting import Pass, Setting

NESTING_LIMIT = 32
# Each level of run-time metadirectives multiplies the text inside it.
GROWTH_LIMIT = 4 << 20
_FORM = "write metadirective when(SELECTOR: DIRECTIVE) … otherwise(DIRECTIVE)"


class _Choice(NamedTuple):
    condition: str
    directive: Directive | None


def lower_metadirectives(unit: Parsed, lowered_pass: Pass) -> tuple[Parsed, list[Decision]]:
    """Outermost first, since a choice changes the constructs around the metadirectives inside it."""
    size_limit, depth = 8 * len(unit.text) + GROWTH_LIMIT, 0
    decisions = []
    while found := _metadirectives(unit):
        if depth == NESTING_LIMIT or len(unit.text) > size_limit:
            limit = f"{NESTING_LIMIT} levels" if depth == NESTING_LIMIT else f"{GROWTH_LIMIT >> 20} MiB of copies"
            text = f"metadirectives nest past the limit of {limit}"
            raise reject("unsupported", text, unit.tokens.location(min(found)), "move the inner ones to a function")
        setting, edits, done = Setting(unit, lowered_pass), [], -1
        ends = _ends(unit.tokens, found)
        for index, directive in found.items():
            if index > done:
                choices, decision = _with_the_hosts_kernels(setting, index, directive)
                decisions.append(decision)
                done = ends[index] if index in ends else _governed_end(unit.tokens, index, choices)
                edits += _lower(setting, index, done, choices, index in ends)
        unit, depth = unit.edited(edits), depth + 1
    return unit, decisions


def _metadirectives(unit: Parsed) -> dict[int, Directive]:
    pragmas = unit.tokens.pragmas if "metadirective" in unit.text else ()
    directives = {index: unit.tokens.directive(index) for index in pragmas}
    return {index: found for index, found in directives.items() if found and found.name.endswith("metadirective")}


def _ends(tokens: Tokens, metadirectives: dict[int, Directive]) -> dict[int, int]:
    """The `end metadirective` of each `begin metadirective`."""
    ends, unfinished = {}, []
    for index, directive in metadirectives.items():
        if directive.name == "begin metadirective":
            unfinished.append(index)
        elif directive.name == "end metadirective":
            if not unfinished or tokens.enclosing[unfinished[-1]] != tokens.enclosing[index]:
                text = "'end metadirective' has no 'begin metadirective' in its block"
                raise reject("unbalanced-region", text, tokens.location(index))
            ends[unfinished.pop()] = index
    if unfinished:
        text = "'begin metadirective' has no 'end metadirective'"
        raise reject("unbalanced-region", text, tokens.location(unfinished[-1]))
    return ends


def _governs(choices: list[_Choice]) -> bool:
    return any(choice.directive and choice.directive.governs_statement for choice in choices)


def _governed_end(tokens: Tokens, index: int, choices: list[_Choice]) -> int:
    return statement_end(tokens, index + 1) if _governs(choices) else index


def _lower(setting: Setting, index: int, last: int, choices: list[_Choice], has_end: bool) -> list[Edit]:
    """`last` is the `end metadirective` if there is one, else the last token that a choice governs."""
    tokens, chosen = setting.unit.tokens, choices[0].directive
    if choices[0].condition:
        return [_chain(setting, index, last, choices, has_end)]
    edits = [tokens.replace(index, str(chosen or ""))]
    if has_end and _governs(choices) and not _is_one_statement(tokens, index, last):
        return [*edits, tokens.behind(index, "{"), tokens.replace(last, "}")]
    return [*edits, tokens.replace(last, _closing(chosen))] if has_end else edits


def _is_one_statement(tokens: Tokens, begin: int, end: int) -> bool:
    """Then it needs no braces, which a loop directive would not accept."""
    return begin + 1 < end and statement_end(tokens, begin + 1) == end - 1 and not starts_declaration(tokens, begin + 1)


def _closing(directive: Directive | None) -> str:
    if directive and directive.words[:1] == ("begin",):
        return f"#pragma omp end {directive.name.removeprefix('begin ')}"
    opens_range = directive and directive.name == "declare target" and not directive.clauses and not directive.argument
    return "#pragma omp end declare target" if opens_range else ""


def _launches(choices: list[_Choice]) -> bool:
    return any(choice.directive and choice.directive.words[0] == "target" for choice in choices)


def _with_the_hosts_kernels(setting: Setting, index: int, directive: Directive) -> tuple[list[_Choice], Decision]:
    """The host decides which kernels are launched, and a device pass must have them whatever it would choose."""
    own, decision = _choices(setting, index, directive)
    if setting.of_pass.context.target.is_host or setting.unit.constructs_at(index)[:1] == ("target",):
        return own, decision
    hosts, on_the_host = _choices(setting.as_on_the_host, index, directive)
    if _launches(own):
        return hosts, decision._replace(winner=on_the_host.winner)
    if not _launches(hosts):
        return own, decision
    on_host = setting.of_pass.run_time.on_host()
    return [_Choice(f"{on_host} && ({condition or 1})", chosen) for condition, chosen in hosts] + own, decision


def _choices(setting: Setting, index: int, directive: Directive) -> tuple[list[_Choice], Decision]:
    """In the order tried. The last has no condition."""
    location = setting.unit.tokens.location(index)
    fallbacks = directive.arguments("otherwise", "default")
    culprits = [clause.name for clause in directive.clauses if clause.name not in ("when", "otherwise", "default")]
    culprits += [directive.unparsed, directive.argument or "", *["otherwise" for _ in fallbacks[1:]]]
    if culprit := next(filter(None, culprits), ""):
        raise reject("bad-selector", f"unexpected '{culprit}' in a metadirective", location, _FORM)
    clauses = [_when(setting, text, location) for text in directive.arguments("when")]
    # Among equal scores, a written directive comes before an implied `nothing`.
    clauses.sort(key=lambda clause: not clause[1])
    options = [Option(selector, written) for selector, written in clauses]
    fallback = Option(None, "".join(fallbacks))
    ranking = setting.rank_at(index, [selector for selector, _ in clauses])
    choices, winner = [], fallback
    for ranked in tried(ranking):
        condition = setting.condition_at(index, ranked)
        if condition == "":
            winner = options[ranked.position]
            break
        if condition is not None:
            choices.append(_Choice(condition, _variant(options[ranked.position].text, location)))
    line, constructs = location._replace(column=1), setting.unit.constructs_at(index)
    decision = Decision(METADIRECTIVE, line, line, constructs, options, fallback, ranking, winner)
    return [*choices, _Choice("", _variant(winner.text, location))], decision


def _when(setting: Setting, text: str, location: Location) -> tuple[Selector, str]:
    selector, *written = split_outside_brackets(text, ":")
    if len(written) != 1:
        raise reject("bad-selector", "a 'when' clause needs one ':' behind its selector", location, _FORM)
    return setting.of_pass.reader.read(selector, location), written[0]


def _variant(written: str, location: Location) -> Directive | None:
    directive = parse_directive(f"#pragma omp {written}") if written not in ("", "nothing") else None
    if directive and not directive.is_known:
        # The compiler would drop an unknown pragma without a word.
        raise reject("bad-selector", f"'{written}' is not an OpenMP directive", location, _FORM)
    if directive and (directive.name.endswith("metadirective") or directive.name == "begin declare variant"):
        raise reject("bad-selector", f"a metadirective cannot choose '{directive.name}'", location)
    return directive


def _chain(setting: Setting, index: int, last: int, choices: list[_Choice], has_end: bool) -> Edit:
    """Each branch gets a copy of the statement."""
    tokens = setting.unit.tokens
    _check_chain(setting, index, last, choices)
    here = tokens.lines.at(tokens.starts[index])
    needs_braces = has_end and not _is_one_statement(tokens, index, last)
    start, end = tokens.end(index), tokens.starts[last] if has_end else tokens.end(last)
    label_ends = [tokens.end(label) - start for label in _own_labels(tokens, index, last)]
    branches = []
    for turn, (condition, directive) in enumerate(choices):
        statement = apply_edits(tokens.text[start:end], [Edit(at, at, f"_{turn}") for at in label_ends if turn])
        if needs_braces:
            statement = f"\n{{\n{here}\n{statement}\n}}"
        test = f"if ({condition}) " if condition else ""
        branches.append(f"{test}{{\n{here}\n{directive or ''}{statement}\n{here}\n}}")
    resume = tokens.lines.at(tokens.end(last))
    return Edit(tokens.starts[index], tokens.end(last), f"{{ {' else '.join(branches)} }}\n{resume}\n")


def _own_labels(tokens: Tokens, first: int, last: int) -> list[int]:
    """The tokens that define or jump to a label that a range both defines and jumps to."""
    words = tokens.words
    jumps = [index for index in range(first, last) if words[index - 1] == "goto"]
    names = {words[index] for index in jumps}
    named = (index for index in range(first, last) if words[index] in names and words[index + 1] == ":")
    definitions = [index for index in named if words[index - 1] not in ("?", "case")]
    defined = {words[index] for index in definitions}
    return definitions + [index for index in jumps if words[index] in defined]


def _check_chain(setting: Setting, index: int, last: int, choices: list[_Choice]) -> None:
    tokens, item = setting.unit.tokens, setting.unit.item_at(index)
    location = tokens.location(index)
    if not item or item.first == index:
        raise reject("unsupported", "a metadirective outside a function cannot have a run-time condition", location)
    if setting.unit.constructs_at(index) == ("target",) and any(
        choice.directive and choice.directive.words[0] == "teams" for choice in choices
    ):
        text = "a run-time condition cannot stand between 'target' and 'teams'"
        raise reject("unsupported", text, location, "let the metadirective choose 'target teams'")
    for found in range(index, last):
        is_constant = not {"const", "constexpr"}.isdisjoint(tokens.words[found - 1 : found + 2])
        if tokens.words[found] == "static" and not is_constant:
            text = "each branch of a run-time metadirective would get its own copy of this static variable"
            raise reject("unsupported", text, tokens.location(found), "declare it before the metadirective")
