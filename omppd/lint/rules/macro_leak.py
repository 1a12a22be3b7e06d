import re
from collections import defaultdict
from collections.abc import Iterator

from omppd.lint.report import Finding
from omppd.lint.rules.rule import Rule
from omppd.lint.subject import Subject
from omppd.lint.view import View
from omppd.regions.trace import Macro, read_trace
from omppd.support.diagnostics import Diagnostic, Location, Note
from omppd.syntax.tokens import Tokens
from omppd.unit.causes import differing_macros, encloses, words_at
from omppd.unit.front import PassText

_ERROR = re.compile(r"^(.*?):(\d+):(?:\d+:)? (?:fatal )?error: (.*)", re.MULTILINE)


def check(subject: Subject) -> Iterator[Finding]:
    bench = subject.bench
    for view in subject.views if bench.settings.portable else ():
        elided = [region for region in view.elided.regions if not region.kept]
        if not elided:
            continue
        without_omppd = (*bench.unit.preprocessor_flags, ("-U", "__OMPPD__"))
        plain = bench.abridging.preprocess(bench.unit._replace(preprocessor_flags=without_omppd), view.text.target, str)
        if error := _ERROR.search(plain.stderr) if plain.status else None:
            text = f"plain GCC and Clang obey this directive, and stop: {error[3]}"
            yield view.found(Diagnostic(RULE.name, text, Location(error[1], int(error[2])), severity="warning"))
        else:
            yield from map(view.found, _leaks(subject, view, plain.stdout))


def _leaks(subject: Subject, view: View, plain_text: str) -> Iterator[Diagnostic]:
    """A macro is in use if a line that stays reads differently because of it."""
    bench = subject.bench
    elided = [region for region in view.elided.regions if not region.kept]
    macros = read_trace(plain_text, bench.unit.source, bench.preprocessor.expand).macros
    plain: PassText = view.text._replace(elided=view.elided._replace(macros=macros))
    ours, theirs = _by_line(view.tokens), _by_line(Tokens(plain_text, view.unit.dialect))
    leaked = _leaked(view, plain)
    for place in sorted(ours.keys() | theirs.keys()) if leaked else ():
        if ours.get(place) == theirs.get(place) or any(encloses(region, place) for region in elided):
            continue
        for name in differing_macros(words_at(bench.sources, place, place.line), view.text, plain):
            if name in leaked:
                yield _diagnostic(name, place, view.elided.macros.get(name), leaked.pop(name))


def _leaked(view: View, plain: PassText) -> dict[str, Macro]:
    """The macros that a plain compiler takes from a region that should be gone."""
    elided = [region for region in view.elided.regions if not region.kept]
    ours = view.elided.macros
    return {
        name: macro
        for name, macro in plain.elided.macros.items()
        if macro != ours.get(name) and any(encloses(region, macro.location) for region in elided)
    }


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
        `#include`. Source that must also build without omppd cannot rely on the elision of macros.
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
)
