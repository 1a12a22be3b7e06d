"""Ways to use a function: statements that compute `r` from `x`.

PLAIN(x)        a call, as an int
BARE(x)         the same, with the name perhaps spelled as in CALLEES
CALL(x)         the same, perhaps inside WRAPPERS
UNQUALIFIED(x)  a call by the name alone; INHERITED(x) in a derived class
OVERLOAD(x)     a call of the other overload
ADDRESS         the function's address, of type Pointer@; BASE is the same without `&`
THROUGH(p, x)   a call through a pointer
NAME            the function's name, for other things to take; CALLED and QUALIFIED where the function is meant
SPACE, HOLDER   its namespace or class
"""

import re

from oracles import signatures
from oracles.case import Form, declare_target, fill
from oracles.views import in_twins, only_real

# What stands before the arguments. None of these takes an address.
CALLEES = [
    Form("name in parentheses", "", "(NAME)"),
    Form("name from a macro", "", "alias@@", "#define alias@@ NAME"),
    Form("name through a macro", "", "same@@(NAME)", "#define same@@(name) name"),
    Form("name on its own line", "", "\nNAME /* of */\n"),
    Form("from the global scope", "c++ global", "::NAME"),
    Form("_Generic", "c", "_Generic(1, int: NAME, default: five)"),
    Form("_Generic's default", "c", "_Generic(1.0, int: five, default: NAME)"),
    Form("__builtin_choose_expr", "c", "__builtin_choose_expr(1, NAME, five)"),
]

# What stands around a call. Each is a constant expression if the call is.
WRAPPERS = [
    Form("cast", "", "(int)(long)INNER"),
    Form("cast to a typedef", "", "(int)(Size)INNER"),
    Form("product", "", "(2 * INNER)"),
    Form("bitwise and", "", "(4095 & INNER)"),
    Form("conditional", "", "(1 ? INNER : 0)"),
    Form("comparisons", "", "((0 < INNER) + (INNER > (250)) + INNER)"),
    Form("macro's argument", "", "twice@@(INNER)", "#define twice@@(...) ((__VA_ARGS__) + (__VA_ARGS__))"),
    Form("functional cast", "c++", "int(INNER)"),
    Form("braced cast", "c++", "int{1 * INNER}"),
    Form("compound literal", "c", "(int){1 * INNER}"),
]

CALLS = [
    Form("assignment", "", "r = CALL(x);"),
    Form("constant argument", "", "r = CALL(2);"),
    Form("product in braces", "", "int v[] = {x * BARE(x), x & BARE(1)}; r = v[0] + v[1];"),
    Form("designated initialiser", "", "Pair p = {.first = x * BARE(x), .second = CALL(1)}; r = p.first + p.second;"),
    Form("second declarator", "", "int a = 1, *p = &a, b = BARE(x); r = *p * b;"),
    Form("comma", "", "r = (r = 0, BARE(x));"),
    Form("conditional", "", "r = x > 5 ? BARE(1) : CALL(x);"),
    Form("nested calls", "", "r = BARE((CALL(x) / 100 % 3));"),
    Form("statement expression", "", "r = ({ int t = CALL(x); x * BARE(1) + t; });"),
    Form("loop's head", "", "r = 0; for (int i = BARE(x); i < 9 * BARE(x); i += 100) r++;"),
    Form("behind case", "", "switch (x) { case 2: r = BARE(x); break; default: r = 0; }"),
    Form("behind else", "", "if (x > 5) r = 0; else r = CALL(x);"),
    Form("sizeof", "", "r = (int)sizeof(BARE(x)) + CALL(x);"),
    Form("typeof", "", "__typeof__(BARE(x) + 0) t = CALL(x); r = t;"),
    Form("variable array", "c", "char a[BARE(x)]; r = (int)sizeof a;"),
    Form("macro's body", "", "r = body@@(x);", "#define body@@(y) PLAIN(y)"),
    Form("declared again in a block", "c extern", "extern __typeof__(NAME) NAME; r = CALL(x);"),
    Form(
        "cleanup attribute",
        "cleanup global !overloaded",
        "int out = 0; { Slot slot __attribute__((cleanup(CALLED))) = {x, &out}; } r = out;",
    ),
    Form("decltype", "c++", "decltype(BARE(x) + 0) t = CALL(x); r = t;"),
    Form("direct initialisation", "c++", "Counted c(x * BARE(x)); int t(x * BARE(1)); r = c.v + t;"),
    Form("if with initialiser", "c++", "if (int t = BARE(x); t > 0) r = t; else r = 0;"),
    Form("noexcept operator", "noexcept", "r = noexcept(BARE(x)) + CALL(x);"),
    Form("using-declaration", "namespace !operator", "using QUALIFIED; r = UNQUALIFIED(x);"),
    Form("using-directive", "namespace !operator", "using namespace SPACE; r = UNQUALIFIED(x);"),
    Form("range-for", "range", "r = 0; for (int v : Key@{x}) r += v;"),
    Form("both overloads", "overloaded", "r = CALL(x) + 7 * OVERLOAD(x);"),
    Form("init-capture", "c++", "r = [t = BARE(x)] { return t; }();"),
]

