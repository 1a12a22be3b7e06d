"""Opening a unit: for each target, its regions are elided and then its variants are chosen.

The build, the lint, explain and preprocess all start with `open_passes`, so they all see the same texts.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import cache, cached_property, partial
from itertools import count
from typing import NamedTuple, NoReturn

from omppd.kernels.sites import has_device_code, with_distinct_columns
from omppd.openmp.clause import SelectorReader
from omppd.openmp.directive import parse_directive
from omppd.openmp.expression import constant_value
from omppd.openmp.matching import Context, keeps_region
from omppd.openmp.model import Selector
from omppd.process import Completed, Runner
from omppd.process.reruns import Rerun
from omppd.regions.attributes import attributes_as_pragmas
from omppd.regions.elide import Elided, Elision, Preprocessing, Region, region_number
from omppd.regions.source import Sources
from omppd.regions.trace import Macro
from omppd.support.diagnostics import Diagnostic, Location, Rejected, reject
from omppd.support.errors import ToolFailed
from omppd.support.patterns import lazy_pattern
from omppd.support.text import LineMap, digest, is_inside, read_text
from omppd.survey.sources import Survey
from omppd.syntax.comments import with_fall_through_comments
from omppd.syntax.lexer import names_in
from omppd.syntax.tokens import Dialect, Tokens
from omppd.syntax.unit import Parsed
from omppd.targets.catalog import Catalog
from omppd.targets.target import Target
from omppd.unit.abridging import StandardHeader, abridged
from omppd.unit.launch_clauses import host_evaluated
from omppd.unit.messages import merge_messages
from omppd.unit.source import Preprocessor, Unit
from omppd.variants.decisions import Decision, Export
from omppd.variants.directives.metadirectives import lower_metadirectives
from omppd.variants.families import Family, find_families
from omppd.variants.functions import lower_variants
from omppd.variants.rewriting.signatures import SignatureCheck
from omppd.variants.run_time import RunTimeTests
from omppd.variants.setting import Constants, Pass, Setting

Failure = Rejected | ToolFailed
_OPENMP_5_2 = 202111
# Most units have none of these, and are spared the modules for them.
_EXPRESSION = lazy_pattern(r"\n#pragma omp.*\b(?:condition|score|simd)\s*\(")
_NEWER_DECLARE_TARGET = lazy_pattern(
    r"\n#pragma omp\s+(?:begin\s+declare[\s_]+target|declare[\s_]+target.*(?:enter|device_type|indirect))"
)
_SIMD_TRAIT = lazy_pattern(r"\n#pragma omp.*construct.*simd")
_DISPATCH = lazy_pattern(r"\n#pragma omp\s+dispatch\b")


class Configuration(NamedTuple):
    """A unit, the devices for which it is read, and what reads it."""

    unit: Unit
    devices: Sequence[Target]
    preprocessor: Preprocessor
    catalog: Catalog
    runner: Runner
    sources: Sources
    survey: Survey  # of the files that the unit seems to include
    has_compiler: bool = True

    @property
    def targets(self) -> list[Target]:
        return [self.catalog.host(self.preprocessor.machine), *self.devices]

    @property
    def dialect(self) -> Dialect:
        unit, preprocessor = self.unit, self.preprocessor
        folders = preprocessor.standard_folders(unit.cxx), preprocessor.own_folders()
        standards = [flag for flag in unit.flags if flag.startswith("-std=") or flag == "-ansi"]
        is_cxx98 = unit.cxx and bool(standards) and standards[-1].endswith(("++98", "++03", "-ansi"))
        return Dialect(unit.cxx, unit.models, *folders, is_cxx98=is_cxx98)

    def text_of_source(self) -> str:
        piped = self.sources.piped.get(self.sources.real_path(self.unit.source))
        return piped.text if piped else read_text(self.unit.source)


class PassText:
    """What one target sees of a unit."""

    def __init__(self, target: Target, elided: Elided, setting: Setting, checks: Sequence[SignatureCheck] = ()) -> None:
        self.target = target
        self.elided = elided
        self.setting = setting  # of `written`
        self.lowered = setting.unit
        self.is_rewritten = True  # so that the compiler could not have made this text from the source by itself
        self.checks = checks
        self.decisions: Callable[[], list[Decision]] = list
        self.exports: Sequence[Export] = ()
        # The rest is for a pass that was opened for reading.
        self.standard_headers: Sequence[StandardHeader] = ()  # that were cut out of it
        self.has_open_questions = False  # whether the build asks the compiler something to choose its variants

    @property
    def label(self) -> str:
        return self.target.label

    @property
    def written(self) -> Parsed:
        """The text with its regions elided, before any variant is chosen."""
        return self.setting.unit

    @property
    def tokens(self) -> Tokens:
        return self.written.tokens

    @cached_property
    def families(self) -> list[Family]:
        return find_families(self.setting)

    def signature_mismatches(self, messages: str) -> list[Diagnostic]:
        """The variants whose types are not their bases', as the messages from a compile of `lowered` show."""
        return [check.diagnostic() for check in self.checks if check.tag in messages]

    def region_at(self, index: int) -> Region | None:
        """The innermost region that holds a token of `written`."""
        number = region_number(self.tokens.words[self.setting.region_begin_at(index)])
        return None if number is None else self.elided.regions[number]


