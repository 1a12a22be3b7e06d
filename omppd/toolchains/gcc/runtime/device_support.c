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

/* `new` and `delete`, for objects and for arrays. A device cannot throw. */
#define NEW(symbol)                                   \
  ROUTINE() void *symbol(unsigned long size) {        \
    void *memory = __builtin_malloc(size ? size : 1); \
    if (!memory) __builtin_abort();                   \
    return memory;                                    \
  }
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

#ifndef _OPENACC
#pragma omp end declare target
#endif
