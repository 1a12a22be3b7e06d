/* Which GPUs a machine has, as their maker's driver tells, and the ISA that suits them best. */

enum { MOST_MODELS = 64 };

#ifdef SLOT_nvptx
#define TYPE OMPPD_NVPTX
#define MAKER "NVIDIA"

struct models { int count, capabilities[MOST_MODELS]; }; /* 80 for 8.0 */

static struct models ask_driver(void) {
  enum { MAJOR = 75, MINOR = 76 };
  struct models models = {0};
  void *cuda = dlopen("libcuda.so.1", RTLD_LAZY);
  if (!cuda) return models;
  int (*init)(unsigned) = dlsym(cuda, "cuInit");
  int (*get)(int *, int) = dlsym(cuda, "cuDeviceGet");
  int (*attribute)(int *, int, int) = dlsym(cuda, "cuDeviceGetAttribute");
  if (!init || !get || !attribute || init(0)) return models;
  int device, major, minor;
  for (int ordinal = 0; ordinal < MOST_MODELS && !get(&device, ordinal); ordinal++)
    if (!attribute(&major, MAJOR, device) && !attribute(&minor, MINOR, device))
      models.capabilities[models.count++] = major * 10 + minor;
  return models;
}

/* The driver compiles PTX for any later GPU. */
static const char *latest_up_to(const char *const *isas, int capability) {
  const char *best = 0;
  for (int best_level = 0; *isas; isas++) {
    int level = atoi(*isas + strlen("sm_"));
    if (level <= capability && level > best_level) best = *isas, best_level = level;
  }
  return best;
}

/* The latest that every GPU can run, or else that the first can. */
static const char *fitting_isa(const char *const *isas, const struct models *models) {
  int lowest = models->capabilities[0];
  for (int i = 1; i < models->count; i++)
    if (models->capabilities[i] < lowest) lowest = models->capabilities[i];
  const char *for_all = latest_up_to(isas, lowest);
  return for_all ? for_all : latest_up_to(isas, models->capabilities[0]);
}

#else
#define TYPE OMPPD_AMDGCN
#define MAKER "AMD"

struct models { int count; char names[MOST_MODELS][64]; };
static int (*agent_info)(unsigned long agent, int attribute, void *value);

static int add_agent(unsigned long agent, void *result) {
  enum { NAME = 0 };
  struct models *models = result;
  if (models->count == MOST_MODELS) return 0;
  char *name = models->names[models->count];
  if (agent_info(agent, NAME, name) || strncmp(name, "gfx", 3)) return 0; /* processors are agents too */
  if (!strcmp(name, "gfx803")) strcpy(name, "fiji");
  models->count++;
  return 0;
}

static struct models ask_driver(void) {
  struct models models = {0};
  const char *library = secure_getenv("HSA_RUNTIME_LIB");
  void *hsa = dlopen(library ? library : "libhsa-runtime64.so.1", RTLD_LAZY);
  if (!hsa) return models;
  int (*init)(void) = dlsym(hsa, "hsa_init");
  int (*iterate)(int (*)(unsigned long, void *), void *) = dlsym(hsa, "hsa_iterate_agents");
  agent_info = dlsym(hsa, "hsa_agent_get_info");
  if (init && iterate && agent_info && !init()) iterate(add_agent, &models);
  return models;
}

/* AMD code runs on its own processor alone. The first GPU that has an image decides. */
static const char *fitting_isa(const char *const *isas, const struct models *models) {
  for (int i = 0; i < models->count; i++)
    for (const char *const *isa = isas; *isa; isa++)
      if (!strcmp(*isa, models->names[i])) return *isa;
  /* Only the driver knows the members of a family. */
  for (; *isas; isas++)
    if (strstr(*isas, "generic")) return *isas;
  return 0;
}
#endif

/* If the driver names no GPU, libgomp's plugin may still find one. A module with one ISA leaves it to that. */
static const char *best_isa(const char *const *isas, const struct models *models) {
  if (models->count) return fitting_isa(isas, models);
  for (const char *const *isa = isas; *isa; isa++)
    if (strcmp(*isa, isas[0])) return 0;
  return isas[0];
}
