"""A unit in which nothing can differ, compiled from its source by Clang's own jobs.

omppd only gives the kernels lasting names, in the IR of every pass alike.
"""

import re
from collections.abc import Mapping, Sequence
from functools import partial

from omppd.abi.facts import Facts, TableEntry
from omppd.abi.flow.builder import is_library_routine
from omppd.abi.flow.operations import Code
from omppd.abi.types import Types
from omppd.process import Runner
from omppd.process.reruns import Rerun
from omppd.support.patterns import lazy_pattern
from omppd.toolchains.clang import quirks
from omppd.toolchains.clang.compile.compiled import DevicePass, HostPass
from omppd.toolchains.clang.compile.edits.fit_to_host import renamed
from omppd.toolchains.clang.compile.kernels import PREFIX, device_symbols, find_kernels, kernel_list, variable_table
from omppd.toolchains.clang.compile.lambda_numbers import IN_SOURCE_ORDER, has_kernel_numbered_by_use
from omppd.toolchains.clang.compile.pipeline import Pipeline
from omppd.toolchains.clang.ir import Module
from omppd.toolchains.common import CompilerBase
from omppd.toolchains.interface import DeviceCode, UniformPasses
from omppd.unit.source import Unit

# What depends on the source's inode: the names of kernels, their list, and the lengths of the strings that hold them.
_FILE_IDENTITY = lazy_pattern(rf"{PREFIX}[0-9a-f]+_[0-9a-f]+_|!\{{i32 0, i32 -?\d+, i32 -?\d+,|\[\d+ x i8\]")
_IMPLICIT_TO_AND_FROM = "i64 547"
# A variable with template arguments, outside functions and the standard library.
_INSTANCE = lazy_pattern(r"_Z(?:NL?|L)?\d[\w$]*I[\w$]*E")
_FALLBACK_CALL = lazy_pattern(rf'call void @"?{PREFIX}[^(]*\((.*)')


def compile_uniform(
    clang: CompilerBase, unit: Unit, stdin: str | None, pipeline: Pipeline, device_pipelines: Mapping[str, Pipeline]
) -> UniformPasses | None:
    """`device_pipelines` are by the kind of target."""
    runner, source = clang.runner, unit.source
    host = HostPass(runner, pipeline)
    module = host.source_to_ir(stdin)
    if not module and quirks.NEEDS_A_FILE in host.messages:
        runner.log.again(f"{source} was compiled", Rerun.SOURCE_IS_NO_FILE)
        return None
    if not module:
        return UniformPasses(host, {}, False)
    if has_kernel_numbered_by_use(module.text):
        runner.log.again(f"{source} was compiled", Rerun.LAMBDAS_NUMBERED_BY_USE)
        in_order = HostPass(runner, pipeline.with_flags(IN_SOURCE_ORDER))
        if renumbered := in_order.source_to_ir(stdin):
            host, module = in_order, renumbered
            device_pipelines = {kind: each.with_flags(IN_SOURCE_ORDER) for kind, each in device_pipelines.items()}
    kernels = kernel_list(clang, module)
    devices = {
        kind: _UniformDevicePass(runner, device.with_kernel_list(kernels), host)
        for kind, device in device_pipelines.items()
    }
    steps = [partial(device.compile, stdin) for device in devices.values()]
    if runner.log.is_planning:
        for kind, step in zip(devices, steps, strict=True):
            runner.log.step(f"{source}: pass for {kind}: from the same source", step)
        return None
    unit_digest = unit.digest_with(_FILE_IDENTITY.sub("", module.text))
    runner.map(lambda step: step(), [partial(host.finish, module, None, unit_digest), *steps])
    for device in devices.values():
        if device.status or device.lacks_a_variable_of(module):
            reason = Rerun.SOURCE_REJECTED if device.status else Rerun.VARIABLE_ON_HOST_ALONE
            runner.log.again(f"{source} was compiled", reason)
            return None
        if device.lacks_a_lambdas_kernel():
            runner.log.again(f"{source} was compiled", Rerun.KERNEL_ON_HOST_ALONE)
            return None
    is_launched = PREFIX in module.text or "@__tgt_" in module.text
    has_device_code = is_launched or any(device.has_code for device in devices.values())
    return UniformPasses(host, devices, has_device_code, _may_map_constant(module), _has_changeable_instance(module))