# The call stands in another function's text, so no construct around these statements encloses it.
REMOTE_CALLS = [
    Form(
        "return in braces", "c++", "r = second_of(make@@(x));", "LOCAL Pair make@@(int x) { return {0, x * BARE(x)}; }"
    ),
    Form("from a template", "c++", "r = any@@(x);", "template <class T> int any@@(T x) { return CALL(x); }"),
    Form("from another member", "relay", "r = HOLDER{3}.relay(x);"),
    Form("helper", "", "r = help@@(x);", "LOCAL int help@@(int x) { return CALL(x); }"),
    Form(
        "template that reaches two overloads",
        "overloaded free !keyed !template int",
        "r = any@@(x) + 7 * any@@(Other{x});",
        "template <class T> int any@@(T x) { return QUALIFIED(x); }",
    ),
    Form(
        "constructor's initialiser",
        "c++",
        "r = value_of(Made@@(x));",
        "struct Made@@ { int u, v; Made@@(int x) : u(BARE(1)), v{u + x * BARE(x)} {} };",
    ),
    Form(
        "from a derived class",
        "member relay",
        "r = Derived@@{{3}}.get(x);",
        "struct Derived@@ : HOLDER { int get(int x) const { return INHERITED(x); } };",
    ),
    Form(
        "from a unit that sees no variant",
        "extern !in-header !member",
        "r = far@@(x) + 7 * far_too@@(x);",
        declare_target("int far@@(int);") + "static int far_too@@(int x) { return CALL(x); }",
        declare_target("int far@@(int x) { return THROUGH(BASE, x); }"),
    ),
]

# The specification does not say which constructs enclose these calls.
UNPLACED_CALLS = [
    Form("lambda", "c++", "r = [&] { return CALL(x); }();"),
    Form("generic lambda", "c++", "auto l = [](auto y) { return CALL(y); }; r = l(x);"),
    Form("local class", "c++", "struct Local { static int get(int y) { return CALL(y); } }; r = Local::get(x);"),
    Form("default argument", "c++", "r = given@@();", "LOCAL int given@@(int v = BARE(2)) { return v; }"),
    Form("member initialiser", "c++", "Has@@ has; r = has.v;", "struct Has@@ { int u = 1, v = u * BARE(2); };"),
    Form(
        "reduction's combiner",  # which may name no variable, and so no run-time condition
        "!by-construct !at-run-time",
        in_twins("r = combined@@;", real="r = 0;\n#pragma omp parallel num_threads(1) reduction(join@@: r)\nr = 1;"),
        in_twins("#define combined@@", real="#pragma omp declare reduction(join@@: int: omp_out =")
        + " PLAIN(2)"
        + only_real(") initializer(omp_priv = 0)"),
    ),
    Form("array bound", "constexpr", "char a[CALL(2)]; r = sizeof a;"),
    Form("template argument", "constexpr", "r = Number<(CALL(2))>::value;"),
    Form("enumerator", "constexpr", "enum { n = CALL(2) }; r = n;"),
    Form("constexpr local", "constexpr", "constexpr int n = CALL(2); r = n;"),
    Form("if constexpr", "constexpr", "if constexpr (BARE(2) > 199) r = BARE(1); else r = -1;"),
    Form("case label", "constexpr", "switch (BARE(x)) { case BARE(2): r = CALL(x); break; default: r = -1; }"),
    Form("file's constant", "constexpr", "r = fixed@@;", "constexpr int fixed@@ = CALL(2);"),
    Form("class's constant", "constexpr", "r = Has@@::n;", "struct Has@@ { static constexpr int n = CALL(2); };"),
    Form(
        "default template argument",
        "constexpr",
        "r = given@@();",
        "template <int V = (BARE(2))> int given@@() { return V; }",
    ),
]

