"""`dispatch`, lowered to a mark on its call. Variants are then chosen for that call as for any other.

    #pragma omp dispatch nocontext(c) device(d)         { int saved = DEFAULT_DEVICE; DEFAULT_DEVICE = d;
    x = f(p);                                             if (c) { x = f(p); } else { #pragma omppd dispatch
                                                                                      x = f(p); } }

The cleanup of `saved` restores the device, also if the callee throws. The call is made at once, when its dependences
are met. `nowait` allows that too.
"""

from omppd.openmp.directive import Clause, Directive, split_outside_brackets
from omppd.openmp.expression import constant_value
from omppd.support.diagnostics import Location, reject
from omppd.support.text import Edit, Marker
from omppd.syntax.bodies.statements import statement_end
from omppd.syntax.unit import Parsed
from omppd.variants.directives.dispatched_calls import DEVICE_CLAUSES, MARK, callee_tokens, has_more_than_call
from omppd.variants.families import find_families
from omppd.variants.setting import DEVICE_ADDRESS, Pass, Setting, no_interop

_GIVEN_ONCE = ("device", "nocontext", "novariants", "nowait")
_CLAUSES = (*_GIVEN_ONCE, *DEVICE_CLAUSES, "depend")
_DECLARATIONS = """\
extern int omppd_dispatch_device(void) __asm__("omp_get_default_device");
extern void omppd_dispatch_to(int) __asm__("omp_set_default_device");
static __inline__ __attribute__((unused)) void omppd_dispatch_back(int *saved) { omppd_dispatch_to(*saved); }
"""
_RESTORED = "__attribute__((unused, cleanup(omppd_dispatch_back)))"
# A program with no device code starts no device, and Clang's library must not be asked about one then.
_WANTS_DEVICES = "#pragma omp declare target\n#pragma omp end declare target\n"
_HEAD = f"static __inline__ __attribute__((unused)) void *{DEVICE_ADDRESS}(const volatile void *pointer)"
_ON_DEVICE = f"{_HEAD} {{ return (void *)pointer; }}\n"
# A program may have no library for devices. GCC 12's has only the call that `target data use_device_ptr` makes.
_ON_HOST = f"""\
extern void *omppd_mapped(void *, int) __asm__("omp_get_mapped_ptr") __attribute__((weak));
extern int omppd_is_present(void *, int) __asm__("omp_target_is_present") __attribute__((weak));
extern void omppd_begin_data(int, __typeof__(sizeof 0), void **, __typeof__(sizeof 0) *, unsigned short *)
  __asm__("GOMP_target_data_ext") __attribute__((weak));
extern void omppd_end_data(void) __asm__("GOMP_target_end_data") __attribute__((weak));
{_HEAD} {{
  void *omppd_address = (void *)pointer;
  __typeof__(sizeof 0) omppd_size = 0;
  unsigned short omppd_use_device_ptr = 14;
  if (!pointer) return 0;
  if (omppd_mapped) return omppd_mapped(omppd_address, omppd_dispatch_device());
  if (!omppd_is_present) return omppd_address;
  if (!omppd_is_present(omppd_address, omppd_dispatch_device())) return 0;
  omppd_begin_data(omppd_dispatch_device(), 1, &omppd_address, &omppd_size, &omppd_use_device_ptr);
  omppd_end_data();
  return omppd_address;
}}
"""
# A device's own address is not mapped, so it stays as it is.
_IF_MAPPED = f"""\
static __inline__ __attribute__((unused)) void *{DEVICE_ADDRESS}_if_mapped(const volatile void *pointer) {{
  void *omppd_address = {DEVICE_ADDRESS}(pointer);
  return omppd_address ? omppd_address : (void *)pointer;
}}
"""


def lower_dispatch(unit: Parsed, lowered_pass: Pass) -> Parsed:
    """Innermost first, since one may stand in a lambda among another's arguments."""
    tokens, original = unit.tokens, unit
    if "dispatch" not in tokens.directive_names:
        return unit
    kept_names = _for_the_compiler(Setting(unit, lowered_pass)) if lowered_pass.compiler_has_dispatch else set()
    while found := _to_lower(unit, lowered_pass, kept_names):
        ends = {index: statement_end(unit.tokens, index) for index in found}
        innermost = [index for index in found if not any(index < other <= ends[index] for other in found)]
        unit = unit.edited([_lowered(unit, index, ends[index], found[index]) for index in innermost])
    if unit is original:
        return unit
    helper = _ON_HOST if lowered_pass.context.target.is_host else _ON_DEVICE
    code = _DECLARATIONS + (_WANTS_DEVICES + helper + _IF_MAPPED if "need_device_ptr" in unit.text else "")
    return unit.edited([unit.tokens.before(0, f"{Marker(1, '<dispatch>', system=True)}\n{code}")])


