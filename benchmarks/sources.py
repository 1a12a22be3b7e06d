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


def template_library(classes: int) -> str:
    """A header-only library of expression templates and views, of which a program uses a little."""
    views = "".join(
        f"""
template <class T, int Rank = {n % 4 + 1}> struct view{n} : expression<view{n}<T, Rank>> {{
  using value_type = T;
  enum {{ rank = Rank }};
  T *cells;
  int extents[Rank];
  view{n}(T *cells, int count) : cells(cells) {{ for (int d = 0; d < Rank; d++) extents[d] = d ? 1 : count; }}
  int size() const {{ int total = 1; for (int d = 0; d < Rank; d++) total *= extents[d]; return total; }}
  T &operator()(int i) const {{ return cells[i]; }}
  template <class E> view{n} &operator+=(const expression<E> &other) {{
    for (int i = 0, count = size(); i < count; i++) cells[i] += other.self()(i);
    return *this;
  }}
  T norm() const {{ T sum = 0; for (int i = 0; i < size(); i++) {{ T x = cells[i]; sum += x * x; }} return sum; }}
  view{n} head(int count) const {{ view{n} part(cells, std::min(count, size())); return part; }}
  void fill(T value) const {{ auto own = *this; parallel_for(size(), [=](int i) {{ own(i) = value; }}); }}
}};
template <class T, int Rank> T dot(const view{n}<T, Rank> &a, const view{n}<T, Rank> &b) {{
  T sum = 0;
  for (int i = 0; i < a.size(); i++) {{ const T product = a(i) * b(i); sum += product; }}
  return sum;
}}
template <class T, int Rank> struct traits<view{n}<T, Rank>> {{ enum {{ cost = {n} + Rank }}; using scalar = T; }};
"""
        for n in range(classes)
    )
    return f"""#include <algorithm>
#include <vector>
template <class E> struct traits;
template <class E> struct expression {{ const E &self() const {{ return static_cast<const E &>(*this); }} }};
template <class A, class B> struct sum_of : expression<sum_of<A, B>> {{
  A a;
  B b;
  sum_of(const A &a, const B &b) : a(a), b(b) {{}}
  auto operator()(int i) const {{ return a(i) + b(i); }}
}};
template <class A, class B> sum_of<A, B> operator+(const expression<A> &a, const expression<B> &b) {{
  return {{a.self(), b.self()}};
}}
template <class Body> void parallel_for(int count, Body body) {{
#pragma omp target teams distribute parallel for
  for (int i = 0; i < count; i++) body(i);
}}
{views}"""


def template_user(with_regions: bool) -> str:
    steps = "".join(
        f"""
double step{n}(std::vector<double> &x, std::vector<double> &y) {{
  view{n}<double> a(x.data(), x.size()), b(y.data(), y.size());
  a.fill({n});
  parallel_for(a.size(), [=](int i) {{ b(i) = (a + b + a)(i) * (i % TILE); }});
  return dot(a, b) + a.head(2).norm();
}}
"""
        for n in range(4)
    )
    return f'#include "library.h"\n{tuning(with_regions)}{steps}'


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
