/* For a program with both OpenMP and OpenACC kernels. libgomp's OpenACC refuses to start on a device that OpenMP has
   already used, except through the routine below. */
#include "tables.h"

enum { DEFAULT_TYPE = 1 }; /* acc_device_default */
void acc_set_device_type(int type);

/* Just after the images have been registered. */
__attribute__((constructor(102))) static void start_openacc(void) { acc_set_device_type(DEFAULT_TYPE); }

OMPPD_HIDDEN void __wrap_acc_init(int type) { acc_set_device_type(type); }
