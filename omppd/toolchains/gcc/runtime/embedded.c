/* Gives libgomp the embedded devices, before any constructor of the program can ask for one. */
#include "load.h"

extern OMPPD_HIDDEN const struct omppd_embedded omppd_embedded;
/* Every release of libgomp hands an image of version 1 to its plugin untouched. */
#define IMAGE_VERSION (1u << 16)

static int type;

/* The first module of a program loads the plugin, and the others find it. */
static void *find_or_load(int slot) {
  void *loaded = dlopen(omppd_embedded.plugins[slot].name, RTLD_NOW | RTLD_NOLOAD);
  return loaded ? loaded : load_from_memory(omppd_embedded.plugins[slot].image).handle;
}

__attribute__((constructor(101))) static void enrol(void) {
  typedef int attacher(const struct omppd_device *);
  attacher *attach = (attacher *)dlsym(find_or_load(0), "omppd_attach");
  /* The second has no devices. It hides real GPUs, which have no image here and would take device numbers. */
  if (omppd_embedded.plugins[1].name) find_or_load(1);
  type = attach ? attach(omppd_embedded.devices) : 0;
  if (!type)
    fail("cannot start the embedded device",
         "the program looked for devices before it loaded this library; link it with the same --omppd-targets");
  GOMP_offload_register_ver(IMAGE_VERSION, omppd_fill(omppd_embedded.table), type, omppd_embedded.devices);
}

__attribute__((destructor(101))) static void withdraw(void) {
  if (type) GOMP_offload_unregister_ver(IMAGE_VERSION, omppd_embedded.table->bounds, type, omppd_embedded.devices);
}
