/* Linked into each image of the embedded device, where these hide libgomp's answers for the host. */
#include "tables.h"

extern struct omppd_image omppd_image;
int omp_get_num_devices(void);
enum { NOT_HOST = 4 }; /* acc_device_not_host */

int omp_is_initial_device(void) { return 0; }
int omp_get_device_num(void) {
  return omppd_image.index + (omppd_image.count_at_end ? omp_get_num_devices() - omppd_image.count_at_end : 0);
}
int acc_on_device(int type) { return type == NOT_HOST || (type && type == omppd_image.emulated_type); }

/* In place of the list in kernels/destructors.py, since functions' static variables are on the C library's. */
extern void *__dso_handle;
int __cxa_atexit(void (*)(void), void *, void *);
void __cxa_finalize(void *);
void omppd_at_end(void (*run)(void)) { __cxa_atexit(run, 0, &__dso_handle); }
void omppd_run_endings(void) { __cxa_finalize(&__dso_handle); }
