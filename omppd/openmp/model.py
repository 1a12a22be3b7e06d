"""A parsed selector."""

from typing import NamedTuple

CONSTRUCTS = ("target", "teams", "parallel", "for", "simd", "dispatch")
DEVICE_TRAITS = ("kind", "arch", "isa")
REQUIREMENTS = ("unified_address", "unified_shared_memory", "reverse_offload", "dynamic_allocators", "self_maps")
MATCH_MODES = ("match_all", "match_any", "match_none")
EXTENSIONS = (*MATCH_MODES, "disable_implicit_base", "allow_templates", "bind_to_declaration")
TRAITS_BY_SET = {
    "construct": CONSTRUCTS,
    "device": DEVICE_TRAITS,
    "target_device": (*DEVICE_TRAITS, "device_num", "uid"),
    "implementation": ("vendor", "extension", "requires", "atomic_default_mem_order", *REQUIREMENTS),
    "user": ("condition",),
}


class BadSelector(Exception):
    """The grammar or one of its restrictions forbids the selector."""


class Trait(NamedTuple):
    set: str
    name: str
    properties: tuple[str, ...] = ()
    score: str = ""  # a constant expression

    def __str__(self) -> str:
        is_name_list = self.name in (*DEVICE_TRAITS, "vendor", "uid")
        spelled = [f'"{name}"' if is_name_list and not name.isidentifier() else name for name in self.properties]
        score = f"score({self.score}): " if self.score else ""
        return f"{self.name}({score}{', '.join(spelled)})" if spelled else self.name


class Selector(tuple[Trait, ...]):
    __slots__ = ()

    def in_set(self, *names: str) -> list[Trait]:
        return [trait for trait in self if trait.set in names]

    @property
    def extensions(self) -> list[str]:
        return [name for trait in self if trait.name == "extension" for name in trait.properties]

    @property
    def match_mode(self) -> str:
        return next((name for name in self.extensions if name in MATCH_MODES), "match_all")

    @property
    def constructs(self) -> list[str]:
        return [trait.name for trait in self.in_set("construct")]

    @property
    def simd_properties(self) -> tuple[str, ...]:
        return next((trait.properties for trait in self.in_set("construct") if trait.name == "simd"), ())

    @property
    def condition(self) -> str:
        return next((trait.properties[0] for trait in self.in_set("user") if trait.name == "condition"), "")

    def with_condition(self, condition: str) -> "Selector":
        """In place of the one that it has."""
        return Selector(each._replace(properties=(condition,)) if each.name == "condition" else each for each in self)

    def __str__(self) -> str:
        sets = dict.fromkeys(trait.set for trait in self)
        return ", ".join(f"{name}={{{', '.join(map(str, self.in_set(name)))}}}" for name in sets)
