/* Intercepts the routines with which a program asks something of a device, for the parts of the run time that must act
   first. So nothing here starts a driver before the program does. A link has only the parts that it needs. */
#include <stddef.h>

#include "tables.h"

/* Only their definitions are hidden. gold gives a hidden symbol that nothing defines another address than null. */
#define OPTIONAL __attribute__((weak, visibility("default")))
OPTIONAL void omppd_start_openacc(void);
OPTIONAL void omppd_initialize(int device);
OPTIONAL void **omppd_launch_arguments(int device, void (*kernel)(void *), void **arguments, void **room);
OPTIONAL void omppd_point_at_structs(size_t count, void **addresses, size_t *sizes, unsigned short *kinds);
OPTIONAL void omppd_attach_elements(size_t count, void **addresses, size_t *sizes, unsigned short *kinds, int is_kernel);
OPTIONAL void omppd_drop_late_pointers(int device, size_t count, void **addresses, size_t *sizes, unsigned short *kinds);
OPTIONAL size_t omppd_attach_last(size_t count, void **addresses, size_t *sizes, unsigned short *kinds, int has_end);
OPTIONAL void omppd_allow_empty_sections(size_t count, void **addresses, size_t *sizes, unsigned short *kinds);
OPTIONAL void omppd_spare_constants(size_t count, void **addresses, unsigned short *kinds);

int omp_get_default_device(void);
enum { DEFAULT_DEVICE = -1, NO_DEVICE = -2 };

static int prepare(int device) {
  if (device == DEFAULT_DEVICE) device = omp_get_default_device();
  if (omppd_start_openacc) omppd_start_openacc();
  if (omppd_initialize) omppd_initialize(device);
  return device;
}

/* On copies with room for more items, since the caller's sizes and kinds may be static. */
#define ON_STACK(array) __builtin_memcpy(__builtin_alloca(2 * count * sizeof *array), array, count * sizeof *array)
#define MEND_ITEMS(has_end, is_kernel)                                                 \
  if (omppd_point_at_structs && count) {                                               \
    addresses = ON_STACK(addresses), sizes = ON_STACK(sizes), kinds = ON_STACK(kinds); \
    omppd_point_at_structs(count, addresses, sizes, kinds);                            \
    omppd_drop_late_pointers(number, count, addresses, sizes, kinds);                  \
    if (has_end) omppd_attach_elements(count, addresses, sizes, kinds, is_kernel);     \
    count = omppd_attach_last(count, addresses, sizes, kinds, has_end);                \
    if (has_end) omppd_allow_empty_sections(count, addresses, sizes, kinds);           \
  }

OMPPD_HIDDEN _Atomic int omppd_launches_under_way;

void __real_GOMP_target_ext(int, void (*)(void *), size_t, void **, size_t *, unsigned short *, unsigned, void **, void **);

OMPPD_HIDDEN void __wrap_GOMP_target_ext(int device, void (*kernel)(void *), size_t count, void **addresses,
                                         size_t *sizes, unsigned short *kinds, unsigned flags, void **depend,
                                         void **arguments) {
  void *room[OMPPD_ARGUMENT_WORDS] = {0};
  int number = prepare(device);
  if (omppd_launch_arguments) arguments = omppd_launch_arguments(number, kernel, arguments, room);
  MEND_ITEMS(1, 1);
  if (omppd_spare_constants && count) omppd_spare_constants(count, addresses, kinds = ON_STACK(kinds));
  omppd_launches_under_way++;
  __real_GOMP_target_ext(device, kernel, count, addresses, sizes, kinds, flags, depend, arguments);
  omppd_launches_under_way--;
}

/* The embedded device redirects the routines that a module imports. One with initializers.c defines these itself, so
   attach_gcc.c says where its calls must go. */
#define INTERCEPT_MAPS(routine, has_end)                                                                   \
  void __real_##routine(int, size_t, void **, size_t *, unsigned short *, long, long);                     \
  OMPPD_HIDDEN __typeof__(__real_##routine) *omppd_next_##routine;                                         \
  OMPPD_HIDDEN void __wrap_##routine(int device, size_t count, void **addresses, size_t *sizes,            \
                                     unsigned short *kinds, long flags_if_any, long depend_if_any) {       \
    void **own = addresses;                                                                                \
    size_t own_bytes = count * sizeof *own;                                                                \
    int number = prepare(device);                                                                          \
    MEND_ITEMS(has_end, 0);                                                                                \
    if (omppd_next_##routine)                                                                              \
      omppd_next_##routine(device, count, addresses, sizes, kinds, flags_if_any, depend_if_any);           \
    else __real_##routine(device, count, addresses, sizes, kinds, flags_if_any, depend_if_any);            \
    /* The caller finds the answers to `use_device_ptr` there. */                                          \
    if (addresses != own) __builtin_memcpy(own, addresses, own_bytes);                                     \
  }

INTERCEPT_MAPS(GOMP_target_data_ext, 1)
INTERCEPT_MAPS(GOMP_target_enter_exit_data, 0)

/* The others take up to eleven integers and pointers, which are passed on unread. link/linker.py lists them too. */
#define WORDS long a, long b, long c, long d, long e, long f, long g, long h, long i, long j, long k
#define INTERCEPT(routine, device)                            \
  __attribute__((weak)) long __real_##routine(WORDS);         \
  OMPPD_HIDDEN long __wrap_##routine(WORDS) {                 \
    prepare(device);                                          \
    return __real_##routine(a, b, c, d, e, f, g, h, i, j, k); \
  }

INTERCEPT(GOMP_target_update_ext, a)
INTERCEPT(omp_get_mapped_ptr, b)
/* These reach no variable of a device's, but they start it. */
INTERCEPT(omp_target_alloc, NO_DEVICE)
INTERCEPT(omp_target_is_present, NO_DEVICE)
INTERCEPT(omp_target_associate_ptr, NO_DEVICE)
INTERCEPT(omp_target_memcpy, NO_DEVICE)
INTERCEPT(omp_target_memcpy_rect, NO_DEVICE)