ADDRESSES = [
    Form("stored address", "address", "Pointer@ p = ADDRESS; r = THROUGH(p, x);"),
    Form("assigned address", "address", "Pointer@ volatile p; p = ADDRESS; r = THROUGH(p, x) + 7 * CALL(x);"),
    Form("cast address", "address", "Pointer@ p = (Pointer@)ADDRESS; r = THROUGH(p, x);"),
    Form("address in parentheses", "address", "Pointer@ p = (ADDRESS); r = THROUGH(p, x);"),
    Form("table of addresses", "address", "Pointer@ t[] = {ADDRESS, ADDRESS}; r = THROUGH(t[x & 1], x);"),
    Form("address in a struct", "address", "struct { Pointer@ p; } s = {ADDRESS}; r = THROUGH(s.p, x);"),
    Form("address by condition", "single", "r = THROUGH((x > 1 ? ADDRESS : ADDRESS), x);"),
    Form("address from _Generic", "c address", "Pointer@ p = _Generic(x, int: BASE); r = THROUGH(p, x);"),
    Form("static_cast", "c++ address", "r = THROUGH(static_cast<Pointer@>(ADDRESS), x);"),
    Form("auto address", "c++ single", "auto p = ADDRESS; r = THROUGH(p, x);"),
    Form("reference", "c++ single !member", "auto &p = BASE; r = THROUGH(p, x);"),
    Form("captured address", "c++ single", "r = [p = ADDRESS](int y) { return THROUGH(p, y); }(x);"),
    Form(
        "constant address", "constexpr address", "constexpr Pointer@ p = ADDRESS; r = Number<(THROUGH(p, 2))>::value;"
    ),
    Form(
        "passed address",
        "address",
        "r = apply@@(ADDRESS, CALL(x));",
        "LOCAL int apply@@(Pointer@ p, int v) { return THROUGH(p, 2) + 7 * v; }",
    ),
    Form("returned address", "address", "r = THROUGH(get@@(), x);", "LOCAL Pointer@ get@@(void) { return ADDRESS; }"),
    Form(
        "address as a template argument",
        "c++ address !member-template",  # GCC 12 by itself does not instantiate one that only a template names
        "r = with@@<ADDRESS>(x);",
        "template <Pointer@ p> int with@@(int x) { return THROUGH(p, x); }",
    ),
    Form(
        "deduced address",
        "c++ single",
        "r = with@@(ADDRESS, x);",
        "template <class F> int with@@(F p, int x) { return THROUGH(p, x); }",
    ),
]

# Something else takes the name. A real call follows each of these, once the name is free again.
NAMESAKES = [
    Form("hidden by a pointer", "", "int (*NAME)(int) = five; r = NAME(x);"),
    Form("hidden by a variable", "", "int a = 1, NAME = 3; r = a + NAME * (x);"),
    Form("hidden in a loop", "", "r = 0; for (int (*NAME)(int) = five; r < 5;) r += NAME(x);"),
    Form("hidden by a typedef", "", "typedef int NAME; NAME (t) = x; r = (NAME)(t);"),
    Form("hidden by an enumerator", "", "enum { NAME = 4 }; r = NAME;"),
    Form("hidden by a parameter", "", "r = take@@(five);", "LOCAL int take@@(int NAME(int)) { return NAME(1); }"),
    Form(
        "a member's name", "", "struct { int (*NAME)(int); } s = {.NAME = five}, *p = &s; r = s.NAME(x) + p->NAME(x);"
    ),
    Form("a label's name", "", "r = jump@@(x);", "LOCAL int jump@@(int x) { goto NAME; x = 0; NAME: return x; }"),
    Form("hidden by a lambda", "c++", "auto NAME = [](int) { return 6; }; r = NAME(x);"),
    Form("hidden by a capture", "c++", "r = [NAME = five](int y) { return NAME(y); }(x);"),
    Form("hidden by a lambda's parameter", "c++", "r = [](auto NAME) { return NAME(1); }(five);"),
    Form("hidden by a binding", "c++", "struct { int (*a)(int); int b; } s{five, 1}; auto [NAME, b] = s; r = NAME(b);"),
    Form("hidden by an object", "c++", "Counted NAME(x); r = NAME.v;"),
    Form("hidden in a condition", "c++", "if (auto NAME = five; x > 5) r = 0; else r = NAME(x);"),
    Form(
        "hidden by a template parameter",
        "c++",
        "r = with@@<five>();",
        "template <int (*NAME)(int)> int with@@() { return NAME(1); }",
    ),
    Form(
        "hidden by a type parameter", "c++", "r = as@@<int>();", "template <class NAME> int as@@() { return NAME(8); }"
    ),
    Form(
        "hidden by an inherited member",
        "c++",
        "r = Child@@().get();",
        "struct Parent@@ { int NAME(int) { return 6; } };\n"
        "struct Child@@ : Parent@@ { int get() { return NAME(1); } };",
    ),
    Form(
        "hidden by a later member",
        "c++",
        "r = Has@@().get();",
        "struct Has@@ { Has@@() : NAME(five) {} int get() { return NAME(1); } int (*NAME)(int); };",
    ),
    Form(
        "hidden in another namespace",
        "c++",
        "r = other@@::get() + other@@::NAME(x);",
        "namespace other@@ { inline int NAME(int) { return 6; } inline int get() { return NAME(1); } }",
    ),
]

