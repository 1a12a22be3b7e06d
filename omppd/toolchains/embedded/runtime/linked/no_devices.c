/* A libgomp plugin with no devices. It hides real GPUs, which have no image here and would take device numbers. */
#include "../gcc/version.h"

#pragma GCC visibility push(default)

unsigned GOMP_OFFLOAD_version(void) { return library_version(); }
const char *GOMP_OFFLOAD_get_name(void) { return "none"; }
int GOMP_OFFLOAD_get_num_devices(void) { return 0; }

/* libgomp only needs to find the rest. */
#define ALSO_ZERO(name) int GOMP_OFFLOAD_##name(void) __attribute__((alias("GOMP_OFFLOAD_get_num_devices")));
ALSO_ZERO(get_caps)
ALSO_ZERO(get_type)
ALSO_ZERO(init_device)
ALSO_ZERO(fini_device)
ALSO_ZERO(load_image)
ALSO_ZERO(unload_image)
ALSO_ZERO(alloc)
ALSO_ZERO(free)
ALSO_ZERO(dev2host)
ALSO_ZERO(host2dev)
