"""Clang's own jobs for one pass, cut in two at unoptimised IR, which omppd reads and edits in between."""

from collections.abc import Sequence

from omppd.process import Completed, Runner

_ACTIONS = ("-emit-obj", "-emit-llvm-bc", "-emit-llvm", "-S")
_TO_IR = ("-emit-llvm", "-disable-llvm-passes")
_IR_LEAVES_OUT = {"-discard-value-names": 0, "-emit-llvm-uselists": 0}
# Preprocessed text has had its includes, and Clang's device libraries are linked in once.
_FIRST_HALF_LEAVES_OUT = {"-include": 1, **_IR_LEAVES_OUT}
_SECOND_HALF_LEAVES_OUT = {
    "-mlink-builtin-bitcode": 1,
    "-fopenmp-host-ir-file-path": 1,
    "-include": 1,
    "-include-pch": 1,
    "-dependency-file": 1,
}


def _without(words: Sequence[str], options: dict[str, int]) -> list[str]:
    """`options` say how many values each takes."""
    dropped = {index + step for index, word in enumerate(words) if word in options for step in range(options[word] + 1)}
    return [word for index, word in enumerate(words) if index not in dropped]


def with_value(words: Sequence[str], option: str, value: str) -> list[str]:
    return [value if before == option else word for before, word in zip(["", *words], words, strict=False)]


class Pipeline:
    def __init__(self, jobs: Sequence[Sequence[str]], runner: Runner) -> None:
        """The first job compiles the source, named last behind `-x LANGUAGE`."""
        self._jobs = [list(job) for job in jobs]
        self._runner = runner

    def to_ir(self, text_path: str, cxx: bool, output: str) -> Completed:
        words = [word for word in _without(self._jobs[0][:-3], _FIRST_HALF_LEAVES_OUT) if word not in _ACTIONS]
        source = ["-x", "c++-cpp-output" if cxx else "cpp-output", text_path]
        return self._runner.run([*with_value(words, "-o", output), *_TO_IR, *source])

    def source_to_ir(self, output: str, stdin: str | None) -> Completed:
        """The first job on its own source, which it preprocesses itself."""
        words = [word for word in _without(self._jobs[0], _IR_LEAVES_OUT) if word not in _ACTIONS]
        words = with_value(words, "-o", output)
        return self._runner.run([*words[:-3], *_TO_IR, *words[-3:]], stdin=stdin)

    def from_ir(self, ir: str, output: str, as_assembly: bool = False) -> Completed:
        first = [*_without(self._jobs[0][:-3], _SECOND_HALF_LEAVES_OUT), "-x", "ir", self._runner.write("pass.ll", ir)]
        jobs = [[word if word not in _ACTIONS else "-S" for word in first]] if as_assembly else [first, *self._jobs[1:]]
        jobs[-1] = with_value(jobs[-1], "-o", output)
        messages = ""
        for job in jobs:
            completed = self._runner.run(job)
            messages += completed.stderr
            if completed.status:
                break
        return completed._replace(stderr=messages)


def device_pipeline(jobs: Sequence[Sequence[str]], kernel_list: str, runner: Runner) -> Pipeline:
    """A device's compile emits only the kernels that this file lists."""
    return Pipeline([with_value(jobs[0], "-fopenmp-host-ir-file-path", kernel_list), *jobs[1:]], runner)
