/* The host pass works out how many teams a launch gets. This corrects it where a GPU's pass has another shape. */
#include <stddef.h>
#include <stdint.h>

#include "tables.h"

extern OMPPD_HIDDEN struct omppd_gpu *const omppd_gpus[];
int omp_get_default_device(void);
int omp_get_num_devices(void);
int omp_target_is_present(const void *, int);
void __real_GOMP_target_ext(int, void (*)(void *), size_t, void **, size_t *, unsigned short *, unsigned, void **, void **);

enum { DEFAULT_DEVICE = -1, VALUE_FOLLOWS = 1 << 7, ID_MASK = 0xff00, NUM_TEAMS = 1 << 8, VALUE_SHIFT = 16, MOST_TEAMS = 32767 };

/* Spare storage belongs to one table, so a device that has it has that table's image. */
static int runs_on(const struct omppd_table *table, int device) {
  for (unsigned long i = 0; i < table->variable_count; i++)
    if (table->variables[i].spare && !table->variables[i].is_link)
      return device != omp_get_num_devices() && omp_target_is_present(table->variables[i].spare, device);
  return 0;
}

static int teams_for(void (*kernel)(void *), int device) {
  if (device == DEFAULT_DEVICE) device = omp_get_default_device();
  for (struct omppd_gpu *const *gpu = omppd_gpus; *gpu && device >= 0; gpu++) {
    const struct omppd_table *table = (*gpu)->table;
    for (unsigned long i = 0; (*gpu)->is_registered && i < table->kernel_count; i++)
      if (table->kernels[i].teams != OMPPD_AS_THE_HOST_ASKS && table->words[i] == (void *)kernel && runs_on(table, device))
        return table->kernels[i].teams;
  }
  return OMPPD_AS_THE_HOST_ASKS;
}

OMPPD_HIDDEN void __wrap_GOMP_target_ext(int device, void (*kernel)(void *), size_t count, void **addresses, size_t *sizes,
                                         unsigned short *kinds, unsigned flags, void **depend, void **arguments) {
  void *corrected[16];
  int teams = teams_for(kernel, device), length = 0;
  if (teams != OMPPD_AS_THE_HOST_ASKS) {
    corrected[length++] = (void *)(NUM_TEAMS | (intptr_t)(teams < MOST_TEAMS ? teams : MOST_TEAMS) << VALUE_SHIFT);
    for (void **next = arguments; next && *next && length < 13;) {
      intptr_t id = (intptr_t)*next;
      for (int words = id & VALUE_FOLLOWS ? 2 : 1; words; words--, next++)
        if ((id & ID_MASK) != NUM_TEAMS) corrected[length++] = *next;
    }
    corrected[length] = 0;
    arguments = corrected;
  }
  __real_GOMP_target_ext(device, kernel, count, addresses, sizes, kinds, flags, depend, arguments);
}
