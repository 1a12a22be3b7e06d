/* Before a launch, Clang's host code evaluates the bounds of the kernel's loop, as a hint for the number of teams. The
   source does not read them there, so they may be stale. Only its place tells such a read from the program's own:

     the program's code
     the arrays of mapped addresses are filled in    writes of 8 bytes
     the bounds are read
     `struct kernel_arguments` is filled in          writes of 4 bytes, then of 8, then of 4
     __tgt_target_kernel is called

   Each write is a call of a hook, so the calls that follow a read show where it is. */
#include "../host/internal.h"

#include <execinfo.h>

#ifdef __x86_64__
enum { CALL = 0xe8, CALL_SIZE = 5, FARTHEST = 1024, DEEPEST = 12, REMEMBERED = 61 };

static const char *relative_address(const char *operand) {
  int32_t distance;
  memcpy(&distance, operand, sizeof distance);
  return operand + sizeof distance + distance;
}

/* True for a slot of the global offset table that leads into this library. */
static bool is_intercepted(struct range object, const char *slot) {
  return is_within(object, slot) && (uintptr_t)slot % sizeof slot == 0 && is_readable(slot, sizeof slot) &&
         is_within(whole_object(is_intercepted), *(void *const *)slot);
}

static bool calls_launch(struct range object, const char *code) {
  if (!memcmp(code, "\xff\x15", 2)) return is_intercepted(object, relative_address(code + 2));
  const char *stub = relative_address(code + 1);
  if ((unsigned char)*code != CALL || !is_within(object, stub) || !is_readable(stub, 16)) return false;
  const char *jump = memmem(stub, 8, "\xff\x25", 2);
  return jump && is_intercepted(object, relative_address(jump + 2));
}

static bool only_launches(const char *start) {
  struct range object = whole_object(start);
  enum { BOUNDS, COUNTS, ARRAYS, LIMITS } part = BOUNDS;
  for (const char *code = start; code < start + FARTHEST && is_readable(code, CALL_SIZE + 1); code++) {
    if (calls_launch(object, code)) return part >= ARRAYS;
    char name[TEXT_LIMIT] = "";
    if ((unsigned char)*code == CALL && is_within(object, relative_address(code + 1)))
      find_symbol(relative_address(code + 1), false, name);
    if (!strcmp(name, "__tsan_func_entry")) break;
    if (!strcmp(name, "__tsan_write4")) part = part <= COUNTS ? COUNTS : LIMITS;
    else if (!strcmp(name, "__tsan_write8") && (part == COUNTS || part == ARRAYS)) part = ARRAYS;
    else if (!strncmp(name, "__tsan_write", 12)) break;
  }
  return false;
}

/* A bound may call a function, so the callers count too. */
bool is_reading_for_launch(void) {
  static __thread struct verdict {
    const void *code;
    bool only_launches;
  } verdicts[REMEMBERED];
  void *frames[DEEPEST];
  for (int i = 0, count = backtrace(frames, DEEPEST); i < count; i++) {
    struct verdict *verdict = &verdicts[(uintptr_t)frames[i] % REMEMBERED];
    if (verdict->code != frames[i])
      *verdict = (struct verdict){frames[i], !is_run_time(frames[i]) && only_launches(frames[i])};
    if (verdict->only_launches) return true;
  }
  return false;
}
#endif
