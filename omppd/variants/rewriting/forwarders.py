"""Generated functions that have a base's parameters and pass each call on.

    #pragma omp declare variant(fast) match(user={condition(n > 8)})
    int solve(Grid &, int n);

gives

    static inline int NAME(Grid &omppd_0, int n) { return (n > 8) ? fast(omppd_0, n) : (solve)(omppd_0, n); }
"""

from collections.abc import Callable

from omppd.openmp.expression import free_names, with_names
from omppd.syntax.heads import CONSTANT_WORDS, Copy, Head, ParameterTokens
from omppd.syntax.outline import Item
from omppd.syntax.signatures import is_scalar, signature
from omppd.syntax.tokens import Tokens
from omppd.syntax.unit import Parsed
from omppd.variants.choices import Chain, Choice
from omppd.variants.families import generated_name
from omppd.variants.overloads import Overload, instantiations_of_class
from omppd.variants.rewriting.editor import UNUSED, Editor
from omppd.variants.rewriting.interfaces import is_in_interface

_LOCAL = "static __inline__"
_OWNERS = frozenset("vector deque list map set unordered_map unordered_set string unique_ptr shared_ptr".split())
# Whether a type is one of those. It goes by the compiler's spelling, since their headers may come later or never.
_OWNER_TEST = """extern "C++" {{
template <class T> constexpr const char *{name}_spelled() {{ return __PRETTY_FUNCTION__; }}
constexpr bool {name}_starts(const char *text, const char *start) {{
  return !*start || (*text == *start && {name}_starts(text + 1, start + 1));
}}
constexpr bool {name}_is_listed(const char *text) {{
  return {name}_starts(text, "__") ? {name}_starts(text, "__cxx11::") && {name}_is_listed(text + 9) : {listed};
}}
constexpr bool {name}_fits(const char *text) {{
  return {name}_starts(text, "std::") && {name}_is_listed(text + 5) && text[__builtin_strlen(text) - 2] == '>';
}}
template <class T> constexpr bool {name}() {{
  return {name}_fits({name}_spelled<T>() + __builtin_strlen({name}_spelled<int>()) - (sizeof "int]" - 1));
}}
}}"""
# No template argument that is meant for a namesake fits it.
_OWN_TEMPLATE = "template <decltype(nullptr) = nullptr> "
_MOVED = '"omppd cannot reach a variant here without moving an argument again; pass it by reference [unsupported]"'


def model_of(tokens: Tokens, overload: Overload) -> Head:
    """The declaration whose head a forwarder gets. A directive's condition may use the parameters' names."""
    with_directive = {variant.item for variant in overload.variants if variant.is_plain}

    def fitness(head: Head) -> tuple[bool, ...]:
        # Only a prototype may have `int list[*]`.
        is_definable = head.has_fixed_parameters and "[ * ]" not in tokens.spelling(head.item.start, head.end)
        return is_definable, head.item in overload.bases, head.item in with_directive

    return max((Head(tokens, item) for item in overload.items), key=fitness)


def can_forward(tokens: Tokens, overload: Overload) -> bool:
    return model_of(tokens, overload).has_fixed_parameters


def may_move_argument(unit: Parsed, overload: Overload) -> bool:
    """Whether a parameter may be a class that is passed by value, which a forwarder would move once more."""
    tokens = unit.tokens
    if not tokens.cxx:
        return False
    for parameter in model_of(tokens, overload).parameters:
        words = [tokens.words[index] for index in range(parameter.first, parameter.default) if index != parameter.name]
        declarator = words[len(words) - words[::-1].index(">") :] if ">" in words else words
        is_indirect = not {"*", "&", "&&", "["}.isdisjoint(declarator)
        if not is_indirect and not is_scalar(unit, words):
            return True
    return False


def _is_standard_owner(tokens: Tokens, parameter: ParameterTokens) -> bool:
    """Its move hands over a pointer and runs no code of the program's."""
    words = [word for word in tokens.words[parameter.first : parameter.default] if word != "const"]
    return words[:2] == ["std", "::"] and words[2] in _OWNERS and "::" not in words[3:][-2:]


