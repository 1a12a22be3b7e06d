"""Directives that come with variants in OpenMP 5.1 code, and that an older compiler rejects or silently drops."""

from omppd.openmp.directive import Directive
from omppd.support.diagnostics import reject
from omppd.support.patterns import lazy_pattern
from omppd.syntax.unit import Parsed
from omppd.variants.setting import Pass, no_dispatch

_NEWER_DECLARE = lazy_pattern(r"\n#pragma.*declare[\s_]+target")


def lower_newer_directives(unit: Parsed, lowered_pass: Pass) -> Parsed:
    lacks_dispatch = "dispatch" in unit.text and not lowered_pass.compiler_has_dispatch
    if not lacks_dispatch and (lowered_pass.compiler_has_begin_declare_target or not _NEWER_DECLARE.search(unit.text)):
        return unit
    tokens, edits = unit.tokens, []
    for index in tokens.pragmas:
        directive = tokens.directive(index)
        if not directive or directive.model != "omp":
            continue
        if directive.name == "dispatch" and lacks_dispatch:
            raise no_dispatch(tokens.location(index))
        if directive.name.endswith("declare target") and not lowered_pass.compiler_has_begin_declare_target:
            if directive.arguments("indirect"):
                text = "this compiler cannot honour 'indirect'"
                raise reject("unsupported", text, tokens.location(index), "use GCC 14 or later, or Clang")
            if (older := _older_spelling(directive)) != directive:
                edits.append(tokens.replace(index, str(older)))
    return unit.edited(edits)


def _older_spelling(directive: Directive) -> Directive:
    if directive.words[0] == "begin":
        # The older range takes no `device_type`, so its functions are compiled for both sides.
        others = tuple(clause for clause in directive.clauses if clause.name != "device_type")
        return directive._replace(words=directive.words[1:], clauses=others)
    clauses = (clause._replace(name="to") if clause.name == "enter" else clause for clause in directive.clauses)
    return directive._replace(clauses=tuple(clauses))
