"""Selectors as directives carry them, with their faults reported at the directive."""

from omppd.openmp.directive import Directive
from omppd.openmp.model import BadSelector, Selector
from omppd.openmp.nesting import nested
from omppd.openmp.parser import ParsedSelector, parse_selector
from omppd.support.diagnostics import Diagnostic, Location, reject
from omppd.targets.target import Vocabulary

_EXAMPLE = "a selector looks like match(device={arch(nvptx)})"


class SelectorReader:
    """Parses each distinct text once, and gathers the warnings."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self._vocabulary = vocabulary
        self._parsed: dict[str, ParsedSelector] = {}
        self.warnings: list[Diagnostic] = []

    @property
    def selectors(self) -> list[Selector]:
        """All that it has read."""
        return [parsed.selector for parsed in self._parsed.values()]

    def read(self, text: str, location: Location, outer: Selector | None = None) -> Selector:
        try:
            if text not in self._parsed:
                self._parsed[text] = parse_selector(text, self._vocabulary)
            selector, warnings = self._parsed[text]
            self.warnings += [
                Diagnostic(warning.rule, warning.text, location, severity="warning", names=(warning.name,))
                for warning in warnings
            ]
            return nested(selector, outer) if outer else selector
        except BadSelector as error:
            raise reject("bad-selector", str(error), location, _EXAMPLE) from None

    def read_match(self, directive: Directive, location: Location, outer: Selector | None) -> Selector:
        matches = directive.arguments("match")
        if directive.unparsed:
            raise reject("bad-selector", f"cannot read '{directive.unparsed}'; is a ')' missing?", location, _EXAMPLE)
        if len(matches) != 1:
            raise reject("bad-selector", f"'{directive.name}' needs exactly one match clause", location, _EXAMPLE)
        return self.read(matches[0], location, outer)

    def read_region(self, directive: Directive, location: Location, outer: Selector | None) -> Selector:
        selector = self.read_match(directive, location, outer)
        if len(directive.clauses) > 1 or directive.argument is not None:
            raise reject("bad-selector", "'begin declare variant' takes a match clause and nothing else", location)
        if "simd" in selector.constructs:
            way_out = "use a plain 'declare variant' for a vector variant"
            raise reject("bad-selector", "construct={simd} is not allowed on a region", location, way_out)
        return selector
