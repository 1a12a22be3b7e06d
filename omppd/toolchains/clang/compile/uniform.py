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
from omppd.support.text import digest, read_text
from omppd.toolchains.clang.compile.compiled import ClangPass, HostPass, device_code
from omppd.toolchains.clang.compile.editing import renamed, spare_variables
from omppd.toolchains.clang.compile.kernels import PREFIX, device_symbols, find_kernels, kernel_list, variable_table
from omppd.toolchains.clang.compile.pipeline import Pipeline, device_pipeline
from omppd.toolchains.clang.ir import Module
from omppd.toolchains.common import CompilerBase
from omppd.toolchains.interface import UniformPasses

# The numbers of the source's device and inode: in a kernel's name, in the list of kernels, and in a string's length.
_FILE_IDENTITY = re.compile(rf"{PREFIX}[0-9a-f]+_[0-9a-f]+_|!\{{i32 0, i32 -?\d+, i32 -?\d+,|\[\d+ x i8\]")

# Clang 19 says so of a kernel whose file does not exist, as when it came down a pipe.
_NEEDS_A_FILE = "Unable to get unique ID for file"


def compile_uniform(
    clang: CompilerBase, source: str, stdin: str | None, pipeline: Pipeline, jobs: Mapping[str, list[list[str]]]
) -> UniformPasses | None:
    """`jobs` are those of each kind of device."""
    runner = clang.runner
    host = HostPass(runner, pipeline)
    module = host.source_to_ir(stdin)
    if not module:
        return None if _NEEDS_A_FILE in host.messages else UniformPasses(host, {}, False)
    kernels = kernel_list(clang, module)
    devices = {kind: _DevicePass(runner, device_pipeline(jobs[kind], kernels, runner), host) for kind in jobs}
    steps = [partial(host.finish, module, None, digest(source, _FILE_IDENTITY.sub("", module.text)).hex())]
    steps += [partial(device.compile, stdin) for device in devices.values()]
    runner.map(lambda step: step(), steps)
    # omppd's own texts can do without host code that a device rejects, and give devices their constants.
    if any(device.status or device.lacks_a_variable_of(module) for device in devices.values()):
        return None
    is_launched = PREFIX in module.text or "@__tgt_" in module.text
    return UniformPasses(host, devices, is_launched or any(device.has_code for device in devices.values()))


class _DevicePass(ClangPass):
    def __init__(self, runner: Runner, pipeline: Pipeline, host: HostPass) -> None:
        self._runner = runner
        self._pipeline = pipeline
        self._host = host
        self._module = Module("")
        self.path = runner.temporary("device.ll")

    def compile(self, stdin: str | None) -> None:
        if self._note(self._pipeline.source_to_ir(self.path, stdin)):
            self._module = Module(read_text(self.path))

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

    def facts(self, variables: Sequence[str]) -> Facts:
        kernels = [TableEntry(self._host.names.get(name, name)) for name in find_kernels(self._module, None)]
        return Facts([], Types(), {}, {}, kernels, variable_table(self._module), *device_symbols(self._module))

    def untyped_code(self) -> tuple[Code, Types] | None:
        from omppd.toolchains.clang.compile.debug_types import DebugTypes
        from omppd.toolchains.clang.flow.reader import Reader

        module = self._module
        defines, needs = device_symbols(module)
        if not defines and not any(self._may_pass_addresses(symbol) for symbol in needs):
            return None
        debug = DebugTypes(module)
        return Reader(module, debug).code({name: name for name in find_kernels(module, None)}, defines), debug.types

    def _may_pass_addresses(self, symbol: str) -> bool:
        function = self._module.functions.get(symbol)
        signature = [function.qualifiers, *(each.declared for each in function.parameters)] if function else ["ptr"]
        return not is_library_routine(symbol) and re.search(r"ptr|i64|%", " ".join(signature)) is not None

    def code(self, host_kernel_names: Mapping[str, str], host_variables: Sequence[TableEntry]) -> bytes:
        ir = renamed(self._module.text, self._host.names, self._host.unit_digest)
        return device_code(self._runner, self._pipeline, ir + spare_variables(self._module, host_variables))
