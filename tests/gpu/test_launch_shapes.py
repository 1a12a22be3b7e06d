"""A constant `num_teams` or `thread_limit` has the value of the device that runs the kernel."""

import re

import pytest

from project import NVPTX, ROOT, per_target

SHAPE = per_target("#define TEAMS 2\n#define THREADS 3", "#define TEAMS 1\n#define THREADS 1")
PROGRAM = """
    #include <omp.h>
    #include <stdio.h>
    static const int teams = TEAMS, threads = THREADS;
    enum { MORE = THREADS + 1 };
    #define NOTE \\
      _Pragma("omp parallel") \\
      if (omp_get_team_num() + omp_get_thread_num() == 0) \\
        seen[0] = omp_get_num_teams(), seen[1] = omp_get_thread_limit(); \\
      printf("%d %d\\n", seen[0], seen[1])
    int main(int count, char **words) {
      int seen[2];
      #pragma omp target teams num_teams(TEAMS) thread_limit(THREADS) map(seen) if(count > 1)
      NOTE;
      #pragma omp target teams num_teams(TEAMS) thread_limit(THREADS) map(seen)
      NOTE;
      #pragma omp target map(seen)
      #pragma omp teams num_teams(teams + 1) thread_limit(threads)
      NOTE;
      #pragma omp target teams num_teams(teams) thread_limit(MORE) map(seen)
      NOTE;
      #pragma omp target thread_limit(THREADS) map(seen)
      NOTE;
      #pragma omp target teams num_teams(1) thread_limit(MORE) map(seen)
      NOTE;
    }
    """
SEEN = "1 1 2 3 3 3 2 4 1 3 1 4"


@pytest.mark.parametrize("name", ["a.c", "a.cpp"])
def test_on_the_embedded_device(project, name):
    project.environment |= {"OMP_TARGET_OFFLOAD": "default", "KMP_TEAMS_THREAD_LIMIT": "16"}
    assert project.result(NVPTX, project.write(name, SHAPE, PROGRAM)) == SEEN


def test_template_parameters_and_casts_are_constant_too(project):
    source = """
        #include <algorithm>
        #include <omp.h>
        #include <stdio.h>
        struct Device { static const int n = TEAMS; };
        template <class D, int M> int launched() {
          int n = 0;
          #pragma omp target teams num_teams(static_cast<int>(TEAMS) * M) map(n)
          if (omp_get_team_num() == 0) n = omp_get_num_teams();
          #pragma omp target teams num_teams(D::n + TEAMS) map(n)
          if (omp_get_team_num() == 0) n = 10 * n + omp_get_num_teams();
          #pragma omp target teams num_teams(std::min(TEAMS, 9)) map(n)
          if (omp_get_team_num() == 0) n = 10 * n + omp_get_num_teams();
          return n;
        }
        int main() { printf("%d", launched<Device, 3>()); }
        """
    project.environment["KMP_TEAMS_THREAD_LIMIT"] = "16"
    assert project.result(NVPTX, project.write("a.cpp", SHAPE, source)) == "642"


@pytest.mark.parametrize("name", ["a.c", "a.cpp"])
def test_on_a_gpu(gpu, name):
    assert gpu.cc("--omppd-targets=nvptx:sm_80", gpu.write(name, SHAPE, PROGRAM), "-o", "program").stderr == ""
    lines = gpu.run("./program", PTX_TRACE=1, OMP_TARGET_OFFLOAD=None).stdout.splitlines()
    assert [line[7:] for line in lines if line.startswith("launch")] == ["2 3", "3 3", "2 4", "1 3", "1 4"]


def test_the_manual_asks_a_device_for_its_constant(gcc):
    (function,) = re.findall(r"^int warp_of.*?^}\n", (ROOT / "docs/host-and-device.md").read_text(), re.M | re.S)
    main = '#include <stdio.h>\nint main(void) { printf("%d %d", WARP, warp_of(0)); }\n'
    assert (
        gcc.result(NVPTX, gcc.write("a.c", per_target("#define WARP 32", "#define WARP 1"), function, main)) == "1 32"
    )
