/* Gives a device's variables their first values, just before the program first uses that device, and
   runs their destructors when the program ends. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tables.h"

/* It launches those of a unit's initializers or destructors whose priorities are in a range. kernels/start_up.py
   writes them. Given `sent`, it only sends the bytes of `first` that differ from those. */
struct step {
  void (*launch)(int device, int after, int last, int is_ending, char *sent);
  int after, last, has_ending;
  char *first; /* the bytes of the variables that start with the host's */
  unsigned long size;
  const _Bool *is_kept; /* false until the unit has started on the host */
  const _Bool *has_begun; /* to start there; null unless the unit's initializers on a device read those variables */
};
extern OMPPD_HIDDEN struct step __start_omppd_initializers[], __stop_omppd_initializers[];

int omp_get_num_devices(void);
int omp_get_default_device(void);
int acc_get_device_type(void);
int acc_get_num_devices(int type);

enum { DEFAULT_DEVICE = -1, MOST_DEVICES = 1024, DEFAULT_PRIORITY = 65535 };
enum state { UNTOUCHED, STARTED, AHEAD_OF_HOST, READY, FINISHED };

/* What a device got from a unit that had not yet started on the host. */
static struct draft { struct draft *next; struct step *step; char sent[]; } *drafts[MOST_DEVICES];

static void take_step(struct step *step, int device) {
  _Bool is_draft = step->after < 0 && step->first && !*step->is_kept;
  step->launch(device, step->after, step->last, 0, 0);
  if (!is_draft) return;
  struct draft *draft = malloc(sizeof *draft + step->size);
  if (!draft) abort();
  draft->next = drafts[device], draft->step = step;
  memcpy(draft->sent, step->first, step->size);
  drafts[device] = draft;
}

static void drop_draft(struct draft **place) {
  struct draft *draft = *place;
  *place = draft->next;
  free(draft);
}

static void revise_drafts(int device) {
  for (struct draft **place = &drafts[device]; *place;) {
    struct step *step = (*place)->step;
    _Bool is_final = *step->is_kept;
    step->launch(device, step->after, step->last, 0, (*place)->sent);
    memcpy((*place)->sent, step->first, step->size);
    if (is_final) drop_draft(place);
    else place = &(*place)->next;
  }
}

/* The first step of the default priority that each device has yet to take. */
static struct step *next_steps[MOST_DEVICES];

static enum state follow_host(int device) {
  revise_drafts(device);
  for (struct step *step; (step = next_steps[device]) < __stop_omppd_initializers; next_steps[device]++) {
    if (step->last != DEFAULT_PRIORITY) continue;
    if (step->has_begun && !*step->has_begun) return AHEAD_OF_HOST;
    take_step(step, device);
  }
  return drafts[device] ? AHEAD_OF_HOST : READY;
}

/* By priority, and then in the order of the link. follow_host takes those of the default priority. */
static void take_early_steps(int device) {
  for (int priority = 0, next; priority < DEFAULT_PRIORITY; priority = next) {
    next = DEFAULT_PRIORITY;
    for (struct step *step = __start_omppd_initializers; step < __stop_omppd_initializers; step++) {
      if (step->last == priority) take_step(step, device);
      if (step->last > priority && step->last < next) next = step->last;
    }
  }
}

static void take_steps_back(int device) {
  for (int priority = INT_MAX, next; priority >= 0; priority = next) {
    next = -1;
    for (struct step *step = __stop_omppd_initializers; step-- > __start_omppd_initializers;) {
      if (step->last == priority && step->has_ending) step->launch(device, step->after, step->last, 1, 0);
      if (step->last < priority && step->last > next) next = step->last;
    }
  }
}

static _Atomic char states[MOST_DEVICES];
static pid_t owner; /* A forked child must leave its parent's devices alone. */

/* Each launch is a request too, and comes to omppd_initialize again. */
static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;

static void end_device(int device) {
  if (states[device] != READY && states[device] != AHEAD_OF_HOST) return;
  states[device] = FINISHED;
  take_steps_back(device);
}

/* libgomp's own handler, which closes the devices, was added earlier and so runs later. If a kernel is what ends the
   program, its device can run nothing more. */
static void finish(void) {
  extern OMPPD_HIDDEN _Atomic int omppd_launches_under_way;
  if (omppd_launches_under_way) return;
  for (int device = 0; device < MOST_DEVICES && owner == getpid(); device++) end_device(device);
}

OMPPD_HIDDEN void omppd_initialize(int device) {
  if (device < 0 || device >= MOST_DEVICES || states[device] == READY || device >= omp_get_num_devices()) return;
  pthread_mutex_lock(&lock);
  if (states[device] == UNTOUCHED) {
    states[device] = STARTED;
    take_early_steps(device);
    next_steps[device] = __start_omppd_initializers;
    states[device] = follow_host(device);
    owner = getpid();
    atexit(finish);
  } else if (states[device] == AHEAD_OF_HOST) {
    states[device] = STARTED;
    states[device] = follow_host(device);
  }
  pthread_mutex_unlock(&lock);
}

static void *next_definition(const char *routine) {
  void *next = dlsym(RTLD_NEXT, routine);
  return next ? next : dlsym(dlopen("libgomp.so.1", RTLD_LAZY | RTLD_NOLOAD), routine);
}

/* Another module may move one of these variables before this one has used the device. So this module stands in for the
   routines that move data, in every module. They are weak, so that libgomp's own win in a static link. */
typedef void mover(int device, long count, long addresses, long sizes, long kinds, long flags, long depend);

#define STAND_IN(routine)                                                                              \
  OMPPD_VISIBLE __attribute__((weak)) void routine(int device, long count, long addresses, long sizes, \
                                                   long kinds, long flags, long depend) {              \
    static mover *_Atomic next;                                                                        \
    if (!next) next = (mover *)next_definition(#routine);                                              \
    omppd_initialize(device == DEFAULT_DEVICE ? omp_get_default_device() : device);                    \
    next(device, count, addresses, sizes, kinds, flags, depend);                                       \
  }

STAND_IN(GOMP_target_data_ext)
STAND_IN(GOMP_target_update_ext)
STAND_IN(GOMP_target_enter_exit_data)

/* The GPUs of that type will load their images afresh. libgomp numbers NVIDIA's before AMD's. */
OMPPD_VISIBLE __attribute__((weak)) void acc_shutdown(int type) {
  enum { DEFAULT_TYPE = 1, NOT_HOST = 4 };
  int meant = type == DEFAULT_TYPE || type == NOT_HOST ? acc_get_device_type() : type;
  int first = meant == OMPPD_AMDGCN ? acc_get_num_devices(OMPPD_NVPTX) : 0;
  int count = meant == OMPPD_NVPTX || meant == OMPPD_AMDGCN ? acc_get_num_devices(meant) : 0;
  pthread_mutex_lock(&lock);
  for (int device = first; device < first + count; device++) end_device(device);
  pthread_mutex_unlock(&lock);
  ((void (*)(int))next_definition("acc_shutdown"))(type);
  for (int device = first; device < first + count; device++) {
    while (drafts[device]) drop_draft(&drafts[device]);
    states[device] = UNTOUCHED;
  }
}
