"""The pieces of a case. `@` is the case's number, `T` its type, and `VALUE(x)` the number that an `x` holds."""

from typing import NamedTuple


class Shape(NamedTuple):
    """A type. `PER(a, b)` is `a` on the host, and `b` on the device if the case's type differs."""

    declaration: str
    spelling: str
    value: str = "(x).value"
    needs_cxx: bool = False


SHAPES = {
    "padded": Shape("struct cell@ { int id; PER(, int pad;) int value; };", "struct cell@"),
    "swapped": Shape("struct cell@ { int PER(id, value), PER(value, id); };", "struct cell@"),
    "narrowed": Shape("typedef PER(double, float) real@; struct cell@ { int id; real@ value; };", "struct cell@"),
    "unnamed": Shape("typedef struct { PER(int, float) value; } cell@;", "cell@"),
    "nested": Shape(
        "struct in@ { PER(, long pad;) int value; }; struct cell@ { char tag; struct in@ in[2]; };",
        "struct cell@",
        "(x).in[1].value",
    ),
    "scalar": Shape("typedef PER(double, float) real@;", "real@", "(x)"),
    "widened": Shape("typedef PER(float, double) real@;", "real@", "(x)"),
    "integer": Shape("typedef PER(long, int) count@;", "count@", "(x)"),
    "instance": Shape(
        "template <class V> struct box@ { int id; V value; }; using real@ = PER(double, float);",
        "box@<real@>",
        needs_cxx=True,
    ),
    "scoped": Shape(
        "namespace a@ { struct cell { PER(, int pad;) int value; }; } namespace b@ { struct cell { int value; }; }",
        "a@::cell",
        needs_cxx=True,
    ),
    "inner": Shape("struct outer@ { struct cell { PER(, int pad;) int value; }; };", "outer@::cell", needs_cxx=True),
    "derived": Shape(
        "struct base@ { PER(int, double) id; }; struct cell@ : base@ { int value; };", "cell@", needs_cxx=True
    ),
}


class Carrier(NamedTuple):
    """How the host's `storage` gets to the kernel."""

    before: str
    clauses: str
    address: str
    after: str = ""
    outside: str = ""


_MAPPED = "\n#pragma omp target enter data map(to: storage)\n"
_UNMAPPED = "\n#pragma omp target exit data map(from: storage)\n"
_ALLOCATED = "void *copy = omp_target_alloc(256, 0); omp_target_memcpy(copy, storage, 256, 0, 0, 0, HOST);"
_FETCHED = "omp_target_memcpy(storage, copy, 256, 0, 0, HOST, 0);"
CARRIERS = {
    "bytes": Carrier("char *bytes = (char *)storage;", "map(bytes[0:256])", "bytes"),
    "pool": Carrier("double *pool = storage;", "map(pool[0:32])", "pool"),
    "array": Carrier("", "map(storage)", "storage"),
    "void": Carrier(_ALLOCATED, "is_device_ptr(copy)", "copy", _FETCHED),
    "handle": Carrier(f"{_ALLOCATED} size_t handle = (size_t)copy;", "", "handle", _FETCHED),
    "header": Carrier(f"struct header *first = (struct header *)storage;{_MAPPED}", "", "first", _UNMAPPED),
    "member": Carrier(
        f"{_ALLOCATED} struct parcel parcel = {{0, (int *)copy}};", "map(to: parcel)", "parcel.data", _FETCHED
    ),
    "number": Carrier(f"{_ALLOCATED} long numbers[2] = {{0, (long)copy}};", "map(to: numbers)", "numbers[1]", _FETCHED),
    "global": Carrier(
        "memcpy(arena@, storage, 256);\n#pragma omp target update to(arena@)\n",
        "",
        "arena@",
        "\n#pragma omp target update from(arena@)\nmemcpy(storage, arena@, 256);",
        "double arena@[32];",
    ),
}


class Step(NamedTuple):
    """Device code. `outside` stands before the kernel's function, and `elsewhere` in a unit that has the type."""

    code: str
    outside: str = ""
    elsewhere: str = ""
    needs_cxx: bool = False


