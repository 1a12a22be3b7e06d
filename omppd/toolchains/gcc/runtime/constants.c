/* Turns `tofrom` into `to` for what a kernel maps from read-only memory. */
#include "../../embedded/runtime/common/read_only.h"

#include "maps.h"

static int is_constant(void *address, unsigned short kind) {
  int modifier = (kind & KIND_MASK) ^ (TO | FROM);
  return (!modifier || modifier == ALWAYS || modifier == IMPLICIT) && is_read_only(address);
}

OMPPD_HIDDEN bool omppd_maps_constant(size_t count, void **addresses, unsigned short *kinds) {
  for (size_t i = 0; i < count; i++)
    if (is_constant(addresses[i], kinds[i])) return true;
  return false;
}

OMPPD_HIDDEN void omppd_spare_constants(size_t count, void **addresses, unsigned short *kinds) {
  for (size_t i = 0; i < count; i++)
    if (is_constant(addresses[i], kinds[i])) kinds[i] &= ~FROM;
}

#define PARAMETERS                                                                                            \
  int device, void (*kernel)(void *), size_t count, void **addresses, size_t *sizes, unsigned short *kinds, \
  unsigned flags, void **depend, void **arguments
#define ARGUMENTS device, kernel, count, addresses, sizes, kinds, flags, depend, arguments
void __real_GOMP_target_ext(PARAMETERS);

__attribute__((noipa)) static void launch_with_constants(PARAMETERS) {
  unsigned short own[count];
  kinds = __builtin_memcpy(own, kinds, sizeof own);
  omppd_spare_constants(count, addresses, kinds);
  __real_GOMP_target_ext(ARGUMENTS);
}

/* For a link without requests.c. It ends in a jump, so that the embedded device's reports still find the launch by its
   return address. */
__attribute__((weak)) OMPPD_HIDDEN void __wrap_GOMP_target_ext(PARAMETERS) {
  if (omppd_maps_constant(count, addresses, kinds)) return launch_with_constants(ARGUMENTS);
  __real_GOMP_target_ext(ARGUMENTS);
}
