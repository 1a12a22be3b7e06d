"""C++20 modules, whose interface files hold what one target saw.

The compiler's own file is the host's. Behind its end omppd records every target's text, as `-E` does. A unit that has
device code and imports the module makes each device's interface from that record, in its temporary folder.
"""

from __future__ import annotations

import os
import zlib
from collections.abc import Iterator, Sequence
from copy import copy
from functools import cache, cached_property
from typing import NamedTuple

from omppd.build.rounds import Round
from omppd.build.setup import Setup
from omppd.compile.cxx_modules.imported_variants import wrong_uses
from omppd.kernels.constants.device_copies import is_constant, variables_named
from omppd.kernels.constants.differences import differences
from omppd.kernels.index import index_of
from omppd.kernels.sites import find_sites, has_device_code
from omppd.regions.source import Sources
from omppd.session import Session
from omppd.support.diagnostics import NOWHERE, Diagnostic, Note, Rejected, unsupported
from omppd.support.errors import Refusal, ToolFailed
from omppd.support.text import decode, digest, encode, read_bytes
from omppd.survey.sources import Survey
from omppd.syntax.bodies.scopes import local_at
from omppd.syntax.modules import ModuleUse, module_use
from omppd.syntax.unit import Parsed
from omppd.targets.target import HOST, Target
from omppd.unit.agreement import agrees
from omppd.unit.bundle import Bundle, read_bundle
from omppd.unit.passes import Configuration, PassText
from omppd.unit.source import Unit

_END = b"omppd's passes\n\0"
_SIZE = 8
# Clang reads its files in words of this many bytes.
_WORD = 4


def append_record(path: str, record: str) -> None:
    packed = zlib.compress(encode(record), 1)
    packed += bytes(-len(packed) % _WORD)
    with open(path, "ab") as file:
        file.write(packed + len(packed).to_bytes(_SIZE, "little") + _END)


def record_in(path: str) -> str | None:
    data = read_bytes(path)
    if not data.endswith(_END):
        return None
    stop = len(data) - len(_END) - _SIZE
    size = int.from_bytes(data[stop : stop + _SIZE], "little")
    try:
        return decode(zlib.decompressobj().decompress(data[max(stop - size, 0) : stop]))
    except zlib.error:
        raise Refusal(f"the device passes in {path} are damaged", "compile the module again") from None


def passed_constants(setup: Setup, final: Round) -> Iterator[Diagnostic]:
    """omppd gives a device its own copy of a constant where that is declared, which it cannot do in an interface."""
    unit = final.plan.units[HOST]
    sites = {site.key: site for site in find_sites(unit)}
    for kernel in final.facts[HOST].constructs:
        site = sites.get(kernel.key)
        for name in sorted(setup.imported_constants.intersection(slot.name for slot in kernel.slots)):
            if site and kernel.symbol and local_at(unit, site.token, name) is None:
                text = f"the imported '{name}' may differ by target, and this kernel would receive the host's value"
                note = Note("put it under '#pragma omp declare target' in its module")
                yield Diagnostic("unsupported", text, site.location, (note,), names=(name,))


class _Interface(NamedTuple):
    path: str
    bundle: Bundle


