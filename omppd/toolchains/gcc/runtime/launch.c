/* The host pass works out how many teams a launch gets. This corrects it where a GPU's pass has another shape. */
#include <stddef.h>

#include "arguments.h"
#include "tables.h"

extern OMPPD_HIDDEN const struct omppd_launch omppd_launches[];
int omp_get_default_device(void);
int omp_get_num_devices(void);
int omp_target_is_present(const void *, int);
void __real_GOMP_target_ext(int, void (*)(void *), size_t, void **, size_t *, unsigned short *, unsigned, void **, void **);

enum { DEFAULT_DEVICE = -1, MOST_WORDS = 16 };

static int has_image(int device, const struct omppd_launch *launch) {
  if (device == DEFAULT_DEVICE) device = omp_get_default_device();
  void *witness = launch->gpu->table->variables[launch->witness].spare;
  return device >= 0 && device < omp_get_num_devices() && omp_target_is_present(witness, device);
}

static const struct omppd_launch *find_correction(void (*kernel)(void *), int device) {
  for (const struct omppd_launch *launch = omppd_launches; launch->gpu; launch++)
    if (launch->gpu->table->words[launch->kernel] == (void *)kernel && has_image(device, launch)) return launch;
  return 0;
}

OMPPD_HIDDEN void __wrap_GOMP_target_ext(int device, void (*kernel)(void *), size_t count, void **addresses,
                                         size_t *sizes, unsigned short *kinds, unsigned flags, void **depend,
                                         void **arguments) {
  void *corrected[MOST_WORDS] = {0};
  const struct omppd_launch *correction = find_correction(kernel, device);
  if (correction) {
    int length = 0;
    corrected[length++] = (void *)(NUM_TEAMS | (intptr_t)correction->teams << VALUE_SHIFT);
    for (void **argument = arguments; *argument && length + 2 < MOST_WORDS; argument += argument_words(argument))
      for (int word = 0; argument_name(argument) != NUM_TEAMS && word < argument_words(argument); word++)
        corrected[length++] = argument[word];
    arguments = corrected;
  }
  __real_GOMP_target_ext(device, kernel, count, addresses, sizes, kinds, flags, depend, arguments);
}
