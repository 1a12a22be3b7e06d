"""What omppd knows of the compilers' options: how each takes its value, and which steps it is for.

An option that is not here is one word and has the role COMPILE. properties.py sorts the options further. Cheap to
import: every call comes through here.
"""

COMPILE = "compile"
PREPROCESS = "preprocess"
LISTING = "listing"  # shapes the output of -E
DEPENDENCY = "dependency"
LINK = "link"
STAGE = "stage"
OUTPUT = "output"
LANGUAGE = "language"
OFFLOAD = "offload"  # says which devices to build for
INPUT = "input"

# By role. A trailing `=` takes a value in the same word or the next, `+` in the next word only, `*` in the same only.
_SPELLINGS = {
    OUTPUT: "-o=",
    LANGUAGE: "-x=",
    STAGE: "-c -S -E -M -MM -fsyntax-only",
    DEPENDENCY: "-MD -MMD -MP -MG -MF= -MT= -MQ=",
    PREPROCESS: """-D= -U= -I= -A= -include= -imacros= -isystem= -iquote= -idirafter= -iprefix= -iwithprefix=
        -iwithprefixbefore= -imultilib= -cxx-isystem= -isystem-after= -ivfsoverlay= -include-pch+ -Xpreprocessor+ -Wp,*
        -nostdinc -nostdinc++ -nostdlibinc -nobuiltininc -undef -finput-charset=* -H""",
    LISTING: "-P -C -CC -dM -dD -dN -dI -dU -fdirectives-only -frewrite-includes -fpch-preprocess",
    LINK: """-l= -L= -T= -u= -e+ --entry+ -z= -rpath+ -Xlinker+ -Xoffload-linker+ -Wl,* -fuse-ld=* --ld-path=* -shared
        -static -r -static-pie -pie -no-pie -rdynamic -s -nostdlib -nostdlib++ -nodefaultlibs -nostartfiles
        -static-lib* -shared-lib* -static-openmp -flinker-output=* -rtlib=* --rtlib=* -unwindlib=* --unwindlib=*""",
    OFFLOAD: "-foffload=* -foffload-options=* -fopenmp-targets=* --offload-targets=* --offload-arch=*",
    COMPILE: """-B= -J= -isysroot= --sysroot+ -specs+ --specs+ --param+ --std+ -Xassembler+ -dumpdir+ -dumpbase+
        -dumpbase-ext+ -aux-info+ -wrapper+ -Xclang+ -mllvm+ -target+ -arch+ -MJ= -Xcuda-ptxas+ -Xopenmp-target+
        -Xoffload-compiler+ -resource-dir+ --config+ --serialize-diagnostics+ -fintrinsic-modules-path+ -Xanalyzer+
        -fdiagnostics-format=*""",
}
# Long spellings. Those that stand for an option with a value take it behind `=` or in the next word.
ALIASES = {
    "--output": "-o",
    "--language": "-x",
    "--compile": "-c",
    "--assemble": "-S",
    "--preprocess": "-E",
    "--dependencies": "-M",
    "--user-dependencies": "-MM",
    "--write-dependencies": "-MD",
    "--write-user-dependencies": "-MMD",
    "--print-missing-file-dependencies": "-MG",
    "--no-line-commands": "-P",
    "--comments": "-C",
    "--include": "-include",
    "--imacros": "-imacros",
    "--include-directory": "-I",
    "--include-directory-after": "-idirafter",
    "--define-macro": "-D",
    "--undefine-macro": "-U",
    "--library-directory": "-L",
    "--for-linker": "-Xlinker",
    "--force-link": "-u",
    "--prefix": "-B",
    "--shared": "-shared",
    "--static": "-static",
    "--openmp": "-fopenmp",
    "--assert": "-A",
    "--include-prefix": "-iprefix",
    "--include-with-prefix": "-iwithprefix",
    "--include-with-prefix-after": "-iwithprefix",
    "--include-with-prefix-before": "-iwithprefixbefore",
    "--for-assembler": "-Xassembler",
    "--comments-in-macros": "-CC",
    "--trace-includes": "-H",
    "--dumpdir": "-dumpdir",
    "--dumpbase": "-dumpbase",
    "--dumpbase-ext": "-dumpbase-ext",
    "--std": "--std",
}
# Families whose members all take the next word.
TAKING_NEXT_WORD = ("-Xarch_", "-Xopenmp-target=", "-Xoffload-linker-", "-Xoffload-compiler-")

QUERIES = "-### --version --help -help --target-help -dumpversion -dumpfullversion -dumpmachine -dumpspecs".split()
QUERY_FAMILIES = ("-print-", "--print-", "--help=", "-ccc-print-", "--showme", "-showme")
COLOUR = (
    "-fdiagnostics-color",
    "-fno-diagnostics-color",
    "-fcolor-diagnostics",
    "-fno-color-diagnostics",
    "-fdiagnostics-plain-output",
)

ROLES: dict[str, str] = {}
_VALUE_MARKS: dict[str, str] = {}
for _role, _spellings in _SPELLINGS.items():
    for _spelling in _spellings.split():
        _mark = _spelling[-1] if _spelling[-1] in "=+*" and not _spelling.endswith("++") else ""
        ROLES[_spelling.removesuffix(_mark)] = _role
        _VALUE_MARKS[_spelling.removesuffix(_mark)] = _mark
TAKES_NEXT_WORD = frozenset(option for option, mark in _VALUE_MARKS.items() if mark in ("=", "+"))
# Longest first, so that `-iwithprefixbefore` is not read as `-iwithprefix`.
PREFIXES = tuple(sorted((option for option, mark in _VALUE_MARKS.items() if mark in ("=", "*")), key=len, reverse=True))

C_LANGUAGES = ("c", "c++", "cpp-output", "c++-cpp-output")
LANGUAGES_BY_SUFFIX = {
    suffix: language
    for language, suffixes in {
        "c": "c",
        "c++": "cc cp cxx cpp CPP c++ C",
        "cpp-output": "i",
        "c++-cpp-output": "ii",
        "header": "h hh H hp hxx hpp HPP h++ tcc",
        "other": "s S sx f for ftn F FOR fpp FPP FTN f90 f95 f03 f08 F90 F95 F03 F08 m mm M mi mii cu hip ll",
    }.items()
    for suffix in suffixes.split()
}
