"""Clang's own jobs for one pass, cut in two at unoptimised IR, which omppd reads and edits in between.

    clang -cc1 -emit-obj -o a.o -x c a.c

becomes

    clang -cc1 -o pass.ll -emit-llvm -disable-llvm-passes -x c a.c
    clang -cc1 -emit-obj -o a.o -x ir edited.ll
"""

from collections.abc import Sequence

from omppd.process import Completed, Runner
from omppd.support.patterns import lazy_pattern

_ACTIONS = ("-emit-obj", "-emit-llvm-bc", "-emit-llvm", "-S")
# omppd reads the names of values, and has no use for the order of their uses.
_NOT_FOR_IR = (*_ACTIONS, "-discard-value-names", "-emit-llvm-uselists")
_KERNEL_LIST = "-fopenmp-host-ir-file-path"
_OUTPUT_OPTIONS = ("-o", "--output-file")
# Each takes a value. The first half has done their work.
_DONE_IN_FIRST_HALF = ("-mlink-builtin-bitcode", _KERNEL_LIST, "-include-pch", "-dependency-file")
# An importer calls that of each C++20 module, though a module with no device code gives a device none.
_MODULE_INITIALIZER = lazy_pattern(r"declare [\w ]*?void (@_ZGI\w+\(\)).*")


def _without(words: Sequence[str], options: Sequence[str]) -> list[str]:
    """Without these options and their values."""
    kept, remaining = [], iter(words)
    for word in remaining:
        if word in options:
            next(remaining, None)
        else:
            kept.append(word)
    return kept


def _with_value(words: Sequence[str], option: str, value: str) -> list[str]:
    return [value if before == option else word for before, word in zip(["", *words], words, strict=False)]


def without_source(job: Sequence[str]) -> list[str]:
    """A job ends in `-x LANGUAGE FILE`. Its forced includes go too, since preprocessed text has them already."""
    return _without(job[:-3], ["-include"])


def without_output(job: Sequence[str]) -> list[str]:
    """For a caller that gives the job another input and action, and needs no kernels of it."""
    return [word for word in _without(without_source(job), ["-o", _KERNEL_LIST]) if word not in _NOT_FOR_IR]


def output_of(job: Sequence[str]) -> str:
    """The assembler for NVIDIA's GPUs has a name of its own for the option."""
    return next(word for before, word in zip(["", *job], job, strict=False) if before in _OUTPUT_OPTIONS)


class Pipeline:
    def __init__(self, jobs: Sequence[Sequence[str]], runner: Runner, is_embedded: bool = False) -> None:
        """The first job compiles the source."""
        self.is_embedded = is_embedded
        self._first, *self._later = map(list, jobs)
        self._runner = runner

    def with_kernel_list(self, path: str) -> "Pipeline":
        """A device's compile emits only the kernels that this file lists."""
        return Pipeline([_with_value(self._first, _KERNEL_LIST, path), *self._later], self._runner, self.is_embedded)

    def with_flags(self, flags: Sequence[str]) -> "Pipeline":
        return Pipeline([[*self._first[:-3], *flags, *self._first[-3:]], *self._later], self._runner, self.is_embedded)

    def text_to_ir(self, text: Sequence[str], output: str) -> list[str]:
        """The command of the first half. `text` is `-x LANGUAGE FILE` for a preprocessed text."""
        return _to_ir(without_source(self._first), text, output)

    def source_to_ir(self, output: str) -> list[str]:
        """The same for the job's own source."""
        return _to_ir(self._first[:-3], self._first[-3:], output)

    def preprocessed(self, stdin: str | None) -> str:
        """The job's own source."""
        words = [word for word in _with_value(self._first[:-3], "-o", "-") if word not in _NOT_FOR_IR]
        return self._runner.run([*words, "-E", *self._first[-3:]], stdin=stdin).stdout

    def from_ir(self, ir: str, output: str, as_assembly: bool = False) -> Completed:
        """Run the second half."""
        first = _without(without_source(self._first), _DONE_IN_FIRST_HALF)
        if "-fopenmp-is-target-device" in first:
            ir = _MODULE_INITIALIZER.sub(r"define weak void \1 { ret void }", ir)
        first += ["-x", "ir", self._runner.write("pass.ll", ir)]
        jobs = [["-S" if word in _ACTIONS else word for word in first]] if as_assembly else [first, *self._later]
        for option in _OUTPUT_OPTIONS:
            jobs[-1] = _with_value(jobs[-1], option, output)
        messages = ""
        for job in jobs:
            completed = self._runner.run(job)
            messages += completed.stderr
            if completed.status:
                break
        return completed._replace(stderr=messages)


def _to_ir(job: Sequence[str], source: Sequence[str], output: str) -> list[str]:
    words = [word for word in _with_value(job, "-o", output) if word not in _NOT_FOR_IR]
    return [*words, "-emit-llvm", "-disable-llvm-passes", *source]
