/* Device code. The host's `assert` calls this routine, which the C libraries of the GPUs lack. */
#ifdef _OPENACC
#pragma acc routine seq
#else
#pragma omp declare target
#endif
/* Unless these match the C library's declaration, GCC takes it for another function. */
__attribute__((visibility("default"), noreturn, nothrow))
void __assert_fail(const char *condition, const char *file, unsigned line, const char *function) {
  __builtin_printf("%s:%u: %s: Assertion `%s' failed.\n", file, line, function, condition);
  __builtin_abort();
}
#ifndef _OPENACC
#pragma omp end declare target
#endif
