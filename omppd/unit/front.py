"""Each target's text: preprocessed with its regions elided, then lowered."""

import re
from collections.abc import Callable, Sequence
from functools import cache, cached_property, partial
from typing import NamedTuple

from omppd.kernels.sites import has_device_code, with_distinct_columns
from omppd.openmp.clause import SelectorReader
from omppd.openmp.matching import Context
from omppd.openmp.model import Selector
from omppd.process import Completed, Runner
from omppd.regions.attributes import attributes_as_pragmas
from omppd.regions.elide import Elided, Elision, Job
from omppd.regions.source import Sources
from omppd.support.diagnostics import Diagnostic, Location, reject
from omppd.support.errors import ToolFailed
from omppd.support.text import LineMap, is_inside, read_text
from omppd.syntax.comments import with_fall_through_comments
from omppd.syntax.tokens import Dialect
from omppd.syntax.unit import Parsed
from omppd.targets.target import Target, Vocabulary
from omppd.unit.messages import merge_messages
from omppd.unit.source import Preprocessor, Unit
from omppd.variants.functions import lower_variants
from omppd.variants.metadirectives import lower_metadirectives
from omppd.variants.newer_directives import lower_newer_directives
from omppd.variants.run_time import RunTimeTests
from omppd.variants.setting import Pass, Setting
from omppd.variants.signatures import SignatureCheck

_REGION_PRAGMA = re.compile(r"#pragma\s+omp\s+(?:begin|end)\s+declare[\s_]+variant")


class PassText(NamedTuple):
    target: Target
    elided: Elided
    lowered: Parsed
    is_rewritten: bool  # so that the compiler could not have made this text from the source by itself
    checks: Sequence[SignatureCheck]
    warnings: Sequence[Diagnostic]


class Front:
    def __init__(
        self,
        unit: Unit,
        sources: Sources,
        preprocessor: Preprocessor,
        vocabulary: Vocabulary,
        runner: Runner,
        has_compiler: bool = True,
    ) -> None:
        """Without `has_compiler` the texts serve only for reading, and no function's address is looked for."""
        self._has_compiler = has_compiler
        self._answers: dict[tuple[str, bool], Completed] = {}
        self.unit = unit
        self.sources = sources
        self._preprocessor = preprocessor
        self._vocabulary = vocabulary
        self._runner = runner
        # The host is lowered first, and the devices' passes follow its choices.
        self._host: Context | None = None
        self._asked: dict[str, Selector] = {}
        self._predefines = cache(self._macro_test)
        self._parsed = cache(lambda text: Parsed(text, self.dialect))

    @cached_property
    def dialect(self) -> Dialect:
        preprocessor = self._preprocessor
        return Dialect(
            self.unit.cxx, self.unit.models, preprocessor.standard_folders(self.unit.cxx), preprocessor.own_folders()
        )

    def context(self, target: Target, attribute: str = "") -> Context:
        return Context(target, self._preprocessor.vendor, self._predefines(attribute))

    def _macro_test(self, attribute: str) -> Callable[[str], bool]:
        predefined = cache(lambda: self._preprocessor.predefined(self.unit, attribute))
        return lambda macro: macro in predefined()

    def texts(self, targets: Sequence[Target], likely_files: Sequence[str]) -> list[PassText]:
        """The host comes first."""

        def attempt(target: Target) -> Elided | ToolFailed:
            try:
                return self.elide(target, likely_files)
            except ToolFailed as failure:
                return failure

        results = self._runner.map(attempt, targets)
        if failures := [result for result in results if isinstance(result, ToolFailed)]:
            said = [result.text if isinstance(result, ToolFailed) else result.messages for result in results]
            raise ToolFailed(
                merge_messages(dict(zip((t.label for t in targets), said, strict=True))), failures[0].status
            )
        pairs = zip(targets, results, strict=True)
        return [self.lower(target, result) for target, result in pairs if isinstance(result, Elided)]

    def elide(self, target: Target, likely_files: Sequence[str]) -> Elided:
        unit = self.unit
        if unit.preprocessed:
            return self._as_it_is()
        job = Job(
            source=unit.source,
            likely_files=[*likely_files, *target.headers(unit.flags)],
            flags_hide_region_pragmas=any(
                "variant" in value for _, value in (*unit.preprocessor_flags, *target.defines)
            ),
            macro_files=unit.values("-imacros"),
            own_folders=self._preprocessor.own_folders(),
            preprocess=lambda locate: self._preprocessor.preprocess(unit, target, locate),
            expand=self._preprocessor.expand,
        )
        return Elision(job, self.sources, self._runner.temporary("view"), self.context(target), self._vocabulary).run()

    def _as_it_is(self) -> Elided:
        """Another tool's preprocessed text serves every target, unless it has obeyed the directives of its regions."""
        piped = self.sources.piped.get(self.sources.real_path(self.unit.source))
        text = attributes_as_pragmas(piped.text if piped else read_text(self.unit.source))
        lines = LineMap(text)
        for offset, line in lines.directives:
            marker = lines.at(offset) if _REGION_PRAGMA.match(line) else None
            if marker and not is_inside(marker.file, self._preprocessor.own_folders()):
                problem = "this region was preprocessed without omppd, so its macros have reached every target"
                raise reject("unsupported", problem, Location(marker.file, marker.line), "preprocess with omppdcc -E")
        return Elided(text, [], {}, {}, "", [])

    def setting(self, target: Target, elided: Elided) -> Setting:
        """The context at each place of a target's text, before anything is lowered."""
        context = self.context(target)
        if target.is_host:
            self._host = context
        lowered_pass = Pass(
            context=context,
            host=self._host or context,
            regions=[region.selector for region in elided.regions],
            reader=SelectorReader(self._vocabulary),
            run_time=RunTimeTests(context, self._asked),
            with_target_attribute=lambda attribute: self.context(target, attribute),
            compiler_has_dispatch=self._preprocessor.has_dispatch,
            compiler_has_begin_declare_target=self._preprocessor.has_begin_declare_target,
            compiler_replaces_every_call=self._preprocessor.replaces_every_call,
            compiler_locates_addresses=self._preprocessor.locates_addresses,
            examine=partial(self._examine, target) if self._has_compiler else None,
        )
        return Setting(self._parsed(elided.text), lowered_pass)

    def _examine(self, target: Target, text: str, wants_assembly: bool) -> Completed:
        """Passes with equal texts get one answer."""
        if (text, wants_assembly) not in self._answers:
            self._answers[text, wants_assembly] = self._preprocessor.examine(self.unit, target, text, wants_assembly)
        return self._answers[text, wants_assembly]

    def lower(self, target: Target, elided: Elided) -> PassText:
        setting = self.setting(target, elided)
        original, lowered_pass = setting.unit, setting.of_pass
        lowered, checks = lower_variants(lower_metadirectives(original, lowered_pass), lowered_pass)
        lowered = lower_newer_directives(lowered, lowered_pass)
        if definitions := lowered_pass.run_time.definitions():
            lowered = lowered.edited([lowered.tokens.before(0, definitions)])
        is_rewritten = lowered is not original or bool(elided.regions)
        lowered = self._parsed(lowered.text)
        if has_device_code(lowered):
            lowered = with_distinct_columns(lowered)
        if "case" in lowered.text:
            lowered = with_fall_through_comments(lowered, lambda path: self.sources.get(path).text)
        warnings = [*elided.warnings, *lowered_pass.reader.warnings]
        return PassText(target, elided, self._parsed(lowered.text), is_rewritten, checks, warnings)
