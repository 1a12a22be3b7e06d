"""One source, by the cheapest way that is right."""

import os
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING

from omppd.driver.command import Argument
from omppd.driver.native import NativeCompile
from omppd.driver.outputs import Outputs, deliver, discard, discarded_on_failure, is_ordinary
from omppd.driver.rules import prerequisites, write_rules
from omppd.driver.session import Session, is_piped
from omppd.errors import ToolFailed
from omppd.passes.survey import Survey
from omppd.process import Completed
from omppd.targets.catalog import SHIPPED
from omppd.text import Marker, decode, encode, read_text

if TYPE_CHECKING:
    from omppd.driver.passes import AllPasses


def compile_source(session: Session, source: Argument, outputs: Outputs) -> None:
    compile_ = _Compile(session, source, outputs)
    if not source.is_c_or_cxx or not (is_piped(source) or os.path.isfile(source.value)):
        compile_.natively("it is no C or C++ source file")
    elif not compile_.optimistically():
        compile_.pass_by_pass()


class _Compile:
    def __init__(self, session: Session, source: Argument, outputs: Outputs) -> None:
        self._session = session
        self._outputs = outputs
        self._unit = session.unit(source)
        self._has_crashed = False
        self._piped = self._read_pipe(source) if is_piped(source) else None
        spool = None if self._piped is None else session.runner.write("stdin", self._piped)
        self._native = NativeCompile(session, source, self._unit, outputs, spool)
        self._build = session.toolchain.unit_build(self._unit, session.targets, outputs.side_files, spool)
        toolchain = session.toolchain
        folders = (toolchain.standard_folders(self._unit.cxx), toolchain.own_folders())
        self._survey = Survey({*session.catalog.vocabulary.macros, "__OMPPD__"}, *folders)

    @staticmethod
    def _read_pipe(source: Argument) -> str:
        return decode(sys.stdin.buffer.read()) if source.value == "-" else read_text(source.value)

    def _report(self, completed: Completed) -> None:
        self._session.print(completed.stdout)
        if completed.status:
            raise ToolFailed(completed.stderr, completed.status)
        self._session.say(completed.stderr)

    def natively(self, reason: str, extra: Sequence[str] = ()) -> None:
        if self._session.only_plans:
            self._session.plan(f"{self._unit.source}: one native compile", reason, self._native.command(extra))
            return
        with discarded_on_failure(self._outputs.main):
            completed = self._native.run(extra)
        self._report(completed)

    def _needs_passes(self) -> bool:
        survey, session = self._survey, self._session
        has_headers = any(target.includes for target in session.targets)
        needs_more_for_devices = has_headers or not self._build.native_serves_devices
        return (
            survey.may_differ or (needs_more_for_devices and survey.may_have_device_code) or session.command.has("-dM")
        )

    def optimistically(self) -> bool:
        """Compile as the compiler would, then look at what it read. False if that was not enough."""
        self._survey.follow_includes(self._unit, self._piped or "")
        if self._needs_passes() or self._session.only_plans:
            return False
        outputs = self._outputs
        with discarded_on_failure(outputs.main):
            completed, files = (
                self._native.run_and_list_files() if not self._unit.preprocessed else (self._native.run(), [])
            )
            for path in files:
                self._survey.look_at(path)
            self._has_crashed = self._build.workaround(completed.stderr) is not None
            if self._needs_passes() or self._has_crashed:
                discard(outputs.main, outputs.rules)
                return False
            if not completed.status:
                completed = self._record_plain_kernels(completed, generic=True)
        self._report(completed)
        return True

    def _record_plain_kernels(self, completed: Completed, generic: bool) -> Completed:
        """Add what a unit whose passes are equal gains: its manifest, and its reliance on the user's trait files."""
        outputs, session = self._outputs, self._session
        has_device_code = self._survey.mentions_device_code
        if outputs.stage == "object" and is_ordinary(outputs.main) and os.path.exists(outputs.main):
            has_device_code = self._build.holds_device_code(outputs.main)
            if has_device_code:
                from omppd.driver.objects import uniform_object

                deliver(outputs.main, uniform_object(session, self._unit, self._build, outputs.main, generic))
        own_traits = [target.trait_file for target in session.targets if not target.trait_file.startswith(SHIPPED)]
        if not has_device_code or not own_traits:
            return completed
        if outputs.rules and is_ordinary(outputs.rules):
            rules = write_rules(
                session.command, outputs.rule_target, prerequisites(read_text(outputs.rules)), own_traits
            )
            deliver(outputs.rules, encode(rules))
        if outputs.stage == "text" and not session.command.has("-P"):
            # ccache learns from line markers which files to watch.
            back = Marker(1, self._unit.source, returns=True)
            markers = "".join(f"{Marker(1, path, enters=True)}\n{back}\n" for path in own_traits)
            if outputs.main == "-":
                return completed._replace(stdout=completed.stdout + markers)
            deliver(
                outputs.main,
                encode(read_text(outputs.main) + markers) if is_ordinary(outputs.main) else encode(markers),
            )
        return completed

    def pass_by_pass(self) -> None:
        from omppd.driver.passes import AllPasses

        with discarded_on_failure(*[self._outputs.main] * (not self._session.only_plans)):
            passes = AllPasses(self._session, self._unit, self._build, self._outputs, self._piped, self._survey)
            reason = "" if self._has_crashed else passes.why_native_suffices()
            if not reason or not self._natively_after_all(passes, reason):
                passes.build()

    def _natively_after_all(self, passes: "AllPasses", reason: str) -> bool:
        extra = ["-D__OMPPD__=1"] * (self._survey.may_differ and not self._unit.preprocessed)
        extra += self._build.host_flags_for_device_code * passes.has_device_code
        if self._session.only_plans:
            self.natively(reason, extra)
            passes.plan_twins()
            return True
        completed = self._native.run(extra)
        if self._build.workaround(completed.stderr):
            return False
        if not completed.status:
            completed = self._record_plain_kernels(completed, generic=not self._survey.may_differ)
        self._report(completed)
        return True
