"""Each metadirective replaced by the directive that it chooses, or by a chain of `if`s when the run decides."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from omppd.openmp.directive import Clause, Directive, parse_directive, split_outside_brackets
from omppd.openmp.model import Selector
from omppd.openmp.scoring import Ranked, open_condition, open_score, tried
from omppd.support.diagnostics import Location, reject
from omppd.support.text import Edit, Marker, apply_edits
from omppd.syntax.bodies.scopes import local_at
from omppd.syntax.bodies.statements import statement_end
from omppd.syntax.declarators import starts_declaration
from omppd.syntax.lexer import names_in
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
    is_constant: bool = False


def lower_metadirectives(unit: Parsed, lowered_pass: Pass) -> tuple[Parsed, list[Decision]]:
    """Outermost first, since a choice changes the constructs around the metadirectives inside it."""
    size_limit, depth = 8 * len(unit.text) + GROWTH_LIMIT, 0
    decisions = []
    while found := metadirectives_of(unit):
        if depth == NESTING_LIMIT or len(unit.text) > size_limit:
            limit = f"{NESTING_LIMIT} levels" if depth == NESTING_LIMIT else f"{GROWTH_LIMIT >> 20} MiB of copies"
            text = f"metadirectives nest past the limit of {limit}"
            raise reject("unsupported", text, unit.tokens.location(min(found)), "move the inner ones to a function")
        setting, edits, done = Setting(unit, lowered_pass), [], -1
        ends, left_unused = _ends(unit.tokens, found), set[int]()
        for index, directive in found.items():
            if index > done:
                choices, decision = _with_the_hosts_kernels(setting, index, directive)
                decisions.append(decision)
                if hoisted := _hoisted(setting, index, directive):
                    edits.append(hoisted[0])
                    done = hoisted[1]
                    continue
                done = ends[index] if index in ends else _governed_end(unit.tokens, index, choices)
                edits += _lower(setting, index, done, choices, index in ends)
                left_unused |= _locals_of_rejected(unit, index, decision, choices)
        edits += [edit for name in sorted(left_unused) for edit in unit.tokens.quietened(name)]
        unit, depth = unit.edited(edits), depth + 1
    return unit, decisions


def _locals_of_rejected(unit: Parsed, index: int, decision: Decision, choices: list[_Choice]) -> set[int]:
    """Where the locals are declared that only the directives which were not chosen name. They are not unused."""

    def named(directives: Iterable[Directive | None]) -> set[str]:
        clauses = (clause for directive in directives if directive for clause in directive.clauses)
        return {name for clause in clauses for name in names_in(clause.argument or "")}

    written = (parse_directive(f"#pragma omp {option.text}") for option in (*decision.options, decision.fallback))
    lost = named(written) - named(choice.directive for choice in choices)
    declarations = {name: first for name in lost if (first := local_at(unit, index, name))}
    return {unit.tokens.places_in(name, first, index)[0] for name, first in declarations.items()}


def metadirectives_of(unit: Parsed) -> dict[int, Directive]:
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
    if choices[0].condition and not setting.of_pass.has_compiler and _needs_constant(setting, index, last):
        choices, chosen = choices[-1:], choices[-1].directive
    if choices[0].condition:
        return [_chain(setting, index, last, choices, has_end)]
    edits = [tokens.replace(index, str(chosen or ""))]
    if has_end and _governs(choices) and not _is_one_statement(tokens, index, last):
        return [*edits, tokens.behind(index, "{"), tokens.replace(last, "}")]
    return [*edits, tokens.replace(last, _closing(chosen))] if has_end else edits


def _needs_constant(setting: Setting, index: int, last: int) -> bool:
    """Only a compiler can say that the condition is none, so without one this is no fault."""
    item = setting.unit.item_at(index)
    return not item or item.first == index or "static" in setting.unit.tokens.words[index:last]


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
    return [_Choice(f"{on_host} && ({condition or 1})", chosen) for condition, chosen, _ in hosts] + own, decision


def _choices(setting: Setting, index: int, directive: Directive) -> tuple[list[_Choice], Decision]:
    """In the order tried. The last has no condition."""
    location = setting.unit.tokens.location(index)
    fallbacks = directive.arguments("otherwise", "default")
    culprits = [clause.name for clause in directive.clauses if clause.name not in ("when", "otherwise", "default")]
    culprits += [directive.unparsed, directive.argument or "", *["otherwise" for _ in fallbacks[1:]]]
    if culprit := next(filter(None, culprits), ""):
        raise reject("bad-selector", f"unexpected '{culprit}' in a metadirective", location, _FORM)
    clauses = when_clauses(setting, index, directive)
    # Among equal scores, a written directive comes before an implied `nothing`.
    clauses.sort(key=lambda clause: not clause[1])
    options = [Option(selector, written) for selector, written in clauses]
    fallback = Option(None, "".join(fallbacks))
    ranking = _ranking(setting, index, [setting.settled(selector, index) for selector, _ in clauses])
    choices, winner = [], fallback
    for ranked in tried(ranking):
        condition = setting.condition_at(index, ranked)
        if condition == "":
            winner = options[ranked.position]
            break
        if condition is not None:
            chosen = _variant(options[ranked.position].text, location)
            choices.append(_Choice(condition, chosen, ranked.match.is_constant))
    line, constructs = location._replace(column=1), setting.unit.constructs_at(index)
    decision = Decision(METADIRECTIVE, line, line, constructs, options, fallback, ranking, winner)
    return [*choices, _Choice("", _variant(winner.text, location))], decision


def _ranking(setting: Setting, index: int, selectors: Sequence[Selector]) -> list[Ranked]:
    def is_constant(selector: Selector) -> bool:
        is_known = not open_condition(selector) or setting.varies_by_instance(index, selector.condition)
        scores = (trait.score for trait in selector if open_score(Selector([trait])))
        are_known = all(setting.varies_by_instance(index, score) for score in scores)
        return is_known and are_known and not selector.in_set("target_device")

    ranking, are_compared = [], any(map(open_score, selectors))
    for entry in setting.rank_at(index, selectors):
        involved = selectors if are_compared else [selectors[entry.position]]
        ranking.append(entry._replace(match=entry.match._replace(is_constant=all(map(is_constant, involved)))))
    return ranking


def when_clauses(setting: Setting, index: int, directive: Directive) -> list[tuple[Selector, str]]:
    """Each one's selector, and the directive that it gives."""
    return [_when(setting, text, setting.unit.tokens.location(index)) for text in directive.arguments("when")]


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
    branches = []
    for turn, (condition, directive, is_constant) in enumerate(choices):
        statement = _copy(tokens, start, end, _relabelled(tokens, index, last, turn))
        if needs_braces:
            statement = f"\n{{\n{here}\n{statement}\n}}"
        test = _test(here, condition, is_constant) if condition else ""
        branches.append(f"{test}{{\n{here}\n{_in_branch(directive, choices)}{statement}\n{here}\n}}")
    resume = tokens.lines.at(tokens.end(last))
    return Edit(tokens.starts[index], tokens.end(last), f"{{ {' else '.join(branches)} }}\n{resume}\n")


