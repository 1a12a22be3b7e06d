"""Build a folder of programs that check a real GPU. Its `run.sh` needs only bash and that GPU's driver.

    PYTHONPATH=tests python tests/gpu_kit.py FOLDER [TARGET]

A program of fixtures/gpu says in its first comments what it prints, and what else it is built with. Each has a control
too, unless it says otherwise: the same program from plain GCC, with the variants picked by hand.
"""

import re
import shutil
import sys
from pathlib import Path

from oracles import judge
from oracles.programs import CASES, make_program
from oracles.programs import source as source_of

from project import FIXTURES, GCC, Project

PROGRAMS = sorted(path for path in (FIXTURES / "gpu").iterdir() if path.is_file())
# These print each expectation that fails, and then how many held. They are written for NVIDIA.
SUITE = [
    FIXTURES / "front" / name
    for name in ("variants.c", "variants.cpp", "calls.cpp", "members.cpp", "addresses.cpp", "metadirectives.c")
]
GENERATED = [("c", 12, "-O0"), ("c++", 17, "-O2")]
_PLAIN_TARGETS = {"nvptx": ("nvptx-none", "-misa="), "amdgcn": ("amdgcn-amdhsa", "-march=")}


def settings(source):
    return dict(re.findall(r"^// (\w+): (.*)", source.read_text(), re.MULTILINE))


class Kit:
    def __init__(self, project, target):
        self.project = project
        self.target = target
        shutil.copy(FIXTURES / "gpu/parts/run.sh", project.folder)

    def add_program(self, source, with_control=True):
        wanted = settings(source)
        self._build("omppd", source, wanted["prints"], [*self.project.driver(source.suffix == ".cpp"), self._targets])
        if with_control and "control" not in wanted:
            name, _, isa = self.target.partition(":")
            triple, isa_option = _PLAIN_TARGETS[name]
            options = "-foffload-options=-lm" + (f" {isa_option}{isa}" if isa else "")
            plain = ["g++" if source.suffix == ".cpp" else "gcc", "-DCONTROL", f"-foffload={triple}", options]
            self._build("gcc", source, wanted["prints"], [*plain, "-fcf-protection=none", "-Wl,-z,notext"])

    def add_suite_program(self, source):
        self._build("omppd", source, "+([0-9]) held", [*self.project.driver(source.suffix == ".cpp"), self._targets])

    def add_generated(self, language, seed, level):
        """Its twins, which plain GCC builds without OpenMP, say what it must print."""
        work = Project(self.project / "work", self.project.compiler)
        program = make_program(seed, language, range(CASES))
        program = program.without({case.name for case in program.cases if _is_left_out(case)})
        lines = (f"{label} {host} {device}" for label, (host, device) in judge.expected(work, program).items())
        name = f"omppd/generated-{seed}-{language}"
        self.project.write(f"{name}.expected", " ".join(lines))
        units = judge.write_units(work, program)
        flags = [self._targets, level, *judge.language_flags(program), *_portable(language == "c++")]
        work.cc(*flags, *units, "-lm", "-o", self.project / name)
        shutil.rmtree(work.folder)

    def add_libraries(self):
        for name in ("libgomp", "libgomp-plugin-nvptx" if self.target.startswith("nvptx") else "libgomp-plugin-gcn"):
            path = Path(self.project.run("gcc", f"-print-file-name={name}.so.1").stdout.strip())
            self.project.write(f"lib/{path.name}", path.read_bytes())

    @property
    def _targets(self):
        return f"--omppd-targets={self.target}"

    def _build(self, builder, source, prints, compiler):
        wanted, output = settings(source), f"{builder}/{source.name.replace('.', '-')}"
        self.project.write(f"{output}.expected", prints)
        compiler, inputs = [*compiler, "-O2", *wanted.get("flags", "").split()], []
        if "library" in wanted:
            inputs += [f"-L{builder}", f"-l{source.stem}", "-Wl,-rpath,$ORIGIN"]
            library = [source.parent / wanted["library"], "-o", f"{builder}/lib{source.stem}.so"]
            self.project.run(*compiler, "-fopenmp", "-fPIC", "-shared", *library)
        if "with" in wanted:
            part, *flags = wanted["with"].split()
            inputs.append(f"{output}.o")
            self.project.run(*compiler, *flags, "-c", source.parent / part, "-o", f"{output}.o")
        self.project.run(
            *compiler, "-fopenmp", *_portable(source.suffix == ".cpp"), source, *inputs, "-lm", "-o", output
        )


def _is_left_out(case):
    """GCC 12 crashes on `va_arg` in device code, with or without omppd."""
    return case.has("may-be-refused") or "va_arg" in source_of(case)


def _portable(is_cxx):
    return ["-static-libstdc++", "-static-libgcc"] if is_cxx else []


def main(folder, target="nvptx:sm_80"):
    shutil.rmtree(Path(folder, "omppd"), ignore_errors=True)
    shutil.rmtree(Path(folder, "gcc"), ignore_errors=True)
    kit = Kit(Project(Path(folder).absolute(), GCC), target)
    for source in PROGRAMS:
        kit.add_program(source)
    if target.startswith("nvptx"):
        for source in SUITE:
            kit.add_suite_program(source)
        for generated in GENERATED:
            kit.add_generated(*generated)
    kit.add_libraries()
    print(f"Built for {target}. On a machine with such a GPU, run {folder}/run.sh")


if __name__ == "__main__":
    main(*sys.argv[1:])
