"""`declare target` in a spelling that every compiler takes, and with no host version of a `nohost` function."""

from collections.abc import Iterator

from omppd.openmp.directive import Clause, Directive, split_outside_brackets
from omppd.openmp.model import Selector
from omppd.support.diagnostics import reject
from omppd.support.patterns import lazy_pattern
from omppd.support.text import Edit, c_string
from omppd.syntax.bodies.statements import statement_end
from omppd.syntax.heads import CONSTANT_WORDS, Head
from omppd.syntax.lexer import names_in
from omppd.syntax.outline import Item
from omppd.syntax.signatures import declarations_defined_by, signature
from omppd.syntax.unit import Parsed
from omppd.variants.mentions import listed_declarations
from omppd.variants.setting import Pass, Setting

_NOHOST = lazy_pattern(r"\n#pragma omp.*device_type\s*\(\s*nohost")
C_LIBRARY = """extern long omppd_write(int, const char *, __typeof__(sizeof 0)) __asm__("write");
extern void omppd_exit(int) __asm__("exit") __attribute__((noreturn));"""
_LISTS = ("to", "enter", "link", "local")
_CALLED_UNNAMED = {"begin", "end", "get"}  # by a range `for` or a structured binding


def _directives(unit: Parsed) -> Iterator[tuple[int, Directive]]:
    for index in unit.tokens.pragmas:
        directive = unit.tokens.directive(index)
        if directive and directive.model == "omp" and directive.name.endswith("declare target"):
            yield index, directive


def _lists(directive: Directive) -> list[str]:
    return [*filter(None, [directive.argument]), *directive.arguments(*_LISTS)]


def _ranges(unit: Parsed) -> dict[int, int]:
    """The end of each directive that begins a range."""
    ends, unfinished = {}, []
    for index, directive in _directives(unit):
        if directive.words[0] != "end" and not _lists(directive):
            unfinished.append(index)
        elif directive.words[0] == "end" and unfinished:
            ends[unfinished.pop()] = index
    return ends


def respelled(unit: Parsed, lowered_pass: Pass) -> Parsed:
    """`nohost` goes, since `without_host_versions` has obeyed it."""
    if unit.tokens.cxx and lowered_pass.context.compiler_vendor == "gnu":
        unit = _with_members_in_ranges(unit)
    tokens, edits, ends = unit.tokens, [], _ranges(unit)
    for index, directive in _directives(unit):
        if tokens.is_in_standard_header(index):
            continue
        kept = [clause for clause in directive.clauses if clause != Clause("device_type", "nohost")]
        if not lowered_pass.compiler_has_enter:
            kept = [clause._replace(name="to") if clause.name == "enter" else clause for clause in kept]
        older = directive._replace(clauses=tuple(kept))
        if not lowered_pass.compiler_has_begin_declare_target:
            if directive.arguments("indirect"):
                text = "this compiler cannot honour 'indirect'"
                raise reject("unsupported", text, tokens.location(index), "use GCC 14 or later, or Clang")
            if index in ends and directive.arguments("device_type") == ["host"]:
                edits += [tokens.replace(index, ""), tokens.replace(ends[index], "")]
                continue
            if directive.words[0] != "end" and not _lists(directive):
                others = tuple(clause for clause in kept if clause != Clause("device_type", "any"))
                older = older._replace(words=("declare", "target"), clauses=others)
        if older != directive:
            edits.append(tokens.replace(index, str(older)))
    return unit.edited(edits)


