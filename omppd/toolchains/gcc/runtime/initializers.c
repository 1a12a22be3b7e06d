/* Gives a device's variables their first values, just before the program first uses that device. */
#define _GNU_SOURCE
#include <pthread.h>
#include <stddef.h>

#include "tables.h"

/* It launches a unit's initializers, or else copies one variable. kernels/initializers.py writes them. */
struct step { void (*launch)(int device); void *variable; size_t size; };
extern OMPPD_HIDDEN struct step __start_omppd_initializers[], __stop_omppd_initializers[];

int omp_get_num_devices(void);
void GOMP_target_update_ext(int, size_t, void **, size_t *, unsigned short *, unsigned, void **);

enum { MAP_TO = 1, MOST_DEVICES = 1024 };
enum state { UNTOUCHED, STARTED, READY };

static void take_steps(int device) {
  for (struct step *step = __start_omppd_initializers; step < __stop_omppd_initializers; step++) {
    if (step->launch) step->launch(device);
    else GOMP_target_update_ext(device, 1, &step->variable, &step->size, &(unsigned short){MAP_TO}, 0, 0);
  }
}

OMPPD_HIDDEN void omppd_initialize(int device) {
  static _Atomic char states[MOST_DEVICES];
  /* Each step is a request too, and comes here again. */
  static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
  if (device < 0 || device >= MOST_DEVICES || states[device] == READY || device >= omp_get_num_devices()) return;
  pthread_mutex_lock(&lock);
  if (states[device] == UNTOUCHED) {
    states[device] = STARTED;
    take_steps(device);
    states[device] = READY;
  }
  pthread_mutex_unlock(&lock);
}