def storage_of(tokens: Tokens, overload: Overload) -> str:
    """A forwarder is `static` where it can be, since the variants that it calls may be."""
    model = model_of(tokens, overload)
    constant = tokens.joined(model.specifiers(CONSTANT_WORDS))
    if overload.is_member:
        return f"{tokens.joined(model.specifiers(['static']))} {constant}"
    if overload.is_befriended or model.item.is_specialization or is_in_interface(tokens, overload):
        return f"__inline__ {constant}"
    return f"{_LOCAL} {constant} {UNUSED}"


def on_demand(unit: Parsed, member: Item) -> str:
    """What a member that omppd adds beside this one must start with, so that each unit instantiates it for itself.

    `extern template` would leave it to a unit that may lack it, but does not reach a member template.
    """
    return _OWN_TEMPLATE if instantiations_of_class(unit, member) else ""


def names_parameter(tokens: Tokens, item: Item, test: str) -> bool:
    head = Head(tokens, item)
    names = {tokens.words[found.name] for found in (*head.template_parameters, *head.parameters) if found.name >= 0}
    return not names.isdisjoint(free_names(test))


def _known(test: str) -> str:
    """A constant: whether the compiler knows that a test holds.

    The test itself need not be one. GCC knows that `x > 1 && false` fails, and yet will not evaluate it.
    """
    return f"__builtin_constant_p(({test}) ? 1 : *(volatile int *)0)"