class Imports:
    """The modules that a unit's passes import, directly or not."""

    def __init__(self, session: Session, configuration: Configuration, texts: Sequence[PassText]) -> None:
        self._configuration = configuration
        self._texts = texts
        self._modules = session.toolchain.modules(session.command)
        self._use = cache(lambda text: module_use(text.lowered.text))
        self._interface = cache(self._read)
        self._differing_names = cache(self._find_differing_names)

    @property
    def own(self) -> ModuleUse:
        return self._use(self._texts[0])

    @cached_property
    def _bundles(self) -> list[Bundle]:
        direct = [name for text in self._texts for name in self._use(text).imports]
        names = dict.fromkeys([*self._closure(self._texts[0]), *direct])
        return [interface.bundle for name in names if (interface := self._interface(name))]

    @property
    def are_generic(self) -> bool:
        return all(bundle.generic for bundle in self._bundles)

    @property
    def have_device_code(self) -> bool:
        """As with a header, the importer may then define or instantiate some without a directive of its own."""
        return any(has_device_code(text.lowered) for bundle in self._bundles for text in bundle.texts)

    def check_header_units(self, new_survey: Survey) -> None:
        """The compiler has made a header unit by itself, and so from every region at once."""
        unit = self._configuration.unit
        for header in dict.fromkeys(header for text in self._texts for header in self._use(text).headers):
            beside = os.path.join(os.path.dirname(unit.source), header[1:-1])
            named = f'"{beside}"' if os.path.exists(beside) else header
            new_survey.follow_includes("", unit.preprocessor_flags, encode(f"#include {named}"))
            if new_survey.may_differ:
                text = f"the header unit {header} may differ by target, and the compiler makes only one of it"
                raise unsupported(text, "#include it", unit.source)

    def check_variants(self, texts: Sequence[PassText]) -> None:
        for text in texts:
            own_module = self._use(text).module
            for name in self._closure(text):
                imported = self._text(name, text.target)
                for export in imported.exports if imported else ():
                    is_visible = export.is_public or name.partition(":")[0] == own_module
                    if is_visible and (found := next(wrong_uses(text, name, export), None)):
                        raise Rejected(found)

    def for_passes(self, setup: Setup) -> Setup:
        """With each pass made to read its own target's interfaces, and to write none."""
        devices = setup.devices
        self.check_variants(devices)
        interfaces = dict(zip((each.label for each in devices), setup.runner.map(self._make, devices), strict=True))

        def unit_for(label: str) -> Unit:
            return self._modules.reading(setup.unit, self._use(setup.text(label)), interfaces.get(label, {}))

        names = sorted({name for device in devices for name in self._imported_differences(device)})
        differing = [device.label for device in devices if self._imports_other_text(device)]
        texts = [self._marked(text, names, differing) for text in setup.texts]
        return setup._replace(texts=texts, unit_for=unit_for, imported_constants=self._constants_among(names))

    def _constants_among(self, names: Sequence[str]) -> frozenset[str]:
        units = [text.lowered for bundle in self._bundles for text in bundle.texts]
        declared = ((unit, item, name) for unit in units for name in names for item in variables_named(unit, name))
        return frozenset(name for unit, item, name in declared if is_constant(unit, item, name))

    def _read(self, name: str) -> _Interface | None:
        path = self._modules.imported_file(name)
        record = record_in(path) if path and os.path.isfile(path) else None
        if not path or record is None:
            return None
        unit = self._configuration.unit._replace(source=path, preprocessed=True)
        bundle = read_bundle(self._configuration._replace(unit=unit, sources=Sources({path: record})))
        return bundle and _Interface(path, bundle)

    def _text(self, name: str, target: Target) -> PassText | None:
        interface = self._interface(name)
        if not interface:
            return None
        takes_hosts = target.is_host or (interface.bundle.generic and self._modules.serves_every_target)
        labels = {text.label for text in interface.bundle.texts}
        if target.embedded and target.label not in labels and f"{target.label}@cpu" in labels:
            # The lint reads a GPU's text as the embedded device's, under the GPU's own label.
            target = target._replace(label=f"{target.label}@cpu")
        wanted = [] if takes_hosts else [target]
        return interface.bundle.for_devices(wanted, interface.path).texts[-1]

    def _closure(self, text: PassText) -> list[str]:
        """Each module stands behind those that it imports."""
        order: dict[str, None] = {}
        seen: set[str] = set()

        def visit(importer: PassText) -> None:
            for name in self._use(importer).imports:
                if name not in seen:
                    seen.add(name)
                    if imported := self._text(name, text.target):
                        visit(imported)
                    order[name] = None

        visit(text)
        return list(order)

    def _imports_other_text(self, device: PassText) -> bool:
        pairs = (
            (self._text(name, self._texts[0].target), self._text(name, device.target)) for name in self._closure(device)
        )
        return any(host and own and not agrees(host, own) for host, own in pairs)

    def _make(self, device: PassText) -> dict[str, list[str]]:
        """The files that stand for each module in this device's pass, where the host's cannot."""
        made: dict[str, list[str]] = {}
        unit, modules = self._configuration.unit, self._modules
        if modules.serves_every_target and not self._imports_other_text(device):
            return made
        for name in self._closure(device):
            text = self._text(name, device.target)
            if not text and not modules.serves_every_target:
                problem = f"omppd has no text of the module {name} from which to make its interface for {device.label}"
                way_out = (
                    "compile the module through omppd, with -fopenmp, and give its file as -fmodule-file=NAME=FILE"
                )
                raise unsupported(problem, way_out, unit.source)
            if text:
                completed, files = modules.make(unit, device.target, text.lowered.text, self._use(text), made)
                if completed.status:
                    problem = f"the interface of the module {name} cannot be compiled for {device.label}"
                    explanation = Rejected(Diagnostic("unsupported", problem, NOWHERE))
                    raise ToolFailed(completed.stderr, completed.status, explanation)
                made[name] = files
        return made

    def _imported_differences(self, device: PassText) -> set[str]:
        return {each for name in self._use(device).imports for each in self._differing_names(name, device.target)}

    def _find_differing_names(self, module: str, target: Target) -> set[str]:
        """The names that may mean another constant or type for this device, in a module and in what it imports."""
        host, device = self._text(module, self._texts[0].target), self._text(module, target)
        if not host or not device:
            return set()
        imported = self._imported_differences(device)
        if not imported and agrees(host, device):
            return set()
        one, other = (self._marked(text, sorted(imported), [target.label]).lowered for text in (host, device))
        declared = {*index_of(one).by_name, *index_of(other).by_name}
        return {name for name in declared if name.isidentifier() and differences(one, other).may_differ([name])}

    def _marked(self, text: PassText, names: Sequence[str], differing: Sequence[str]) -> PassText:
        """omppd learns what may differ by comparing texts. So each gets a line that shows what differs in its imports.

        namespace omppd_imports_5f2c { enum { omppd_target = 1 }; enum { lanes = 1 }; }
        """
        if not differing:
            return text
        number = differing.index(text.label) + 1 if text.label in differing else 0
        enumerations = "".join(f"enum {{ {name} = {number} }}; " for name in sorted({"omppd_target", *names}))
        scope = f"omppd_imports_{digest(self._configuration.unit.source).hex()[:8]}"
        marked = copy(text)
        line = f'\n# 1 "<omppd>" 3\nnamespace {scope} {{ {enumerations}}}\n'
        marked.lowered = Parsed(text.lowered.text + line, text.lowered.dialect)
        return marked
