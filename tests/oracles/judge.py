"""Build a program with omppd and its twins without, and compare what they print."""

import re
from typing import NamedTuple

from oracles.programs import make_program, source
from oracles.views import DEVICE, HOST, REAL
from project import NVPTX

# A build that fails says nothing of its other cases, so it is repeated without those that it names.
_ROUNDS = 6
# omppd ends a refusal with the name of a rule.
_REFUSAL = re.compile(r"error: .* \[[a-z][a-z-]+\]$")


class Built(NamedTuple):
    output: str
    objects: list


class Stopped(Exception):
    """A compile, the link or the run failed. `blamed` maps the names of cases to what was said of them."""

    def __init__(self, message, blamed):
        super().__init__(message)
        self.blamed = blamed


def write_units(project, program, view=REAL, folder="real"):
    for name, text in program.files(view).items():
        project.write(f"{folder}/{name}", text.encode())
    return [f"{folder}/{unit}" for unit in program.units()]


def language_flags(program):
    return ["-w", "-std=gnu++17" if program.language == "c++" else "-std=gnu11"]


def _values(output):
    return {label: (host, device) for label, host, device in map(str.split, output.splitlines())}


def expected(project, program):
    """For each label, the value on the host and in the kernel. The twins are built without OpenMP."""
    compiler = project.compiler.cxx if program.language == "c++" else project.compiler.c
    printed = []
    for view, folder in (HOST, "host-twin"), (DEVICE, "device-twin"):
        units = write_units(project, program, view, folder)
        project.run(compiler, *language_flags(program), *units, "-lm", "-o", f"{folder}/program")
        printed.append(_values(project.run(f"{folder}/program").stdout))
    host, device = printed
    return {label: (host[label][0], device[label][1]) for label in host}


def _case_at(project, line):
    """The case that a line of a message is about: by a name in it, or else by its place."""
    if name := re.search(r"_(c\d{3})", line.rpartition("error")[2]) or re.search(r"/(c\d{3})\.h:", line):
        return name[1]
    place = re.match(r"(\S+\.(?:c|cpp)):(\d+):", line)
    if not place or not (project / place[1]).exists():
        return None
    before = (project / place[1]).read_text().splitlines()[: int(place[2])]
    includes = re.findall(r'#include "(c\d{3})\.h"', "\n".join(before))
    return includes[-1] if includes else None


def _stop_if_failed(project, steps):
    message = "".join(step.stderr for step in steps if step.returncode)
    if any(step.returncode for step in steps):
        blamed = {}
        for line in re.findall(r".*(?:error|undefined|multiple definition).*", message):
            if name := _case_at(project, line):
                blamed[name] = line if _REFUSAL.search(line) else blamed.get(name, line)
        raise Stopped(message, blamed)


def build(project, program, *flags, folder="real"):
    """Compile each unit, link and run."""
    units = write_units(project, program, folder=folder)
    objects = [f"{unit}.o" for unit in units]
    options = {"cxx": program.language == "c++", "status": None}
    flags = [NVPTX, *language_flags(program), *flags]
    _stop_if_failed(project, [project.cc(*flags, "-c", unit, "-o", f"{unit}.o", **options) for unit in units])
    _stop_if_failed(project, [project.cc(*flags, *objects, "-lm", "-o", f"{folder}/program", **options)])
    run = project.run(f"{folder}/program", status=None, timeout=60)
    if run.returncode:
        message = f"the program ended with status {run.returncode}: {run.stderr}"
        printed = _values(run.stdout)
        unfinished = [case.name for case in program.cases if f"{case.name}.{len(case.statements) - 1}" not in printed]
        raise Stopped(message, dict.fromkeys(unfinished[:1], message))
    return Built(run.stdout, [project / name for name in objects])


def build_seed(project, seed, language, numbers, *flags):
    """For comparing two builds of one seed. Cases that omppd may refuse are left out."""
    program = make_program(seed, language, numbers)
    program = program.without({case.name for case in program.cases if case.has("may-be-refused")})
    return build(project, program, *flags)


def faults(project, program, *flags):
    """What went wrong, by the name of the case. The key "program" stands for a failure that names no case."""
    wanted = expected(project, program)
    refusable = {case.name for case in program.cases if case.has("may-be-refused")}
    found = {}
    for _ in range(_ROUNDS):
        try:
            printed = _values(build(project, program, *flags).output)
            break
        except Stopped as stopped:
            if not stopped.blamed.keys() & {case.name for case in program.cases}:
                return found | {"program": str(stopped)}
            found |= {
                name: said for name, said in stopped.blamed.items() if not (name in refusable and _REFUSAL.search(said))
            }
            program = program.without(stopped.blamed)
            if not program.cases:
                return found
    else:
        return found | {"program": f"still not built after {_ROUNDS} rounds"}
    remaining = {case.name for case in program.cases}
    for label, values in wanted.items():
        name = label.partition(".")[0]
        if name in remaining and printed.get(label) != values:
            found[name] = found.get(name, "") + f"{label}: host and kernel gave {printed.get(label)}, not {values}\n"
    return found


def report(project, program, found, flags):
    """Each fault with the source of its case, and the command that runs that case alone."""
    command = f"PYTHONPATH=tests python -m oracles {program.seed} {program.language} {project.compiler.family}"
    sections = [f"==== the whole program\n{found['program']}"] if "program" in found else []
    for case in program.cases:
        if case.name in found:
            alone = " ".join([command, "--case", str(case.number), *flags])
            sections.append(f"==== {case.name}: {alone}\n{found[case.name].rstrip()}\n{source(case)}")
    return "\n".join(sections)