# Each makes the pointer `TO` from `FROM`. The helpers that have no `@` serve every case, with either kind of memory.
ROUTES = {
    "copy": Step("void *TO = FROM;"),
    "choice": Step("void *TO = one ? FROM : 0;"),
    "integer": Step("void *TO = (void *)(((uintptr_t)FROM + 7 * one) & ~(uintptr_t)7);"),
    "offset": Step("char *TO = (char *)FROM + 8 * one; TO -= 8;"),
    "member": Step("struct parcel TO_in = {1, (int *)FROM}, TO_out = TO_in; void *TO = TO_out.data;"),
    "element": Step("void *TO_all[2] = {0, FROM}; void *TO = TO_all[one];"),
    "constant element": Step("int TO_own; void *TO_all[2] = {&TO_own, FROM}; void *TO = TO_all[1];"),
    "aligned": Step("void *TO = align_up(FROM);"),
    "swapped": Step("void *TO_other = FROM, *TO = 0; exchange(&TO, &TO_other);"),
    "helper": Step("void *TO = same(FROM);"),
    "nested": Step("void *TO = same_twice(FROM);"),
    "result": Step("void *TO; give(&TO, FROM);"),
    "by value": Step("void *TO = unwrap(wrap(FROM));"),
    "pointer": Step("void *(*TO_call)(void *) = same; void *TO = TO_call(FROM);"),
    "recursion": Step(
        "void *TO = down@_TO(FROM, one);",
        "static void *down@_TO(void *p, int n) { return n ? down@_TO(p, n - 1) : p; }",
    ),
    "other unit": Step("void *TO = same_elsewhere(FROM);"),
    "plain unit": Step("void *TO = same_in_plain_unit(FROM);"),
    "lambda": Step("void *TO = [&] { return (void *)FROM; }();", needs_cxx=True),
    "template": Step("char *TO_at = (char *)FROM; void *TO = std::min(TO_at, TO_at + 1);", needs_cxx=True),
    "pair": Step("auto TO_pair = std::make_pair(one, (void *)FROM); void *TO = TO_pair.second;", needs_cxx=True),
    "object": Step("void *TO = holder(FROM).get();", needs_cxx=True),
}

