"""Choosing the cheapest route that compiles a source correctly. Cheap to import.

    native      No variant and no target's macro. The user's own command does the work (native.py), and an object
                with kernels then gets a manifest (plain_kernels.py).
    uniform     The same, for a compiler that needs a compile for each device (uniform.py).
    per target  Anything else (per_target.py).

The survey learns from the native compile which headers the source reads, so that compile may turn out to be wasted.
"""

from __future__ import annotations

import os
import time

from omppd.command.options import FOR_SOME_PASSES
from omppd.command.outputs import discard, discarded_on_failure, is_ordinary
from omppd.compile.job import Job
from omppd.compile.native import NativeCompile
from omppd.compile.profile import Profile, load_profile
from omppd.process import Completed
from omppd.support.errors import Refusal, ToolFailed
from omppd.survey.precompiled import header_in_place_of, record_header
from omppd.survey.sources import Survey

# GCC and Clang both have it in the names of the sections and symbols of device code.
_SIGN_OF_DEVICE_CODE = b"offload"
_SIGNS_OF_DATA_DIRECTIVE = (b"GOMP_target", b"GOACC_update")  # whose clauses may need a repair


class SourceChanged(Refusal):
    """What was compiled may mix two versions of a file."""


def _new_survey(profile: Profile) -> Survey:
    return Survey(profile.macros, profile.standard_folders, profile.own_folders)


def start_attempt(job: Job) -> Attempt:
    if not job.command.models:
        # A link has it compiled apart, just as the compiler would.
        attempt = Attempt(job, profile := load_profile(job), _new_survey(profile))
        attempt.is_readable = False
        return attempt
    if job.source.language == "pcm" and os.path.isfile(job.source.value):
        from omppd.compile.cxx_modules.units import job_for_interface_file

        job = job_for_interface_file(job) or job
    return surveyed(job, load_profile(job))


def surveyed(job: Job, profile: Profile) -> Attempt:
    """Survey the command line, the source, and the headers that it plainly includes."""
    attempt = Attempt(job, profile, _new_survey(profile))
    if attempt.is_readable:
        flags = job.command.preprocessor_flags()
        values = [*(value for _, value in flags), *job.command.values("-Xclang")]
        attempt.survey.look_at_text(os.fsencode("\n".join(value.removeprefix("-D") for value in values)))
        attempt.survey.follow_includes(job.source.value if job.piped is None else "", flags, job.piped or b"")
        if job.command.has_family(*FOR_SOME_PASSES) and job.unit.has_one_sided_layout:
            attempt.survey.assume_the_worst()
    return attempt


