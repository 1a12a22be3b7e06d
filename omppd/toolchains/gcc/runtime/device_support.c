/* Device code: routines that the host's headers and the C++ compiler call, and that the libraries of the GPUs lack.
   A link asks for each with -DNEEDS_ and its symbol. Unless its attributes match the library's declaration, GCC takes a
   definition for another function. */
#ifdef _OPENACC
#define ROUTINE(...) _Pragma("acc routine seq") __attribute__((visibility("default"), ##__VA_ARGS__))
#else
#define ROUTINE(...) __attribute__((visibility("default"), ##__VA_ARGS__))
#pragma omp declare target
#endif

#ifdef NEEDS___assert_fail
ROUTINE(noreturn, nothrow) void __assert_fail(const char *condition, const char *file, unsigned line, const char *function) {
  __builtin_printf("%s:%u: %s: Assertion `%s' failed.\n", file, line, function, condition);
  __builtin_abort();
}
#endif

/* What the checks of -D_GLIBCXX_ASSERTIONS call. */
#ifdef NEEDS__ZSt21__glibcxx_assert_failPKciS0_S0_
ROUTINE(noreturn, nothrow)
void _ZSt21__glibcxx_assert_failPKciS0_S0_(const char *file, int line, const char *function, const char *condition) {
  if (file) __builtin_printf("%s:%d: %s: Assertion '%s' failed.\n", file, line, function, condition);
  __builtin_abort();
}
#endif

#define NO_ROOM                                                                                                     \
  "omppd: the GPU's heap has no room for a 'new'\n"                                                                 \
  "omppd: note: a 'declare target' variable's initializer runs on the GPU too; if one allocates this, allocate in " \
  "host code instead, and map the memory"

/* `new` and `delete`, for objects and for arrays. A device cannot throw. */
#define ALLOCATED(size)                                                            \
  ({                                                                               \
    char *memory = __builtin_malloc(size);                                         \
    if (!memory) __builtin_puts(NO_ROOM);                                          \
    if (!memory) __builtin_abort();                                                \
    memory;                                                                        \
  })
#define NEW(symbol) ROUTINE() void *symbol(unsigned long size) { return ALLOCATED(size ? size : 1); }
#define NEW_OR_NULL(symbol) \
  ROUTINE(nothrow) void *symbol(unsigned long size, const void *tag) { return __builtin_malloc(size ? size : 1); }
/* The block's own address is kept just before the object. */
#define ALIGNED_NEW(symbol)                                               \
  ROUTINE() void *symbol(unsigned long size, unsigned long alignment) {   \
    char *block = ALLOCATED(size + alignment + sizeof block);             \
    char *object = block + sizeof block;                                  \
    object += -(unsigned long)object % alignment;                         \
    ((char **)object)[-1] = block;                                        \
    return object;                                                        \
  }
#define ALIGNED_DELETE(symbol, ...) \
  ROUTINE(nothrow) void symbol(void *object, __VA_ARGS__) { if (object) __builtin_free(((void **)object)[-1]); }
#define DELETE(symbol, ...) ROUTINE(nothrow) void symbol(void *memory, ##__VA_ARGS__) { __builtin_free(memory); }
#ifdef NEEDS___cxa_throw_bad_array_new_length
ROUTINE() unsigned long __cxa_throw_bad_array_new_length(void) { __builtin_abort(); }
#endif
#ifdef NEEDS__Znwm
NEW(_Znwm)
#endif
#ifdef NEEDS__Znam
NEW(_Znam)
#endif
#ifdef NEEDS__ZdlPv
DELETE(_ZdlPv)
#endif
#ifdef NEEDS__ZdaPv
DELETE(_ZdaPv)
#endif
#ifdef NEEDS__ZdlPvm
DELETE(_ZdlPvm, unsigned long size)
#endif
#ifdef NEEDS__ZdaPvm
DELETE(_ZdaPvm, unsigned long size)
#endif
#ifdef NEEDS__ZnwmRKSt9nothrow_t
NEW_OR_NULL(_ZnwmRKSt9nothrow_t)
#endif
#ifdef NEEDS__ZnamRKSt9nothrow_t
NEW_OR_NULL(_ZnamRKSt9nothrow_t)
#endif
#ifdef NEEDS__ZnwmSt11align_val_t
ALIGNED_NEW(_ZnwmSt11align_val_t)
#endif
#ifdef NEEDS__ZnamSt11align_val_t
ALIGNED_NEW(_ZnamSt11align_val_t)
#endif
#ifdef NEEDS__ZdlPvSt11align_val_t
ALIGNED_DELETE(_ZdlPvSt11align_val_t, unsigned long alignment)
#endif
#ifdef NEEDS__ZdaPvSt11align_val_t
ALIGNED_DELETE(_ZdaPvSt11align_val_t, unsigned long alignment)
#endif
#ifdef NEEDS__ZdlPvmSt11align_val_t
ALIGNED_DELETE(_ZdlPvmSt11align_val_t, unsigned long size, unsigned long alignment)
#endif
#ifdef NEEDS__ZdaPvmSt11align_val_t
ALIGNED_DELETE(_ZdaPvmSt11align_val_t, unsigned long size, unsigned long alignment)
#endif

#ifndef _OPENACC
#pragma omp end declare target
#endif