def _for_the_compiler(setting: Setting) -> set[str]:
    """The functions whose variants it chooses, so that it must see their calls' `dispatch` too."""
    return {family.name for family in find_families(setting) if any(found.needs_interop for found in family.variants)}


def _to_lower(unit: Parsed, lowered_pass: Pass, kept_names: set[str]) -> dict[int, Directive]:
    tokens, found = unit.tokens, {}
    for index in tokens.pragmas:
        directive = tokens.directive(index)
        if not directive or directive.name != "dispatch":
            continue
        location, callee = tokens.location(index), callee_tokens(unit, index)
        if not callee or has_more_than_call(unit, index):
            raise reject("bad-selector", "'dispatch' must stand before a call, or an assignment from one", location)
        if directive.arguments("interop") and not lowered_pass.compiler_has_dispatch:
            raise no_interop(location)
        if not directive.arguments("interop") and kept_names.isdisjoint(tokens.words[at] for at in callee):
            _check_clauses(directive, location)
            found[index] = directive
    return found


def _check_clauses(directive: Directive, location: Location) -> None:
    if directive.unparsed or directive.argument is not None:
        raise reject(
            "bad-selector", f"cannot read '{directive.unparsed or directive.argument}' in 'dispatch'", location
        )
    for name, argument in directive.clauses:
        if name not in _CLAUSES:
            raise reject("bad-selector", f"'dispatch' has no clause '{name}'", location)
        if not argument and name != "nowait":
            raise reject("bad-selector", f"'{name}' needs an argument in parentheses", location)
        if name in _GIVEN_ONCE and len(directive.arguments(name)) > 1:
            raise reject("bad-selector", f"the clause '{name}' is given twice", location)


def _lowered(unit: Parsed, index: int, last: int, directive: Directive) -> Edit:
    tokens = unit.tokens
    here, statement = tokens.lines.at(tokens.starts[index]), tokens.text[tokens.end(index) : tokens.end(last)]

    def marked(mark: str) -> str:
        return f"{{\n{here}\n{mark}{statement}\n{here}\n}}"

    on_device = [str(clause) for clause in directive.clauses if clause.name in DEVICE_CLAUSES]
    code, declarations = marked(" ".join([MARK, *on_device])), []
    for name, mark in (("nocontext", ""), ("novariants", f"{MARK} novariants(1)")):
        for condition in directive.arguments(name):
            if constant_value(condition) is None:
                declarations.append(f"int omppd_{name} = ({condition}) ? 1 : 0;")
                code = f"if (omppd_{name}) {marked(mark)} else {code}"
            elif constant_value(condition):
                code = marked(mark)
    for argument in directive.arguments("device"):
        number = argument.removeprefix("device_num:")
        declarations.append(f"int omppd_device = {'static_cast<int>' if tokens.cxx else '(int)'}({number});")
        declarations.append(f"int omppd_saved {_RESTORED} = omppd_dispatch_device();")
        code = f"omppd_dispatch_to(omppd_device); {{ {code} }}"
    if dependences := tuple(map(_for_taskwait, directive.arguments("depend"))):
        code = f"\n{here}\n{Directive('omp', ('taskwait',), None, dependences)}\n{here}\n{code}"
    resume = tokens.lines.at(tokens.end(last))
    return Edit(tokens.starts[index], tokens.end(last), f"{{ {' '.join(declarations)} {code} }}\n{resume}\n")


def _for_taskwait(dependence: str) -> Clause:
    """It takes no `mutexinoutset`, and `inout` waits for at least as much."""
    kinds, *items = split_outside_brackets(dependence, ":")
    return Clause("depend", ":".join([kinds.replace("mutexinoutset", "inout").replace("inoutset", "inout"), *items]))
