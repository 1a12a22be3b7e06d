/* Turns `tofrom` into `to` for what a kernel maps from read-only memory. Links for real GPUs have this too. */
#include "../common/read_only.h"

#include <stdint.h>

enum { TO = 1, FROM = 2 };

struct kernel_arguments {
  uint32_t version, count;
  void **bases, **addresses;
  int64_t *sizes, *kinds;
};

#define PARAMETERS void *place, int64_t device, int32_t teams, int32_t threads, void *kernel, struct kernel_arguments *list
#define ARGUMENTS place, device, teams, threads, kernel, list
int __real___tgt_target_kernel(PARAMETERS);

static int is_constant(const struct kernel_arguments *list, uint32_t item) {
  return (list->kinds[item] & (TO | FROM)) == (TO | FROM) && is_read_only(list->addresses[item]);
}

__attribute__((noinline)) static int launch_with_constants(PARAMETERS) {
  int64_t kinds[list->count], *given = list->kinds;
  for (uint32_t i = 0; i < list->count; i++) kinds[i] = is_constant(list, i) ? given[i] & ~FROM : given[i];
  list->kinds = kinds;
  int status = __real___tgt_target_kernel(ARGUMENTS);
  list->kinds = given;
  return status;
}

/* It ends in a jump, so that the embedded device's reports still find the launch by its return address. */
__attribute__((weak)) int __wrap___tgt_target_kernel(PARAMETERS) {
  for (uint32_t i = 0; i < list->count; i++)
    if (is_constant(list, i)) return launch_with_constants(ARGUMENTS);
  return __real___tgt_target_kernel(ARGUMENTS);
}
