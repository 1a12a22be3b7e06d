"""What GCC and Clang do alike."""

import os
import re
from collections.abc import Callable, Sequence

from omppd.process import Runner
from omppd.support import cache, environment
from omppd.support.errors import Refusal
from omppd.support.text import digest, read_bytes
from omppd.targets.target import Target
from omppd.toolchains.probe import Probe, ask_once, search_folders
from omppd.unit.source import FORCED_INCLUDE_OPTIONS, SEARCH_OPTIONS, Unit

_SIDE_FILE_FLAGS_WITH_VALUE = ("-dumpdir", "-dumpbase", "-dumpbase-ext", "-aux-info", "-MJ", "--serialize-diagnostics")
_REPORTING_FLAGS = ("-v", "--verbose", "-Q", "-time")
_SIDE_FILE_FAMILIES = tuple(
    """-save-temps --save-temps -fdump- -fopt-info -fstack-usage -fcallgraph-info -ftime-report -ftime-trace
    -fmem-report -MJ -fsave-optimization-record -Rpass -Rremark -Wa,-a -fcompare-debug""".split()
)
# They instrument the host, or shape debug information, in ways that a device pass cannot take.
_HOST_ONLY_SWITCHES = tuple(
    """profile- test-coverage coverage-mapping condition-coverage path-coverage auto-profile branch-probabilities
    instrument-functions lto fat-lto debug-types-section emit-struct-debug split-stack whole-program
    preprocessed""".split()
)
_SHAPES_MESSAGES = re.compile(
    r"-W|-w$|--?pedantic|--no-warnings|-fanalyzer|-f(?:no-)?(?:diagnostics-|message-length|max-errors|error-limit|show-)"
)
_PREFIX_MAPS = ("-ffile-prefix-map=", "-fmacro-prefix-map=")


def _is_host_only(flag: str) -> bool:
    if flag.startswith("-f"):
        switch = flag.removeprefix("-f").removeprefix("no-")
        return switch.startswith(_HOST_ONLY_SWITCHES) and not switch.startswith("profile-prefix")
    is_for_debugging = flag.startswith("-g") and not flag.startswith("-gcc")
    return is_for_debugging or flag in ("--coverage", "-coverage", "-p", "-pg")


def asks_for_debug_information(flags: Sequence[str]) -> bool:
    levels = [flag for flag in flags if re.fullmatch(r"-g(?:gdb|lldb|dwarf(?:-\d)?|line-tables-only)?\d?", flag)]
    return bool(levels) and levels[-1] not in ("-g0", "-ggdb0")


class CompilerBase:
    def __init__(self, driver: str, found: Probe, runner: Runner) -> None:
        self.driver = driver
        self.probe = found
        self.runner = runner
        triple = re.search(r"^Target: (\w+)", found.banner, re.MULTILINE)
        is_32_bit = found.macros.get("__SIZEOF_POINTER__") == "4"
        self.machine = "x86" if is_32_bit and "__i386__" in found.macros else triple[1] if triple else ""
        name = os.path.basename(found.variables.get("COLLECT_GCC", driver))
        self.is_cxx_driver = bool(re.search(r"\+\+|cxx|CC$", name))

    def ask(self, *arguments: str) -> tuple[str, str]:
        return ask_once(self.driver, self.probe, arguments, self.runner)

    def identity(self) -> object:
        def contents(path: str) -> str:
            return cache.remember(("contents", cache.stamp(path)), lambda: digest(read_bytes(path)).hex())

        return [self.probe.macros, *map(contents, filter(os.path.isfile, self.probe.programs))]

    def tool(self, name: str) -> str:
        program = self.ask(f"-print-prog-name={name}")[0].strip() or name
        if not environment.find_on_path(program):
            raise Refusal(f"cannot find '{name}'", "install it (on Debian and Ubuntu: apt install binutils)")
        return program

    def standard_folders(self, cxx: bool) -> Sequence[str]:
        return search_folders(self.ask("-v", "-E", "-x", "c++", os.devnull)[1] if cxx else self.probe.banner)

    def flags_without_side_files(self, flags: Sequence[str]) -> list[str]:
        return [
            flag
            for previous, flag in zip(["", *flags], flags, strict=False)
            if previous not in _SIDE_FILE_FLAGS_WITH_VALUE
            and flag not in (*_SIDE_FILE_FLAGS_WITH_VALUE, *_REPORTING_FLAGS)
            and not flag.startswith(_SIDE_FILE_FAMILIES)
        ]

    def flags_for_host(self, flags: Sequence[str]) -> list[str]:
        return [flag for flag in flags if not flag.lstrip("-").startswith("save-temps")]

    def flags_for_devices(self, flags: Sequence[str]) -> list[str]:
        return [flag for flag in self.flags_without_side_files(flags) if not _is_host_only(flag)]

    def flags_for_examining(self, flags: Sequence[str]) -> list[str]:
        """Those that bear on what the code means. The user's choice of messages must not hide or reshape an answer."""
        kept = [flag for flag in self.flags_for_devices(flags) if not _SHAPES_MESSAGES.match(flag)]
        return [*kept, "-Wdeprecated-declarations", "-Wsystem-headers", "-fdiagnostics-color=never"]

    def preprocessor_words(self, unit: Unit, target: Target | None, locate: Callable[[str], str] = str) -> list[str]:
        """The unit's preprocessor flags, with the target's, reading every path at `locate(path)`."""
        flags = list(unit.preprocessor_flags)
        if target:
            defines = [("-D", f"{name}={value}") for name, value in (("__OMPPD__", "1"), *target.defines)]
            headers = [("-include", header) for header in target.headers(unit.flags)]
            flags = [*defines, *headers, *flags]
        words = []
        for option, value in flags:
            is_folder = option in SEARCH_OPTIONS and not value.startswith(("=", "$SYSROOT")) and value != "-"
            is_path = is_folder or (option in FORCED_INCLUDE_OPTIONS and os.path.isfile(value))
            # The compiler shows a forced include of the working directory as ./NAME.
            path = os.path.join("" if is_folder else ".", value)
            words += [option, locate(path) if is_path else value] if value else [option]
        maps = (flag.partition("=")[2] for flag in unit.flags if flag.startswith(_PREFIX_MAPS) and flag.count("=") > 1)
        return words + [f"-fmacro-prefix-map={locate(mapping)}" for mapping in maps if locate is not str]

    def expand(self, text: str) -> str:
        path = self.runner.write("macros.c", text)
        return self.runner.run(
            [self.driver, *self.probe.flags, "-E", "-P", "-w", "-undef", "-nostdinc", "-x", "c", path]
        ).stdout

    def predefined(self, unit: Unit, target_attribute: str) -> frozenset[str]:
        flags = [flag for flag in unit.flags if flag.startswith("-m") and flag != "-mllvm"]
        for feature in filter(None, target_attribute.split(",")):
            flags.append(f"-march=armv8-a{feature}" if feature[0] == "+" else f"-m{feature}")
        question = [*flags, "-E", "-dM", "-x", "c", os.devnull]
        # What `native` means depends on the machine, which may share its cache with others.
        is_local = any(flag.endswith("=native") for flag in flags)
        answer = (
            self.runner.run([self.driver, *self.probe.flags, *question]).stdout if is_local else self.ask(*question)[0]
        )
        return frozenset(re.findall(r"^#define (\w+)", answer, re.MULTILINE))
