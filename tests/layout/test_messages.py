"""What a refusal tells the user, how it is overruled, and that no flag or file name gets past the check."""

import pytest

from omppd.support.errors import Refusal
from omppd.toolchains.gcc.compile.dump import read_constructs
from project import NVPTX, per_target

PARTICLES = """
    #include "real.h"
    struct particle {
      int id;
      real mass;
    };
    struct cloud { int count; struct particle *items; };
    void weigh(struct cloud *cloud) {
    #pragma omp target map(cloud[0:1])
      cloud->items[0].mass = 1;
    }
"""


@pytest.fixture
def particles(project):
    project.write("real.h", per_target("typedef float real;", "typedef double real;"))
    project.write("a.c", PARTICLES)
    return project


def test_the_whole_message(gcc):
    gcc.write("real.h", per_target("typedef float real;", "typedef double real;"))
    assert gcc.refusal(NVPTX, "-c", gcc.write("a.c", PARTICLES)).splitlines() == [
        "a.c:8:9: error: 'struct particle' differs between host and nvptx:sm_80@cpu [layout-mismatch]",
        "a.c:2:8: note: the two layouts, with the first difference marked:",
        "    host                 | nvptx:sm_80@cpu",
        "       0  int id         |    0  int id",
        "  >    8  double mass    |    4  float mass",
        "    size 16, alignment 8 | size 8, alignment 4",
        "a.c:8:9: note: it crosses by map(tofrom: cloud[…]) in the kernel in 'weigh', as cloud->items[]",
        "real.h:4:1: note: this region, match(device={kind(host)}), is kept for host only",
        "real.h:1:1: note: this region, match(device={arch(nvptx)}), is kept for nvptx:sm_80@cpu only",
        "a.c:8:9: note: make it the same for every target, or keep it from crossing;"
        " --omppd-allow=layout-mismatch:particle accepts the difference",
    ]


def test_the_macro_behind_an_extent_is_named(project):
    project.write("n.h", per_target("#define N 128", "#define N 16"))
    project.write("a.c", '#include "n.h"\nvoid f(int *cells) {\n#pragma omp target map(cells[0:N])\ncells[0] = 1;\n}\n')
    message = project.refusal(NVPTX, "-c", "a.c")
    assert "the host maps 64 bytes of 'cells' but nvptx:sm_80@cpu expects 512 [layout-mismatch]" in message
    assert "n.h:2:1: note: the macro 'N' is '16' for host and '128' for nvptx:sm_80@cpu" in message


def test_a_finding_is_allowed_by_rule_type_or_variable(particles):
    for name in ("", ":particle", ":cloud"):
        assert particles.cc(NVPTX, "-c", "a.c", f"--omppd-allow=layout-mismatch{name}").stderr == ""
    for other in ("layout-mismatch:other", "capture-mismatch"):
        assert "[layout-mismatch]" in particles.refusal(NVPTX, "-c", "a.c", f"--omppd-allow={other}")
    assert "did you mean 'layout-mismatch'?" in particles.refusal(NVPTX, "-c", "a.c", "--omppd-allow=layout-mismach")


def test_allowing_one_thing_hides_no_other(project):
    project.write(
        "a.c",
        """
        #include "per.h"
        struct meant { PER(int, float) x; };
        struct mistaken { PER(int, long) x; };
        struct both { struct meant *meant; struct mistaken *mistaken; };
        CROSSES(first, struct both)
        void second(struct mistaken m, struct mistaken n) {
        #pragma omp target
          m.x = n.x;
        }
        """,
    )
    assert project.refusal(NVPTX, "-c", "a.c").count("error:") == 2
    allow = "--omppd-allow=layout-mismatch"
    assert "'struct mistaken' differs" in project.refusal(NVPTX, "-c", "a.c", f"{allow}:meant")
    assert "map(tofrom: n)" in project.refusal(NVPTX, "-c", "a.c", f"{allow}:both", f"{allow}:m")