def _test(here: Marker, condition: str, is_constant: bool) -> str:
    # In a system header, compilers take `if constexpr` from C++11 on.
    constant = f"\n{here._replace(system=True)}\nconstexpr\n{here}\n" if is_constant else ""
    return f"if {constant}({condition}) "


def _in_branch(directive: Directive | None, choices: list[_Choice]) -> str:
    """Compilers obey `error` as they read a template, in a discarded branch too."""
    if not directive or directive.name != "error" or not all(choice.is_constant for choice in choices[:-1]):
        return str(directive or "")
    if "execution" in directive.arguments("at") or "warning" in directive.arguments("severity"):
        return str(directive)
    message = "".join(directive.arguments("message")) or '"omp error"'
    return f"static_assert(({choices[0].condition}) && false, {message});"


def _copy(tokens: Tokens, start: int, end: int, edits: list[Edit]) -> str:
    """The text between two offsets, with edits that are placed in the whole."""
    moved = [Edit(edit.start - start, edit.end - start, edit.replacement) for edit in edits]
    return apply_edits(tokens.text[start:end], moved)


def _relabelled(tokens: Tokens, first: int, last: int, turn: int) -> list[Edit]:
    if not turn:
        return []
    return [Edit(tokens.end(label), tokens.end(label), f"_{turn}") for label in _own_labels(tokens, first, last)]