class Forwarders:
    """Those of one function."""

    def __init__(
        self, editor: Editor, overload: Overload, callee_of: Callable[[Choice], str], checks_moves: bool = True
    ) -> None:
        self._checks_moves = checks_moves and may_move_argument(editor.unit, overload)
        self._editor = editor
        self._tokens = editor.tokens
        self._overload = overload
        self._callee_of = callee_of
        self._callees = {callee_of(Choice(None)).strip(), *(variant.name for variant in overload.variants)}
        self._model = model_of(editor.tokens, overload)
        self._tests: set[str] = set()
        self._owner_tests: set[str] = set()

    def test_name(self, choice: Choice) -> str:
        assert choice.variant
        return generated_name("condition", choice.variant.name, choice.test, self._overload.items[0].name_at)

    def test_anywhere(self, choice: Choice) -> str:
        """A call of a function that makes the test where its variant stands, and so where no local hides its names."""
        assert choice.variant
        name = self.test_name(choice)
        if name not in self._tests:
            self._tests.add(name)
            storage = on_demand(self._editor.unit, choice.variant.item) if self._overload.is_member else _LOCAL
            code = f"{storage} {UNUSED} int {name}(void) {{ return !!({choice.test}); }}"
            self._editor.declare_before(choice.variant.item, code)
        return f"{name}()"

    def _test_inside(self, copy: Copy, choice: Choice) -> str:
        variant, tokens = choice.variant, self._tokens
        if not variant:
            return choice.test
        if not variant.is_plain:
            return self.test_anywhere(choice) if names_parameter(tokens, self._model.item, choice.test) else choice.test
        # Each declaration has names of its own for the parameters.
        own, model = Head(tokens, variant.item), self._model
        pairs = [
            *zip(own.template_parameters, model.template_parameters, strict=False),
            *zip(own.parameters, model.parameters, strict=False),
        ]
        used = [(tokens.words[mine.name], theirs) for mine, theirs in pairs if mine.name >= 0]
        return with_names(choice.test, {name: self._name_of(model, copy, theirs)[0] for name, theirs in used})

    def define(self, chain: Chain, name: str, attributes: str = "", enclosed: Callable[[str], str] = str) -> None:
        """It stands behind all that it calls. Outside a class, its declarations come earlier and have the defaults."""
        overload, tokens = self._overload, self._tokens
        copy = self._editor.copy(self._model.item).stored(f"{attributes} {storage_of(tokens, overload)}")
        copy.named(name)
        place = self._model.item if overload.is_member else overload.items[-1]
        if not overload.is_member:
            copy.with_defaults({}).without(self._model.specifiers(["friend"]))
            copy.insert(self._model.item.start, "friend" if place.owner else "")
        # A front must overload as its base did, and is the same in every unit.
        is_added = name != overload.name and not self._model.is_template
        start = on_demand(self._editor.unit, place) if is_added else ""
        self._editor.declare_behind(place, enclosed(start + self._with_body(self._model, copy, chain)))

    def keep_specialization(self, item: Item, base_name: str, attributes: str) -> None:
        """No variant was declared for an explicit specialisation, so its calls still get it."""
        head = Head(self._tokens, item)
        storage = f"{attributes} __inline__ {self._tokens.joined(head.specifiers(CONSTANT_WORDS))}"
        self._editor.declare_before(item, f"{self._editor.copy(item).stored(storage).text};")
        if item.body >= 0 or not self._is_defined_later(item):
            copy = self._editor.copy(item).stored(storage)
            arguments = self._tokens.joined(range(head.name.stop, item.parameters))
            call = f"({base_name}{arguments})({', '.join(self._arguments(head, copy))})"
            self._editor.declare_behind(item, self._definition(head, copy, f"return {call};"))

    def _is_defined_later(self, item: Item) -> bool:
        later = (other for other in self._overload.sequels if other.first > item.first)
        return any(signature(self._tokens, other) == signature(self._tokens, item) for other in later)

    def _with_body(self, head: Head, copy: Copy, chain: Chain) -> str:
        *tested, (_, last) = [(self._test_inside(copy, each), self._call(head, copy, each)) for each in chain]
        # A condition that reads an argument needs it made before the callee is known, so that move cannot be avoided.
        arguments = {self._name_of(head, copy, found)[0] for found in head.parameters}
        may_move = any(arguments & free_names(test) for test, _ in tested)
        if not self._may_be_decided_by_instance(head, chain):
            branches = "".join(f"({test}) ? {call} : " for test, call in tested)
            return self._definition(head, copy, f"return {branches}{last};", may_move)
        body = f"return {last};"
        for test, call in reversed(tested):
            # What a constant rejects is not instantiated.
            at_run_time = f"if constexpr (!{_known(f'!({test})')}) {{ if ({test}) return {call}; }}"
            body = f"if constexpr ({_known(test)}) return {call}; else {{ {at_run_time} {body} }}"
        return self._definition(head, copy, body, may_move)

    def _may_be_decided_by_instance(self, head: Head, chain: Chain) -> bool:
        """A `constexpr` function keeps to one statement, as C++11 asks."""
        if not head.item.is_template or head.specifiers(CONSTANT_WORDS):
            return False
        tokens, owner = self._tokens, head.item.owner
        heads = [Head(tokens, item) for item in (*self._overload.items, *filter(None, [owner]))]
        names = {tokens.words[found.name] for each in heads for found in each.template_parameters if found.name >= 0}
        names |= {"sizeof", "decltype"}
        return any(names & free_names(choice.test) for choice in chain)

    def _call(self, head: Head, copy: Copy, choice: Choice) -> str:
        callee = self._callee_of(choice) + self._template_arguments(head, copy, choice)
        arguments = self._arguments(head, copy)
        for position in choice.device_pointers:
            arguments[position] = self._converted(head, copy, position, choice)
        if head.parameters and self._tokens.words[head.parameters[0].first] == "this":
            this = arguments.pop(0)
        elif "&&" in head.member_qualifiers:
            this = f"static_cast<{' '.join(head.member_qualifiers[:-1])} {head.item.scope[-1]} &&>(*this)"
        elif self._is_found_by_scope(choice):
            # The brackets keep out namesakes in the arguments' namespaces, such as `std::sort`.
            return f"({callee})({', '.join(arguments)})"
        else:
            return f"{callee}({', '.join(arguments)})"
        return f"{this}.{'template ' if '<' in callee else ''}{callee}({', '.join(arguments)})"

    def _is_found_by_scope(self, choice: Choice) -> bool:
        """A mere friend is found by its arguments, and the specification looks up a directive's variant by them too."""
        variant, overload = choice.variant, self._overload
        if not self._tokens.cxx or (variant and variant.is_plain and not variant.is_clone):
            return False
        declarations = [variant.item] if variant else overload.bases or overload.items[:1]
        return any(not item.owner for item in declarations)

    def _converted(self, head: Head, copy: Copy, position: int, choice: Choice) -> str:
        """The device's address for one of the `device_pointers`."""
        parameter = head.parameters[position]
        name = self._name_of(head, copy, parameter)[0]
        pointer = f"__typeof__(1 ? {name} : 0)"
        address = f"({pointer}){choice.converter(position)}({name})"
        if not self._tokens.cxx:
            # C would take a number for an address.
            text = f"\"'need_device_ptr' lists '{name}', which is no pointer [bad-selector]\""
            check = f"_Static_assert(__builtin_classify_type({name}) == __builtin_classify_type((void *)0), {text});"
            return f"__extension__ ({{ {check} {address}; }})"
        if "&&" in self._tokens.words[parameter.first : parameter.default]:
            return address
        # A reference to a pointer binds to this temporary, so the caller's pointer stays the host's.
        return f"const_cast<{pointer} &>(static_cast<{pointer} const &>({address}))"

    def _definition(self, head: Head, copy: Copy, body: str, may_move: bool = False) -> str:
        checked = head.parameters if self._checks_moves and not may_move else []
        checks = [self._move_check(head, copy, each) for each in checked if not _is_standard_owner(self._tokens, each)]
        return f"{copy.text} {{ {' '.join(checks)} {body} }}"

    def _move_check(self, head: Head, copy: Copy, parameter: ParameterTokens) -> str:
        name, pack = self._name_of(head, copy, parameter)
        is_trivial = f"__is_trivially_constructible(decltype({name}), decltype({name}) &&)"
        is_unnoticed = f"({is_trivial} || {self._owner_test(head.item)}<decltype({name})>())"
        return f"static_assert({f'(... && {is_unnoticed})' if pack else is_unnoticed}, {_MOVED});"

    def _owner_test(self, item: Item) -> str:
        """For a parameter whose type the tokens do not show, as a template's or an alias."""
        name = generated_name("is_owner", item.name, signature(self._tokens, item), self._tokens.location(item.name_at))
        if name not in self._owner_tests:
            self._owner_tests.add(name)
            listed = " || ".join(f'{name}_starts(text, "{owner}<")' for owner in sorted({*_OWNERS, "basic_string"}))
            while item.owner:
                item = item.owner
            self._editor.declare_before(item, _OWNER_TEST.format(name=name, listed=listed))
        return name

    def _name_of(self, head: Head, copy: Copy, parameter: ParameterTokens) -> tuple[str, str]:
        """Its name, which the copy is given if it has none, and `...` for a pack."""
        words = self._tokens.words
        place = parameter.name if parameter.name >= 0 else head.place_for_name(parameter)
        name = f"omppd_{parameter.first - head.item.head}"
        if parameter.name < 0:
            copy.name_parameter(place, name)
        elif words[place] in self._callees:
            # It would hide that function.
            copy.without([place]).name_parameter(place, name)
        else:
            name = words[place]
        return name, "..." if words[place - 1] == "..." else ""

    def _arguments(self, head: Head, copy: Copy) -> list[str]:
        named = [self._name_of(head, copy, parameter) for parameter in head.parameters]
        if not self._tokens.cxx or self._editor.unit.dialect.is_cxx98:
            return [name for name, _ in named]
        return [f"static_cast<decltype({name}) &&>({name}){pack}" for name, pack in named]

    def _template_arguments(self, head: Head, copy: Copy, choice: Choice) -> str:
        """Those behind a pack cannot be given, and are deduced again."""
        if head.item.is_specialization:
            return self._tokens.joined(range(head.name.stop, head.item.parameters))
        # Only its arguments can find a friend, and before C++20 only if the call has no `<`.
        is_hidden = all(item.owner and "friend" in item.specifiers for item in self._overload.items)
        if is_hidden and not self._without_deducible(head, head.template_parameters):
            return ""
        is_plain = choice.variant is not None and choice.variant.is_plain
        passed = self._undeduced(head, self._callee_of(choice)) if is_plain else head.template_parameters
        arguments = []
        for parameter in passed:
            arguments.append("".join(self._name_of(head, copy, parameter)))
            if arguments[-1].endswith("..."):
                break
        return f"<{', '.join(arguments)}>" if arguments else ""

    def _undeduced(self, head: Head, variant: str) -> list[ParameterTokens]:
        """The template parameters to pass to a template that a directive names with no arguments. It may have others
        than its base, so it is left to deduce all that it can.
        """
        name = variant.rpartition(":")[2].strip()
        named = [Head(self._tokens, item) for item in self._overload.family.named_variants if item.name == name]
        room = max((len(found.template_parameters) for found in named), default=0)
        return self._without_deducible(head, head.template_parameters[:room])

    def _without_deducible(self, head: Head, parameters: list[ParameterTokens]) -> list[ParameterTokens]:
        words = self._tokens.words
        deducible = words[head.item.parameters : self._tokens.partner[head.item.parameters]]
        while parameters and (parameters[-1].name < 0 or words[parameters[-1].name] in deducible):
            parameters = parameters[:-1]
        return parameters