class Passes(NamedTuple):
    """The mappings are by the label of the pass."""

    configuration: Configuration
    texts: list[PassText]  # of the passes that did not fail, the host's first
    failures: dict[str, Failure]
    warnings: dict[str, list[Diagnostic]]

    @property
    def host(self) -> PassText | None:
        return next((text for text in self.texts if text.target.is_host), None)

    @property
    def pairs(self) -> list[tuple[PassText, PassText]]:
        """The host's pass with each device's."""
        host = self.host
        return [(host, text) for text in self.texts if text is not host] if host else []

    @property
    def has_device_code(self) -> bool:
        return any(has_device_code(text.lowered) for text in self.texts)

    @property
    def messages(self) -> str:
        """What the compiler said, each message once. One that only some passes give names them."""
        said = {target.label: "" for target in self.configuration.targets}
        said |= {text.label: text.elided.messages for text in self.texts}
        said |= {label: failure.text for label, failure in self.failures.items() if isinstance(failure, ToolFailed)}
        return merge_messages(said)

    @property
    def distinct_warnings(self) -> list[Diagnostic]:
        distinct: dict[object, Diagnostic] = {}
        for warnings in self.warnings.values():
            for warning in warnings:
                distinct.setdefault((warning.rule, warning.location, warning.text), warning)
        return list(distinct.values())

    def raise_failure(self) -> None:
        """For a caller that needs every pass."""
        for failure in self.failures.values():
            if isinstance(failure, Rejected):
                raise failure
        for failure in self.failures.values():
            raise ToolFailed(self.messages, failure.status)


def open_passes(configuration: Configuration, for_reading: bool = False, wants_host: bool = True) -> Passes:
    """A pass that fails is left out, so that the others can still be used.

    Texts that are opened `for_reading` come sooner, and cannot be compiled. They lack the standard headers, the
    compiler is asked nothing about their calls, and targets that must get one text are preprocessed once.
    Without `wants_host`, the host's pass is opened only if the devices' texts depend on it.
    """
    opener = _Opener(configuration, for_reading)
    passes = Passes(configuration, [], {}, {})
    # The host is lowered first, because each device must answer the run-time questions that the host's text asks.
    for target, outcome in opener.preprocess_all() if wants_host else opener.preprocess_devices():
        if isinstance(outcome, Failure):
            passes.failures[target.label] = outcome
            continue
        warnings = passes.warnings[target.label] = list(outcome.elided.warnings)
        try:
            passes.texts.append(opener.lower(target, outcome, warnings))
        except (Rejected, ToolFailed) as failure:
            passes.failures[target.label] = failure
    for host, device in passes.pairs:
        passes.warnings[device.label] += host_evaluated(configuration.sources, host, device)
    return passes


def stored_pass(
    configuration: Configuration,
    target: Target,
    text: str,
    checks: Sequence[SignatureCheck],
    macros: Mapping[str, Macro],
) -> PassText:
    """A pass whose text an earlier command has lowered."""
    setting = _Opener(configuration, for_reading=False).setting(target, Elided(text))
    return PassText(target, Elided("", macros=macros), setting, checks)


class _Preprocessed(NamedTuple):
    elided: Elided
    standard_headers: Sequence[StandardHeader] = ()


