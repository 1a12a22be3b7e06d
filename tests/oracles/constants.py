"""Values that differ by target. WIDTH is a macro that each target's region defines in its own way."""

from oracles.case import Form, declare_target, fill
from oracles.routes import kernel
from oracles.views import by_view, per_target

# Expressions of `x` whose value is each target's own.
OWN_VALUES = [
    Form("macro", "", "(WIDTH + x)"),
    Form("static const", "", "(own@@ + x)", "static const int own@@ = WIDTH;"),
    Form(
        "address of a const",
        "",
        "read@@(&own@@)",
        "static const int own@@ = WIDTH;\nLOCAL int read@@(const int *p) { return *p; }",
    ),
    Form("enumerator", "", "(own@@ + x)", "enum { own@@ = WIDTH };"),
    Form("size of a type", "", "(int)sizeof(Row@@)", "typedef char Row@@[WIDTH];"),
    Form("const table", "", "own@@[x]", "static const int own@@[] = {1, 2, WIDTH};"),
    Form("const struct", "", "own@@.second", "static const Pair own@@ = {1, WIDTH};"),
    Form("const double", "", "(int)(own@@ * x)", "static const double own@@ = WIDTH / 2.0;"),
    Form("declared const", "", "own@@[x]", declare_target("static const int own@@[] = {1, 2, WIDTH};")),
    Form("constexpr", "c++", "(own@@ + x)", "constexpr int own@@ = WIDTH;"),
    Form("constant by reference", "c++", "lvalue(own@@)", "constexpr int own@@ = WIDTH;"),
    Form("namespace's constant", "c++", "lvalue(in@@::own)", "namespace in@@ { inline constexpr int own = WIDTH; }"),
    Form("class's constant", "c++", "lvalue(In@@::own)", "struct In@@ { static constexpr int own = WIDTH; };"),
    Form("class's const", "c++", "(In@@::own + x)", "struct In@@ { static const int own = WIDTH; };"),
    Form("variable template", "c++", "own@@<int>", "template <class T> constexpr T own@@ = WIDTH;"),
    Form("constexpr object", "c++", "value_of(own@@)", "constexpr Counted own@@(WIDTH);"),
    Form("default argument", "c++", "given@@()", "LOCAL int given@@(int v = WIDTH) { return v; }"),
    Form("template argument", "c++", "Number<WIDTH>::value"),
]

# Constant expressions that the host computes before a kernel.
SOURCES = [
    Form("from a macro", "", "WIDTH"),
    Form("from an enumerator", "", "own@@", "enum { own@@ = WIDTH };"),
    Form("from a type's size", "", "(int)sizeof(Row@@)", "typedef char Row@@[WIDTH];"),
    Form("from a file's constant", "c++", "own@@", "constexpr int own@@ = WIDTH;"),
    Form("from a function", "c++", "own@@()", "constexpr int own@@() { return WIDTH; }"),
    Form("from a lambda", "c++", "own@@()", "constexpr auto own@@ = [] { return WIDTH; };"),
    Form("from an operator", "c++", "(-Own@@{})", "struct Own@@ {};\nconstexpr int operator-(Own@@) { return WIDTH; }"),
    Form(
        "from a conversion", "c++", "(int)Own@@{}", "struct Own@@ { constexpr operator int() const { return WIDTH; } };"
    ),
]

# Declarations that keep SOURCE, a line break, and how to read it.
LOCALS = [
    Form("local", "", "int n = SOURCE;\nn"),
    *[Form("const local", "", "const int n = SOURCE;\nn")] * 2,
    Form("const from a const", "", "const int m = SOURCE, n = 2 * m;\nn + m"),
    Form("const double", "", "const double n = SOURCE;\n(int)n"),
    Form("const of a typedef", "", "typedef const long Fixed; Fixed n = SOURCE;\n(int)n"),
    Form("const auto", "c++", "const auto n{SOURCE};\nn"),
    Form("const passed by reference", "c++", "const int n = SOURCE;\nlvalue(n)"),
    Form("constexpr local", "c++", "constexpr int n = SOURCE;\nn"),
    Form("const from a lambda", "c++", "auto get = [] { return SOURCE; }; const int n = get();\nn"),
    Form(
        "const from an object",
        "c++",
        "struct Own { constexpr operator int() const { return SOURCE; } }; constexpr Own own{}; const int n = own;\nn",
    ),
    # omppd may refuse these by name; it may not give the kernel another value.
    Form("const array", "may-be-refused", "const int n[] = {1, SOURCE};\nn[1]"),
    Form("const struct", "may-be-refused", "const Pair n = {1, SOURCE};\nn.second"),
    Form("local enumerator", "may-be-refused", "enum { n = SOURCE };\nn"),
    Form("const as a template argument", "c++ may-be-refused", "const int n = SOURCE;\nNumber<n>::value"),
    Form("const in a lambda", "c++ may-be-refused", "const int n = SOURCE;\n[=] { return n; }()"),
]


def define_width(case):
    """Return the host's value."""
    host, device = case.random.sample(range(3, 60), 2)
    if case.chance(0.8):
        case.place.append(per_target(f"#define width@ {host}", f"#define width@ {device}"))
    else:
        by_macro = f"#ifdef __nvptx__\n#define width@ {device}\n#else\n#define width@ {host}\n#endif"
        case.place.append(by_view(by_macro, f"#define width@ {host}", f"#define width@ {device}"))
    return host


def _add(case, table):
    return case.add(case.choose(table), lambda text: fill(text, WIDTH="width@"))


def own_value(case):
    return f"r = {_add(case, OWN_VALUES)};"


def _launched_by_instance(source):
    launcher = f"template <int N> int launch@@() {{ int r;\n{kernel('r = 100 * N + width@;')}\nreturn r; }}"
    return Form("launcher's template argument", "", f"device = launch@@<{source}>();", launcher)


def show_handed_over(case, host_width):
    """The kernel reads the host's local beside its own WIDTH."""
    source = by_view(_add(case, SOURCES), host_width, host_width)
    if case.has("c++ may-be-refused") and case.chance(0.3):
        case.show(f"host = {source};\n{case.add(case.choose([_launched_by_instance(source)]))}")
        return
    declarations, value = fill(case.choose(LOCALS).code, SOURCE=source).split("\n")
    launch = kernel(f"r = 100 * ({value}) + width@;")
    case.show(f"{declarations}\nint r;\nhost = {value};\n{launch}\ndevice = r;")