_CALL = re.compile(r"\b(CALL|BARE|PLAIN|UNQUALIFIED|INHERITED|OVERLOAD|THROUGH)\(")


def _operands(text, start):
    """The text from `start` to the parenthesis that closes the one before it."""
    depth = 1
    for end in range(start, len(text)):
        depth += {"(": 1, ")": -1}.get(text[end], 0)
        if not depth:
            return text[start:end]
    raise ValueError(text)


class Uses:
    def __init__(self, case, function):
        self.case = case
        self.function = function
        self.qualified = function.scope.qualifier + function.called_name
        if function.signature is signatures.INT:
            case.learn("int")

    def statements(self):
        """One more use, perhaps in a parallel construct."""
        case = self.case
        tables = [CALLS, CALLS, CALLS, REMOTE_CALLS]
        if case.has("c++") or (case.has("!by-construct !at-run-time") and case.chance(0.3)):
            tables += [UNPLACED_CALLS] * (3 if case.has("constexpr") else 1)
        if case.has("address"):
            tables += [ADDRESSES] * 2
        if case.has("!operator"):
            tables += [NAMESAKES] * 2
        table = case.one_of(*tables)
        form = case.choose(table)
        if table is NAMESAKES:
            form = form._replace(code=f"{{ {form.code} }} r += 7 * CALL(x);")
        code = case.add(form, self._expand)
        if table is UNPLACED_CALLS or not case.chance(0.6 if case.has("by-construct") else 0.05):
            return code
        case.choices.append("in parallel")
        enter = "" if table is REMOTE_CALLS else in_twins("in_parallel = 1;")
        return f"#pragma omp parallel num_threads(1)\n{{ {enter} {code} {in_twins('in_parallel = 0;')} }}"

    def _expand(self, text):
        function = self.function
        scope = function.scope.qualifier.removesuffix("::")
        text = re.sub(r"\bADDRESS\b", lambda _: function.address(), text)
        while calls := list(_CALL.finditer(text)):
            last = calls[-1]
            operands = _operands(text, last.end())
            text = text[: last.start()] + self._call(last[1], operands) + text[last.end() + len(operands) + 1 :]
        names = {"NAME": function.name, "CALLED": function.called_name, "QUALIFIED": self.qualified}
        return fill(text, BASE=function.base(), SPACE=scope, HOLDER=scope, **names)

    def _call(self, kind, x):
        case, function = self.case, self.function
        if kind == "THROUGH":
            pointer, _, x = x.rpartition(", ")
            return function.through(pointer, x)
        if kind == "OVERLOAD":
            return function.call(x, signature=signatures.OTHER)
        if kind == "UNQUALIFIED":
            return function.call(x, function.called_name)
        if kind == "INHERITED":
            return function.call_from_member(x)
        callee = None
        if kind != "PLAIN" and case.has("free") and not function.signature.explicit and case.chance(0.25):
            callee = self._add(CALLEES)
        elif case.has("namespace keyed !operator") and case.chance(0.5):
            case.choices.append("argument-dependent lookup")
            callee = function.called_name
        call = function.call(x, callee)
        while kind == "CALL" and case.chance(0.35):
            call = fill(self._add(WRAPPERS), INNER=call)
        return call

    def _add(self, table):
        return self.case.add(self.case.choose(table), lambda text: fill(text, NAME=self.qualified))