class _OpenQuestion(Exception):
    """Lowering wants to ask the compiler about a text that cannot be compiled."""


def _leave_open(_text: str, _wants_assembly: bool) -> NoReturn:
    raise _OpenQuestion


class _Opener:
    def __init__(self, configuration: Configuration, for_reading: bool) -> None:
        self._configuration = configuration
        self._for_reading = for_reading
        self._unit = configuration.unit
        self._preprocessor = configuration.preprocessor
        self._targets = configuration.targets
        self._dialect = configuration.dialect
        self._outcomes: dict[Target, _Preprocessed | Failure] = {}
        self._answers: dict[tuple[str, bool], Completed] = {}
        self._run_time_questions: dict[str, Selector] = {}
        self._host_constants: Constants | None = None
        self._predefines = cache(self._macro_test)
        # Passes with equal texts get the same object, so that it is read once.
        self._parsed = cache(lambda text: Parsed(text, self._dialect))

    def _context(self, target: Target, attribute: str = "") -> Context:
        return Context(target, self._preprocessor.vendor, self._predefines(attribute))

    def _macro_test(self, attribute: str) -> Callable[[str], bool]:
        predefined = cache(lambda: self._preprocessor.predefined(self._unit, attribute))
        return lambda macro: macro in predefined()

    def preprocess_all(self) -> list[tuple[Target, _Preprocessed | Failure]]:
        return self._preprocess_each(self._targets)

    def preprocess_devices(self) -> list[tuple[Target, _Preprocessed | Failure]]:
        """With the host too, if it may ask them a run-time question."""
        outcomes, survey = self._preprocess_each(self._targets[1:]), self._configuration.survey
        for _, outcome in outcomes:
            if isinstance(outcome, _Preprocessed):
                survey.look_at(outcome.elided.files)
        return (
            self.preprocess_all() if not outcomes or survey.may_name(["target_device", "metadirective"]) else outcomes
        )

    def _preprocess_each(self, targets: list[Target]) -> list[tuple[Target, _Preprocessed | Failure]]:
        # Once the host and one device are known, most further devices can share a text with one of them.
        for wave in (targets[:2], targets[2:]) if self._for_reading else (targets,):
            pending = [target for target in wave if target not in self._outcomes]
            if self._for_reading:
                self._outcomes |= {target: shared for target in pending if (shared := self._shared_text(target))}
                pending = [target for target in pending if target not in self._outcomes]
            self._outcomes |= zip(pending, self._configuration.runner.map(self._attempt, pending), strict=True)
        return [(target, self._outcomes[target]) for target in targets]

    def _shared_text(self, target: Target) -> _Preprocessed | None:
        """Another target's text, if preprocessing for this one must give the same."""
        survey, context = self._configuration.survey, self._context(target)
        for other, outcome in self._outcomes.items():
            if isinstance(outcome, Failure) or other.headers(self._unit.flags) != target.headers(self._unit.flags):
                continue
            if self._unit.layout_flags(other) != self._unit.layout_flags(target):
                continue
            if all(_has_same_verdict(region, context) for region in outcome.elided.regions):
                cut_out = [file for header in outcome.standard_headers for file in header.files]
                survey.look_at([*outcome.elided.files, *cut_out])
                macros = {name.partition("(")[0] for name, _ in set(other.defines) ^ set(target.defines)}
                if not survey.may_name(macros):
                    return outcome
        return None

    def _attempt(self, target: Target) -> _Preprocessed | Failure:
        try:
            if self._unit.preprocessed:
                return _Preprocessed(self._already_preprocessed())
            return self._preprocess(target, is_abridged=self._for_reading)
        except (Rejected, ToolFailed) as failure:
            return failure

    def _preprocess(self, target: Target, is_abridged: bool) -> _Preprocessed:
        unit, configuration = self._unit, self._configuration
        cut_out: list[StandardHeader] = []
        earlier_runs = count()

        def run(locate: Callable[[str], str]) -> Completed:
            if next(earlier_runs):
                configuration.runner.log.again(f"{unit.source} was preprocessed", Rerun.REGIONS_UNSETTLED)
            completed = self._preprocessor.preprocess(unit, target, locate)
            if is_abridged:
                completed.stdout, cut_out[:] = abridged(completed.stdout, self._dialect)
            return completed

        preprocessing = Preprocessing(
            source=unit.source,
            likely_files=[*configuration.survey.files, *target.headers(unit.flags)],
            definitions=[*unit.values("-D"), *(value for _, value in target.defines)],
            macro_files=unit.values("-imacros"),
            own_folders=self._dialect.own_folders,
            run=run,
            expand=self._preprocessor.expand,
        )
        folder, vocabulary = configuration.runner.temporary("view"), configuration.catalog.vocabulary
        elision = Elision(preprocessing, configuration.sources, folder, self._context(target), vocabulary)
        elided = elision.run()
        if flags := unit.layout_flags(target):
            # omppd learns which passes differ by comparing their texts.
            mark = f'\n# 1 "<omppd>" 3\ntypedef int omppd_flags_{digest(flags).hex()[:8]};\n'
            elided = elided._replace(text=elided.text + mark)
        return _Preprocessed(elided, cut_out)

    def _already_preprocessed(self) -> Elided:
        """Another tool's preprocessed text serves every target, unless it has obeyed the directives of its regions."""
        text = attributes_as_pragmas(self._configuration.text_of_source())
        lines = LineMap(text)
        for offset, line in lines.directives:
            directive = parse_directive(line)
            if directive and directive.bounds_region:
                marker = lines.at(offset)
                if not is_inside(marker.file, self._dialect.own_folders):
                    problem = "this region was preprocessed without omppd, so its macros have reached every target"
                    place = Location(marker.file, marker.line)
                    raise reject("unsupported", problem, place, "preprocess with omppdcc -E")
        return Elided(text)

    def setting(self, target: Target, elided: Elided) -> Setting:
        """The context at each place of a target's text, before anything is lowered."""
        context, preprocessor = self._context(target), self._preprocessor
        examine = _leave_open if self._for_reading else partial(self._examine, target)
        lowered_pass = Pass(
            context=context,
            host=self._context(self._targets[0]),
            regions=[region.selector for region in elided.regions],
            reader=SelectorReader(self._configuration.catalog.vocabulary),
            run_time=RunTimeTests(context, self._run_time_questions),
            with_target_attribute=partial(self._context, target),
            compiler_has_dispatch=preprocessor.has_dispatch,
            compiler_has_begin_declare_target=preprocessor.has_begin_declare_target,
            compiler_has_enter=_openmp_version(elided) >= _OPENMP_5_2,
            compiler_replaces_every_call=preprocessor.replaces_every_call,
            compiler_locates_addresses=preprocessor.locates_addresses,
            examine=examine if self._configuration.has_compiler else None,
            may_differ_by_target=self._may_differ_by_target,
            has_compiler=self._configuration.has_compiler,
            will_be_compiled=not self._for_reading,
        )
        return Setting(_with_directives_outside_functions(self._parsed(elided.text)), lowered_pass)

    def _may_differ_by_target(self, expression: str) -> bool:
        from omppd.kernels.constants.differences import differences

        outcomes = (self._outcomes.get(target) for target in self._targets)
        first, *others = (self._parsed(each.elided.text) for each in outcomes if isinstance(each, _Preprocessed))
        return any(
            (expression in first.text) != (expression in other.text)
            or differences(first, other).may_differ(set(names_in(expression)))
            for other in others
        )

    def _examine(self, target: Target, text: str, wants_assembly: bool) -> Completed:
        """Passes with equal texts get one answer."""
        if (text, wants_assembly) not in self._answers:
            self._answers[text, wants_assembly] = self._preprocessor.examine(self._unit, target, text, wants_assembly)
        return self._answers[text, wants_assembly]

    def lower(self, target: Target, preprocessed: _Preprocessed, warnings: list[Diagnostic]) -> PassText:
        """Its own warnings are added to `warnings`."""
        setting = self._with_constants(target, self.setting(target, preprocessed.elided))
        text = PassText(target, preprocessed.elided, setting)
        text.standard_headers = preprocessed.standard_headers
        try:
            if self._for_reading and _has_variant_of_standard_function(text):
                raise _OpenQuestion
            self._choose_variants(text, setting.of_pass)
        except _OpenQuestion:
            text.has_open_questions = True
            self._choose_variants(text, setting.of_pass._replace(examine=None))
        warnings += dict.fromkeys(setting.of_pass.reader.warnings)
        return text

    def _with_constants(self, target: Target, setting: Setting) -> Setting:
        """With the values of the constant expressions in its selectors."""
        in_regions = any(trait.score or trait.set == "user" for region in setting.of_pass.regions for trait in region)
        if not self._configuration.has_compiler or not (in_regions or _EXPRESSION.search(setting.unit.text)):
            return setting
        from omppd.variants.open_expressions import open_expressions

        if not (expressions := open_expressions(setting)):
            return setting
        from omppd.variants.questions.constants import find_constants

        whole, of_pass = setting.unit, setting.of_pass._replace(host_constants=self._host_constants)
        if self._for_reading and not self._unit.preprocessed:
            whole = self.setting(target, self._preprocess(target, is_abridged=False).elided).unit
        asked = Setting(whole, of_pass._replace(examine=partial(self._examine, target)))
        constants = find_constants(asked, expressions if whole is setting.unit else open_expressions(asked))
        if target.is_host:
            self._host_constants = constants
        return Setting(setting.unit, of_pass._replace(constants=constants))

    def _choose_variants(self, text: PassText, lowered_pass: Pass) -> None:
        lowered = text.written
        if lowered_pass.constants:
            from omppd.variants.open_expressions import without_unused_warnings

            lowered = without_unused_warnings(text.setting)
        if _SIMD_TRAIT.search(lowered.text):
            from omppd.variants.directives.clones import with_clones

            lowered = with_clones(lowered, lowered_pass)
        lowered, of_metadirectives = lower_metadirectives(lowered, lowered_pass)
        if _DISPATCH.search(lowered.text):
            from omppd.variants.directives.dispatch import lower_dispatch

            lowered = lower_dispatch(lowered, lowered_pass)
        if has_newer_declare_target := _NEWER_DECLARE_TARGET.search(lowered.text):
            from omppd.variants.directives.declare_target import respelled, without_host_versions

            lowered = without_host_versions(lowered, lowered_pass)
        lowered, text.checks, of_calls = lower_variants(lowered, lowered_pass)
        text.decisions = lambda: [*of_calls(), *of_metadirectives]
        if self._unit.has_modules:
            text.exports = list(dict.fromkeys(each.export for each in of_calls() if each.export))
        if definitions := lowered_pass.run_time.definitions():
            lowered = lowered.edited([lowered.tokens.before(0, definitions)])
        if has_newer_declare_target:
            from omppd.variants.directives.kept_bodies import without_rejected_bodies

            lowered = respelled(without_rejected_bodies(lowered, text.written, lowered_pass), lowered_pass)
        # GCC ignores the attribute spelling in C before release 14.
        needs_pragmas = text.elided.had_attributes and not self._unit.cxx
        text.is_rewritten = lowered is not text.written or bool(text.elided.regions) or needs_pragmas
        lowered = self._parsed(lowered.text)
        if self._for_reading:
            text.lowered = lowered
            return
        if has_device_code(lowered):
            lowered = with_distinct_columns(lowered)
        if "case" in lowered.text:
            lowered = with_fall_through_comments(lowered, lambda path: self._configuration.sources.get(path).text)
        text.lowered = self._parsed(lowered.text)


def _with_directives_outside_functions(unit: Parsed) -> Parsed:
    if "variant" not in unit.text:
        return unit
    plain = (index for index in unit.tokens.pragmas if "variant" in unit.tokens.words[index])
    if not any((item := unit.item_at(index)) and 0 <= item.body < index for index in plain):
        return unit
    from omppd.variants.directives.block_directives import without_block_directives

    return without_block_directives(unit)


def _openmp_version(elided: Elided) -> int:
    macro = elided.macros.get("_OPENMP")
    return (constant_value(macro.definition) or 0) if macro else 0


def _has_same_verdict(region: Region, context: Context) -> bool:
    """A trait such as `requires` depends on where the region stands, and so cannot be judged here."""
    depends_on_place = any(
        trait.name not in ("vendor", "extension") for trait in region.selector.in_set("implementation")
    )
    return not depends_on_place and keeps_region(region.selector, context) == region.kept


def _has_variant_of_standard_function(text: PassText) -> bool:
    """Lowering then reads the standard headers' declarations, which an abridged text lacks."""
    return any(header.has_function(family.name) for family in text.families for header in text.standard_headers)
