"""The outline of an OpenMP or OpenACC directive: its name, and its clauses as text."""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from omppd.support.patterns import lazy_pattern
from omppd.syntax.lexer import tokens_of

_PRAGMA = lazy_pattern(r"#\s*pragma\s+(omp|acc)\b")
# These two search a whole preprocessed text, where parsing every directive would be too slow.
_DEVICE_CODE = lazy_pattern(r"\n#pragma\s+(?:(acc)\b|(omp)\s+(?:begin\s+)?(?:declare[\s_]+)?target)")
# Any directive but those for SIMD, of which the standard headers are full.
NEEDS_LOWERING = lazy_pattern(r"#pragma\s+(?:omppd|acc|omp\s+(?!declare simd|simd))")
_WORD = lazy_pattern(r"[\s,]*(\w+)\s*")
_BRACKET_DEPTHS = {"(": 1, "[": 1, "{": 1, ")": -1, "]": -1, "}": -1}
# The constructs that stand before a statement, alone or combined.
_LEAVES = (
    "target teams distribute parallel for simd loop taskloop master masked sections single task taskgroup critical "
    "atomic ordered scope section tile unroll dispatch kernels serial host_data data assume"
)
_OTHER_FIRST_WORDS = (
    "allocate allocators assumes barrier begin cancel cancellation declare depobj end error flush fuse groupprivate "
    "interchange interop metadirective nothing requires reverse scan split stripe task_iteration taskgraph taskwait "
    "taskyield threadprivate"
)
# The words that can follow each word of a directive's name. Any other word starts the clauses.
_CONTINUATIONS = {
    "begin": "declare declare_variant declare_target metadirective assumes",
    "end": "declare declare_variant declare_target metadirective assumes",
    "declare": "variant target simd reduction mapper",
    "target": "data enter exit update teams parallel simd loop",
    "enter": "data",
    "exit": "data",
    "teams": "distribute loop",
    "distribute": "parallel simd",
    "parallel": "for loop sections master masked",
    "for": "simd",
    "master": "taskloop",
    "masked": "taskloop",
    "taskloop": "simd",
    "kernels": "loop",
    "serial": "loop",
}


class Clause(NamedTuple):
    name: str
    argument: str | None = None

    def __str__(self) -> str:
        return self.name if self.argument is None else f"{self.name}({self.argument})"


class Directive(NamedTuple):
    model: str  # omp or acc
    words: tuple[str, ...]
    argument: str | None  # as in `declare variant(f)`
    clauses: tuple[Clause, ...]
    unparsed: str = ""

    @property
    def name(self) -> str:
        return " ".join(self.words)

    def arguments(self, *names: str) -> list[str]:
        return [clause.argument or "" for clause in self.clauses if clause.name in names]

    @property
    def is_known(self) -> bool:
        return bool(self.words) and self.words[0] in f"{_LEAVES} {_OTHER_FIRST_WORDS}".split()

    @property
    def moves_data(self) -> bool:
        starts = ("data", "enter", "exit", "update")
        if self.words[:1] == ("target",):
            return len(self.words) > 1 and self.words[1] in starts
        return self.model == "acc" and bool(self.words) and self.words[0] in starts

    @property
    def bounds_region(self) -> bool:
        return self.model == "omp" and self.name in ("begin declare variant", "end declare variant")

    @property
    def is_kernel(self) -> bool:
        if self.model == "acc":
            return self.words[:1] in (("parallel",), ("kernels",), ("serial",))
        return self.words[:1] == ("target",) and not self.moves_data

    @property
    def governs_statement(self) -> bool:
        if self.name == "ordered":
            return not self.arguments("depend", "doacross")
        return self.name == "metadirective" or (bool(self.words) and set(self.words) <= set(_LEAVES.split()))

    @property
    def precedes_declaration(self) -> bool:
        if self.model == "acc":
            return self.name == "routine" and self.argument is None
        return self.name in ("declare variant", "declare simd")

    @property
    def governs_loop(self) -> bool:
        return any(word in ("for", "simd", "loop", "distribute", "taskloop") for word in self.words)

    def __str__(self) -> str:
        head = Clause(self.name, self.argument)
        return " ".join([f"#pragma {self.model} {head}", *map(str, self.clauses), self.unparsed]).rstrip()


def device_directives(preprocessed: str) -> Iterator[tuple[str, int]]:
    """The model of each directive that concerns a device, and an offset inside it."""
    return ((found[1] or found[2], found.end()) for found in _DEVICE_CODE.finditer(preprocessed))


def split_outside_brackets(text: str, separator: str) -> list[str]:
    """Split at each `,` or `:` that no bracket encloses."""
    parts, start, depth = [], 0, 0
    for token in tokens_of(text):
        depth += _BRACKET_DEPTHS.get(token[0], 0)
        if token[0] == separator and not depth:
            parts.append(text[start : token.start()].strip())
            start = token.end()
    return [*parts, text[start:].strip()]


def closing_parenthesis(text: str, opening: int) -> int | None:
    """The `)` or `]` that closes the one at `opening`."""
    kind = ("(", ")") if text[opening] == "(" else ("[", "]")
    depth = 0
    for token in tokens_of(text, opening):
        if token[0] in kind:
            depth += _BRACKET_DEPTHS[token[0]]
        if not depth:
            return token.start()
    return None


def parse_clauses(text: str) -> tuple[list[Clause], str]:
    """The clauses that `text` starts with, and the rest."""
    clauses, position = [], 0
    while word := _WORD.match(text, position):
        if text[word.end() : word.end() + 1] != "(":
            clauses.append(Clause(word[1]))
            position = word.end()
        elif (close := closing_parenthesis(text, word.end())) is not None:
            clauses.append(Clause(word[1], text[word.end() + 1 : close].strip()))
            position = close + 1
        else:
            break
    return clauses, text[position:].strip()


@lru_cache(maxsize=4096)
def parse_directive(line: str) -> Directive | None:
    pragma = _PRAGMA.match(line)
    if not pragma:
        return None
    clauses, unparsed = parse_clauses(line[pragma.end() :])
    words: list[str] = []
    argument = None
    while clauses and argument is None:
        is_complete = words[-2:] == ["declare", "target"]
        if words and (is_complete or clauses[0].name not in _CONTINUATIONS.get(words[-1], "").split()):
            break
        word, argument = clauses.pop(0)
        # OpenMP 6.0 joins the words of a name with underscores.
        words += word.split("_") if word.startswith(("declare_", "target_")) else [word]
    return Directive(pragma[1], tuple(words), argument, tuple(clauses), unparsed)
