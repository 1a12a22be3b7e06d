"""Sending single calls elsewhere than their function's name leads.

    #pragma omp parallel                    #pragma omp parallel
    x = lib::f(1);                          x = ::lib::f_in_parallel(1);

Only a call that the compiler has confirmed is changed.
"""

from collections.abc import Callable

from omppd.openmp.expression import free_names
from omppd.support.diagnostics import reject
from omppd.syntax.bodies.calls import arguments_of
from omppd.syntax.bodies.scopes import local_at, local_scopes
from omppd.syntax.classes import is_virtual
from omppd.syntax.declarators import list_entries
from omppd.syntax.heads import Head
from omppd.syntax.outline import Item
from omppd.syntax.signatures import scope_of, signature
from omppd.syntax.tokens import Tokens, is_identifier
from omppd.syntax.unit import Parsed
from omppd.variants.choices import Chain, Choice
from omppd.variants.families import Variant, generated_name, name_stop
from omppd.variants.mentions import FamilyMention, imports_of
from omppd.variants.overloads import Overload, declarations_of, is_sequel
from omppd.variants.rewriting.editor import UNUSED, Editor, full_name, own_storage, specifiers_of
from omppd.variants.rewriting.forwarders import Forwarders, can_forward, names_parameter, storage_of
from omppd.variants.rewriting.fronts import declare_early


def can_call_directly(unit: Parsed, overload: Overload, mention: FamilyMention, chain: Chain) -> bool:
    """Whether an expression can name what is chosen. If not, the call goes through a forwarder."""
    tokens, variants = unit.tokens, [choice.variant for choice in chain if choice.variant]
    are_clones = all(variant.is_clone for variant in variants)
    # A clone has the defaults of the first declaration.
    if any(Head(tokens, item).defaults for item in overload.bases[are_clones:]) and variants:
        return False
    if any(choice.device_pointers for choice in chain) and (len(chain) > 1 or can_forward(tokens, overload)):
        return False
    if overload.is_member:
        # What a directive names may be private, or hidden in a derived class.
        return len(chain) == 1 and not any(variant.is_plain and not variant.is_clone for variant in variants)
    caller = unit.item_at(mention.token)
    if caller and not tokens.cxx and any(local_scopes(tokens, caller, variant.name) for variant in variants):
        return False
    for variant in variants:
        is_known_place = not variant.is_plain or _scope_of_named(tokens, overload, variant) is not None
        # With no forwarder to stand for it, a later variant is declared ahead.
        is_declared_ahead = variant.is_clone or (not variant.is_plain and not can_forward(tokens, overload))
        if not is_known_place or (variant.item.head_stop > mention.token and not is_declared_ahead):
            return False
    return len(chain) == 1 or _can_choose_in_expression(tokens, overload, chain)


def can_share_call(unit: Parsed, overload: Overload) -> bool:
    """Whether a forwarder beside it is found wherever it is, and changes nothing else."""
    tokens = unit.tokens
    is_deleted = any(tokens.words[item.last - 1] == "delete" for item in overload.items)
    is_overridable = any(is_virtual(unit, item) for item in overload.items)
    is_imported = bool(imports_of(tokens, overload.family))
    return can_forward(tokens, overload) and not (is_deleted or is_overridable or is_imported)


def _can_choose_in_expression(tokens: Tokens, overload: Overload, chain: Chain) -> bool:
    """In `(test ? one : other)(…)`, each name must mean one function, or be cast to its type."""
    head = Head(tokens, overload.items[0])
    if overload.is_befriended or head.item.is_template:
        return False
    if _has_namesakes(tokens, overload) and (not tokens.cxx or head.is_template or head.has_deduced_result):
        return False
    tested = (choice for choice in chain if choice.variant and choice.variant.is_plain)
    return not any(choice.variant and names_parameter(tokens, choice.variant.item, choice.test) for choice in tested)


def _has_namesakes(tokens: Tokens, overload: Overload) -> bool:
    family = overload.family
    is_alone = all(item in overload.bases for item in declarations_of(tokens, family))
    return not is_alone or len(overload.variants) < len(family.variants)


