"""A region's variant as a plain `declare variant` on one more declaration of its base."""

from omppd.syntax.outline import Item
from omppd.syntax.tokens import Tokens
from omppd.text import Edit
from omppd.variants.families import Variant
from omppd.variants.overloads import (
    Overload,
    attributes,
    default_arguments,
    function_parameters,
    noexcept_tokens,
    template_parameters,
)

_STORAGE = ("static", "extern", "inline", "__inline", "__inline__")


class Redeclaration:
    """Clang wants a variant to have its base's linkage and `inline`, and GCC wants the same `noexcept`."""

    def __init__(self, tokens: Tokens, variant: Variant, overload: Overload) -> None:
        self._tokens = tokens
        self._variant = variant
        self._overload = overload
        self._model = next((base for base in overload.bases if base.first < variant.item.first), variant.item)
        combine, known = (any, overload.bases) if overload.bases else (all, overload.similar)
        is_static = bool(known) and combine("static" in base.specifiers for base in known)
        is_inline = bool(known) and combine(base.is_inline for base in known)
        self._storage = "static " * is_static + "__inline__" * is_inline

    @property
    def variant_name(self) -> str:
        """With the template parameters that have names passed on; the rest have defaults."""
        words, arguments = self._tokens.words, []
        for parameter in template_parameters(self._tokens, self._model):
            if parameter.name < 0:
                break
            arguments.append(words[parameter.name] + "..." * (words[parameter.name - 1] == "..."))
        return self._variant.name + (f"<{', '.join(arguments)}>" if arguments else "")

    @property
    def goes_first(self) -> bool:
        """Clang instantiates only the directives on a template's first declaration, so this one must go there."""
        return self._model.is_template and self._model is not self._variant.item and not self._model.is_operator

    def announcement(self, directive: str) -> Edit:
        """The variant's declaration and the directive, before the base."""
        tokens, base = self._tokens, self._model
        skipped = attributes(tokens, base) | {index for index in default_arguments(tokens, base) if index < base.start}
        parts = (range(base.head, base.name_at), range(base.name_at + 1, base.head_stop))
        before, behind = (tokens.joined([index for index in part if index not in skipped]) for part in parts)
        return tokens.quietly_before(base.first, f"{before} {self._variant.name} {behind};\n{directive}")

    @property
    def of_base(self) -> str:
        """It declares the base if nothing else does."""
        tokens, model = self._tokens, self._model
        skipped = attributes(tokens, model) | self._storage_tokens(model, model.start)
        if any(default_arguments(tokens, base) for base in self._overload.similar):
            skipped |= default_arguments(tokens, model)
        if self._drops_noexcept:
            skipped.update(noexcept_tokens(tokens, model))
        parts = (range(model.head, model.start), range(model.start, model.head_stop))
        before, behind = (tokens.joined([index for index in part if index not in skipped]) for part in parts)
        declaration = f"{before} {self._storage} {behind};"
        # Clang sees the directive through a using-declaration only if that comes later.
        is_in_std = not model.scope and model.name in tokens.standard_imports
        return declaration + f" namespace std {{ using ::{model.name}; }}" * is_in_std

    def adapt_definition(self) -> list[Edit]:
        tokens, item = self._tokens, self._variant.item
        edits = [tokens.replace(index, "") for index in sorted(self._storage_tokens(item, item.head))]
        edits += self._defaults_of_the_base()
        if self._drops_noexcept:
            edits += [tokens.replace(index, "") for index in noexcept_tokens(tokens, item)]
        is_merged = tokens.cxx and (self._storage or item.is_template or "" in item.scope)
        if item.body < 0 or "static" in self._storage or is_merged:
            return [*edits, tokens.before(item.start, self._storage)]
        # A header may define it in many units.
        return [*edits, tokens.before(item.start, "__attribute__((weak))" if tokens.cxx else "static")]

    def _defaults_of_the_base(self) -> list[Edit]:
        """Clang calls a variant with the arguments as written, and falls back to the base if they do not suffice."""
        tokens, item = self._tokens, self._variant.item
        if self.goes_first:
            return [tokens.replace(index, "") for index in default_arguments(tokens, item) if index > item.start]
        pairs = zip(function_parameters(tokens, item), function_parameters(tokens, self._model), strict=False)
        return [
            tokens.before(own.stop, tokens.joined(range(of_base.default, of_base.stop)))
            for own, of_base in pairs
            if own.default == own.stop
        ]

    @property
    def _drops_noexcept(self) -> bool:
        return any(not noexcept_tokens(self._tokens, base) for base in self._overload.bases)

    def _storage_tokens(self, item: Item, first: int) -> set[int]:
        words = self._tokens.words
        before_name = self._tokens.level(first, item.name_at)
        return {index for index in before_name if words[index] in _STORAGE or words[index] in ('"C"', '"C++"')}