def _with_members_in_ranges(unit: Parsed) -> Parsed:
    """GCC takes no member function in a list. What this cannot place stays there, for GCC to reject."""
    tokens, edits, members = unit.tokens, [], set[Item]()
    for index, directive in _directives(unit):
        if directive.arguments("indirect") or directive.arguments("device_type") == ["host"]:
            continue
        clauses, found = [], set[Item]()
        for clause in directive.clauses:
            entries = split_outside_brackets(clause.argument or "", ",") if clause.name in ("to", "enter") else []
            named = {entry: member for entry in entries if (member := _member_named(unit, index, entry))}
            found.update(named.values())
            if not named:
                clauses.append(clause)
            elif others := [entry for entry in entries if entry not in named]:
                clauses.append(clause._replace(argument=", ".join(others)))
        if found:
            rest = directive._replace(clauses=tuple(clauses))
            edits.append(tokens.replace(index, str(rest) if _lists(rest) else ""))
            members |= found
    ordered = sorted(members, key=lambda item: item.first)
    edits += [tokens.behind(item.last, "#pragma omp end declare target") for item in ordered]
    edits += [tokens.before(item.first, "#pragma omp declare target") for item in ordered]
    return unit.edited(edits)


def _listed_items(unit: Parsed, pragma: int, entry: str) -> list[Item]:
    name = names_in(entry)[-1:]
    return [item for item in listed_declarations(unit, pragma, entry, unit.all_items) or () if [item.name] == name]


def _member_named(unit: Parsed, pragma: int, entry: str) -> Item | None:
    named = _listed_items(unit, pragma, entry)
    return named[0] if len(named) == 1 and named[0].owner and named[0].is_function else None


def has_nohost_on_the_host(unit: Parsed, lowered_pass: Pass) -> bool:
    return lowered_pass.context.target.is_host and _NOHOST.search(unit.text) is not None


def nohost_functions(unit: Parsed, lowered_pass: Pass) -> dict[Item, Selector | None]:
    """All their declarations, each with the region in which it stands."""
    setting = Setting(unit, lowered_pass)
    return {
        item: region
        for item in _with_other_declarations(unit, [item for item in marked_nohost(unit) if item.is_function])
        for region in [setting.region_at(item.start)]
        if not region or not any(trait.name == "kind" and "host" in trait.properties for trait in region)
    }


def without_host_versions(unit: Parsed, lowered_pass: Pass) -> Parsed:
    """A use on the host then fails to link. One in a kernel stops the program, if host fallback reaches it."""
    if not has_nohost_on_the_host(unit, lowered_pass):
        return unit
    marked, regions = marked_nohost(unit), nohost_functions(unit, lowered_pass)
    emptied = {item for item in regions if item.body >= 0 and not keeps_its_body(unit, item)}
    unnamed = _never_named(unit, [item for item, region in regions.items() if region is None], emptied)
    functions = [item for item in regions if item not in unnamed]
    in_device_code = mentioned_by_device_code(unit, marked, functions, emptied | unnamed)
    # ISO C wants a declaration in every unit.
    edits = [unit.tokens.blank(item.head, item.last, "struct omppd_nohost;") for item in unnamed]
    for item in functions:
        edits += _for_the_host(unit, item, item.name in in_device_code, is_variant=regions[item] is not None)
    edits += quiet_helpers(unit, emptied | unnamed)
    if any("omppd_write" in edit.replacement for edit in edits):
        edits.insert(0, unit.tokens.quietly_before(0, C_LIBRARY))
    return unit.edited(edits)


def keeps_its_body(unit: Parsed, function: Item) -> bool:
    """The compiler may need such a body to read the rest, or to make the host's copy of a variable."""
    head = Head(unit.tokens, function)
    is_needed = bool(function.specifiers & CONSTANT_WORDS) or head.has_deduced_result or head.is_old_style
    return is_needed or (function.body >= 0 and is_constructor_or_destructor(function))


