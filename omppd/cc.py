"""The wrapper's entry. It imports almost nothing until it knows that there is work."""

import gc
import os
import sys

from omppd.command.arguments import Command
from omppd.support import environment
from omppd.support.errors import Refusal, reported

TYPE_CHECKING = False
if TYPE_CHECKING:
    from omppd.survey.link_inputs import FoundInputs


def main(arguments: list[str], compiler: list[str]) -> None:
    """`omppdcc` and `omppdc++`. Installed under a compiler's name, they wrap the next compiler of that name."""
    environment.settle()
    name = os.path.basename(sys.argv[0])
    if name not in environment.WRAPPERS and len(set(map(os.path.realpath, environment.find_on_path(name)))) > 1:
        compiler = [name]
    _exit(reported(lambda: _run(Command(arguments), compiler)))


def wrap(arguments: list[str]) -> None:
    """`omppd wrap [--omppd-FLAG…] COMPILER ARGS`."""
    _exit(reported(lambda: _wrap(arguments)))


def _exit(status: int) -> None:
    # Nothing is buffered or left to clean up, and taking the interpreter apart costs a twentieth of a small compile.
    os._exit(status)


def _wrap(arguments: list[str]) -> int:
    start = next((index for index, word in enumerate(arguments) if not word.startswith("--omppd-")), None)
    if start is None or arguments[start].startswith("-"):
        refusal = Refusal("'omppd wrap' needs a compiler, as in: omppd wrap gcc -fopenmp app.c")
        refusal.status = 2
        raise refusal
    if length := environment.prefix_length(arguments[start:]):
        # What the prefix sets up must hold for every pass, so it goes around omppd.
        prefix = arguments[start : start + length]
        omppd = [os.path.abspath(sys.argv[0]), "wrap", *arguments[:start], *arguments[start + length :]]
        setter = ["env"] if environment.is_assignment(prefix[0]) else []
        environment.become([*setter, *prefix, *omppd], environment.as_inherited())
    stop = start + environment.compiler_position(arguments[start:]) + 1
    programs = arguments[start:stop]
    if os.path.basename(programs[-1]) in environment.LAUNCHERS:
        programs.append("cc")
    return _run(Command(arguments[:start] + arguments[stop:]), programs)


def _run(command: Command, programs: list[str]) -> int:
    """`programs` are any launchers, and then the compiler."""
    if command.own_values("finish") and not (command.stage == "link" and command.has("-r")):
        raise Refusal("--omppd-finish works only in a partial link", "compile first, and then link the objects with -r")
    *launchers, name = programs
    compiler = [*launchers, environment.find_compiler([name, *command.own_values("compiler")][-1])]
    if command.has("-working-directory") and not command.is_query:
        compiler = [os.path.abspath(program) if "/" in program else program for program in compiler]
        command = _in_working_directory(command)
    if not command.models and command.has_family("--config"):
        command = _with_configured_openmp(command)
    if not command.models and command.own_values("targets") and _has_openmp_past_driver(command, compiler[-1]):
        command = Command([*command.own_words, "-fopenmp", *command.passed_through])
    inputs = None
    if command.stage == "link" and not (command.is_query or environment.nesting()):
        command, inputs = _with_drivers_folders(command, compiler[-1])
    reason = "omppd is already at work on this command" if environment.nesting() else _why_idle(command, inputs)
    if reason and not command.asks_omppd:
        environment.become(compiler + command.passed_through, environment.for_children())
    # A large library's outline is a million objects and little garbage, so frequent collections would only cost time.
    gc.set_threshold(2_000_000, 1, 1)

    if not reason and (flag := _intel_flag(command)) and not command.own_values("fingerprint"):
        from omppd.driver.intel import pass_through_or_refuse

        return pass_through_or_refuse(command, compiler, flag)

    from omppd.driver.run import run

    return run(command, compiler, reason)


def _in_working_directory(command: Command) -> Command:
    """Clang goes there before it reads any path, so omppd does too."""
    os.chdir(command.values("-working-directory")[-1].removeprefix("="))
    others = (word for each in command.arguments if each.option != "-working-directory" for word in each.words)
    return Command([*command.own_words, f"-working-directory={os.getcwd()}", *others])


def _with_configured_openmp(command: Command) -> Command:
    """Clang reads a configuration file before the command line, so its -fopenmp may as well stand first there."""
    for argument in command.arguments:
        path = argument.words[-1].removeprefix("--config=")
        if argument.option.startswith("--config") and "/" in path and os.path.isfile(path):
            with open(path, "rb") as file:
                words = [os.fsdecode(word) for line in file for word in line.partition(b"#")[0].split()]
            flags = [word for word in words if word.partition("=")[0] in ("-fopenmp", "-fno-openmp")]
            command = Command([*command.own_words, *flags, *command.passed_through])
    return command


def _has_openmp_past_driver(command: Command, compiler: str) -> bool:
    """As in `-Xpreprocessor -fopenmp`, or from Open MPI's variables."""
    handed_on = [word for value in command.values("-Wp,") for word in value.split(",")]
    handed_on += command.values("-Xpreprocessor") + command.values("-Xclang")
    if os.path.basename(compiler).startswith("mpi"):
        language = "C" if os.path.basename(compiler).startswith("mpicc") else "CXX"
        handed_on += f"{os.environ.get('OMPI_CPPFLAGS', '')} {os.environ.get(f'OMPI_{language}FLAGS', '')}".split()
    return "-fopenmp" in handed_on and bool(command.sources) and not command.has("-fno-openmp")


def _with_drivers_folders(command: Command, driver: str) -> "tuple[Command, FoundInputs]":
    """A wrapper, `-B` or a file of specs may add the `-L` for a library with device code, which omppd must read."""
    from omppd.survey.link_inputs import find_inputs, folders_with_device_code

    inputs = find_inputs(command)
    if not inputs.unfound_libraries:
        return command, inputs
    from omppd.command.response_files import split_words
    from omppd.process import Runner

    with Runner() as runner:
        plan = runner.run([driver, "-###", *command.passed_through]).stderr
    folders = folders_with_device_code(inputs.unfound_libraries, split_words(plan))
    command = Command([*command.own_words, *command.passed_through, *(f"-L{folder}" for folder in folders)])
    return command, (find_inputs(command) if folders else inputs)


def _intel_flag(command: Command) -> str:
    """The flag with which Intel's compiler turns OpenMP on. Empty if there is none."""
    spellings = ("-qopenmp", "-fiopenmp", "-qno-openmp", "-fno-iopenmp")
    given = [argument.option for argument in command.arguments if argument.option.partition("=")[0] in spellings]
    return given[-1] if given and "no-" not in given[-1] else ""


def _why_idle(command: Command, inputs: "FoundInputs | None") -> str:
    """Why omppd has nothing to do for this command. Empty if it may have."""
    if command.is_query:
        return "it builds nothing"
    if _intel_flag(command):
        return "" if any(source.is_c_or_cxx for source in command.sources) else "it has no C or C++ source"
    if command.models and (command.precompiles_header or any(source.may_need_passes for source in command.sources)):
        return ""
    if command.stage != "link":
        return "it has no C or C++ source" if command.models else "it has neither -fopenmp nor -fopenacc"
    if command.models and command.sources:
        return ""

    from omppd.survey.link_inputs import may_hold_device_code

    return "" if may_hold_device_code(command, inputs) else "no input holds device code"
