/* Gives a device's variables their first values, just before the program first uses that device, and
   runs their destructors when the program ends. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "tables.h"

/* It launches those of a unit's initializers or destructors whose priorities are in a range. kernels/start_up.py
   writes them. */
struct step { void (*launch)(int device, int after, int last, int is_ending); int after, last, has_ending; };
extern OMPPD_HIDDEN struct step __start_omppd_initializers[], __stop_omppd_initializers[];

int omp_get_num_devices(void);
int omp_get_default_device(void);

enum { DEFAULT_DEVICE = -1, MOST_DEVICES = 1024 };
enum state { UNTOUCHED, STARTED, READY, FINISHED };

/* By priority, and then in the order of the link. */
static void take_steps(int device) {
  for (int priority = 0, next; priority < INT_MAX; priority = next) {
    next = INT_MAX;
    for (struct step *step = __start_omppd_initializers; step < __stop_omppd_initializers; step++) {
      if (step->last == priority) step->launch(device, step->after, step->last, 0);
      if (step->last > priority && step->last < next) next = step->last;
    }
  }
}

static void take_steps_back(int device) {
  for (int priority = INT_MAX, next; priority >= 0; priority = next) {
    next = -1;
    for (struct step *step = __stop_omppd_initializers; step-- > __start_omppd_initializers;) {
      if (step->last == priority && step->has_ending) step->launch(device, step->after, step->last, 1);
      if (step->last < priority && step->last > next) next = step->last;
    }
  }
}

static _Atomic char states[MOST_DEVICES];
static pid_t owner; /* A forked child must leave its parent's devices alone. */

/* libgomp's own handler, which closes the devices, was added earlier and so runs later. If a kernel is what ends the
   program, its device can run nothing more. */
static void finish(void) {
  extern OMPPD_HIDDEN _Atomic int omppd_launches_under_way;
  if (omppd_launches_under_way) return;
  for (int device = 0; device < MOST_DEVICES && owner == getpid(); device++)
    if (states[device] == READY) {
      states[device] = FINISHED;
      take_steps_back(device);
    }
}

OMPPD_HIDDEN void omppd_initialize(int device) {
  /* Each launch is a request too, and comes here again. */
  static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
  if (device < 0 || device >= MOST_DEVICES || states[device] == READY || device >= omp_get_num_devices()) return;
  pthread_mutex_lock(&lock);
  if (states[device] == UNTOUCHED) {
    states[device] = STARTED;
    take_steps(device);
    states[device] = READY;
    owner = getpid();
    atexit(finish);
  }
  pthread_mutex_unlock(&lock);
}

/* Another module may move one of these variables before this one has used the device. So this module stands in for the
   routines that move data, in every module. They are weak, so that libgomp's own win in a static link. */
typedef void mover(int device, long count, long addresses, long sizes, long kinds, long flags, long depend);

#define STAND_IN(routine)                                                                              \
  OMPPD_VISIBLE __attribute__((weak)) void routine(int device, long count, long addresses, long sizes, \
                                                   long kinds, long flags, long depend) {              \
    static mover *_Atomic next;                                                                        \
    if (!next) next = (mover *)dlsym(RTLD_NEXT, #routine);                                             \
    if (!next) next = (mover *)dlsym(dlopen("libgomp.so.1", RTLD_LAZY | RTLD_NOLOAD), #routine);       \
    omppd_initialize(device == DEFAULT_DEVICE ? omp_get_default_device() : device);                    \
    next(device, count, addresses, sizes, kinds, flags, depend);                                       \
  }

STAND_IN(GOMP_target_data_ext)
STAND_IN(GOMP_target_update_ext)
STAND_IN(GOMP_target_enter_exit_data)