def _never_named(unit: Parsed, functions: list[Item], emptied: set[Item]) -> set[Item]:
    """Those that the host's text can do without. Their parameters may have types that only devices declare."""
    tokens = unit.tokens
    free = {
        item
        for item in functions
        if not (item.owner or item.is_qualified or item.is_operator or item.members)
        and item.first == item.head
        and item.declares == {item.name}
    }
    gaps = sorted([(item.name_at, item.name_at) for item in free] + [(item.body, item.last) for item in emptied])
    named, start = set(_CALLED_UNNAMED), 0
    for first, last in [*gaps, (tokens.count, tokens.count)]:
        named |= tokens.mentions(start, first - 1)
        start = last + 1
    # Those who import a module may name them.
    return set() if "export" in named else {item for item in free if item.name not in named}


def quiet_helpers(unit: Parsed, lost: set[Item]) -> list[Edit]:
    """A static function or variable is not unused just because the host has lost the code that uses it."""
    used = {name for item in lost for name in unit.tokens.mentions(item.head, item.last)}
    private = (item for item in unit.items if item.name in used and ("static" in item.specifiers or "" in item.scope))
    return [edit for item in private if item not in lost for edit in unit.tokens.quietened(item.name_at)]


def marked_nohost(unit: Parsed) -> list[Item]:
    ends, directives = _ranges(unit), dict(_directives(unit))
    nohost = {index for index, directive in directives.items() if directive.arguments("device_type") == ["nohost"]}
    listed = {
        item
        for index in nohost
        for entries in _lists(directives[index])
        for entry in split_outside_brackets(entries, ",")
        for item in _listed_items(unit, index, entry)
    }
    return [
        item
        for item in unit.all_items
        if max((begin for begin, end in ends.items() if begin < item.head < end), default=-1) in nohost
        or item in listed
    ]


def _with_other_declarations(unit: Parsed, functions: list[Item]) -> Iterator[Item]:
    tokens, names = unit.tokens, {item.name for item in functions}
    for item in unit.all_items:
        if not item.is_function or item.name not in names:
            continue
        namesakes = [other for other in functions if other.name == item.name]
        is_redeclared = not tokens.cxx or any(signature(tokens, item) == signature(tokens, each) for each in namesakes)
        if is_redeclared or (item.is_qualified and declarations_defined_by(unit, item, namesakes)):
            yield item


def mentioned_by_device_code(unit: Parsed, marked: list[Item], functions: list[Item], lost: set[Item]) -> set[str]:
    """By what the host's pass has although it is for devices, and by all that this reaches.

    That is the kernels, the `nohost` variables, the bodies that `nohost` functions keep, and virtual tables.
    A name too many only turns an error at the link into one at run time.
    """
    tokens = unit.tokens
    directives = [(index, found) for index in tokens.pragmas if (found := tokens.directive(index))]
    stretches = [(index, statement_end(tokens, index)) for index, found in directives if found.is_kernel]
    stretches += [
        (item.start, item.last) for item in marked if item.declares and not (item.is_function or item.members)
    ]
    stretches += [(item.start, item.last) for item in functions if item.body >= 0 and item not in lost]
    mentioned = {word for first, last in stretches for word in tokens.mentions(first, last)}
    if stretches:
        mentioned |= _CALLED_UNNAMED
        mentioned.update(item.name for item in unit.all_items if item.is_operator or "~" in item.specifiers)
        reductions = (index for index, found in directives if found.name == "declare reduction")
        mentioned.update(word for index in reductions for word in tokens.mentions(index, index))
    virtual = {item.name for item in unit.all_items if "virtual" in item.specifiers}
    mentioned.update(item.name for item in functions if item.owner and item.name in virtual)
    return reached_from(unit, mentioned, lost)


def reached_from(unit: Parsed, names: set[str], lost: set[Item]) -> set[str]:
    """Those names, and all that their declarations mention in turn, outside the bodies that are lost."""
    tokens, mentioned = unit.tokens, set(names)
    pending = {item for item in unit.all_items if item.body >= 0 or not tokens.is_in_standard_header(item.start)}
    while reached := {item for item in pending if not mentioned.isdisjoint(_names_that_reach(item))}:
        pending -= reached
        for item in reached:
            last = item.members[0].first if item.members else item.head_stop if item in lost else item.last
            mentioned |= tokens.mentions(item.start, last)
    return mentioned