class Attempt:
    """One try at compiling a source. There is another only if a file changes meanwhile."""

    def __init__(self, job: Job, profile: Profile, survey: Survey) -> None:
        self.job = job
        self.profile = profile
        self.survey = survey
        is_ours = job.source.is_c_or_cxx or (job.source.is_header and job.command.precompiles_header)
        self.is_readable = is_ours and (job.piped is not None or os.path.isfile(job.source.value))
        self._native = NativeCompile(job, profile)
        self._is_preprocessed = job.command.is_preprocessed(job.source)
        self._start = time.time_ns()

    def run(self) -> None:
        try:
            self._take_route()
        finally:
            if self.profile.release_warning and (self.survey.may_differ or self.may_have_device_code()):
                self.job.say(self.profile.release_warning)

    def _take_route(self) -> None:
        if self.is_readable and self.job.source.is_header and not self.job.command.only_plans:
            self._precompile()
        elif not self.is_readable or self.job.source.is_header:
            self._leave_to_compiler()
        elif self.job.command.wants_other_output:
            from omppd.compile.other_outputs import write_other_output

            self.complete_survey()
            write_other_output(self.job, self._native, self.survey, self.survey.may_differ or self.may_use_modules)
        elif not self.job.command.takes_shortcuts:
            self.survey.assume_the_worst()
            self._compile_passes(may_be_native=False)
        elif self._needs_passes() or not self._compile_natively():
            self._compile_passes(may_be_native=True)

    def may_have_device_code(self) -> bool:
        return self.survey.may_have_device_code(self.job.command.models)

    def complete_survey(self) -> None:
        """Learn the rest of the headers from the preprocessor, without compiling."""
        if self.is_readable and not self._is_preprocessed:
            self._survey_files(self._native.scan(), must_exist=False)

    def check_unchanged(self) -> None:
        """Otherwise the survey and the passes may each have seen another text, and make would not notice."""
        if path := self.survey.changed_file(self._start, time.time_ns()):
            raise SourceChanged(f"{path} keeps changing while it is being compiled", "build again when it is saved")

    @property
    def may_use_modules(self) -> bool:
        return self.job.command.uses_modules and self.survey.may_name(["module", "import"])

    def _needs_passes(self) -> bool:
        return self._may_need_texts() or (self.profile.kernels_need_passes and self.may_have_device_code())

    def _may_need_texts(self) -> bool:
        """Whether the compiler may be unable to take the source as it is."""
        survey, has_begin = self.survey, self.profile.has_begin_declare_target
        return survey.may_differ or self.may_use_modules or survey.may_need_respelling(has_begin)

    def _survey_files(self, files: list[str] | None, must_exist: bool) -> None:
        if files is None:
            self.survey.assume_the_worst()
        else:
            self.survey.look_at([path for path in files if path not in ("-", "<stdin>")], must_exist)

    def _leave_to_compiler(self) -> None:
        job = self.job
        if job.command.only_plans:
            job.runner.log.step(
                f"{job.source.value}: one native compile: it is no C or C++ for offloading",
                self._native.run,
            )
            return
        with discarded_on_failure(job.outputs.main):
            completed = self._native.run()
        job.report(completed)

    def _precompile(self) -> None:
        job = self.job
        with discarded_on_failure(job.outputs.main):
            completed = self._native.run()
            if completed.stderr and completed.status >= 0:
                from omppd.compile.precompiled import write_stand_in

                self.complete_survey()
                if self.survey.may_differ and write_stand_in(job, self._native, self.survey):
                    return
            if not completed.status and os.path.isfile(job.outputs.main):
                record_header(job.outputs.main, job.source.value, job.command.search_folders)
        job.report(completed)

    def _compile_natively(self) -> bool:
        """Compile as the compiler would, and survey what it read. False if the survey then asks for passes."""
        job, outputs = self.job, self.job.outputs
        if job.command.only_plans or not (_can_take_back(outputs.main) and _can_take_back(outputs.rules or "-")):
            self.complete_survey()
            if self._needs_passes():
                return False
        if job.command.only_plans:
            from omppd.compile.plain_kernels import plan_native

            plan_native(job, self._native.run, "it has no variant and no target's macro", self.may_have_device_code())
            return True
        with discarded_on_failure(outputs.main):
            if self.survey.shows_a_kernel:
                completed, _ = job.runner.both(self._run_and_survey, _import_for_kernels)
            else:
                completed = self._run_and_survey()
            if completed.status < 0:
                job.report(completed)
            if self._needs_passes():
                from omppd.process.reruns import Rerun

                job.log_rerun(Rerun.HEADER_NEEDS_PASSES)
                discard(outputs.main, outputs.rules)
                return False
            if self._may_have_kernels(completed):
                from omppd.compile.plain_kernels import complete

                if not complete(job, completed, self.survey):
                    self._compile_passes(may_be_native=False)
                    return True
        job.report(completed)
        return True

    def _run_and_survey(self) -> Completed:
        if self._is_preprocessed:
            return self._native.run()
        # A compile does not list the headers inside a precompiled one.
        completed, files = self._native.run_and_list_files(not self.survey.precompiled_headers)
        if files and self.survey.precompiled_headers and not completed.status:
            files = self._without_absent_headers(files, completed)
        # If the compile failed and even the preprocessor lists nothing, the command is wrong and passes would not help.
        if files is not None or not completed.status:
            self._survey_files(files, must_exist=not completed.status and not self.job.command.has("-MG"))
        return completed

    def _without_absent_headers(self, files: list[str], completed: Completed) -> list[str]:
        """GCC takes a precompiled header even if its text is nowhere."""
        stems = [os.path.normpath("/" + os.path.splitext(path)[0]) for path in self.survey.precompiled_headers]
        missing = (file for file in files if not os.path.exists(file))
        absent = [file for file in missing if any(stem.endswith(os.path.normpath("/" + file)) for stem in stems)]
        if absent and self._may_have_kernels(completed) and self.job.session.targets:
            if lost := [file for file in absent if header_in_place_of(file) == file]:
                text = f"devices need the text of the precompiled header {lost[0]}, which is not on the include path"
                raise Refusal(text, "put the header beside its precompiled file")
            self.survey.assume_the_worst()
        return [file for file in files if file not in absent]

    def _may_have_kernels(self, completed: Completed) -> bool:
        outputs = self.job.outputs
        if completed.status or outputs.stage != "object" or not os.path.isfile(outputs.main):
            return self.may_have_device_code()
        with open(outputs.main, "rb") as file:
            content = file.read()
        return any(sign in content for sign in (_SIGN_OF_DEVICE_CODE, *_SIGNS_OF_DATA_DIRECTIVE))

    def _compile_passes(self, may_be_native: bool) -> None:
        job = self.job
        with discarded_on_failure(None if job.command.only_plans else job.outputs.main):
            if not self._compile_uniformly() and self._compile_per_target(may_be_native):
                return
            if job.command.has("-MJ") and not job.command.only_plans:
                self._write_database_entry()

    def _write_database_entry(self) -> None:
        """Clang's driver removes the file of --serialize-diagnostics, which the host's pass has written."""
        from omppd.process.reruns import Rerun
        from omppd.support.text import read_bytes

        job = self.job
        kept = {
            path: read_bytes(path) for path in job.command.values("--serialize-diagnostics") if os.path.isfile(path)
        }
        job.log_rerun(Rerun.DATABASE_ENTRY)
        job.report(self._native.run(["-fdriver-only"]))
        for path, content in kept.items():
            job.deliver(path, content)

    def _compile_per_target(self, may_be_native: bool) -> bool:
        """Returns whether the user's own command did the work after all."""
        from omppd.compile.per_target import compile_texts
        from omppd.compile.texts import open_texts
        from omppd.process.reruns import Rerun

        job = self.job
        try:
            texts = open_texts(job, self._native, self.survey)
            if self.may_use_modules:
                from omppd.compile.cxx_modules.units import compile_module_unit

                return compile_module_unit(job, self._native, self.survey, texts, _new_survey(self.profile))
            return compile_texts(job, self._native, self.survey, texts, may_be_native)
        except ToolFailed as failure:
            if not any(header in failure.text for each in job.session.targets for header in each.fast_math_includes):
                raise
        job.log_rerun(Rerun.FAST_MATH_CLASH)
        job.start_over_without_fast_math()
        return self._compile_per_target(may_be_native)

    def _compile_uniformly(self) -> bool:
        """False if the unit needs the route per target."""
        if self._may_need_texts():
            return False
        from omppd.compile.uniform import compile_uniformly, uniform_build

        build = uniform_build(self.job)
        if not build:
            return False
        self.complete_survey()
        return not self._may_need_texts() and compile_uniformly(self.job, build, self.survey)


def _can_take_back(output: str) -> bool:
    """A file can be removed and standard output is held back, but what goes down another pipe is gone."""
    return is_ordinary(output) or output in ("-", os.devnull)


def _import_for_kernels() -> None:
    """Done while the compiler is at work, rather than afterwards."""
    for module in ("omppd.compile.plain_kernels", "omppd.session", "omppd.compile.objects"):
        __import__(module)