def _name_for_call(tokens: Tokens, overload: Overload, variant: Variant) -> str:
    """That of a plain directive, less any template arguments that a call gives or deduces just as for the base."""
    name, _, arguments = variant.name.replace(" ", "").partition("<")
    if variant.is_clone or not arguments:
        return name
    words, parameters = tokens.words, Head(tokens, variant.item).template_parameters
    own = ",".join(words[found.name] + ("..." if words[found.name - 1] == "..." else "") for found in parameters)
    named = (item for item in overload.family.named_variants if item.name == name.rpartition(":")[2])
    shapes = {signature(tokens, item)[1:] for item in named if not item.owner and not is_sequel(tokens, item)}
    return name if arguments == f"{own}>" and shapes == {signature(tokens, variant.item)[1:]} else variant.name


def _scope_of_named(tokens: Tokens, overload: Overload, variant: Variant) -> tuple[str, ...] | None:
    """Where the function stands that a plain directive names; None if the text leaves it open."""
    if not tokens.cxx:
        return ()
    *path, last = _name_for_call(tokens, overload, variant).replace(" ", "").split("::")
    scopes = {
        scope_of(tokens, item)
        for item in overload.family.named_variants
        if item.name == last and not item.owner and not item.is_qualified and set(filter(None, path)) <= set(item.scope)
    }
    return scopes.pop() if len(scopes) == 1 and is_identifier(last) else None


