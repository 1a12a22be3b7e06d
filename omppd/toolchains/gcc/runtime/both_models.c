/* For a program with both OpenMP and OpenACC kernels. libgomp's OpenACC refuses to start on a device that OpenMP has
   already used, except through acc_set_device_type. */
#include <pthread.h>

#include "tables.h"

int acc_get_device_type(void);
void acc_set_device_type(int type);

static void start(void) { acc_set_device_type(acc_get_device_type()); }

OMPPD_HIDDEN void omppd_start_openacc(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, start);
}

OMPPD_HIDDEN void __wrap_acc_init(int type) { acc_set_device_type(type); }
