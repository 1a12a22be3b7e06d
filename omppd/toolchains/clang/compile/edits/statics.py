"""Gives a device the values of a host function's statics, which it reaches through a lambda or a local class.

Clang writes a static's value when it emits the declaration, and a device's compile never emits a host function:

    @_ZZ4mainE1d = internal constant [2 x i32] zeroinitializer     ->     … [2 x i32] [i32 4, i32 1]

A kernel itself reaches one only if it is `declare target`, and captures any other. In C a static is `@main.d`.
"""

import re
from collections.abc import Iterator, Sequence

from omppd.abi.demangling import demangled
from omppd.support.diagnostics import Location, Rejected, reject
from omppd.support.patterns import lazy_pattern
from omppd.support.text import digest, encode
from omppd.toolchains.clang.compile.kernels import PREFIX, variable_table
from omppd.toolchains.clang.compile.lambda_numbers import has_kernel_numbered_by_use
from omppd.toolchains.clang.ir import NAME, IrVariable, Module, unquoted

_STATIC = "_ZZ"
_STATIC_OF_C = lazy_pattern(r"(\w+)\.[A-Za-z_]\w*(?:\.\d+)?$")
_ZERO = lazy_pattern(r" (?:zeroinitializer|null|0|0\.0+e\+00|0x[A-Z]?0+)$")
_STRING_OR_ADDRESS = lazy_pattern(rf'c"[^"]*"|ptr @({NAME})|@')
_DEFINITION = lazy_pattern(rf"^@({NAME}) = (.*)", re.MULTILINE)
# Each pass numbers lambdas for itself, and may emit another form of a constructor.
_VARYING = lazy_pattern(r"\d\$_\d+|(?<=[CD])[012](?=[EI])")
_DISCRIMINATOR = lazy_pattern(r"(?:\.\d+|^(_ZZ.*?)(?:_\d|__\d+_))$")
_KERNEL_PART = lazy_pattern(r"__omp_|\.omp")
_CONSTANT_WAY_OUT = "declare it outside the function, or give the device a copy in a variable that is not 'static'"


def with_statics(device: Module, as_host: Module, host: Module) -> str:
    """`as_host` is the device's text compiled as a host."""
    statics = _Statics(device, as_host, host)
    lines = {name: line for name in statics.unset() if (line := statics.definition(name))}
    if not lines:
        return device.text
    text = _DEFINITION.sub(lambda old: f"@{old[1]} = {lines.get(unquoted(old[1]), old[2])}", device.text)
    return text + "".join(statics.copies)


def _has_guard(module: Module, static: str) -> bool:
    """Whether its initializer runs when control first reaches it."""
    return f"_ZGV{static[2:]}" in module.globals


def _is_zero(module: Module, static: str) -> bool:
    """Whether it starts as zero, and no initializer runs later."""
    variable = module.variable(static)
    return bool(variable and _ZERO.search(variable.contents)) and not _has_guard(module, static)


def _namesakes(module: Module, static: str) -> list[str]:
    """A function's statics of one name are `_ZZ1fvE1t`, `_ZZ1fvE1t_0` and so on, as each pass meets them."""
    stem = _DISCRIMINATOR.sub(r"\1", static)
    return [name for name in module.globals if name.startswith(stem) and _DISCRIMINATOR.sub(r"\1", name) == stem]


def _uses(module: Module, statics: Sequence[str]) -> Iterator[tuple[str, list[str]]]:
    """Each function that names any of these, with those that it names, in order."""
    mention = re.compile(rf'@"?({"|".join(map(re.escape, statics))})(?![\w$.])')
    for name, function in module.functions.items():
        if statics and (named := mention.findall(module.body(function))):
            yield name, list(dict.fromkeys(named))


def _is_named_by_kernel(module: Module, name: str) -> bool:
    """A kernel's tasks count, but not the functions and lambdas that it calls."""
    users = (function for function, _ in _uses(module, [name]) if function != name and _KERNEL_PART.match(function))
    return any(user.startswith(PREFIX) or _is_named_by_kernel(module, user) for user in users)


def _owners(static: str) -> Iterator[str]:
    """The names that its function may have. `_ZZ1fiE1d` is of `_Z1fi`, and `_ZZ1gE1d` of an `extern "C"` `g`."""
    for end in re.finditer("E", static):
        encoding = static[len(_STATIC) : end.start()]
        plain = encoding.lstrip("0123456789")
        yield plain if encoding == f"{len(plain)}{plain}" else _VARYING.sub("", f"_Z{encoding}")


