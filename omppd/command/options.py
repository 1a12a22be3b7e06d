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
    STAGE: "-c -S -E -M -MM -fsyntax-only --precompile --analyze -emit-ast -emit-llvm",
    DEPENDENCY: "-MD -MMD -MP -MG -MF= -MT= -MQ= -dependency-file+ -dependency-dot+ -fdeps-*",
    PREPROCESS: """-D= -U= -I= -A= -include= -imacros= -isystem= -iquote= -idirafter= -iprefix= -iwithprefix=
        -iwithprefixbefore= -imultilib= -cxx-isystem= -isystem-after= -ivfsoverlay= -include-pch+ -Xpreprocessor+ -Wp,*
        -nostdinc -nostdinc++ -nostdlibinc -nobuiltininc -undef -finput-charset=* -H -F= -iframework=
        -iframeworkwithsysroot= -iwithsysroot= -stdlib++-isystem= -imultiarch+ -iapinotes-modules= -vfsoverlay=
        --vfsoverlay= --system-header-prefix+ --no-system-header-prefix+""",
    LISTING: "-P -C -CC -dM -dD -dN -dI -dU -fdirectives-only -frewrite-includes -fpch-preprocess",
    LINK: """-l= -L= -T= -u= -e+ --entry+ -z= -rpath+ -Xlinker+ -Xoffload-linker+ -Wl,* -fuse-ld=* --ld-path=* -shared
        -static -r -static-pie -pie -no-pie -rdynamic -s -nostdlib -nostdlib++ -nodefaultlibs -nostartfiles
        -static-lib* -shared-lib* -static-openmp -flinker-output=* -rtlib=* --rtlib=* -unwindlib=* --unwindlib=*
        --rtlib+ -R+ -h+ -b+ -Tbss+ -Tdata+ -Ttext+ -Zlinker-input+ -filelist+ -undefined+ -framework+ -install_name+
        -weak_framework+ -weak_library+ -force_load+ -compatibility_version+ -current_version+ -bundle_loader+
        -exported_symbols_list+ -unexported_symbols_list+""",
    OFFLOAD: """-foffload=* -foffload-options=* -fopenmp-targets=* --offload-targets=* --offload-arch=*
        --no-offload-arch=* --cuda-gpu-arch=* --no-cuda-gpu-arch=* --offload-device-only --offload-host-only
        --offload-host-device""",
    COMPILE: """-B= -J= -isysroot= --sysroot+ -specs+ --specs+ --param+ --std+ -Xassembler+ -dumpdir+ -dumpbase+
        -dumpbase-ext+ -aux-info+ -wrapper+ -Xclang+ -mllvm+ -target+ -arch+ -MJ= -Xcuda-ptxas+ -Xopenmp-target+
        -Xoffload-compiler+ -resource-dir+ --config+ --serialize-diagnostics+ -fintrinsic-modules-path+ -Xanalyzer+
        -fdiagnostics-format=* --stdlib+ -working-directory= -mthread-model+ -meabi+ -mmlir+ --mhwdiv+ -G+ -Xclangas+
        -Xcuda-fatbinary+ -ccc-gcc-name+ -ccc-install-dir+ -fdebug-compilation-dir+ -ftrapv-handler+ -fnew-alignment+
        -serialize-diagnostics+ -gen-cdb-fragment-path+ -object-file-name+ --analyzer-output+ --dyld-prefix+ --dump+
        -fmodules-user-build-path+ -fmodule-implementation-of+ -module-dependency-dir+ -dsym-dir+ -hlsl-entry+
        -fexperimental-openacc-macro-override+ -darwin-target-variant+ -darwin-target-variant-triple+ -gnatO+ -Hd+ -Hf+
        -Xf+ -validator-version+ -arcmt-migrate-report-output+ -ccc-arcmt-migrate+ -ccc-objcmt-migrate+
        -fmodule-file=* -fprebuilt-module-path=* -fmodule-output=* -fmodule-mapper=*""",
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
    "--cuda-device-only": "--offload-device-only",
    "--cuda-host-only": "--offload-host-only",
    "--cuda-compile-host-device": "--offload-host-device",
}
# Families whose members all take the next word.
TAKING_NEXT_WORD = ("-Xarch_", "-Xopenmp-target=", "-Xoffload-linker-", "-Xoffload-compiler-")
# Clang hands the next word to some passes alone.
FOR_SOME_PASSES = ("-Xarch_", "-Xopenmp-target")
SEARCH_OPTIONS = ("-iquote", "-I", "-isystem", "-idirafter")

QUERIES = "-### --version --help -help --target-help -dumpversion -dumpfullversion -dumpmachine -dumpspecs".split()
QUERIES += ["-show", "-compile_info", "-link_info"]  # of MPI's wrappers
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

C_LANGUAGES = ("c", "c++", "c++-module", "cpp-output", "c++-cpp-output", "c++-module-cpp-output")
LANGUAGES_BY_SUFFIX = {
    suffix: language
    for language, suffixes in {
        "c": "c",
        "c++": "cc cp cxx cpp CPP c++ C",
        "c++-module": "cppm ccm cxxm c++m",
        "c++-module-cpp-output": "iim",
        "pcm": "pcm",
        "cpp-output": "i",
        "c++-cpp-output": "ii",
        "header": "h hh H hp hxx hpp HPP h++ tcc",
        "other": "s S sx f for ftn F FOR fpp FPP FTN f90 f95 f03 f08 F90 F95 F03 F08 m mm M mi mii cu hip ll",
    }.items()
    for suffix in suffixes.split()
}