def _names_that_reach(item: Item) -> list[str]:
    """Making an object runs the initializers of its members."""
    if item.is_function:
        return [item.name]
    return [*item.declares, *(item.scope[-1:] if item.owner else ())]


def _for_the_host(unit: Parsed, item: Item, is_in_device_code: bool, is_variant: bool) -> list[Edit]:
    tokens, head = unit.tokens, Head(unit.tokens, item)
    if keeps_its_body(unit, item):
        return []
    is_private = ("static" in item.specifiers and not item.owner) or "" in item.scope or is_variant
    is_made_on_use = is_private or item.is_template or head.is_template or (item.is_inline and item.body >= 0)
    if item.body < 0:
        return _for_another_units(unit, item) if is_in_device_code and not is_made_on_use else []
    opening = item.body - 1 if tokens.cxx and tokens.words[item.body - 1] == "try" else item.body
    if not is_made_on_use and not is_in_device_code:
        return [tokens.blank(item.first, item.last) if item.is_qualified else tokens.blank(opening, item.last, ";")]
    storage = "__attribute__((unused))" if is_made_on_use else "__attribute__((weak))"
    if is_made_on_use and not item.is_inline:
        storage += " __inline__"
    parameters = [edit for found in head.parameters if found.name >= 0 for edit in tokens.quietened(found.name)]
    body = tokens.quietly_before(opening, stopping(item) if is_in_device_code else failing_to_link(item))
    return [tokens.before(item.start, storage), *parameters, body, tokens.blank(opening, item.last)]


def _for_another_units(unit: Parsed, item: Item) -> list[Edit]:
    """The unit that defines it cannot know that a kernel here may need something to call on the host."""
    tokens, head = unit.tokens, Head(unit.tokens, item)
    namesakes = [other for other in unit.all_items if other.name == item.name and other.is_function]
    own = [other for other in namesakes if not tokens.cxx or signature(tokens, other) == signature(tokens, item)]
    qualified = (other for other in namesakes if other.is_qualified)
    is_defined = any(other.body >= 0 for other in own) or any(
        item in declarations_defined_by(unit, other, [each for each in namesakes if not each.is_qualified])
        for other in qualified
    )
    is_a_librarys = tokens.is_in_standard_header(item.start) or item.name in tokens.standard_functions
    if is_defined or is_a_librarys or item is not own[-1] or "=" in tokens.words[head.end : item.last]:
        return []
    if is_constructor_or_destructor(item):
        return [tokens.before(item.start, "__attribute__((weak))")]
    if item.owner:
        parameters = [edit for found in head.parameters if found.name >= 0 for edit in tokens.quietened(found.name)]
        return [*parameters, tokens.quietly_before(item.last, stopping(item)), tokens.replace(item.last, "")]
    definition = head.copy().stored('extern "C"' if '"C"' in item.specifiers else "").with_defaults({})
    return [
        tokens.declare_behind(
            item.last, f"{definition.insert(item.start, '__attribute__((weak))').text} {stopping(item)}"
        )
    ]


def is_constructor_or_destructor(item: Item) -> bool:
    return bool(item.owner) and item.name == item.scope[-1]


def stopping(function: Item) -> str:
    name = "::".join([*filter(None, function.scope), function.name])
    text = f"omppd: a kernel ran on the host and called '{name}', which is device_type(nohost)\n"
    return f"{{ omppd_write(2, {c_string(text)}, {len(text.encode())}); omppd_exit(1); }}"


def failing_to_link(function: Item) -> str:
    missing = f"{function.name if function.name.isidentifier() else 'operator'}_has_no_host_version"
    return f'{{ extern void {missing}(void) __asm__("{missing}"); {missing}(); __builtin_trap(); }}'
