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
  for (int ordinal = 0; !get(&device, ordinal); ordinal++) {
    if (attribute(&major, MAJOR, device) || attribute(&minor, MINOR, device)) continue;
    if (!lowest || major * 10 + minor < lowest) lowest = major * 10 + minor;
  }
  return lowest;
}

/* The driver compiles PTX for any later GPU, so the best image is the latest that is not too late. */
static const char *best_for_nvidia(void) {
  const char *best = 0;
  int capability = nvidia_capability(), best_level = 0;
  for (struct omppd_gpu *const *gpu = omppd_gpus; *gpu; gpu++) {
    if ((*gpu)->type != OMPPD_NVPTX) continue;
    int level = atoi((*gpu)->isa + strlen("sm_"));
    if (level <= capability && level > best_level) best = (*gpu)->isa, best_level = level;
  }
  return best;
}

typedef int agent_visitor(unsigned long agent, void *result);
static int (*agent_info)(unsigned long agent, int attribute, void *value);

/* AMD code runs on its own processor alone. The first agent that has an image decides. */
static int consider_agent(unsigned long agent, void *result) {
  enum { NAME = 0 };
  const char **best = result;
  char name[64] = "";
  if (*best || agent_info(agent, NAME, name)) return 0;
  const char *isa = strcmp(name, "gfx803") ? name : "fiji";
  for (struct omppd_gpu *const *gpu = omppd_gpus; *gpu; gpu++)
    if (!strcmp(isa, (*gpu)->isa)) *best = (*gpu)->isa;
  return 0;
}

static const char *best_for_amd(void) {
  const char *library = secure_getenv("HSA_RUNTIME_LIB");
  void *hsa = dlopen(library ? library : "libhsa-runtime64.so.1", RTLD_LAZY);
  if (!hsa) return 0;
  int (*init)(void) = (int (*)(void))dlsym(hsa, "hsa_init");
  int (*iterate)(agent_visitor *, void *) = (int (*)(agent_visitor *, void *))dlsym(hsa, "hsa_iterate_agents");
  agent_info = (int (*)(unsigned long, int, void *))dlsym(hsa, "hsa_agent_get_info");
  const char *best = 0;
  if (init && iterate && agent_info && !init()) iterate(consider_agent, &best);
  return best;
}

static int is_best(const struct omppd_gpu *gpu) {
  static struct choice { int is_made; const char *isa; } for_nvidia, for_amd;
  struct choice *choice = gpu->type == OMPPD_NVPTX ? &for_nvidia : &for_amd;
  if (!choice->is_made) {
    *choice = (struct choice){1, gpu->type == OMPPD_NVPTX ? best_for_nvidia() : best_for_amd()};
    /* A GPU with no image would still take the program's data, while the kernels ran on the host. So hide it. */
    if (!choice->isa) load_from_memory(gpu->empty_plugin);
  }
  return choice->isa && !strcmp(choice->isa, gpu->isa);
}

OMPPD_HIDDEN void omppd_register_gpu(unsigned version, struct omppd_gpu *gpu, int type, const void *image) {
  gpu->is_registered = !gpu->empty_plugin.start || is_best(gpu);
  if (gpu->is_registered) GOMP_offload_register_ver(version, omppd_fill(gpu->table), type, image);
}

OMPPD_HIDDEN void omppd_unregister_gpu(unsigned version, struct omppd_gpu *gpu, int type, const void *image) {
  if (gpu->is_registered) GOMP_offload_unregister_ver(version, gpu->table->bounds, type, image);
}
