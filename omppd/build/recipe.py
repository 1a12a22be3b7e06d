"""What a round does otherwise than the first, and the reasons for which a unit is compiled again."""

from collections.abc import Callable, Mapping
from enum import Enum
from types import MappingProxyType
from typing import NamedTuple

from omppd.kernels.constants.host_functions import Closures
from omppd.kernels.index import ItemKey
from omppd.kernels.repair import Repair
from omppd.kernels.sites import SiteKey, StatementKey
from omppd.support.diagnostics import Place
from omppd.syntax.unit import Parsed
from omppd.targets.target import HOST

Repairs = Mapping[str, Mapping[SiteKey, Repair]]  # by the label of the pass


class Reason(Enum):
    COMPILER_CRASH = "the compiler crashed on a clause that it does not need"
    MACRO_WARNING = "the compiler gave a warning that it withholds inside a macro"
    HOST_CODE_REJECTED = "a device's pass rejects code that may run on the host alone"
    HOST_CODE_WARNING = "a device's pass warns about code that may run on the host alone"
    HOST_CODE_IN_THE_WAY = "a device's pass may fail only for what its launchers do on the host"
    SLICE_REJECTED = "a device's pass may fail only because its launchers were sliced"
    PROBE_REJECTED = "the compiler may have rejected a declaration that omppd added for the layout check"
    BODY_NEEDED = "device code calls a function whose body was cut"
    INSTANCE_LOST = "device code lacks an instance of a template that the text defines"
    KERNEL_LOST = "a pass lacks a kernel or data directive that its text has"
    CLOSURE_CONSTANT = "a kernel receives a lambda or an object that uses a constant of the host's"
    LAMBDA_ON_DEVICE = "a function or lambda that was given the host's constants runs on the device"
    CONSTANT_FOLDED = "the host's compiler folds a constant that a device's kernel takes as an argument"
    CONSTANT_REQUIRED = "host code needs a constant that omppd had made a variable"
    VARIABLE_NEEDED = "device code uses a variable of which the device must have its own copy"
    CONSTANT_COPIED_BACK = "a kernel would copy a constant back into read-only memory"
    TYPE_WANTED = "device code uses a type that the host's pass declares and never uses"
    RECORDS_DIFFER = "a kernel takes other arguments on a device than on the host"


class Extent(Enum):
    """How much host code a pass starts from."""

    LIKELY = "launchers whole; other functions only if device code seems to use them"
    KERNELS = "the same, with every launcher sliced"
    WHOLE = "every function"


class Folding(Enum):
    """Of the constants that a device's kernels take as arguments, by the host's compiler."""

    ALLOWED = "the host's text is as the user wrote it"
    PREVENTED = "they are no constants there either"
    NEEDED = "host code did not compile without them"


class VariableKey(NamedTuple):
    item: ItemKey
    name: str


class Recipe(NamedTuple):
    """The mappings are by the label of the pass."""

    workaround: Callable[[Parsed], Parsed] | None = None
    silenced: tuple[str, ...] = ()  # the names of warnings
    extents: Mapping[str, Extent] = MappingProxyType({})
    fitted: frozenset[str] = frozenset()  # the passes that lose what the compiler rejects
    warned_at: frozenset[Place] = frozenset()  # lines of host code that is cut although it compiles
    needed: frozenset[str] = frozenset()  # the markers of the functions that device code calls
    has_extern_probes: bool = True
    wanted_types: tuple[str, ...] = ()  # that the host's pass is asked to lay out
    lacked_types: frozenset[str] = frozenset()  # those that it turned out not to have
    closures: Closures = Closures()
    host_folding: Folding = Folding.ALLOWED
    copies: Mapping[str, frozenset[VariableKey]] = MappingProxyType({})  # the variables that get `declare target`
    read_only: frozenset[tuple[StatementKey, str]] = frozenset()  # the kernels that get `map(to:)` for a constant
    repairs: Repairs = MappingProxyType({})
    later_repairs: tuple[Repairs, ...] = ()  # to try if these are not enough

    def extent(self, label: str) -> Extent:
        return self.extents.get(label, Extent.LIKELY)

    @property
    def own_constants(self) -> frozenset[str]:
        """The names of those that the host's kernels would have passed, and that each target now has for itself."""
        return frozenset(variable.name for variable in self.copies.get(HOST, ()))


class Retry(NamedTuple):
    reason: Reason
    recipe: Recipe