class _Statics:
    def __init__(self, device: Module, as_host: Module, host: Module) -> None:
        self._device = device
        self._as_host = as_host
        self._host = host
        self._emitted = {_VARYING.sub("", name) for name, each in device.functions.items() if each.is_defined}
        self.copies: dict[str, None] = {}  # definitions of what the values point to

    def unset(self) -> Iterator[str]:
        """A static that a kernel declares may be among them, with a zero that is its own."""
        for name in self._device.globals:
            if not (name.startswith(_STATIC) or self._is_of_c(name)) or not _is_zero(self._device, name):
                continue
            if not self._is_emitted(name) and _namesakes(self._as_host, name):
                yield name

    def _is_of_c(self, name: str) -> bool:
        found = _STATIC_OF_C.match(name)
        return bool(found and found[1] in self._as_host.functions)

    def _is_emitted(self, static: str) -> bool:
        """One lambda's number may be another's here, so those of its function must agree."""
        if self._is_of_c(static):
            return static.partition(".")[0] in self._emitted
        if "$_" in static:
            return any(static.startswith(f"_ZZ{name[2:]}E") for name in self._device.functions)
        return not self._emitted.isdisjoint(_owners(static))

    def _counterpart(self, static: str) -> str:
        """Its name in the text compiled as a host. The functions that use it tell it from its namesakes."""
        namesakes = _namesakes(self._as_host, static)
        if len(namesakes) == 1:
            return namesakes[0]
        has_same_lambdas = has_kernel_numbered_by_use(self._as_host.text)

        def common_name(function: str) -> str:
            return function if has_same_lambdas else _VARYING.sub("", function)

        uses = list(_uses(self._as_host, namesakes))
        for function, own in _uses(self._device, _namesakes(self._device, static)):
            if static not in own:
                continue
            if _KERNEL_PART.match(function) and not self._has_lost_value(static):
                # So this one is rightly zero, as a kernel's own may be.
                in_kernels = (each for name, named in uses if _KERNEL_PART.match(name) for each in named)
                found = set([each for each in in_kernels if _is_zero(self._as_host, each)][:1])
            else:
                alike = [named for name, named in uses if common_name(name) == common_name(function)]
                found = {named[own.index(static)] if len(named) == len(own) else "" for named in alike}
            if len(found) == 1 and "" not in found:
                return found.pop()
        raise self._refusal(static, "that has the name of another", "give each a name of its own")

    def _has_lost_value(self, static: str) -> bool:
        """Whether a kernel names a namesake that has a value as a host, and none on the device."""
        valued = []
        for module in (self._as_host, self._device):
            uses = _uses(module, _namesakes(module, static))
            in_kernels = {each for function, named in uses if _KERNEL_PART.match(function) for each in named}
            valued.append(sum(not _is_zero(module, each) for each in in_kernels))
        return valued[0] > valued[1]

    def _is_declared_for_device(self, static: str) -> bool:
        """Clang records that nowhere, but it shows in how device code reaches the static."""
        return self._is_of_c(static) or _is_named_by_kernel(self._device, static)

    def definition(self, static: str) -> str:
        """Empty if the device's is right."""
        name = self._counterpart(static)
        own = self._device.variable(static)
        if not own or not self._as_host.variable(name):
            return ""
        if _has_guard(self._as_host, name):
            raise self._refusal(name, "whose initializer only the host runs", _CONSTANT_WAY_OUT)
        if not own.is_constant and not self._is_declared_for_device(static) and self._is_used_by_host(name, own):
            way_out = "copy it to a variable that the lambda captures, or make it 'constexpr'"
            raise self._refusal(name, "which host code can change", way_out)
        if _is_zero(self._as_host, name):
            return ""
        return f"{own.head} {self._hosts_contents(name)}{own.tail}"

    def _hosts_contents(self, name: str) -> str:
        """Host code that a device's text lacks may have held statics of the same name, which shifts their numbers."""
        contents = self._contents(self._as_host, name, name)
        if self._host is self._as_host:
            return contents
        namesakes = _namesakes(self._host, name)
        if not namesakes or any(_has_guard(self._host, each) for each in namesakes):
            return contents
        if any(self._contents(self._host, each, name) == contents for each in namesakes):
            return contents
        raise self._refusal(name, "whose value differs by target", _CONSTANT_WAY_OUT)

    def _contents(self, source: Module, name: str, static: str) -> str:
        """The type and value of a variable of `source`, as the device's module can spell them."""
        variable = source.variable(name)
        assert variable
        return _STRING_OR_ADDRESS.sub(
            lambda found: found[0] if found[0][0] == "c" else self._address(source, unquoted(found[1] or ""), static),
            source.with_literal_types(variable.contents),
        )

    def _address(self, source: Module, name: str, static: str) -> str:
        if name.startswith(_STATIC) and len(_namesakes(source, name)) > 1:
            raise self._refusal(static, "which points to one of several namesakes", "give each a name of its own")
        target, own = source.variable(name), self._device.variable(name)
        is_unnamed = target is not None and target.head.startswith("private ")
        function = self._device.functions.get(name)
        if 'target triple = "spirv' in self._device.text:
            raise self._refusal(static, "which holds an address", _CONSTANT_WAY_OUT)
        if not is_unnamed and (own or (function and function.is_defined)):
            space = own.address_space if own else ""
            return f'ptr addrspacecast (ptr {space} @"{name}" to ptr)' if space else f'ptr @"{name}"'
        is_functions = is_unnamed or name.startswith((_STATIC, "_ZGRZ"))
        if not target or not target.is_constant or not is_functions or "@" in re.sub(r'c".*', "", target.contents):
            raise self._refusal(static, "which points to something that only the host has", _CONSTANT_WAY_OUT)
        contents = source.with_literal_types(target.contents)
        copy = f"@omppd.static.{digest(encode(contents)).hex()}"
        space = "addrspace(1) " if 'target triple = "amdgcn' in self._device.text else ""
        self.copies[f"{copy} = private {space}constant {contents}, align 16\n"] = None
        return f"ptr addrspacecast (ptr {space}{copy} to ptr)" if space else f"ptr {copy}"

    def _is_used_by_host(self, name: str, own: IrVariable) -> bool:
        """Whether a function that the device lacks names it. A lambda with no captures has nothing to change."""
        if own.contents.startswith("%class.anon") or any(each.symbol == name for each in variable_table(self._host)):
            return False
        namesakes = _namesakes(self._host, name)
        uses = _uses(self._host, [name] if namesakes == _namesakes(self._as_host, name) else namesakes)
        return any(
            _VARYING.sub("", function) not in self._emitted and not _KERNEL_PART.match(function) for function, _ in uses
        )

    def _refusal(self, name: str, reason: str, way_out: str) -> Rejected:
        source = re.search(r'^source_filename = (".*")', self._host.text, re.MULTILINE)
        text = f"device code uses '{demangled(name)}', a host function's static {reason}"
        return reject("unsupported", text, Location(unquoted(source[1]) if source else ""), way_out)