# Each reads element 1 of `at` into `seen`, or writes it. In a kernel, Clang rejects a member of `((T *)at)[1]`.
USES = {
    "read": Step("{ T *cell = (T *)at + 1; seen = VALUE(*cell); }"),
    "constant": Step("const T *cells = (const T *)at;\nseen = VALUE(cells[one]);"),
    "write": Step("T *cells = (T *)at; VALUE(cells[1]) = 40 + one;"),
    "assign": Step("T own = ((T *)at)[1];\nseen = VALUE(own);"),
    "memcpy": Step("T own[2]; memcpy(own, at, sizeof own);\nseen = VALUE(own[1]);"),
    "one memcpy": Step("T own; memcpy(&own, (char *)at + sizeof own, sizeof own);\nseen = VALUE(own);"),
    "memcpy back": Step("T own[2]; memset(own, 0, sizeof own); VALUE(own[1]) = 41;\nmemcpy(at, own, sizeof own);"),
    "byte loop": Step(
        "T own[2];\nfor (unsigned i = 0; i < sizeof own; i++) ((char *)own)[i] = ((char *)at)[i];\n"
        "seen = VALUE(own[1]);"
    ),
    "buffer": Step("long buffer[32]; memcpy(buffer, at, 128);\nT *cells = (T *)buffer; seen = VALUE(cells[1]);"),
    "union": Step(
        "union { unsigned words[32]; T cells[2]; } own@;\n"
        "for (int i = 0; i < 32; i++) own@.words[i] = ((unsigned *)at)[i];\nseen = VALUE(own@.cells[1]);"
    ),
    "union back": Step(
        "union { unsigned words[32]; T cells[2]; } own@ = {{0}}; VALUE(own@.cells[1]) = 42;\n"
        "for (int i = 0; i < 32; i++) ((unsigned *)at)[i] = own@.words[i];"
    ),
    "joined words": Step(
        "uint64_t own[16]; const uint32_t *halves = (const uint32_t *)at;\n"
        "for (int i = 0; i < 16; i++) own[i] = (uint64_t)halves[2 * i + 1] << 32 | halves[2 * i];\n"
        "T cells[2]; memcpy(cells, own, sizeof cells);\nseen = VALUE(cells[1]);"
    ),
    "copying helper": Step("T own[2]; copy_bytes(own, at, sizeof own);\nseen = VALUE(own[1]);"),
    "typed parameter": Step(
        "unsigned own[32]; copy_words_in_plain_unit(own, (unsigned *)at);\nT *cells = (T *)own; seen = VALUE(cells[1]);"
    ),
    "by value": Step("seen = take@(((T *)at)[1]);", "static int take@(T x) { return VALUE(x); }"),
    "helper": Step("seen = read@(at);", "static int read@(const void *p) { return VALUE(((const T *)p)[1]); }"),
    "by pointer": Step(
        "int (*const calls[])(void *, int) = {read@, 0}; seen = calls[one - 1](at, 0);",
        "static int read@(void *p, int more) { return VALUE(((T *)p)[1]) + more; }",
    ),
    "threads": Step(
        "\n#pragma omp parallel for num_threads(2) reduction(+: seen)\n"
        "for (int i = 0; i < 2; i++) { T *cells = (T *)at; seen += i * VALUE(cells[1]); }"
    ),
    "variants": Step(
        "\n#ifdef __nvptx__\n{ T *cell = (T *)at + 1; seen = VALUE(*cell); }\n"
        "#else\n{ T *cells = (T *)at; seen = VALUE(cells[1]); }\n#endif"
    ),
    "device alone": Step(
        "\n#if defined __nvptx__ || !defined _OPENMP\n{ T *cell = (T *)at + 1; seen = VALUE(*cell); }\n#endif"
    ),
    "type of": Step(
        "T model;\n#if defined __nvptx__ || !defined _OPENMP\n"
        "{ __typeof__(model) *cell = (__typeof__(model) *)at + 1;\nseen = VALUE(*cell); }\n#endif"
    ),
    "alias": Step(
        "\n#if defined __nvptx__ || !defined _OPENMP\ntypedef T *cells@_t;\n"
        "{ cells@_t cell;\ncell = (cells@_t)at + 1;\nseen = VALUE(*cell); }\n#endif"
    ),
    "other unit": Step("seen = read@(at);", "int read@(void *);", "int read@(void *p) { return VALUE(((T *)p)[1]); }"),
    "template": Step(
        "T cell = second@<T>(at); seen = VALUE(cell);",
        "template <class V> static V second@(void *p) { return static_cast<V *>(p)[1]; }",
        needs_cxx=True,
    ),
    "reference": Step("auto &cell = reinterpret_cast<T *>(at)[1];\nseen = VALUE(cell);", needs_cxx=True),
}

# Each makes `start`, with 128 bytes or more.
OWN_MEMORY = {
    "local": "T cells@[32]; T *start = cells@;",
    "bytes": "long cells@[32]; T *start = (T *)cells@;",
    "allocated": "T *start = (T *)malloc(256);",
}

COMMON = """\
#include <omp.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#ifdef _OPENMP
#define HOST omp_get_initial_device()
#else
#define omp_target_alloc(size, device) malloc(size)
#define omp_target_memcpy(to, from, size, ...) memcpy(to, from, size)
#endif
struct header { int kind; };
struct parcel { int size; int *data; };
#pragma omp declare target
void *same_elsewhere(void *);
void *same_in_plain_unit(void *);
void copy_words_in_plain_unit(unsigned *, const unsigned *);
static inline void *align_up(void *p) { return (void *)(((uintptr_t)p + 3) & ~(uintptr_t)3); }
static inline void exchange(void **one, void **other) { void *kept = *one; *one = *other; *other = kept; }
static inline void copy_bytes(void *to, const void *from, size_t n) { while (n--) ((char *)to)[n] = ((char *)from)[n]; }
static inline void *same(void *p) { return p; }
static inline void *same_twice(void *p) { return same(same(p)); }
static inline void give(void **to, void *p) { *to = p; }
static inline struct parcel wrap(void *p) { struct parcel parcel = {0, (int *)p}; return parcel; }
static inline void *unwrap(struct parcel parcel) { return parcel.data; }
#pragma omp end declare target
#ifdef __cplusplus
#include <algorithm>
#include <utility>
class holder { void *held; public: explicit holder(void *p) : held(p) {} void *get() const { return held; } };
#endif
"""

IN_PLAIN_UNIT = """\
void *same_in_plain_unit(void *p) { return p; }
void copy_words_in_plain_unit(unsigned *to, const unsigned *from) { for (int i = 0; i < 32; i++) to[i] = from[i]; }
"""
