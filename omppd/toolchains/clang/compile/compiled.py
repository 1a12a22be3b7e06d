"""The kinds of pass that Clang compiles: the host's, a text compiled as a host for its types, and a device's."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cache, cached_property

from omppd.abi.dwarf_index import all_names_in, unmangled_name
from omppd.abi.facts import Facts, TableEntry
from omppd.abi.types import Types
from omppd.process import Completed, Runner
from omppd.process.reruns import Rerun
from omppd.support.diagnostics import NOWHERE, Diagnostic, Location, Rejected
from omppd.support.errors import ToolFailed
from omppd.support.patterns import lazy_pattern
from omppd.support.text import read_bytes, read_text, write_file
from omppd.toolchains.clang.compile.edits.captures import (
    DESCRIBING_VARIABLES,
    may_capture_by_reference,
    with_private_captures,
)
from omppd.toolchains.clang.compile.edits.embedded_pass import for_embedded_device
from omppd.toolchains.clang.compile.edits.fit_to_host import (
    in_host_order,
    lasting_names,
    renamed,
    spare_variables,
    with_constants,
    without_entries,
)
from omppd.toolchains.clang.compile.kernels import (
    Kernel,
    Shape,
    construct_of,
    device_symbols,
    find_kernels,
    launched_shapes,
    takes_argument_array,
    variable_table,
)
from omppd.toolchains.clang.compile.lambda_numbers import (
    IN_SOURCE_ORDER,
    has_kernel_numbered_by_use,
    refuse_interchangeable,
)
from omppd.toolchains.clang.compile.marking import unmarked_messages
from omppd.toolchains.clang.compile.pipeline import Pipeline
from omppd.toolchains.clang.compile.stand_ins import with_functions_everywhere
from omppd.toolchains.clang.compile.typing_facts import TypeFacts
from omppd.toolchains.clang.ir import Module
from omppd.toolchains.interface import DeviceCode

_WITHOUT_FALLBACK = "-fopenmp-offload-mandatory"
_FUNCTIONS_STATIC = lazy_pattern(r'\n@(?:"?_ZZ|\w+\.[A-Za-z_][\w.]* = internal )')
_GPU_ASSEMBLY = Diagnostic(
    "",
    "in a device pass; GPU assembly cannot run on the embedded device (@cpu), only on its own GPU",
    NOWHERE,
    (),
    "note",
)


class ClangPass:
    status = 0
    messages = ""

    def _note(self, completed: Completed) -> bool:
        """Keep what a step said, and return whether it succeeded."""
        self.status = completed.status
        self.messages += unmarked_messages(completed.stderr)
        return not completed.status


class HostPass(ClangPass):
    def __init__(self, runner: Runner, pipeline: Pipeline) -> None:
        self._runner = runner
        self.pipeline = pipeline
        self.path = runner.temporary("host.o")
        self.ir = ""
        self.unit_digest = ""
        self.names: dict[str, str] = {}  # the lasting name of each kernel, by Clang's
        self.arguments: dict[str, Sequence[str]] = {}  # of each kernel, in order
        self._facts = Facts([], Types(), {}, {}, [], [], [], [])

    def compile(
        self, text: Sequence[str], sites: Mapping[int, Location], unit_digest: str, unpaired: Collection[str]
    ) -> None:
        """`text` is `-x LANGUAGE FILE`."""
        path = self._runner.temporary("host.ll")
        command = self.pipeline.text_to_ir(text, path)
        if not self._note(self._runner.produce(command)):
            return
        if IN_SOURCE_ORDER[0] not in command and has_kernel_numbered_by_use(read_text(path)):
            self._runner.log.again(f"{text[-1]} was compiled", Rerun.LAMBDAS_NUMBERED_BY_USE)
            command = self.pipeline.with_flags(IN_SOURCE_ORDER).text_to_ir(text, path)
            self._runner.check(command)
        ir = described = without_entries(read_text(path), unpaired)
        if _WITHOUT_FALLBACK in command:
            # Only the host's own version of a kernel shows its arguments.
            self._runner.log.again(f"{text[-1]} was compiled", Rerun.FALLBACK_WANTED)
            write_file(text[-1], with_functions_everywhere(read_text(text[-1])))
            self._runner.check([word for word in command if word != _WITHOUT_FALLBACK])
            described = without_entries(read_text(path), unpaired)
        self.finish(Module(described), sites, unit_digest, ir)

    def source_to_ir(self, stdin: str | None) -> Module | None:
        path = self._runner.temporary("host.ll")
        command = self.pipeline.source_to_ir(path)
        self._runner.log.command(command, stdin=stdin)
        return Module(read_text(path)) if self._note(self._runner.run(command, stdin=stdin)) else None

    def finish(self, module: Module, sites: Mapping[int, Location] | None, unit_digest: str, ir: str = "") -> None:
        """From unoptimised IR to the object. That is the module's, unless `ir` is given."""
        kernels, shapes = find_kernels(module, sites), launched_shapes(module.text)
        refuse_interchangeable(kernels)
        self.names = names = lasting_names(kernels, unit_digest)
        self.unit_digest = unit_digest
        self.ir = renamed(ir or module.text, names, unit_digest)
        self.arguments = {
            names[name]: [argument.name for argument in kernel.arguments] for name, kernel in kernels.items()
        }
        # A kernel that is never launched, as under `if(0)`, needs no device code.
        constructs = [
            construct_of(names[name], kernel, shapes[name]) for name, kernel in kernels.items() if name in shapes
        ]
        table = [TableEntry(construct.symbol) for construct in constructs]
        self._facts = self._facts._replace(
            constructs=constructs, kernel_table=table, variable_table=variable_table(module)
        )
        self._note(self.pipeline.from_ir(self.ir, self.path))

    def facts(self, variables: Sequence[str]) -> Facts:
        return self._facts