@pytest.mark.parametrize(
    "flags",
    [
        "-g3 -gsplit-dwarf -gz",
        "-g -gdwarf-4 -fdebug-types-section -femit-struct-debug-baseonly",
        "-g -gdwarf64 -gtoggle -gno-column-info",
        "-g -ffile-prefix-map={folder}=/elsewhere -fdebug-prefix-map==x -fno-ident",
        "-Os -flto -fcommon -fvisibility=hidden -fno-toplevel-reorder -fdump-tree-all",
        "-Og -std=c99 -pedantic-errors -Wall -Wextra -Werror -fshort-enums -fpack-struct=8",
    ],
)
def test_no_flag_hides_a_difference(gcc, flags):
    gcc.write("real.h", per_target("typedef float real;", "typedef double real;"))
    message = gcc.refusal(NVPTX, "-c", gcc / gcc.write("a.c", PARTICLES), *flags.format(folder=gcc.folder).split())
    assert message.startswith(f"{gcc / 'a.c'}:8:9: error: 'struct particle' differs")
    assert f"\n{gcc / 'a.c'}:2:8: note: the two layouts" in message
    assert "real.h:1:1: note: this region" in message


@pytest.mark.parametrize("name", ["sub/a b.c", "a[1]:2:3] (x).c", "a].c", "é\"'\\.c", "\udce9.c"])
def test_any_file_name_will_do(project, name):
    source = """
        struct s { PER(PAD, ) int x; };
        void f(void *p) {
        #pragma omp target is_device_ptr(p)
          ((struct s *)p)->x = PER(1, 2);
        }
    """
    project.write(name, '#include "per.h"\n', source)
    assert f"{name}:4:" in project.refusal(NVPTX, "-I.", "-DPAD=int pad;", "-c", name).partition("error: 'struct s'")[0]
    project.cc(NVPTX, "-I.", "-DPAD=", "-c", name, "-o", "a.o")
    assert project.run("omppd", "inspect", "a.o").stdout.count("struct s at") == 1


def test_a_per_target_value_that_the_host_evaluates_draws_a_warning(project):
    project.write("n.h", per_target("#define TEAMS 128", "#define TEAMS 2"))
    kernels = "".join(f"#pragma omp target teams num_teams({count})\n;\n" for count in ("n / TEAMS", "n", "TEAMS"))
    project.write("a.c", f'#include "n.h"\nvoid f(int n) {{\n{kernels}}}\n')
    message = project.cc(NVPTX, "-c", "a.c").stderr
    assert message.count("warning:") == 1
    assert message.startswith("a.c:3:")
    assert "the value that 'TEAMS' has on a device is not used [host-evaluated]" in message
    assert project.cc(NVPTX, "-c", "a.c", "--omppd-allow=host-evaluated:TEAMS").stderr == ""


def test_a_static_local_on_the_device_may_have_its_own_size(project):
    project.write(
        "a.c",
        """
        #include "both.h"
        #include "per.h"
        #pragma omp declare target
        int count(void) { static int seen[PER(2, 8)]; return seen[1]++ + sizeof seen; }
        #pragma omp end declare target
        int main(void) { BOTH(count()); BOTH(count()); }
        """,
    )
    assert project.result(NVPTX, "-w", "a.c") == "8 32 9 33"


@pytest.mark.parametrize(
    "description",
    [
        "map(tofrom:rD.7 [len: 4]) [outlined: f._omp_fn.0]",
        "map(tofrom:rD.7 [len: 4]) [child fn: f._omp_fn.0 (.omp_record.1, .sizes)]",
        "map(tofrom:rD.7 [bytes: 4]) [child fn: f._omp_fn.0 (.omp_data_arr.1, .sizes)]",
        "map(r) [child fn: f._omp_fn.0 (.omp_data_arr.1, .sizes)]",
    ],
)
def test_a_dump_in_an_unknown_form_stops_the_build(description):
    dump = ";; Function f (f, funcdef_no=0)\n  .omp_data_arr.1D.9.rD.8 = &rD.7;\n  [a.c:1:9] #pragma omp target %s\n"
    known = "map(tofrom:rD.7 [len: 4]) [child fn: f._omp_fn.0 (.omp_data_arr.1, .sizes)]"
    assert read_constructs(dump % known, {})[0].slots[0].extent == 4
    with pytest.raises(Refusal, match="cannot read what this version of GCC reports"):
        read_constructs(dump % description, {})


def test_bits_that_cross_are_not_called_a_cast(project):
    source = """
        #include <string.h>
        #include "per.h"
        typedef PER(double, float) real;
        void exponent(double x, unsigned long *out) {
        #pragma omp target map(out[0:1])
          {
            real own = x;
            PER(unsigned long, unsigned) bits;
            memcpy(&bits, &own, sizeof own);
            *out = bits >> PER(52, 23);
          }
        }
    """
    message = project.refusal(NVPTX, "-c", project.write("a.c", source))
    assert "error: what crosses through 'out' is 'double' for host but 'float' for" in message
    assert "*)out" not in message