def _hoisted(setting: Setting, index: int, directive: Directive) -> tuple[Edit, int] | None:
    """If one of its conditions must be tested ahead of an outer directive: the edit, and the last token of that."""
    tokens, clauses = setting.unit.tokens, when_clauses(setting, index, directive)
    condition = next(filter(None, (open_condition(setting.settled(found, index)) for found, _ in clauses)), "")
    if not condition:
        return None
    from omppd.variants.directives.hoisting import anchor_of, asking_kernel, evaluated_once, may_stand_in_nest

    written = [*(text for _, text in clauses), *directive.arguments("otherwise", "default")]
    is_constant = setting.varies_by_instance(index, condition)
    anchor = anchor_of(tokens, index, any(text.startswith("teams") for text in written), is_constant)
    outer = tokens.directive(anchor)
    if anchor == index or not outer:
        return None
    last, here = statement_end(tokens, anchor), tokens.lines.at(tokens.starts[anchor])
    preparation, test = "", condition
    if is_constant and outer.is_kernel and setting.of_pass.may_differ_by_target(condition):
        # The device's value counts, and the host must launch the kernel that goes with it.
        is_constant = False
    if not is_constant:
        _check_static_variables(tokens, anchor, last)
    if not is_constant and outer.is_kernel:
        (declarations, outer), test = evaluated_once(outer), "omppd_holds"
        asking = asking_kernel(outer, condition, test)
        preparation = f"int {test} = 0; {declarations}\n{here}\n{asking}\n{here}\n{test} = ({condition}) ? 1 : 0;"
    others = [clause for clause in directive.clauses if clause.name != "when"]
    branches = []
    for turn, value in enumerate(("1", "0")):
        decided = [
            (each.with_condition(value) if each.condition == condition else each, text) for each, text in clauses
        ]
        inner = directive._replace(clauses=(*(Clause("when", f"{each}: {text}") for each, text in decided), *others))
        chosen = _choices(setting, index, inner)[0]
        is_in_nest = "for" in tokens.words[anchor:index] or outer.governs_loop
        if (
            setting.varies_by_instance(index, condition)
            and is_in_nest
            and len(chosen) == 1
            and not may_stand_in_nest(chosen[0].directive)
        ):
            # Compilers check a nest as they read a template, in a discarded branch too.
            branches.append(f'{{ static_assert(({condition}) && false, "this choice cannot stand in a loop nest"); }}')
            continue
        edits = [tokens.replace(anchor, str(outer)), tokens.replace(index, str(inner))]
        edits += _relabelled(tokens, anchor, last, turn)
        branches.append(f"{{\n{here}\n{_copy(tokens, tokens.starts[anchor], tokens.end(last), edits)}\n{here}\n}}")
    code = f"{{ {preparation} {_test(here, test, is_constant)}{' else '.join(branches)} }}"
    return Edit(tokens.starts[anchor], tokens.end(last), f"{code}\n{tokens.lines.at(tokens.end(last))}\n"), last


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
        text = "this choice needs a test, which cannot stand between 'target' and 'teams'"
        raise reject("unsupported", text, location, "let the metadirective choose 'target teams'")
    if not all(choice.is_constant for choice in choices[:-1]):
        _check_static_variables(tokens, index, last)


def _check_static_variables(tokens: Tokens, first: int, last: int) -> None:
    for found in range(first, last):
        is_constant = not {"const", "constexpr"}.isdisjoint(tokens.words[found - 1 : found + 2])
        if tokens.words[found] == "static" and not is_constant:
            text = "each branch of a run-time metadirective would get its own copy of this static variable"
            raise reject("unsupported", text, tokens.location(found), "declare it before the metadirective")
