"""A base function with its variants.

A twin has two plain functions instead: one with the base's name and the winner's result, which the plain compiler finds
for every call, and `base@`, which the generator names wherever the base is due.
"""

import re
from typing import NamedTuple

from oracles import ranking, signatures
from oracles.case import declare_target, fill
from oracles.ranking import BASE_MARK, Variant
from oracles.views import in_twins, only_real
from project import region


class Scope(NamedTuple):
    name: str
    needs: str = "c++"
    gives: str = ""
    around: str = "TEXT"
    qualifier: str = ""
    function: str = "work@"
    call: str = "CALLEE(ARGUMENTS)"


def _namespace(name, around="namespace space@ {\nTEXT\n}", qualifier="space@::", gives="", **rest):
    return Scope(name, "c++", f"namespace {gives}", around, qualifier, **rest)


def _member(name, gives="", qualifier="Holder@::", call="OBJECT.CALLEE(ARGUMENTS)", **rest):
    return Scope(name, "c++", f"in-class member {gives}", qualifier=qualifier, call=call, **rest)


# A "keyed" function takes a Key@ first. That class stands in the function's scope, for argument-dependent lookup.
_PLUS = {"function": "operator+", "call": "(KEY + (ARGUMENTS))"}
SCOPES = [
    *[Scope("file scope", "", "global")] * 3,
    _namespace("namespace"),
    _namespace("namespace with a class", gives="keyed"),
    _namespace("nested namespace", "namespace space@::inner {\nTEXT\n}", "space@::inner::"),
    _namespace("inline namespace", "namespace space@ { inline namespace v1 {\nTEXT\n} }"),
    _namespace("a standard function's name", gives="keyed shared-name", function="min"),
    _namespace("begin of a range", gives="range shared-name", function="begin"),
    Scope("unnamed namespace", gives="internal", around="namespace {\nTEXT\n}"),
    Scope('extern "C"', gives="global c-linkage", around='extern "C" {\nTEXT\n}'),
    Scope("operator", gives="operator binary keyed shared-name", **_PLUS),
    _namespace("operator in a namespace", gives="operator binary keyed shared-name", **_PLUS),
    Scope("friend", gives="in-class friend keyed"),
    Scope("friend operator", gives="in-class friend keyed operator binary", **_PLUS),
    _member("member"),
    _member("member"),
    _member("member of a class template", "class-template", "Holder@<long>::"),
    Scope("static member", gives="in-class static-member", qualifier="Holder@::"),
    _member("call operator", "operator", function="operator()", call="OBJECT(ARGUMENTS)"),
    _member("subscript", "operator binary", function="operator[]", call="OBJECT[ARGUMENTS]"),
    _member("conversion", "operator conversion", function="operator int", call="static_cast<int>(OBJECT)"),
]


class Linkage(NamedTuple):
    name: str
    needs: str
    gives: str = ""
    specifier: str = ""


LINKAGES = [
    Linkage("extern", "!internal !friend !class-template !conversion", "extern"),
    Linkage("extern", "c", "extern"),
    Linkage("static", "!in-class", specifier="static "),
    Linkage("static inline", "!in-class", specifier="static inline "),
    *[Linkage("inline", "c++", specifier="inline ")] * 2,
    *[Linkage("constexpr", "c++", "constexpr", "constexpr ")] * 2,
]


