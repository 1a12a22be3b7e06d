/* What code compiled with -fsanitize=thread calls. omppd borrows that instrumentation, and not its run time. */
#include "../common/hooks.h"

#include <stdint.h>
#include <string.h>

#ifdef IN_IMAGE
__attribute__((visibility("protected")))
#endif
struct omppd_hooks omppd_hooks;
static struct omppd_hooks own_hooks __attribute__((alias("omppd_hooks"))); /* it needs no GOT */

#define REPORT(hook, ...) (omppd_hooks.hook ? omppd_hooks.hook(__VA_ARGS__) : (void)0)

void __tsan_init(void) { omppd_hooks.is_used = true; }
void __tsan_func_entry(void *caller) { REPORT(enter_function); }
void __tsan_func_exit(void) {}
void __tsan_ignore_thread_begin(void) {}
void __tsan_ignore_thread_end(void) {}
void __tsan_acquire(void *address) {}
void __tsan_release(void *address) {}

#ifdef __x86_64__
#define IN_THREAD __seg_fs
#define THREAD_BASE 0
#else
#define IN_THREAD
#define THREAD_BASE (char *)__builtin_thread_pointer()
#endif

#define USUALLY(condition) __builtin_expect(!!(condition), 1)

/* True for a whole element that has nothing wrong with it, and that no other team has used in this launch. */
static inline __attribute__((always_inline)) bool is_settled(const char *address, int width, bool writes) {
#ifdef IN_IMAGE
  const struct shortcut *shortcut = &own_hooks.shortcut;
  const size_t size = 1 << width, offset = address - shortcut->memory;
  /* Rotated, so that a misaligned offset is out of range. */
  const size_t index = offset >> width | offset << (-width & 63);
  if (size > 8 || !USUALLY(index < shortcut->elements[width])) return false;
  const uint64_t ones = 0x0101010101010101ul >> (64 - 8 * size), written = ones * DEVICE_NEWER;
  unsigned char *states = shortcut->states + index * size;
  uint64_t seen = 0;
  memcpy(&seen, states, size);
  if (!writes && !USUALLY((seen & ones) == ones)) return false;
  if (writes && !USUALLY(seen == written)) {
    if (seen & ones * OUTSIDE) return false;
    memcpy(states, &written, size);
  }

  const struct team *team = *(const struct team *IN_THREAD *)(THREAD_BASE + shortcut->team);
  uint32_t *owner = shortcut->owners[width] + (size == 2 ? offset : index), last = *owner, own = team->signature;
  if (USUALLY(writes ? last == own : last < team->first) || last < team->first) return *owner = own | writes, true;
  return (last & ~WAS_WRITTEN) == own || (!writes && last % (1 << USE_BITS) == READ_BY_SEVERAL);
#else
  return false;
#endif
}

#define ACCESSES(bytes, width) \
  void __tsan_read##bytes(void *address) { if (!is_settled(address, width, false)) REPORT(read[width], address); } \
  void __tsan_write##bytes(void *address) { if (!is_settled(address, width, true)) REPORT(write[width], address); } \
  void __tsan_unaligned_read##bytes(void *address) { __tsan_read##bytes(address); } \
  void __tsan_unaligned_write##bytes(void *address) { __tsan_write##bytes(address); }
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
