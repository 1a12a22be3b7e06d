/* Puts the embedded device in the place of libomptarget's CPU device, just before Clang's code registers the images. */
#include "../common/load.h"

#define HIDDEN __attribute__((visibility("hidden")))
#define OPTIONAL HIDDEN __attribute__((weak))

extern HIDDEN const struct omppd_module omppd_module;
extern OPTIONAL struct omppd_hooks omppd_hooks;
/* The section has the second name up to Clang 19. */
extern OPTIONAL const char __start_llvm_offload_entries[], __stop_llvm_offload_entries[];
extern OPTIONAL const char __start_omp_offloading_entries[], __stop_omp_offloading_entries[];

static struct omppd_blob entries;
static void (*detach)(const struct omppd_blob *);

__attribute__((constructor(100))) static void enrol(void) {
  typedef void attacher(const struct omppd_module *, struct omppd_hooks *, const struct omppd_blob *,
                        void *libomptarget);
  entries = (struct omppd_blob){__start_llvm_offload_entries, __stop_llvm_offload_entries};
  if (entries.start == entries.end)
    entries = (struct omppd_blob){__start_omp_offloading_entries, __stop_omp_offloading_entries};
  attacher *attach = run_time_routine(&omppd_module, "omppd_attach_to_libomptarget");
  detach = run_time_routine(&omppd_module, "omppd_detach_from_libomptarget");
  attach(&omppd_module, &omppd_hooks, &entries, dlsym(RTLD_DEFAULT, "__tgt_register_lib"));
}

__attribute__((destructor(100))) static void withdraw(void) { detach(&entries); }
