"""A unit, opened: its targets and the front half of its build, on the compiler or without one."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import chdir, contextmanager
from functools import cache, cached_property, lru_cache
from typing import TYPE_CHECKING, cast

from omppd.command import options
from omppd.command.arguments import Command
from omppd.lint.abridged import Abridging
from omppd.lint.job import Job, Settings
from omppd.lint.target_lists import specs_for
from omppd.process import Runner
from omppd.regions.source import Sources
from omppd.support.errors import Refusal
from omppd.support.text import encode, parse_marker, read_text
from omppd.survey.sources import Survey
from omppd.targets.catalog import Catalog
from omppd.targets.target import Spec, Target
from omppd.unit.front import Front, PassText
from omppd.unit.source import Preprocessor, Unit

if TYPE_CHECKING:
    from omppd.session import Session
    from omppd.toolchains.interface import UnitBuild

_ENTERED = re.compile(r'\n(# 1 "[^\n]*" 1[ \d]*)(?=\n)')
_COMPUTED_INCLUDE = re.compile(r"#[ \t]*include[ \t]+[A-Za-z_]")
_FILES_REMEMBERED = 4096


class Workbench:
    def __init__(self, job: Job, settings: Settings, runner: Runner) -> None:
        self.job = job
        self.settings = settings
        self.runner = runner
        self.session: Session | None = None
        self.preprocessor: Preprocessor
        self._unread_headers: set[str] = set()
        command = job.command(settings)
        specs = specs_for(command, settings)
        self.allowed = (*settings.allowed, *command.own_values("allow"))
        folders = [*settings.selectors, *command.own_values("selectors")]
        if settings.uses_compiler:
            targets = self._ask_compiler(command, specs, folders)
        else:
            targets = self._do_without_compiler(command, specs, folders)
        plain = (target._replace(label=target.label.removesuffix("@cpu")) for target in targets)
        self.targets = [self.catalog.host(self.preprocessor.machine), *{found.label: found for found in plain}.values()]
        self.sources = Sources()
        self.abridging = Abridging(self.preprocessor)
        self.front = self._front(cast(Preprocessor, self.abridging), has_compiler=False)
        self._whole_front = self._front(self.preprocessor, has_compiler=settings.uses_compiler)
        self.whole_text = cache(self._whole_text)

    def _front(self, preprocessor: Preprocessor, has_compiler: bool) -> Front:
        return Front(self.unit, self.sources, preprocessor, self.catalog.vocabulary, self.runner, has_compiler)

    def _whole_text(self, target: Target) -> PassText:
        """For the compiler. What `front` gives is for rules, and lacks the standard headers."""
        return self._whole_front.lower(target, self._whole_front.elide(target, self.survey.files))

    def _ask_compiler(self, command: Command, specs: Sequence[Spec], folders: Sequence[str]) -> list[Target]:
        from omppd.session import open_session
        from omppd.support.environment import find_compiler

        source = command.sources[-1]
        default = self.job.compiler or ("c++" if source.language == "c++" else "cc")
        name = self.settings.compiler or next(reversed(command.own_values("compiler")), default)
        own = [f"--omppd-targets={','.join(map(str, specs)) or 'none'}", *(f"--omppd-selectors={f}" for f in folders)]
        words = command.words(options.COMPILE, options.PREPROCESS, options.LANGUAGE, options.INPUT)
        try:
            compiler = find_compiler(name)
        except Refusal as refusal:
            raise Refusal(refusal.text, "name another with --compiler=PROGRAM, or lint with --no-compiler") from None
        self.session = session = open_session(Command([*own, *words]), [compiler], self.runner)
        self.catalog, self.preprocessor = session.catalog, session.toolchain
        unit = session.unit(session.command.sources[-1])
        self.unit = unit._replace(flags=session.command.flags(options.COMPILE))
        return list(session.targets)

    def _do_without_compiler(self, command: Command, specs: Sequence[Spec], folders: Sequence[str]) -> list[Target]:
        from omppd.lint.builtin import BuiltinPreprocessor

        source = command.sources[-1]
        self.catalog, self.preprocessor = Catalog(folders, specs), BuiltinPreprocessor(self._unread_headers)
        flags = [(found.option, found.value) for found in command.arguments if found.role == options.PREPROCESS]
        is_cxx = source.language == "c++"
        self.unit = Unit(source.value, is_cxx, command.models, tuple(flags), command.flags(options.COMPILE))
        return [self.catalog.target(self.catalog.canonical(spec), self.preprocessor.machine) for spec in specs]

    @property
    def lacks_headers(self) -> bool:
        """Whether some header was left unread, so that a name may have a definition which no pass shows."""
        return bool(self._unread_headers)

    def build(self, devices: Sequence[Target]) -> "UnitBuild":
        """It compiles passes, and writes in the runner's scratch folder only."""
        from omppd.toolchains.interface import SideFiles

        assert self.session
        side_files = SideFiles(self.runner.temporary(""), "unit", os.path.splitext(self.unit.source)[1])
        quiet = self.unit._replace(flags=self.unit.flags.plus("-w"))
        return self.session.toolchain.unit_build(quiet, side_files, None)

    @cached_property
    def survey(self) -> Survey:
        folders = (self.preprocessor.standard_folders(self.unit.cxx), self.preprocessor.own_folders())
        survey = Survey({*self.catalog.vocabulary.macros, "__OMPPD__"}, *folders)
        survey.look_at_text(encode(" ".join(value for _, value in self.unit.preprocessor_flags)))
        survey.follow_includes(self.unit.source, self.unit.preprocessor_flags)
        return survey

    def can_differ(self) -> bool:
        """Whether a rule could find anything. It preprocesses once at most; a failure counts as yes."""
        survey = self.survey
        if survey.may_differ or any(target.includes for target in self.targets):
            return True
        if not self.session:
            return any(_COMPUTED_INCLUDE.search(self.sources.get(path).text) for path in survey.files)
        completed = self.preprocessor.preprocess(self.unit, self.targets[0], str)
        markers = filter(None, map(parse_marker, dict.fromkeys(_ENTERED.findall(completed.stdout))))
        survey.look_at(marker.file for marker in markers)
        return survey.may_differ or bool(completed.status)

    def mentions(self, files: Mapping[str, bool], macros: set[str]) -> bool:
        """Whether a pass that read these files, with True for a system header, could have met one of the macros."""
        flags = [value for _, value in self.unit.preprocessor_flags]
        users = "\n".join(
            [*flags, *(self.sources.get(file).text for file, is_system in files.items() if not is_system)]
        )
        # Token pasting can put a name together from a piece such as `gfx`.
        stems = {re.split(r"[\d_]", macro.strip("_"))[0] for macro in macros} if "##" in users else set()
        if any(macro in users for macro in macros) or any(re.search(rf"\b_*{stem}_*\b", users) for stem in stems):
            return True
        system = {*self.abridging.files, *(file for file, is_system in files.items() if is_system)}
        known = self.catalog.vocabulary.macros
        return any(not macros.isdisjoint(_macros_in(os.path.abspath(file), known)) for file in system)


@lru_cache(_FILES_REMEMBERED)
def _macros_in(path: str, macros: frozenset[str]) -> frozenset[str]:
    text = read_text(path) if os.path.isfile(path) else ""
    prefixes = {prefix for prefix in {macro[:5] for macro in macros} if prefix in text}
    return frozenset(macro for macro in macros if macro[:5] in prefixes and macro in text)


@contextmanager
def opened(job: Job, settings: Settings) -> Iterator[Workbench]:
    if not os.path.isfile(job.path):
        raise Refusal(f"{job.source} does not exist")
    with chdir(job.directory), Runner() as runner:
        yield Workbench(job, settings, runner)
