"""The trait files that one run can see, and the targets that they make."""

import os
from collections.abc import Sequence
from functools import cached_property

from omppd.support.diagnostics import nearest
from omppd.support.errors import Refusal
from omppd.targets import trait_file
from omppd.targets.isas import canonical_isa, isa_parts, processor_of
from omppd.targets.target import HOST, Spec, Target, Vocabulary
from omppd.targets.trait_file import Traits

SHIPPED = os.path.join(os.path.dirname(__file__), "shipped")
_SUFFIXES = (".yaml", ".yml")
# Names that the specification or a compiler knows although no shipped target has them.
_EMBEDDED_MACRO = "__OMPPD_EMBEDDED__"
_STANDARD_NAMES = {
    "kind": "any fpga",
    "arch": "arm armeb aarch64_be ppc ppcle ppc64 ppc64le i386 i486 i586 i686 ia32",
    "isa": "",
    "vendor": "amd arm bsc cray fujitsu gnu hpe ibm intel llvm nec nvidia pgi ti unknown",
}


def _stem(path: str) -> str:
    return os.path.splitext(os.path.basename(path))[0]


def _is_path(name: str) -> bool:
    return "/" in name or name.endswith(_SUFFIXES)


def _headers(parts: Sequence[Traits], trait_path: str) -> tuple[str, ...]:
    """The path of each that is beside the trait file, and the bare name of any other."""
    names = [name for part in parts for name in part.get("include", ())]
    beside = {name: os.path.join(os.path.dirname(trait_path), name) for name in names}
    return tuple(path if os.path.exists(path) else name for name, path in beside.items())


def load_catalog(user_folders: Sequence[str] = (), specs: Sequence[Spec] = ()) -> "Catalog":
    """`specs` may name further trait files by path."""
    paths: dict[str, str] = {}
    for folder in [SHIPPED, *reversed(user_folders)]:
        if not os.path.isdir(folder):
            raise Refusal(f"the trait folder '{folder}' does not exist")
        names = [name for name in sorted(os.listdir(folder)) if name.endswith(_SUFFIXES) and name[0] != "."]
        paths |= {_stem(name): os.path.join(folder, name) for name in names}
    paths |= {spec.name: spec.name for spec in specs if _is_path(spec.name)}
    return Catalog(paths, {name: trait_file.load(path) for name, path in paths.items()})


class Catalog:
    def __init__(self, paths: dict[str, str], traits: dict[str, Traits]) -> None:
        """Both are by the name of the trait file."""
        self.paths = paths
        self.traits = traits

    def canonical(self, spec: Spec) -> Spec:
        """`spec` with aliases and triples replaced by the names that they stand for."""
        by_triple = {triple: name for name, traits in self.traits.items() for triple in traits.get("triples", ())}
        others = {**by_triple, **self.vocabulary.aliases}
        name = spec.name if spec.name in self.traits else others.get(spec.name, spec.name)
        if name == HOST:
            raise Refusal("the host is always a pass and cannot be listed", "for the host alone, the list is 'none'")
        if name not in self.traits:
            known = sorted(set(self.traits) - {HOST})
            raise Refusal(
                f"unknown target '{spec.name}'{nearest(spec.name, known)}",
                f"the known targets are {', '.join(known)}; --omppd-selectors=DIR adds trait files of your own",
            )
        isa = canonical_isa(self.traits[name], spec.isa, spec.name)
        return Spec(name, isa, spec.embedded and not self._is_host_processor(name))

    def listing(self, specs: Sequence[Spec]) -> "Catalog":
        """A catalog in which the ISAs of these canonical specs are listed, so that their names and macros are known."""
        traits = dict(self.traits)
        for spec in specs:
            listed, processor = traits[spec.name].get("isas", {}), processor_of(spec.isa)
            if processor and processor not in listed:
                traits[spec.name] = {**traits[spec.name], "isas": {**listed, processor: {}}}
        return self if traits == self.traits else Catalog(self.paths, traits)

    def _is_host_processor(self, name: str) -> bool:
        return self.traits[name].get("host_processor") == "true"

    def host(self, machine: str) -> Target:
        return self.target(Spec(HOST), machine)

    def target(self, spec: Spec, machine: str) -> Target:
        """The target for a canonical `spec`, on a host whose processor is `machine`."""
        traits = self.traits[spec.name]
        isa = spec.isa or traits.get("default_isa") or next(iter(traits.get("isas", ())), "")
        parts = [traits, *isa_parts(traits, isa), traits.get("machines", {}).get(machine, {})]
        if spec.name == HOST or self._is_host_processor(spec.name):
            parts.append(self.traits[HOST].get("machines", {}).get(machine, {"arch": [machine]}))
        aliases = self.vocabulary.aliases

        def names(key: str) -> tuple[str, ...]:
            return tuple(dict.fromkeys(aliases.get(name, name) for part in parts for name in part.get(key, ())))

        def pairs(key: str) -> tuple[tuple[str, str], ...]:
            return tuple({name: value for part in parts for name, value in part.get(key, {}).items()}.items())

        path = self.paths[spec.name]
        name = _stem(path)
        embedded = spec.embedded or self._is_host_processor(spec.name)
        return Target(
            label=str(Spec(name, isa, spec.embedded)),
            name=name,
            isa=isa,
            embedded=embedded,
            kinds=names("kind"),
            archs=names("arch"),
            isas=(processor_of(isa), *names("isa")) if isa else names("isa"),
            isa_macros=pairs("isa_macros"),
            vendors=names("vendor"),
            triples=names("triples"),
            defines=(*pairs("defines"), (_EMBEDDED_MACRO, "1")) if embedded else pairs("defines"),
            includes=_headers(parts, path),
            trait_file=path,
            # They hold the device's own instructions, which the embedded device cannot run.
            fast_math_includes=() if embedded else _headers([traits.get("fast_math", {})], path),
            unified_memory=traits.get("unified_memory") == "true",
        )

    @cached_property
    def vocabulary(self) -> Vocabulary:
        files = list(self.traits.values())
        parts: list[Traits] = []
        for file in files:
            parts += [file, *file.get("machines", {}).values(), *file.get("features", {}).values()]
            parts += [part for isa in file.get("isas", ()) for part in isa_parts(file, isa)]

        def listed(*keys: str) -> set[str]:
            return {name for part in parts for key in keys for name in part.get(key, ())}

        names = {trait: listed(trait) | set(standard.split()) for trait, standard in _STANDARD_NAMES.items()}
        names["isa"] |= listed("isas", "isa_macros")
        return Vocabulary(
            names={trait: frozenset(known) for trait, known in names.items()},
            aliases={alias: name for file in files for alias, name in file.get("aliases", {}).items()},
            arch_of_vendor={
                vendor: file["arch"][0] for file in files[::-1] if file.get("arch") for vendor in file.get("vendor", ())
            },
            macros=frozenset(macro.partition("(")[0] for macro in listed("defines") | {_EMBEDDED_MACRO}),
        )
