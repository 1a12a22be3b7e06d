/* The host pass works out the teams and threads of a launch. This corrects them where a GPU's pass has others. */
#include "arguments.h"
#include "tables.h"

extern OMPPD_HIDDEN const struct omppd_launch omppd_launches[];
int omp_get_num_devices(void);
int omp_target_is_present(const void *, int);

static int has_image(int device, const struct omppd_launch *launch) {
  void *witness = launch->gpu->table->variables[launch->witness].spare;
  return omp_target_is_present(witness, device);
}

static const struct omppd_launch *find_correction(void (*kernel)(void *), int device) {
  /* Counting the devices is what registers the images, and so fills their tables. */
  if (device < 0 || device >= omp_get_num_devices()) return 0;
  for (const struct omppd_launch *launch = omppd_launches; launch->gpu; launch++)
    if (launch->gpu->table->words[launch->kernel] == (void *)kernel && has_image(device, launch)) return launch;
  return 0;
}

static int corrected_value(const struct omppd_launch *correction, int name) {
  return name == NUM_TEAMS ? correction->teams : name == THREAD_LIMIT ? correction->threads : OMPPD_AS_ON_HOST;
}

/* Returns `arguments`, or a corrected copy in `room`, which is zeroed. */
OMPPD_HIDDEN void **omppd_launch_arguments(int device, void (*kernel)(void *), void **arguments, void **room) {
  const struct omppd_launch *correction = find_correction(kernel, device);
  if (!correction) return arguments;
  int length = 0;
  for (void **argument = arguments; *argument && length + 2 < OMPPD_ARGUMENT_WORDS; argument += argument_words(argument)) {
    intptr_t value = corrected_value(correction, argument_name(argument));
    if (value != OMPPD_AS_ON_HOST) room[length++] = (void *)(argument_name(argument) | value << VALUE_SHIFT);
    else for (int word = 0; word < argument_words(argument); word++) room[length++] = argument[word];
  }
  return room;
}
