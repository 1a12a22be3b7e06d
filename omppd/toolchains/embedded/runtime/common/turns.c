#include "turns.h"

#include <linux/futex.h>
#include <sched.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* ThreadSanitizer sees what this code asks of the C library, but not its atomic accesses. */
__attribute__((weak)) void __tsan_acquire(void *), __tsan_release(void *);

void pass_turn(struct turns *turns, enum side to) {
  if (__tsan_release) __tsan_release(turns);
  turns->whose = to;
  if (turns->is_asleep[to]) syscall(SYS_futex, &turns->whose, FUTEX_WAKE, 1, 0, 0, 0);
}

long nanoseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000000000 + now.tv_nsec;
}

/* Waking a thread takes longer than a small kernel, so a side first yields for a moment. On a busy machine that gives
   away a whole time slice, and then it sleeps at once for a while. */
static void linger(struct turns *turns, enum side own) {
  enum { MOMENT = 50000, TIME_SLICE = 1000000, SLICES_OF_REST = 20 };
  static long rests_until[2];
  long start = nanoseconds(), waited = 0;
  if (start < rests_until[own]) return;
  while (turns->whose != own && waited < MOMENT) {
    sched_yield();
    waited = nanoseconds() - start;
  }
  if (waited > TIME_SLICE) rests_until[own] = start + waited + SLICES_OF_REST * TIME_SLICE;
}

static void sleep_until_turn(struct turns *turns, enum side own) {
  /* Only the host has anything to do if no answer comes. */
  struct timespec patience = {0, 50000000};
  turns->is_asleep[own] = true;
  syscall(SYS_futex, &turns->whose, FUTEX_WAIT, !own, own == HOST ? &patience : 0, 0, 0);
  turns->is_asleep[own] = false;
}

bool await_turn(struct turns *turns, enum side own) {
  if (turns->whose != own) linger(turns, own);
  if (turns->whose != own) sleep_until_turn(turns, own);
  if (turns->whose != own) return false;
  if (__tsan_acquire) __tsan_acquire(turns);
  return true;
}
