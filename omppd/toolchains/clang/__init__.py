"""Clang 17 to 23."""

import os
import re
from collections.abc import Callable, Sequence
from functools import cached_property, partial

from omppd.command import options
from omppd.command.arguments import Command, Flags
from omppd.command.dependency_files import prerequisites
from omppd.command.properties import MACHINE, MAPS_MACRO_PATHS, MAY_BE_FOR_DEVICES, SIDE_OUTPUT
from omppd.process import Completed, Runner
from omppd.process.reruns import Rerun
from omppd.regions.listed import Listed
from omppd.support.patterns import lazy_pattern
from omppd.support.text import Marker, read_text
from omppd.targets.target import Target
from omppd.toolchains.clang import quirks
from omppd.toolchains.clang.architectures import architecture_of
from omppd.toolchains.clang.compile.commands import ClangBuild
from omppd.toolchains.clang.offload import QUIET, ClangOffloading, unwrapped, without_isa_flags
from omppd.toolchains.clang.pragmas import with_pragmas_expanded
from omppd.toolchains.clang.precompiled import past_the_driver, with_headers_as_text
from omppd.toolchains.clang.raw_strings import with_true_lines
from omppd.toolchains.common import (
    CompilerBase,
    as_compiled,
    as_preprocessed,
    as_source,
    flags_for_examining,
    is_through_view,
    preprocessing_action,
    without_chatter,
)
from omppd.toolchains.description import Description
from omppd.toolchains.interface import Linker, Modules, SideFiles
from omppd.unit.source import Unit, is_addressed

# Reading a text needs none of the libraries that compiling it for a GPU does.
_DEVICE_TEXT_ALONE = ("--offload-device-only", "-nogpulib")
_PLAIN_MESSAGES = ("-ferror-limit=0", "-fno-caret-diagnostics", "-fno-spell-checking", "-ftemplate-backtrace-limit=0")
_PSEUDO_FILES = lazy_pattern(r'#(?<=^#) \d+ "<(?:built-in|command line)>"(.*)$', re.MULTILINE)