class TypesPass(ClangPass):
    def __init__(
        self,
        command: list[str],
        completed: Completed,
        ir_path: str,
        text_path: str,
        sites: Mapping[int, Location],
        numbering: Sequence[str],
    ) -> None:
        self._note(completed)
        self.numbering = numbering  # flags that the device's compile needs to name lambdas alike
        self.command = command
        self.path = ir_path
        self.text_path = text_path
        self.sites = sites

    @cached_property
    def module(self) -> Module:
        return Module("" if self.status else read_text(self.path))

    def facts(self, variables: Sequence[str]) -> Facts:
        kernels = find_kernels(self.module, self.sites)
        return self.typed(kernels, {name: name for name in kernels}, variables, *device_symbols(self.module))

    def typed(
        self,
        kernels: Mapping[str, Kernel],
        names: Mapping[str, str],
        variables: Sequence[str],
        defines: list[str],
        needs: list[str],
        on_device: Sequence[str] = (),
    ) -> Facts:
        typing, shapes = TypeFacts(self.module), launched_shapes(self.module.text)
        own_variables = variable_table(self.module)
        entities = typing.entities([*variables, *defines, *needs, *(entry.symbol for entry in own_variables)])
        constructs = [
            typing.typed(construct_of(names[name], kernel, shapes.get(name, Shape())), name, kernel)
            for name, kernel in kernels.items()
        ]
        table = [TableEntry(construct.symbol) for construct in constructs]
        # This IR defines host functions too. Device code starts from those that a device's pass defines or needs.
        names_wanted = set(map(unmangled_name, variables))
        roots = [
            *(symbol for symbol in defines if unmangled_name(symbol) in names_wanted),
            *on_device,
            *(entry.symbol for entry in own_variables),
        ]
        return Facts(
            [*constructs, *typing.data_directives()],
            typing.types,
            entities,
            {},
            table,
            own_variables,
            defines,
            needs,
            code=cache(lambda: typing.code({names[name]: name for name in kernels}, roots)),
            types_named=cache(typing.types_named),
        )


