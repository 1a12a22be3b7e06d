/* Gives libgomp the embedded devices, before any constructor of the program can ask for one. */
#include "../../../gcc/runtime/tables.h"
#include "../common/load.h"

extern OMPPD_HIDDEN const struct omppd_embedded omppd_embedded;
extern OMPPD_HIDDEN __attribute__((weak)) struct omppd_hooks omppd_hooks;
/* requests.c passes these calls on through a pointer. They are defined here too, since gold gives a hidden symbol that
   nothing defines another address than null. */
OMPPD_HIDDEN __attribute__((weak)) void *omppd_next_GOMP_target_data_ext, *omppd_next_GOMP_target_enter_exit_data;
/* Every release of libgomp hands an image of version 1 to its plugin untouched. */
#define IMAGE_VERSION (1u << 16)

static int type;
static void (*detach)(const struct omppd_embedded *);

__attribute__((constructor(101))) static void enrol(void) {
  const struct omppd_embedded *module = &omppd_embedded;
  int (*attach)(const struct omppd_embedded *, struct omppd_hooks *) =
      run_time_routine(&module->common, "omppd_attach_to_libgomp");
  detach = run_time_routine(&module->common, "omppd_detach_from_libgomp");
  if (module->no_devices.name && !dlopen(module->no_devices.name, RTLD_NOW | RTLD_NOLOAD))
    load_from_memory(module->no_devices.image);
  omppd_fill(module->table);
  type = attach(module, &omppd_hooks);
  if (!type)
    fail("cannot start the embedded device",
         "the program looked for devices before it loaded this library; link it with the same --omppd-targets");
  omppd_next_GOMP_target_data_ext = run_time_routine(&module->common, "omppd_target_data");
  omppd_next_GOMP_target_enter_exit_data = run_time_routine(&module->common, "omppd_enter_or_exit_data");
  GOMP_offload_register_ver(IMAGE_VERSION, module->table->bounds, type, module->devices);
}

__attribute__((destructor(101))) static void withdraw(void) {
  if (!type) return;
  GOMP_offload_unregister_ver(IMAGE_VERSION, omppd_embedded.table->bounds, type, omppd_embedded.devices);
  detach(&omppd_embedded);
}
