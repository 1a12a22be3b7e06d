/* What code compiled with -fsanitize=thread calls. omppd borrows that instrumentation, and not its run time. */
#include "../common/hooks.h"

#include <stdint.h>
#include <string.h>

#ifdef IN_IMAGE
__attribute__((visibility("protected")))
#endif
struct omppd_hooks omppd_hooks;

#define REPORT(hook, ...) (omppd_hooks.hook ? omppd_hooks.hook(__VA_ARGS__) : (void)0)

void __tsan_init(void) { omppd_hooks.is_used = true; }
void __tsan_func_entry(void *caller) { REPORT(enter_function); }
void __tsan_func_exit(void) {}
void __tsan_ignore_thread_begin(void) {}
void __tsan_ignore_thread_end(void) {}
void __tsan_acquire(void *address) {}
void __tsan_release(void *address) {}

#define ACCESSES(bytes, width) \
  void __tsan_read##bytes(void *address) { REPORT(read[width], address); } \
  void __tsan_write##bytes(void *address) { REPORT(write[width], address); } \
  void __tsan_unaligned_read##bytes(void *address) { REPORT(read[width], address); } \
  void __tsan_unaligned_write##bytes(void *address) { REPORT(write[width], address); }
ACCESSES(1, 0)
ACCESSES(2, 1)
ACCESSES(4, 2)
ACCESSES(8, 3)
ACCESSES(16, 4)

void __tsan_vptr_read(void *address) { __tsan_read8(address); }
void __tsan_vptr_update(void *address, void *table) { __tsan_write8(address); }
void __tsan_read_range(void *address, size_t size) { REPORT(read_range, address, size); }
void __tsan_write_range(void *address, size_t size) { REPORT(write_range, address, size); }

/* The run time watches these routines of the C library. */
void *__tsan_memcpy(void *to, const void *from, size_t size) { return memcpy(to, from, size); }
void *__tsan_memmove(void *to, const void *from, size_t size) { return memmove(to, from, size); }
void *__tsan_memset(void *to, int value, size_t size) { return memset(to, value, size); }

void __tsan_atomic_thread_fence(int order) {
  REPORT(synchronize);
  __atomic_thread_fence(__ATOMIC_SEQ_CST);
}
void __tsan_atomic_signal_fence(int order) {}

static void report_atomic(const void *address, size_t size, bool reads, bool writes, int order) {
  if (order != __ATOMIC_RELAXED) REPORT(synchronize);
  REPORT(atomic, address, size, reads, writes);
}

/* Everything is built on this, which needs no libatomic even for 16 bytes. */
#define SWAP_IF __sync_val_compare_and_swap

#define UPDATE(bits, type, name, reads, result) \
  type __tsan_atomic##bits##_##name(type *address, type operand, int order) { \
    report_atomic(address, sizeof operand, reads, true, order); \
    for (type old = *(volatile type *)address, seen;; old = seen) \
      if ((seen = SWAP_IF(address, old, (type)(result))) == old) return old; \
  }

#define ATOMICS(bits, type) \
  UPDATE(bits, type, store, false, operand) \
  UPDATE(bits, type, exchange, false, operand) \
  UPDATE(bits, type, fetch_add, true, old + operand) \
  UPDATE(bits, type, fetch_sub, true, old - operand) \
  UPDATE(bits, type, fetch_and, true, old & operand) \
  UPDATE(bits, type, fetch_or, true, old | operand) \
  UPDATE(bits, type, fetch_xor, true, old ^ operand) \
  UPDATE(bits, type, fetch_nand, true, ~(old & operand)) \
  type __tsan_atomic##bits##_compare_exchange_val(type *address, type expected, type value, int order) { \
    report_atomic(address, sizeof value, true, true, order); \
    return SWAP_IF(address, expected, value); \
  } \
  int __tsan_atomic##bits##_compare_exchange_strong(type *address, type *expected, type value, int order) { \
    type wanted = *expected; \
    return (*expected = __tsan_atomic##bits##_compare_exchange_val(address, wanted, value, order)) == wanted; \
  } \
  int __tsan_atomic##bits##_compare_exchange_weak(type *address, type *expected, type value, int order) { \
    return __tsan_atomic##bits##_compare_exchange_strong(address, expected, value, order); \
  }

#define LOAD(bits, type, load) \
  type __tsan_atomic##bits##_load(type *address, int order) { \
    report_atomic(address, sizeof(type), true, false, order); \
    return load; \
  }

#define WORD_ATOMICS(bits) \
  ATOMICS(bits, uint##bits##_t) LOAD(bits, uint##bits##_t, __atomic_load_n(address, __ATOMIC_SEQ_CST))
WORD_ATOMICS(8)
WORD_ATOMICS(16)
WORD_ATOMICS(32)
WORD_ATOMICS(64)

#ifdef __GCC_HAVE_SYNC_COMPARE_AND_SWAP_16
ATOMICS(128, unsigned __int128)
LOAD(128, unsigned __int128, SWAP_IF(address, 0, 0))
#endif
