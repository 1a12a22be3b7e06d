"""The programs that the benchmarks build."""


def region(selector: str, body: str) -> str:
    return f"#pragma omp begin declare variant match(device={{{selector}}})\n{body}\n#pragma omp end declare variant\n"


def tuning(with_regions: bool) -> str:
    """A macro for each target: from regions, or as a compiler that has none would be given it."""
    regions = region("arch(nvptx)", "#define TILE 128") + region("arch(amdgcn)", "#define TILE 64")
    return regions * with_regions + "#ifndef TILE\n#define TILE 16\n#endif\n"


def kernel(name: str, factor: object = 3) -> str:
    return f"""
double {name}(int n, const double *x, double *y) {{
  double sum = 0;
#pragma omp target teams distribute parallel for reduction(+: sum) map(to: x[0:n]) map(tofrom: y[0:n])
  for (int i = 0; i < n; i++) {{
    y[i] = {factor} * x[i] + y[i] / (i + 1);
    sum += y[i] * y[i];
  }}
  return sum;
}}
"""


def kernels(count: int) -> str:
    return "#include <math.h>\n#include <stdio.h>\n" + "".join(kernel(f"step{n}", n + 2) for n in range(count))


def host_unit(name: str) -> str:
    """An ordinary small C file."""
    functions = "".join(
        f"""
int {name}_{n}(const char *text, int *counts) {{
  int total = 0;
  for (size_t i = 0; i < strlen(text); i++) total += counts[(text[i] * {n + 1}) & 63] += text[i] % {n + 2};
  if (total > {n} * 100) fprintf(stderr, "%s: %d\\n", text, total);
  return total + abs(counts[{n}]);
}}
"""
        for n in range(12)
    )
    return "#include <stdio.h>\n#include <stdlib.h>\n#include <string.h>\n" + functions


def heavy_cxx(name: str, with_regions: bool) -> str:
    return f"""#include <map>
#include <regex>
#include <string>
#include <vector>
{tuning(with_regions)}
struct Cell {{ double density; int material; }};

static std::map<std::string, double> settings_{name}(const std::string &text) {{
  std::map<std::string, double> found;
  std::regex pair("([a-z]+)=([0-9.]+)");
  for (std::sregex_iterator match(text.begin(), text.end(), pair), end; match != end; ++match)
    found[(*match)[1]] = std::stod((*match)[2]);
  return found;
}}

double {name}(const std::string &text, int n) {{
  double scale = settings_{name}(text)["scale"], sum = 0;
  std::vector<Cell> grid(n, Cell{{1, 2}});
  Cell *cells = grid.data();
#pragma omp target teams distribute parallel for reduction(+: sum) map(to: cells[0:n])
  for (int i = 0; i < n; i++) sum += scale * cells[i].density * (i % TILE);
  return sum;
}}
"""


def small_c(with_regions: bool) -> str:
    return "#include <stdio.h>\n" + tuning(with_regions) + kernel("step", "TILE")


def eigen_user(with_regions: bool, in_kernel: bool) -> str:
    """It launches lambdas through a template, as users of a portability layer do."""
    variants, term = "", "Eigen::Vector2d(x[i], 1).squaredNorm()" if in_kernel else "x[i]"
    if with_regions:
        variants = region("arch(nvptx)", "inline int lanes() { return 32; }")
        variants += region("arch(amdgcn)", "inline int lanes() { return 64; }")
    return f"""#include <Eigen/Dense>
#include <vector>
{tuning(with_regions)}inline int lanes() {{ return 1; }}
{variants}
template <class Body> void forall(int count, Body body) {{
#pragma omp target teams distribute parallel for
  for (int i = 0; i < count; i++) body(i);
}}

double relax(double *x, double *y, int n) {{
  Eigen::MatrixXd system = Eigen::MatrixXd::Random(8, 8);
  double scale = (system + system.transpose()).norm();
  forall(n, [=](int i) {{ x[i] = scale * (i % TILE) + lanes(); }});
  forall(n, [=](int i) {{ y[i] += {term} / TILE; }});
  return Eigen::Map<Eigen::VectorXd>(y, n).squaredNorm();
}}
"""


def inner_loop(with_variants: bool) -> str:
    """A hot function, chosen by a region or by hand."""
    chosen = "static inline unsigned mix(unsigned x) { return x * 2654435761u ^ x >> 13; }"
    variants = (
        "static inline unsigned mix(unsigned x) { return x; }\n"
        + region("kind(host)", chosen)
        + region("kind(gpu)", "static inline unsigned mix(unsigned x) { return x + 1; }")
    )
    return f"""{variants if with_variants else chosen}
int main(int argc, char **argv) {{
  unsigned state = argc;
#pragma omp target map(tofrom: state)
  for (int i = 0; i < 200000000; i++) state = mix(state + i);
  return state == 1;
}}
"""
