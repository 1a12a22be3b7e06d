"""Judge one seed, or some of its cases alone. Other options, such as -O2, go to omppd."""

import argparse
import sys
import tempfile
from pathlib import Path

from oracles import judge
from oracles.programs import CASES, LANGUAGES, make_program
from project import CLANG, GCC, Project

COMPILERS = {compiler.family: compiler for compiler in (GCC, CLANG)}


def main():
    parser = argparse.ArgumentParser(prog="python -m oracles", description=__doc__, allow_abbrev=False)
    parser.add_argument("seed", type=int)
    parser.add_argument("language", choices=LANGUAGES)
    parser.add_argument("compiler", choices=COMPILERS)
    parser.add_argument("--case", type=int, action="append", help="only this case; may be repeated")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="build there, and leave the program and its twins")
    options, flags = parser.parse_known_args()
    program = make_program(options.seed, options.language, options.case or range(CASES))
    with tempfile.TemporaryDirectory() as temporary:
        project = Project((options.keep or Path(temporary)).resolve(), COMPILERS[options.compiler])
        found = judge.faults(project, program, *flags)
    print(judge.report(project, program, found, flags) or "no fault")
    return bool(found)


if __name__ == "__main__":
    sys.exit(main())