class CallSites:
    """Those of one function."""

    def __init__(
        self, editor: Editor, overload: Overload, forwarders: Forwarders, callee_of: Callable[[Choice], str]
    ) -> None:
        self._editor = editor
        self._tokens = editor.tokens
        self._overload = overload
        self._forwarders = forwarders
        self._callee_of = callee_of
        self._forwarded: set[str] = set()
        self._declared: set[Choice] = set()
        self._has_model = False

    def send(self, mention: FamilyMention, chain: Chain, is_shared: bool) -> None:
        overload = self._overload
        if is_shared:
            self._check_no_locals(chain)
            name = generated_name(overload.name, "shared", self._tokens.location(mention.token), mention.token)
            self._define_forwarder(chain, name)
            self._editor.respell(mention, overload.name, name, with_qualifier=False)
            return
        if not can_call_directly(self._editor.unit, overload, mention, chain):
            self._check_no_locals(chain)
            code = self._in_full(self._forwarder(chain), mention)
            self._editor.respell(mention, overload.name, code, with_qualifier=not overload.is_member)
            return
        for choice in chain:
            self._declare_ahead(choice, mention)
        if len(chain) == 1:
            code = self._direct(chain[0], mention)
            self._adjust_arguments(chain[0], mention)
        else:
            tests = [self._test(choice, mention) for choice in chain[:-1]]
            branches = [
                f"{test} ? {self._picked(choice, mention)} :" for test, choice in zip(tests, chain, strict=False)
            ]
            code = f"({' '.join(branches)} {self._picked(chain[-1], mention)})"
        self._editor.respell(mention, overload.name, code, with_qualifier=not overload.is_member)

    def _adjust_arguments(self, choice: Choice, mention: FamilyMention) -> None:
        if not choice.device_pointers:
            return
        tokens = self._tokens
        last = name_stop(tokens, mention.token, self._overload.name) - 1
        opening = (
            mention.token
            if tokens.words[mention.token] == "("
            else arguments_of(self._editor.unit, mention.token, last)
        )
        for position, (first, _, stop) in enumerate(list_entries(tokens, opening + 1, tokens.partner[opening])):
            if position in choice.device_pointers:
                argument = tokens.joined(range(first, stop))
                self._editor.insert(first, f"(__typeof__(1 ? ({argument}) : 0)){choice.converter(position)}(")
                self._editor.insert(stop, ")")

    def _picked(self, choice: Choice, mention: FamilyMention) -> str:
        """Among overloads, by a cast to the function's type."""
        overload, first = self._overload, self._overload.items[0]
        if not _has_namesakes(self._tokens, overload):
            return self._direct(choice, mention)
        model = generated_name(overload.name, "type", signature(self._tokens, first).parameters)
        if not self._has_model:
            self._has_model = True
            head = self._editor.copy(first).standing_alone().named(model)
            self._editor.declare_before(first, f"typedef {head.text};")
        return f"static_cast<{self._in_full(model, mention)} *>({self._direct(choice, mention)})"

    def _test(self, choice: Choice, mention: FamilyMention) -> str:
        if choice.reads_loop or (choice.variant and choice.variant.block):
            return f"({choice.test})"
        return self._in_full(self._forwarders.test_anywhere(choice), mention)

    def _declare_ahead(self, choice: Choice, mention: FamilyMention) -> None:
        tokens, variant, first = self._tokens, choice.variant, self._overload.items[0]
        if (
            not variant
            or variant.is_clone
            or self._overload.is_member
            or variant.item.head_stop < mention.token
            or choice in self._declared
        ):
            return
        self._declared.add(choice)
        name, own = self._callee_of(choice), specifiers_of(tokens, variant.item)
        if name == variant.name:
            storage = own if "static" in own else f"{own_storage(tokens, variant)} {own}"
            copy = self._editor.copy(first).named(name).stored(storage).throwing_like(Head(tokens, variant.item))
            self._editor.declare_before(first, f"{copy.with_defaults({}).text};")
        if choice.test:
            self._editor.declare_before(
                first, f"static __inline__ {UNUSED} int {self._forwarders.test_name(choice)}(void);"
            )

    def _check_no_locals(self, chain: Chain) -> None:
        """A forwarder cannot see those of the function in which a directive was written."""
        unit, tokens = self._editor.unit, self._tokens
        for variant, test, _, reads_loop, _ in chain:
            if variant and reads_loop:
                text = f"omppd cannot test {test} for this call of '{self._overload.name}'"
                raise reject("unsupported", text, tokens.location(variant.declared_at), "spell the lengths alike")
            if not variant or not variant.block:
                continue
            for name in sorted(free_names(test)):
                if local_at(unit, variant.block.start, name) and not names_parameter(tokens, variant.item, name):
                    text = f"omppd cannot test the local '{name}' for this call of '{self._overload.name}'"
                    raise reject("unsupported", text, tokens.location(variant.directive), "pass it as an argument")

    def _in_full(self, name: str, mention: FamilyMention, beside: Item | None = None) -> str:
        is_in_pragma = self._tokens.words[mention.token][:1] == "#"
        return name if is_in_pragma else full_name(self._tokens, self._overload, name, beside)

    def _direct(self, choice: Choice, mention: FamilyMention) -> str:
        name = self._callee_of(choice)
        if not choice.variant or not choice.variant.is_plain:
            return self._in_full(name, mention, choice.variant.item if choice.variant else None)
        if not self._tokens.cxx or self._tokens.words[mention.token][:1] == "#":
            return name
        name = _name_for_call(self._tokens, self._overload, choice.variant)
        if self._overload.is_member:
            return name
        scope = _scope_of_named(self._tokens, self._overload, choice.variant) or ()
        return "::".join(["", *filter(None, scope), name.rpartition("::")[2]])

    def _forwarder(self, chain: Chain) -> str:
        choices = [
            (
                choice.variant and choice.variant.name,
                choice.test,
                [(at, choice.converter(at)) for at in sorted(choice.device_pointers)],
            )
            for choice in chain
        ]
        name = generated_name(self._overload.name, "forwarder", choices)
        if name not in self._forwarded:
            self._forwarded.add(name)
            self._define_forwarder(chain, name)
        return name

    def _define_forwarder(self, chain: Chain, name: str) -> None:
        overload, editor = self._overload, self._editor
        editor.declare_primaries(overload, name)
        items = sorted({overload.items[0], *overload.bases}, key=lambda item: item.first)
        if not overload.is_member:
            for item, copy in declare_early(editor, overload, items):
                editor.declare_before(item, f"{copy.named(name).stored(storage_of(self._tokens, overload)).text};")
        self._forwarders.define(chain, name)