class Function:
    """Declares itself in the case, and then spells calls and addresses for the uses."""

    def __init__(self, case, library=None):
        self.case = case
        if library:
            self._declare_for_library(*library)
        else:
            self._declare()
        if case.has("address"):
            self._declare_pointer_type()

    # What the uses ask for.

    def call(self, x, callee=None, signature=None):
        signature = signature or self.signature
        qualifier = "" if self.case.has("member") else self.scope.qualifier
        arguments = self._arguments(x, signature, with_key=not self.case.has("operator"))
        call = fill(
            self.scope.call,
            CALLEE=(callee or qualifier + self.called_name) + signature.explicit,
            ARGUMENTS=arguments,
            KEY="Key@{1}",
            OBJECT=self._object(),
        )
        return fill(signature.as_int, RESULT=call)

    def call_from_member(self, x):
        call = f"{self.name}{self.signature.explicit}({self._arguments(x, self.signature)})"
        return fill(self.signature.as_int, RESULT=self.case.one_of("", "this->") + call)

    def base(self):
        return self.scope.qualifier + in_twins("base@", real=self.name) + self.signature.explicit

    def address(self):
        return ("&" if self.case.has("member") else self.case.one_of("&", "")) + self.base()

    def through(self, pointer, x):
        callee = f"({self._object()}.*{pointer})" if self.case.has("member") else pointer
        # A pointer knows no default arguments, and only one instance of a template.
        arguments = self.signature.arguments[-1 if self.case.has("default") else 0]
        arguments = self._arguments(x, self.signature._replace(arguments=(arguments,)))
        return fill(self.signature.as_int, RESULT=f"{callee}({arguments})")

    def _object(self):
        return self.scope.qualifier.removesuffix("::") + "{3}"

    def _arguments(self, x, signature, with_key=True):
        key = "Key@{1}, " if with_key and self.case.has("keyed") else ""
        return key + fill(self.case.one_of(*signature.arguments), X=x)

    # The choices.

    def _declare(self):
        case = self.case
        self.scope = case.choose(SCOPES)
        self.name = self.called_name = self.scope.function
        case.learn(self.scope.gives)
        linkage = case.choose(LINKAGES)
        self.specifier = linkage.specifier
        case.learn(linkage.gives)
        if case.has("range"):
            self.signature = signatures.RANGE
        elif case.has("conversion"):
            self.signature = signatures.NOTHING._replace(result="", pointer_result="int")
        else:
            self.signature = case.choose(signatures.SIGNATURES)
        case.learn(self.signature.gives)

        case.perhaps("in-header", "", 0.6)
        case.perhaps("overloaded", "c++ !c-linkage !conversion !range", 0.35)
        # GCC itself rejects the directive on an operator whose argument cannot be copied.
        can_be_plain = (
            "!template !friend !conversion !moves" if case.has("operator") else "!template !friend !conversion"
        )
        case.perhaps("plain-directive", can_be_plain, 0.3)
        case.perhaps("no-base", "!plain-directive !extern !default !in-class", 0.1)
        case.perhaps("late", "!plain-directive !no-base !in-class !constexpr !deduced !specialised", 0.2)
        if case.has("in-class extern"):
            case.learn("in-header")
        if case.has("!no-base !friend"):
            case.learn("address")
        if case.has("address !overloaded !template !shared-name"):
            case.learn("single")
        if case.has("member template"):
            case.learn("member-template")
        if case.has("!operator !member !friend"):
            case.learn("free")

        self._declare_key()
        variants = self._choose_variants()
        if case.has("in-class"):
            self._declare_in_class(variants)
        else:
            self._declare_outside_class(variants)

    def _choose_variants(self):
        case = self.case
        selectors = case.random.sample(ranking.FIXED, case.one_of(1, 2, 2, 3))
        if case.has("no-base"):
            selectors += case.one_of([ranking.ANYWHERE], [ranking.ON_HOST, ranking.OFF_HOST])
        elif case.chance(0.7):
            selectors[0] = case.one_of(ranking.OFF_HOST, ranking.ANYWHERE, ranking.ON_HOST)
        case.perhaps("by-construct", "!constexpr !operator", 0.25)
        case.perhaps("at-run-time", "!constexpr", 0.2)
        if case.has("moves") and (case.has("at-run-time") or case.has("plain-directive")):
            # A forwarder would move the argument once more.
            case.learn("may-be-refused")
        if case.has("by-construct at-run-time") and "begin of a range" in case.choices:
            # Only the compiler finds the call of a range `for`, and few take a condition.
            case.learn("may-be-refused")
        if case.has("by-construct"):
            selectors.append(case.one_of(*ranking.BY_CONSTRUCT))
        if case.has("at-run-time"):
            selectors += case.random.sample(ranking.AT_RUN_TIME, case.one_of(1, 2))
            case.header.append(declare_target(ranking.SWITCHES))
        selectors = list(dict.fromkeys(selectors))
        case.random.shuffle(selectors)
        return [Variant(selector, BASE_MARK * number) for number, selector in enumerate(selectors, 2)]

    # The text of one function.

    def _head(self, name, signature, specifier, parameters=None):
        case = self.case
        key = "Key@, " if case.has("keyed") else ""
        const = " const" if case.has("member") else ""
        # `base@` is a function like any other, even where it stands for a conversion.
        result = signature.result or in_twins("int" if "base@" in name else "")
        parameters = key + (parameters or signature.parameters)
        return f"{signature.template}{specifier}{result} {name}({parameters}){const}{signature.suffix}"

    def _definition(self, name, mark, specifier, signature=None, parameters=None):
        signature = signature or self.signature
        value = f"{mark} + {signature.value}" + (" + k" if self.case.has("member") else "")
        body = f"{signature.prologue}return {fill(signature.returned, VALUE=value)};"
        text = f"{self._head(name, signature, specifier, parameters)} {{ {body} }}\n"
        if "specialised" in signature.gives:
            specifier = "constexpr " if self.case.has("constexpr") else "inline "
            text += self._definition(f"{name} <char>", mark, specifier, signatures.SPECIALISATION)
        return text

    def _without_defaults(self):
        return re.sub(r" = \d+", "", self.signature.parameters)

    def _variant(self, name, variant, specifier):
        signature = self.signature
        if self.case.has("renamed"):
            signature = signature._replace(template="template <typename U> ")
        return self._definition(
            name, variant.mark, specifier, signature, signature.respelled or self._without_defaults()
        )

    def _named_variants(self, variants, specifier):
        """For the plain directive: the variants, and then the directives that must precede the base."""
        definitions = [self._variant(f"variant{v.mark}@", v, specifier) for v in variants]
        directives = [f"#pragma omp declare variant(variant{v.mark}@) match({v.selector})\n" for v in variants]
        return only_real("".join(definitions + directives))

    def _winner(self, variants, specifier, signature=None):
        return in_twins(self._definition(self.called_name, ranking.winning_mark(variants), specifier, signature))

    def _other_overload(self, specifier):
        if not self.case.has("overloaded"):
            return ""
        variants = [Variant(s, 900) for s in self.case.random.sample(ranking.FIXED[:3], self.case.one_of(0, 1))]
        real = self._definition(self.name, BASE_MARK, specifier, signatures.OTHER)
        for selector, mark in variants:
            real += region(selector, self._definition(self.name, mark, specifier, signatures.OTHER))
        return only_real(real) + self._winner(variants, specifier, signatures.OTHER)

    # The declarations in their places.

    def _scoped(self, text):
        return text and fill(self.scope.around, TEXT=text) + "\n"

    def _region(self, variant, specifier):
        definition = self._variant(self.name, variant, specifier)
        if self.case.chance(0.5):
            return only_real(self._scoped(region(variant.selector, definition)))
        return only_real(region(variant.selector, self._scoped(definition)))

    def _declare_key(self):
        if self.case.has("keyed !friend") or self.case.has("range"):
            end = " friend constexpr Step end(Key@) { return {-1}; }" if self.case.has("range") else ""
            self.case.header.append(self._scoped(f"struct Key@ {{ int v;{end} }};"))
            if self.scope.qualifier:
                self.case.header.append(f"using {self.scope.qualifier}Key@;")

    def _declare_outside_class(self, variants):
        case = self.case
        base_name = in_twins("base@", real=self.name)
        specifier = self.specifier
        if case.has("extern"):
            base = self._head(base_name, self.signature, "") + ";\n"
            if case.has("in-header"):
                specifier = "inline " if case.has("c++") else "static inline "
            else:
                # Other units see the base alone.
                case.header.append(declare_target(self._scoped(base)))
                base = self._head(base_name, self.signature, "", self._without_defaults()) + ";\n"
            definition = self._definition(base_name, BASE_MARK, "", parameters=self._without_defaults())
            case.one_of(case.elsewhere, case.end_of_here).append(self._scoped(definition))
        else:
            base = "" if case.has("no-base") else self._definition(base_name, BASE_MARK, specifier)

        if case.has("plain-directive"):
            base, regions = self._named_variants(variants, specifier) + base, []
        else:
            regions = [self._region(variant, specifier) for variant in variants]
        base = declare_target(self._scoped(base)) if case.has("extern") else self._scoped(base)
        if case.has("late"):
            (case.end_of_header if case.has("in-header") else case.end_of_here).extend(regions)
            regions = []
        regions.insert(case.one_of(0, 0, case.random.randint(0, len(regions))), base)
        regions.insert(case.one_of(0, len(regions)), self._scoped(self._other_overload(specifier or "inline ")))
        case.place.extend([*regions, self._scoped(self._winner(variants, specifier))])

    def _declare_in_class(self, variants):
        case = self.case
        base_name = in_twins("base@", real=self.name)
        specifier = "friend " if case.has("friend") else "static " if case.has("static-member") else ""
        specifier += "constexpr " if case.has("constexpr") else ""
        if case.has("extern"):
            base = self._head(base_name, self.signature, specifier) + ";\n"
            definition = self._definition("Holder@::" + base_name, BASE_MARK, "", parameters=self._without_defaults())
            case.one_of(case.elsewhere, case.end_of_here).append(definition)
        else:
            base = self._definition(base_name, BASE_MARK, specifier)

        if case.has("plain-directive"):
            members = [self._named_variants(variants, specifier) + base]
        else:
            members = [self._region(variant, specifier) for variant in variants]
            members.insert(case.one_of(0, 0, len(members)), base)
        members += [self._winner(variants, specifier), self._other_overload(specifier)]
        if case.has("!friend !operator"):
            call = self.call_from_member("x")
            members.insert(case.one_of(0, len(members)), f"int relay(int x) const {{ return {call}; }}\n")
            case.learn("relay")
        head = "template <class Unused> " if case.has("class-template") else ""
        text = f"{head}struct {'Key@' if case.has('friend') else 'Holder@'} {{\nint k;\n{''.join(members)}}};"
        case.place.append(declare_target(text) if case.has("extern") else text)

    def _declare_for_library(self, header, number, name):
        case = self.case
        self.name = name
        case.choices.append(f"the library's {self.name}")
        case.learn("in-header global free address library")
        self.scope = Scope("file scope")
        self.called_name = in_twins("chosen@", real=self.name)
        self.signature = signatures.Signature(
            "library", parameters=f"{number} x", arguments=(f"({number})X",), result=number, as_int="(int)RESULT"
        )
        # The library's own function adds no mark to its argument, so all marks shift down by the base's.
        variants = self._choose_variants()
        shifted = [variant._replace(mark=variant.mark - BASE_MARK) for variant in variants]
        specifier = "inline " if case.has("c++") else "static inline "
        case.header += [f"#include <{header}>", *(self._region(variant, specifier) for variant in shifted)]
        winner = self._definition("chosen@", f"{ranking.winning_mark(variants)} - {BASE_MARK}", specifier)
        case.header.append(in_twins(f"{winner}#define base@ {self.name}"))

    def _declare_pointer_type(self):
        signature = self.signature
        key = "Key@, " if self.case.has("keyed") else ""
        parameters = key + (signature.pointer_parameters or self._without_defaults())
        owner, const = (self.scope.qualifier, " const") if self.case.has("member") else ("", "")
        result = signature.pointer_result or signature.result
        self.case.place.append(f"typedef {result} ({owner}*Pointer@)({parameters}){const};")