class DevicePass(ClangPass, ABC):
    def __init__(self, runner: Runner, pipeline: Pipeline) -> None:
        self._runner = runner
        self._pipeline = pipeline
        self._path = runner.temporary("device.ll")
        self._module = Module("")
        self.code_messages = ""  # of the second half, such as the optimiser's remarks

    @abstractmethod
    def code_for(self, host: HostPass, host_kernel_names: Mapping[str, str]) -> DeviceCode:
        """The second half of the compile, with the IR made to fit this host's."""

    @abstractmethod
    def _preprocessed(self) -> str:
        """The text of the pass."""

    def _to_ir(self, command_of: Callable[[Pipeline], list[str]], stdin: str | None = None) -> str:
        """The first half of the compile. Empty if it fails."""
        if not self._note(self._runner.produce(command_of(self._pipeline), stdin)):
            return ""
        ir = read_text(self._path)
        if self._pipeline.is_embedded and may_capture_by_reference(ir) and "!DILocalVariable(" not in ir:
            self._runner.log.again("a pass for the embedded device was compiled", Rerun.CAPTURES_UNNAMED)
            completed = self._runner.run(command_of(self._pipeline.with_flags(DESCRIBING_VARIABLES)), stdin=stdin)
            if completed.status:
                self._note(completed)
                return ""
            ir = read_text(self._path)
        return ir

    def _from_ir(self, ir: str, host: HostPass, as_host: Module | None = None) -> bytes:
        """`as_host` is the device's text compiled as a host, unless that is the host's own."""
        output = self._runner.temporary("device.bin")
        if _FUNCTIONS_STATIC.search(ir):
            from omppd.toolchains.clang.compile.edits.statics import with_statics

            hosts = Module(host.ir)
            ir = with_statics(Module(ir), as_host or hosts, hosts)
        if "@llvm.global_ctors" in ir:
            from omppd.toolchains.clang.compile.edits.initializers import in_source_order

            ir = in_source_order(Module(ir), as_host or Module(host.ir))
        if self._pipeline.is_embedded:
            from omppd.toolchains.clang.compile.edits.aligned_variables import has_aligned_variable

            ir = for_embedded_device(with_private_captures(ir), has_aligned_variable(host.ir, self._preprocessed))
        completed = self._pipeline.from_ir(ir + spare_variables(self._module, host.facts([]).variable_table), output)
        if completed.status:
            messages = completed.stderr.replace(self._runner.scratch, "<temporary>")
            raise ToolFailed(
                messages, completed.status, Rejected(_GPU_ASSEMBLY) if "<inline asm>" in messages else None
            )
        self.code_messages = unmarked_messages(completed.stderr)
        return read_bytes(output)


class CheckedDevicePass(DevicePass):
    def __init__(self, runner: Runner, pipeline: Pipeline, types: TypesPass) -> None:
        super().__init__(runner, pipeline)
        self._types = types
        self._kernels: dict[str, Kernel] = {}
        self._names: dict[str, str] = {}

    def compile(self, text: Sequence[str], unit_digest: str) -> None:
        ir = self._to_ir(lambda pipeline: pipeline.text_to_ir(text, self._path))
        if ir and self._types.status:
            # The device's own messages say more, so those of its compile as a host count only where it has none.
            self.status, self.messages = self._types.status, self._types.messages
        if not self.status:
            self._module = with_constants(Module(ir), self._types.module)
            self._kernels = find_kernels(self._module, self._types.sites)
            if any(takes_argument_array(kernel.function) for kernel in self._kernels.values()):
                # The same text, compiled as a host, still has a parameter for each.
                as_host = find_kernels(self._types.module, self._types.sites)
                self._kernels = {name: as_host[name] for name in self._kernels}
            self._names = lasting_names(self._kernels, unit_digest)

    def _preprocessed(self) -> str:
        return read_text(self._types.text_path)

    def facts(self, variables: Sequence[str]) -> Facts:
        defines, needs = device_symbols(self._module)
        facts = self._types.typed(self._kernels, self._names, variables, defines, needs, defines)
        return facts._replace(reads=frozenset().union(*map(all_names_in, self._module.globals.keys() & needs)))

    def code_for(self, host: HostPass, host_kernel_names: Mapping[str, str]) -> DeviceCode:
        names = {name: host_kernel_names.get(own, own) for name, own in self._names.items()}
        orders = {name: host.arguments.get(final, ()) for name, final in names.items()}
        ir = renamed(in_host_order(self._module, self._kernels, orders), names, host.unit_digest)
        return DeviceCode(self._from_ir(ir, host, self._types.module), None)
