"""How a kernel reaches a piece of code. In a route, INNER is the expression of `x` that it leads to."""

import re

from oracles.case import Form, declare_target, fill
from oracles.views import only_real
from project import region

# A lambda that is named or generic, written in the kernel itself.
_CRASHES_GCC_12 = re.compile(r"auto \S+ = \[|\]\(auto ")

# Clang compiles a constructor or destructor that is not inline for the device only if its class is declared target.
ROUTES = [
    Form("helper", "", "step@@(x)", "LOCAL int step@@(int x) { return INNER; }"),
    Form("declared helper", "", "step@@(x)", declare_target("LOCAL int step@@(int x) { return INNER; }")),
    Form("name in parentheses", "", "step@@(x)", "typedef int Int@@;\nLOCAL Int@@ (step@@)(int x) { return INNER; }"),
    Form("recursion", "", "step@@(x, 2)", "LOCAL int step@@(int x, int n) { return n ? step@@(x, n - 1) : INNER; }"),
    Form(
        "defined behind the kernel",
        "!in-header",
        "step@@(x)",
        "static int step@@(int);",
        later="static int step@@(int x) { return INNER; }",
    ),
    Form(
        "pointer formed on the device",
        "",
        "outer@@(x)",
        "LOCAL int step@@(int x) { return INNER; }\n"
        "LOCAL int outer@@(int x) { int (*volatile p)(int) = step@@; return p(x); }",
    ),
    Form(
        "cleanup",
        "",
        "outer@@(x)",
        "LOCAL void step@@(Slot *slot) { int x = slot->v; *slot->out = INNER; }\n"
        "LOCAL int outer@@(int x) { int r; { Slot s __attribute__((cleanup(step@@))) = {x, &r}; } return r; }",
    ),
    Form(
        "alias",
        "c !in-header",
        "alias@@(x)",
        declare_target('int step@@(int x) { return INNER; }\nint alias@@(int) __attribute__((alias("step@@")));'),
    ),
    Form(
        "function in another unit",
        "in-header",
        "step@@(x)",
        declare_target("int step@@(int);"),
        "int step@@(int x) { return INNER; }",
    ),
    Form(
        "named by declare target in another unit",
        "in-header",
        "step@@(x)",
        "int step@@(int);\n#pragma omp declare target(step@@)",
        "int step@@(int x) { return INNER; }",
    ),
    Form(
        "inline function that another unit uses on the host",
        "c++ in-header",
        "step@@(x)",
        declare_target("inline __attribute__((noinline)) int step@@(int x) { return INNER; }"),
        "int on_host@@(int x) { return step@@(x); }",
    ),
    Form(
        "template that another unit uses on the host",
        "c++ in-header",
        "step@@(x)",
        "template <class T> __attribute__((noinline)) int step@@(T x) { return INNER; }",
        "int on_host@@(int x) { return step@@(x); }",
    ),
    Form(
        "member in another unit",
        "c++ in-header",
        "Via@@().get(x)",
        declare_target("struct Via@@ { int get(int) const; };"),
        "int Via@@::get(int x) const { return INNER; }",
    ),
    Form(
        "constructor in another unit",
        "c++ in-header",
        "value_of(Via@@(x))",
        declare_target("struct Via@@ { int v; Via@@(int); };"),
        "Via@@::Via@@(int x) : v(INNER) {}",
    ),
    Form(
        "operator in another unit",
        "c++ in-header",
        "(Via@@() << x)",
        declare_target("struct Via@@ { int operator<<(int) const; };"),
        "int Via@@::operator<<(int x) const { return INNER; }",
    ),
    Form(
        "constructor",
        "c++",
        "value_of(Via@@(x))",
        declare_target("struct Via@@ { int v; Via@@(int); };") + "INLINE Via@@::Via@@(int x) : v(INNER) {}",
    ),
    Form(
        "inherited constructor",
        "c++",
        "value_of(Via@@(x))",
        "struct Parent@@ { int v; Parent@@(int x) { v = INNER; } };\n"
        "struct Via@@ : Parent@@ { using Parent@@::Parent@@; };",
    ),
    Form(
        "destructor",
        "c++",
        "outer@@(x)",
        declare_target("struct Via@@ { int x, &out; ~Via@@(); };") + "INLINE Via@@::~Via@@() { out = INNER; }\n"
        "LOCAL int outer@@(int x) { int r; { Via@@ via{x, r}; } return r; }",
    ),
    Form(
        "conversion operator",
        "c++",
        "(0 + Via@@{x})",
        "struct Via@@ { int x; operator int() const; };\nINLINE Via@@::operator int() const { return INNER; }",
    ),
    Form(
        "operator that beats a template",
        "c++",
        "(lib@@::Via{x} * 1)",
        "namespace lib@@ { struct Via { int x; }; template <class T> int operator*(Via, T) { return -1; } }\n"
        "LOCAL int operator*(lib@@::Via via, int) { int x = via.x; return INNER; }",
    ),
    Form(
        "specialisation",
        "c++",
        "step@@(x)",
        "template <class T> int step@@(T) { return -1; }\ntemplate <> INLINE int step@@(int x) { return INNER; }",
    ),
    Form(
        "hook that a template finds",
        "c++",
        "outer@@(Via@@{x})",
        "template <class T> int outer@@(T via) { return hook@@(via); }\nstruct Via@@ { int x; };\n"
        "LOCAL int hook@@(Via@@ via) { int x = via.x; return INNER; }",
    ),
    Form(
        "range-for",
        "c++",
        "outer@@(x)",
        "struct Via@@ { int x; };\nLOCAL Step end(Via@@) { return {-1}; }\n"
        "LOCAL Step begin(Via@@ via) { int x = via.x; return {INNER}; }\n"
        "LOCAL int outer@@(int x) { for (int v : Via@@{x}) return v; return -1; }",
    ),
    Form("deduced result", "c++", "step@@(x)", "LOCAL auto step@@(int x) { return INNER; }"),
    Form("member initialiser", "c++", "value_of(Via@@{x})", "struct Via@@ { int x, v = INNER; };"),
]