class Clang(CompilerBase):
    family = "clang"
    vendor = "llvm"
    supported = quirks.SUPPORTED
    driver_takes_md = True
    has_dispatch = False
    has_begin_declare_target = True
    replaces_every_call = False
    locates_addresses = True
    gpu_macros: Sequence[str] = (
        "__CUDA_ARCH__ __CUDA_ARCH_FEAT_SM90_ALL __CUDA_ARCH_SPECIFIC__ __CUDA_ARCH_FAMILY_SPECIFIC__ "
        "__AMDGCN_WAVEFRONT_SIZE __AMDGCN_WAVEFRONT_SIZE__ __AMDGCN_CUMODE__ __AMDGCN_UNSAFE_FP_ATOMICS__"
    ).split()

    def __init__(self, driver: str, found: Description, runner: Runner) -> None:
        super().__init__(driver, found, runner)
        self.major = int(found.macros["__clang_major__"])
        self.version = f"Clang {self.major}.{found.macros['__clang_minor__']}"
        self.offloading = ClangOffloading(self)

    def own_folders(self) -> Sequence[str]:
        resources = os.path.normpath(self.printed("-print-resource-dir"))
        # Its headers may be named through a link, or by their real path.
        headers = [f"{resources}/include", os.path.realpath(f"{resources}/include")]
        return [*dict.fromkeys(headers), *(folder for folder in self.standard_folders(cxx=True) if "/c++/" in folder)]

    def preprocess(self, unit: Unit, target: Target, locate: Callable[[str], str], parses: bool = False) -> Completed:
        unit, flags = unit.for_target(target), without_isa_flags(unit.flags.without(SIDE_OUTPUT))
        words = [*unwrapped(flags, partial(is_addressed, target)), QUIET]
        if not target.is_host and not target.embedded:
            self.offloading.check_isa(target)
            # A GPU's pass has Clang's own device headers.
            words = [*self.offloading.flags_for(target, flags), QUIET, *_DEVICE_TEXT_ALONE]
            words += self.offloading.host_isa_macros(unit)
        if not target.is_host:
            words.append("-Wno-macro-redefined")
        if unit.is_header:
            # Clang offloads only a source, so a header is read as one.
            words.append("-Wno-pragma-once-outside-header")
        if flags.is_on("modules"):
            # A header that Clang has made into a module would be the host's, and missing from the text.
            words.append("-fno-modules")
        given = located = locate(unit.source)
        if is_through_view(unit, locate):
            words.append("-Wno-unused-macros")
            if "/" not in unit.source:
                # For `clang a.c`, the header beside it is called ./a.h. The view must give it the same name.
                given = locate(f"./{unit.source}")
                mappings = (flag.split("=", 2)[1:] for flag in unit.flags.only(MAPS_MACRO_PATHS) if flag.count("=") > 1)
                for old, new in mappings:
                    if old and unit.source.startswith(old):
                        words.append(f"-fmacro-prefix-map={given}={new}{unit.source.removeprefix(old)}")
        words += self.preprocessor_words(unit, target, locate)
        listing = self.runner.temporary("inputs.d")
        words += [f"-Xclang={word}" for word in ("-dependency-file", listing, "-MT", "pass", "-sys-header-deps")]
        command = [self.driver, *words, *preprocessing_action(parses), *as_source(unit, given)]
        completed = without_chatter(self.runner.run(command))
        output, messages = (text.replace(given, located) for text in (completed.stdout, completed.stderr))
        output = with_pragmas_expanded(with_true_lines(_with_plain_start(output)), self.expand)
        listed = Listed(completed.status, output, messages)
        listed.inputs = lambda: prerequisites(read_text(listing)) if os.path.exists(listing) else []
        return listed

    def preprocessor_words(self, unit: Unit, target: Target | None, locate: Callable[[str], str] = str) -> list[str]:
        return past_the_driver(super().preprocessor_words(with_headers_as_text(self, unit), target, locate))

    def machine_flags(self, unit: Unit) -> list[str]:
        """Clang refuses a GPU's -m flag in a command that has no job for it, unless it is told to be quiet."""
        flags = unwrapped(unit.flags, lambda option: option == "-Xarch_host").only(MACHINE)
        return [*flags, QUIET] if flags else []

    def examine(self, unit: Unit, target: Target, text: str, wants_assembly: bool) -> Completed:
        from omppd.toolchains.clang.compile.pipeline import without_source

        self.runner.log.again(f"{unit.source} was compiled", Rerun.QUESTION)
        flags = without_isa_flags(flags_for_examining(unit.with_layout_of(target))).plus(*_PLAIN_MESSAGES)
        words = list(flags)
        if architecture_of(target):
            words = [*self.offloading.flags_for(target, flags), *_DEVICE_TEXT_ALONE]
        path = self.runner.write("question.ii" if unit.cxx else "question.i", as_compiled(unit, text))
        # Clang offloads only a source, so the job is planned for one and then given the preprocessed text.
        job = self.offloading.jobs([*words, "-fsyntax-only", *as_source(unit, path)])[-1]
        action = ["-emit-llvm", "-disable-llvm-passes", "-o", "-"] if wants_assembly else []
        return self.runner.run([*without_source(job), *action, *as_preprocessed(unit, path)])

    def native_offload_flags(self, flags: Flags) -> list[str]:
        """A unit with no device code needs no device job. GCC's flags stay, so that Clang refuses them."""
        if not any(each.role == options.OFFLOAD or each.has([MAY_BE_FOR_DEVICES]) for each in flags.arguments):
            return []
        return [*(flag for flag in flags if flag.startswith(("-foffload=", "-foffload-options="))), QUIET]

    def naming_flags(self, side_files: SideFiles, unit: Unit) -> list[str]:
        return [QUIET] if unit.flags.has("-dumpdir") else [QUIET, "-dumpdir", side_files.prefix]

    def unit_build(self, unit: Unit, side_files: SideFiles, spool: str | None) -> ClangBuild:
        return ClangBuild(self, self.offloading, unit, side_files, spool)

    def modules(self, command: Command) -> Modules:
        from omppd.toolchains.clang.modules import ClangModules

        return ClangModules(self, self.offloading, command)

    @cached_property
    def linker(self) -> Linker:
        from omppd.toolchains.clang.link.linker import ClangLinker

        return ClangLinker(self, self.offloading)


def _with_plain_start(output: str) -> str:
    """Clang enters and leaves its predefined macros as if they were files. GCC's form is what omppd reads:

    # 1 "<built-in>" 1      ->  # 0 "<command-line>"
    # 1 "<command line>" 1  ->  # 0 "<command-line>"
    # 1 "a.c" 2             ->  # 1 "a.c"
    """
    markers = list(_PSEUDO_FILES.finditer(output))
    if not markers:
        return output
    pieces, position = [], 0
    for marker in markers:
        previous = output[output.rfind("\n# ", 0, marker.start()) + 1 : marker.start()]
        leaves_header = marker[1].startswith(" 2") and not _PSEUDO_FILES.match(previous)
        pieces += [output[position : marker.start()], str(Marker(0, "<command-line>", returns=leaves_header))]
        position = marker.end()
    return "".join(pieces) + re.sub(r'(?m)^(# 1 ".*") 2$', r"\1", output[position:], count=1)
