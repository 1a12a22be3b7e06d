/* Stands between a GPU image and libgomp: gives the image its own host table, and picks one of several ISAs. */
#include "load.h"

extern OMPPD_HIDDEN struct omppd_gpu *const omppd_gpus[];

/* The lowest compute capability among the GPUs, as in 80 for 8.0; 0 if there is none. */
static int nvidia_capability(void) {
  enum { MAJOR = 75, MINOR = 76 };
  void *cuda = dlopen("libcuda.so.1", RTLD_LAZY);
  if (!cuda) return 0;
  int (*init)(unsigned) = (int (*)(unsigned))dlsym(cuda, "cuInit");
  int (*get)(int *, int) = (int (*)(int *, int))dlsym(cuda, "cuDeviceGet");
  int (*attribute)(int *, int, int) = (int (*)(int *, int, int))dlsym(cuda, "cuDeviceGetAttribute");
  if (!init || !get || !attribute || init(0)) return 0;
  int lowest = 0, device, major, minor;
  for (int ordinal = 0; !get(&device, ordinal); ordinal++)
    if (!attribute(&major, MAJOR, device) && !attribute(&minor, MINOR, device) && (!lowest || major * 10 + minor < lowest))
      lowest = major * 10 + minor;
  return lowest;
}

/* The driver compiles PTX for any later GPU, so the best image is the latest that is not too late. */
static struct omppd_gpu *best_for_nvidia(void) {
  struct omppd_gpu *best = 0;
  int capability = nvidia_capability();
  for (struct omppd_gpu *const *gpu = omppd_gpus; *gpu; gpu++) {
    int needed = (*gpu)->type == OMPPD_NVPTX ? atoi((*gpu)->isa + strlen("sm_")) : capability + 1;
    if (needed <= capability && (!best || needed > atoi(best->isa + strlen("sm_")))) best = *gpu;
  }
  return best;
}

static int (*agent_info)(unsigned long agent, int attribute, void *value);

/* AMD code runs on its own processor alone. The first agent that has an image decides. */
static int consider_agent(unsigned long agent, void *result) {
  enum { NAME = 0 };
  struct omppd_gpu **best = result;
  char name[64] = "";
  if (*best || agent_info(agent, NAME, name)) return 0;
  for (struct omppd_gpu *const *gpu = omppd_gpus; *gpu; gpu++)
    if (!strcmp(name, strcmp((*gpu)->isa, "fiji") ? (*gpu)->isa : "gfx803")) *best = *gpu;
  return 0;
}

static struct omppd_gpu *best_for_amd(void) {
  const char *library = secure_getenv("HSA_RUNTIME_LIB");
  void *hsa = dlopen(library ? library : "libhsa-runtime64.so.1", RTLD_LAZY);
  if (!hsa) return 0;
  int (*init)(void) = (int (*)(void))dlsym(hsa, "hsa_init");
  int (*iterate)(int (*)(unsigned long, void *), void *) = (int (*)(int (*)(unsigned long, void *), void *))dlsym(hsa, "hsa_iterate_agents");
  agent_info = (int (*)(unsigned long, int, void *))dlsym(hsa, "hsa_agent_get_info");
  struct omppd_gpu *best = 0;
  if (init && iterate && agent_info && !init()) iterate(consider_agent, &best);
  return best;
}

static int is_best(struct omppd_gpu *gpu) {
  static struct { int is_known; struct omppd_gpu *best; } choices[2];
  int kind = gpu->type == OMPPD_NVPTX;
  if (!choices[kind].is_known) {
    choices[kind].is_known = 1;
    choices[kind].best = kind ? best_for_nvidia() : best_for_amd();
    /* A GPU with no image would still take the program's data, while the kernels ran on the host. So hide it. */
    if (!choices[kind].best) load_from_memory(gpu->empty_plugin);
  }
  return choices[kind].best == gpu;
}

OMPPD_HIDDEN void omppd_register_gpu(unsigned version, struct omppd_gpu *gpu, int type, const void *image) {
  gpu->is_registered = !gpu->empty_plugin.start || is_best(gpu);
  if (gpu->is_registered) GOMP_offload_register_ver(version, omppd_fill(gpu->table), type, image);
}

OMPPD_HIDDEN void omppd_unregister_gpu(unsigned version, struct omppd_gpu *gpu, int type, const void *image) {
  if (gpu->is_registered) GOMP_offload_unregister_ver(version, gpu->table->bounds, type, image);
}
