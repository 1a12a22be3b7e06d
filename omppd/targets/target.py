"""What one pass compiles for."""

from collections.abc import Iterable
from typing import NamedTuple

from omppd.support.errors import Refusal

HOST = "host"


class Spec(NamedTuple):
    """A target as users spell it: NAME[:ISA][@cpu]."""

    name: str
    isa: str = ""
    embedded: bool = False

    def __str__(self) -> str:
        return self.name + (f":{self.isa}" if self.isa else "") + ("@cpu" if self.embedded else "")


def parse_spec(text: str) -> Spec:
    rest = text.strip().removesuffix("@cpu")
    folder, slash, last = rest.rpartition("/")
    name, colon, isa = last.partition(":")
    if not name or (colon and not isa) or "@" in last:
        raise Refusal(f"'{text}' is not a target", "write NAME[:ISA][@cpu], such as nvptx:sm_80 or amdgcn@cpu")
    return Spec(folder + slash + name, isa, rest != text.strip())


def parse_list(text: str) -> list[Spec]:
    return [] if text.strip() == "none" else [parse_spec(part) for part in text.split(",")]


class Target(NamedTuple):
    label: str  # identifies the target in objects and messages
    name: str
    isa: str
    embedded: bool
    kinds: tuple[str, ...]
    archs: tuple[str, ...]
    isas: tuple[str, ...]
    isa_macros: tuple[tuple[str, str], ...]
    vendors: tuple[str, ...]
    triples: tuple[str, ...]
    defines: tuple[tuple[str, str], ...]
    includes: tuple[str, ...]
    trait_file: str
    fast_math_includes: tuple[str, ...] = ()
    unified_memory: bool = False  # if so, it shares the host's memory on the embedded device

    def headers(self, flags: Iterable[str]) -> tuple[str, ...]:
        """What its passes read first. A later flag may undo fast math, so such a header tests `__FAST_MATH__`."""
        is_fast = not {"-ffast-math", "-Ofast"}.isdisjoint(flags)
        return self.includes + self.fast_math_includes if is_fast else self.includes

    @property
    def is_host(self) -> bool:
        return self.label == HOST


class Vocabulary(NamedTuple):
    """Every name that some trait file gives a meaning."""

    names: dict[str, frozenset[str]]  # by trait: kind, arch, isa, vendor
    aliases: dict[str, str]
    arch_of_vendor: dict[str, str]
    macros: frozenset[str]