# Each sets `device`. KERNEL computes `r` from `x`.
LAUNCHERS = [
    *[Form("launched in place", "", "{ int r;\nKERNEL\ndevice = r; }")] * 3,
    Form(
        "launched by a function", "", "device = launch@@(x);", "LOCAL int launch@@(int x) { int r;\nKERNEL\nreturn r; }"
    ),
    Form("launched by a lambda", "c++", "device = [](int x) { int r;\nKERNEL\nreturn r; }(x);"),
    Form(
        "launched by a template",
        "c++",
        "device = launch@@<int>(x);",
        "template <class T> T launch@@(int x) { T r;\nKERNEL\nreturn r; }",
    ),
    Form(
        "launched by a member",
        "c++",
        "device = Launcher@@()(x);",
        "struct Launcher@@ { int operator()(int x) const { int r;\nKERNEL\nreturn r; } };",
    ),
]

# Each adds 0 to `host`, by way of what only the host's regions declare.
HOST_ONLY = [
    Form("host's type", "", "{ Log@@ log = {0}; host += log.lines; }", "typedef struct { int lines; } Log@@;"),
    Form("host's variable", "", "host += lines@@;", "static int lines@@;"),
    Form("host's macro", "", "host += none@@;", "#define none@@ 0"),
    Form("host's function", "", "host += lines@@();", "static int lines@@(void) { return 0; }"),
    Form("host's template", "c++", "host += Log@@<int>().lines;", "template <class T> struct Log@@ { T lines = 0; };"),
]


def kernel(statements, clauses=""):
    return f"#pragma omp target map(from: r){clauses}\n{{\n{statements}\n}}"


def lead_to(case, expression):
    """Put one to three routes in front of an expression."""
    for _ in range(case.one_of(1, 1, 2, 3)):
        expression = case.add(case.choose(ROUTES), lambda text, inner=expression: fill(text, INNER=inner))
    return expression


def use_what_only_the_host_declares(case):
    form = case.choose(HOST_ONLY)
    before, _, after = region("device={kind(host)}", "\0").partition("\0")
    code = case.add(form._replace(outside=f"{only_real(before)}{form.outside}{only_real(after)}"))
    if case.chance(0.5):
        return code
    helper = Form("", "", "host = finish@@(host);", f"LOCAL int finish@@(int host) {{ {code} return host; }}")
    return case.add(helper)


def show_on_both(case, statements):
    """Run statements that compute `r` from `x` on the host and in a kernel, directly or by some route."""
    if case.chance(0.55) or _CRASHES_GCC_12.search(statements):
        start = Form("", "", "use@@(x)", f"LOCAL int use@@(int x) {{ int r;\n{statements}\nreturn r; }}")
        statements = f"r = {lead_to(case, case.add(start))};"
    launch = case.add(case.choose(LAUNCHERS), lambda text: fill(text, KERNEL=kernel(statements)))
    extra = use_what_only_the_host_declares(case) if case.has("!no-regions") and case.chance(0.1) else ""
    case.show(f"{{ int r;\n{statements}\nhost = r; }}\n{launch}\n{extra}")