def _has_changeable_instance(module: Module) -> bool:
    instances = (declared for name, declared in module.globals.items() if _INSTANCE.match(name))
    return any("global" in declared.split()[:6] for declared in instances)


def _may_map_constant(module: Module) -> bool:
    """The host's version of a kernel is called with the address of each variable that the kernel maps."""
    if _IMPLICIT_TO_AND_FROM not in module.text:
        return False
    passed = {name for call in _FALLBACK_CALL.findall(module.text) for name in re.findall(r'@"?([\w.$]+)', call)}
    return any("constant" in module.globals.get(name, "").split()[:6] for name in passed)


class _UniformDevicePass(DevicePass):
    def __init__(self, runner: Runner, pipeline: Pipeline, host: HostPass) -> None:
        super().__init__(runner, pipeline)
        self._host = host
        self._stdin: str | None = None

    def compile(self, stdin: str | None) -> None:
        self._stdin = stdin
        self._module = Module(self._to_ir(lambda pipeline: pipeline.source_to_ir(self._path), stdin))

    def _preprocessed(self) -> str:
        return self._pipeline.preprocessed(self._stdin)

    @property
    def has_code(self) -> bool:
        has_function = any(function.is_defined for function in self._module.functions.values())
        return has_function or bool(self.facts([]).defines or self._host.facts([]).variable_table)

    def lacks_a_variable_of(self, host: Module) -> bool:
        """Whether it uses a constant, or a static variable, that Clang has given the host alone."""
        for name in self._module.globals.keys() & self.facts([]).needs:
            # The host leaves out a constant whose every use it has folded.
            qualifiers = host.globals.get(name, self._module.globals[name].removeprefix("external")).split()[:5]
            if "external" not in qualifiers and not {"constant", "internal"}.isdisjoint(qualifiers):
                return True
        return False

    def lacks_a_lambdas_kernel(self) -> bool:
        """Each pass numbers a function's lambdas as it meets them, so other names may stand for wrong kernels."""
        launched = {entry.symbol for entry in self._host.facts([]).kernel_table if "$_" in entry.symbol}
        return bool(launched and launched - {entry.symbol for entry in self.facts([]).kernel_table})

    def facts(self, variables: Sequence[str]) -> Facts:
        kernels = [TableEntry(self._host.names.get(name, name)) for name in find_kernels(self._module, None)]
        return Facts([], Types(), {}, {}, kernels, variable_table(self._module), *device_symbols(self._module))

    def _untyped_code(self) -> tuple[Code, Types] | None:
        from omppd.toolchains.clang.compile.debug_types import DebugTypes
        from omppd.toolchains.clang.flow.reader import Reader

        module = self._module
        defines, needs = device_symbols(module)
        # Another unit may call an explicit instance of a template, which is no definition of this unit alone.
        has_instance = any(
            "weak_odr" in each.qualifiers and name[:2] == "_Z" for name, each in module.functions.items()
        )
        if not defines and not has_instance and not any(self._may_pass_addresses(symbol) for symbol in needs):
            return None
        debug = DebugTypes(module)
        return Reader(module, debug).code({name: name for name in find_kernels(module, None)}, defines), debug.types

    def _may_pass_addresses(self, symbol: str) -> bool:
        function = self._module.functions.get(symbol)
        signature = [function.qualifiers, *(each.declared for each in function.parameters)] if function else ["ptr"]
        return not is_library_routine(symbol) and re.search(r"ptr|i64|%", " ".join(signature)) is not None

    def code_for(self, host: HostPass, host_kernel_names: Mapping[str, str]) -> DeviceCode:
        """Clang has given the kernels the same names in every pass."""
        ir = renamed(self._module.text, host.names, host.unit_digest)
        return DeviceCode(self._from_ir(ir, host), self._untyped_code())
