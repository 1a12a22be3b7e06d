#pragma once
#include "../common/load.h"

static inline void *libgomp(void) { return dlopen("libgomp.so.1", RTLD_LAZY | RTLD_NOLOAD); }

/* libgomp wants its own version back. The library may be newer than the compiler, so it is told by what it exports. */
static inline unsigned library_version(void) {
  static unsigned version;
  if (!version)
    version = dlsym(libgomp(), "GOMP_target_map_indirect_ptr") ? 3 : dlsym(libgomp(), "omp_in_explicit_task") ? 2 : 1;
  return version;
}
