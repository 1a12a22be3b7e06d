import re
from collections import defaultdict
from collections.abc import Iterator

from omppd.lint.report import Finding, found_in
from omppd.lint.rules.rule import Rule
from omppd.regions.trace import Macro, read_trace
from omppd.support.diagnostics import Diagnostic, Location, Note
from omppd.support.patterns import lazy_pattern
from omppd.syntax.tokens import Tokens
from omppd.unit.abridging import abridged
from omppd.unit.causes import differing_macros, encloses, words_at
from omppd.unit.passes import Configuration, Passes, PassText

_ERROR = lazy_pattern(r"^(.*?):(\d+):(?:\d+:)? (?:fatal )?error: (.*)", re.MULTILINE)


def check(passes: Passes) -> Iterator[Finding]:
    configuration = passes.configuration
    without_omppd = (*configuration.unit.preprocessor_flags, ("-U", "__OMPPD__"))
    unit = configuration.unit._replace(preprocessor_flags=without_omppd)
    for text in passes.texts:
        if all(region.kept for region in text.elided.regions):
            continue
        plain = configuration.preprocessor.preprocess(unit, text.target, str)
        if plain.status and (error := _ERROR.search(plain.stderr)):
            problem = f"plain GCC and Clang obey this directive, and stop: {error[3]}"
            yield found_in(text, Diagnostic(RULE.name, problem, Location(error[1], int(error[2])), severity="warning"))
        else:
            plain_text, _ = abridged(plain.stdout, configuration.dialect)
            yield from (found_in(text, diagnostic) for diagnostic in _leaks(configuration, text, plain_text))


def _leaks(configuration: Configuration, text: PassText, plain_text: str) -> Iterator[Diagnostic]:
    """A macro is in use if a line that stays reads differently because of it."""
    elided, macros = [region for region in text.elided.regions if not region.kept], text.elided.macros
    plain_macros = read_trace(plain_text, configuration.unit.source, configuration.preprocessor.expand).macros
    # Those that a plain compiler takes from a region that should be gone.
    leaked = {
        name: macro
        for name, macro in plain_macros.items()
        if macro != macros.get(name) and any(encloses(region, macro.location) for region in elided)
    }
    if not leaked:
        return
    plain = PassText(text.target, text.elided._replace(macros=plain_macros), text.setting)
    ours, theirs = _by_line(text.tokens), _by_line(Tokens(plain_text, configuration.dialect))
    for place in sorted(ours.keys() | theirs.keys()):
        if ours.get(place) == theirs.get(place) or any(encloses(region, place) for region in elided):
            continue
        for name in differing_macros(words_at(configuration.sources, place, place.line), text, plain):
            if name in leaked:
                yield _diagnostic(name, place, macros.get(name), leaked.pop(name))


def _by_line(tokens: Tokens) -> dict[Location, str]:
    lines: dict[Location, str] = defaultdict(str)
    for index in range(tokens.count):
        lines[tokens.location(index)._replace(column=1)] += "".join(tokens.words[index].split())
    return lines


def _diagnostic(name: str, place: Location, ours: Macro | None, theirs: Macro) -> Diagnostic:
    value = f"'{ours.definition.strip()}'" if ours else "undefined"
    text = f"'{name}' is {value} here, but plain GCC or Clang would make it '{theirs.definition.strip()}'"
    note = Note("they obey this definition although its region does not match", theirs.location)
    return Diagnostic(RULE.name, text, place, (note,), "warning", (name,))


RULE = Rule(
    name="macro-leak",
    severity="warning",
    in_a_build="not checked",
    finds="With `--portable` only: a macro in use that would get another value from plain GCC or Clang.",
    why="""
        Those compilers skip the code of a region that does not match, but still obey its `#define`, `#undef` and
        `#include`. Source that must also build without omppd cannot rely on a region to hide its macros.
    """,
    example="""
        #pragma omp begin declare variant match(device={arch(nvptx)})
        #define THREADS 128
        #pragma omp end declare variant
        #ifndef THREADS
        #define THREADS 16
        #endif
        int threads = THREADS;
    """,
    remedy="""
        Use a function with variants in place of the macro, or put the regions under `#ifdef __OMPPD__` and give
        other compilers a default.
    """,
    check=check,
    only_if_portable=True,
)
