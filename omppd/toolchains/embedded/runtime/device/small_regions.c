/* Waking a team takes longer than a small loop. So once a region has proved small, the kernel's own thread plays all of
   its teams and threads, one after another. Each keeps its number and its iterations, so only the time differs.

   These routines stand in for the OpenMP run time. Nothing is played once an image has been loaded that could tell
   the difference: one that calls another of its routines, such as a barrier, or has any state for each thread. */
#include "device.h"

static struct {
  void (*GOMP_parallel)(void (*)(void *), void *, unsigned, unsigned);
  void (*__kmpc_fork_teams)(void *, ...), (*__kmpc_fork_call)(void *, ...), (*__kmpc_for_static_fini)(void *, int);
  void (*__kmpc_push_num_teams)(void *, int, int, int);
  void (*__kmpc_end_reduce)(void *, int, void *), (*__kmpc_end_reduce_nowait)(void *, int, void *);
  int (*__kmpc_reduce)(void *, int, int, size_t, void *, void *, void *);
  int (*__kmpc_reduce_nowait)(void *, int, int, size_t, void *, void *, void *);
  void *__kmpc_for_static_init_4, *__kmpc_for_static_init_4u, *__kmpc_for_static_init_8, *__kmpc_for_static_init_8u;
  int (*omp_get_team_num)(void), (*omp_get_num_teams)(void), (*omp_get_thread_num)(void), (*omp_get_num_threads)(void);
  int (*omp_get_max_threads)(void), (*omp_get_thread_limit)(void), (*omp_get_dynamic)(void);
  int (*omp_get_max_active_levels)(void);
} real;

/* ---- Playing. ---- */

struct role {
  int team, teams, thread, threads;
  int inner_threads; /* that a parallel region gets from here */
};

struct region {
  void *body;
  int count; /* of its arguments */
  void **arguments;
  bool is_league;
  struct role role; /* but for the number that differs */
  _Atomic int begun, ended;
  struct region *next;
};

static __thread const struct role *role;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct region *playing;
static unsigned long plays;
static bool is_watched, is_stuck;

static int size_of(const struct region *region) {
  return region->is_league ? region->role.teams : region->role.threads;
}

static void play_role(struct region *region, int number) {
  const struct role *outer = role;
  struct role own = region->role;
  *(region->is_league ? &own.team : &own.thread) = number;
  role = &own;
  call_with_words(region->body, region->count, region->arguments);
  role = outer;
  region->ended++;
}

struct part {
  struct region *region;
  int number;
};

static void *play_part(void *part) {
  struct part own = *(struct part *)part;
  free(part);
  play_role(own.region, own.number);
  return 0;
}

static void start_thread(void *(*body)(void *), void *argument) {
  pthread_t thread;
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, kernel_stack_size());
  int error = pthread_create(&thread, &attributes, body, argument);
  if (error) fail("cannot start a thread of the embedded device", strerror(error));
  pthread_attr_destroy(&attributes);
  pthread_detach(thread);
}

static void give_threads(struct region *region) {
  for (struct part part = {region}; (part.number = region->begun++) < size_of(region);)
    start_thread(play_part, memcpy(malloc(sizeof part), &part, sizeof part));
}

/* A role may wait for a later one, or the region may have grown. Those that are left then get threads after all. */
static void *watch(void *unused) {
  enum { PATIENCE = 20000 };
  for (unsigned long seen = 0, is_needed = true; is_needed;) {
    usleep(PATIENCE);
    pthread_mutex_lock(&lock);
    is_stuck |= playing && plays == seen;
    for (struct region *region = playing; is_stuck && region; region = region->next) give_threads(region);
    is_needed = is_watched = playing || plays != seen, seen = plays;
    pthread_mutex_unlock(&lock);
  }
  return 0;
}

static void play(struct region *region) {
  if (size_of(region) == 1 && role) return play_role(region, 0);
  pthread_mutex_lock(&lock);
  if (!playing) plays++, is_stuck = false;
  region->next = playing, playing = region;
  if (!is_watched) is_watched = true, start_thread(watch, 0);
  if (is_stuck) give_threads(region);
  pthread_mutex_unlock(&lock);
  for (int number; (number = region->begun++) < size_of(region);) play_role(region, number);
  while (region->ended < size_of(region)) usleep(100);
  pthread_mutex_lock(&lock);
  struct region **place = &playing;
  while (*place != region) place = &(*place)->next;
  *place = region->next;
  pthread_mutex_unlock(&lock);
}

static void forget_watcher(void) { is_watched = false, lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER; }
__attribute__((constructor)) static void prepare_for_forks(void) { pthread_atfork(0, 0, forget_watcher); }

/* ---- Which regions are small. ---- */

/* Times are in nanoseconds. A run on real threads includes their waking, so it can only rule a trial out. */
enum { SLOTS = 251, RUNS_BEFORE_A_TRIAL = 64, WORTH_A_TRIAL = 1000000, SMALL = 20000, STRIKES = 3 };

static struct history {
  const void *body;
  int runs, strikes;
} histories[SLOTS];
static bool is_in_real_region, has_own_shape, needs_real_threads;
static long start;

/* Null unless the region is outermost. */
static struct history *begin_outermost(const void *body) {
  if (role || is_in_real_region || needs_real_threads || box->is_sanitized) return 0;
  struct history *history = &histories[(uintptr_t)body % SLOTS];
  if (history->body != body) *history = (struct history){body};
  start = nanoseconds();
  return history;
}

static bool is_small(const struct history *history) {
  return history && history->runs >= RUNS_BEFORE_A_TRIAL && !real.omp_get_dynamic() &&
         real.omp_get_max_active_levels() == 1;
}

static void after_playing(struct history *history) {
  history->strikes = nanoseconds() - start < SMALL ? 0 : history->strikes + 1;
  if (is_stuck || history->strikes == STRIKES) history->runs = is_stuck ? -100000 : -256, history->strikes = 0;
}

#define RUN_FOR_REAL(history, call) \
  do { \
    if (history) is_in_real_region = true; \
    call; \
    if (!history) break; \
    is_in_real_region = false; \
    history->runs += history->runs < RUNS_BEFORE_A_TRIAL && nanoseconds() - start < WORTH_A_TRIAL; \
  } while (0)

static int team_number(void) { return role ? role->team : real.omp_get_team_num(); }
static int team_count(void) { return role ? role->teams : real.omp_get_num_teams(); }
static int thread_number(void) { return role ? role->thread : real.omp_get_thread_num(); }
static int thread_count(void) { return role ? role->threads : real.omp_get_num_threads(); }

static void play_parallel(struct history *history, void *body, int count, void **arguments, int asked) {
  int most = role ? role->inner_threads : real.omp_get_thread_limit();
  int threads = asked ? asked : role ? most : real.omp_get_max_threads();
  if (threads > most) threads = most;
  struct role each = {team_number(), team_count(), 0, threads, threads > 1 ? 1 : most};
  play(&(struct region){body, count, arguments, false, each});
  if (history) after_playing(history);
}

/* ---- GCC. Its teams already run in turn. ---- */

static void parallel(void (*body)(void *), void *data, unsigned threads, unsigned flags) {
  struct history *history = begin_outermost(body);
  if (!role && !is_small(history)) RUN_FOR_REAL(history, real.GOMP_parallel(body, data, threads, flags));
  else play_parallel(history, body, 1, (void *[16]){data}, threads ? threads : real.omp_get_max_threads());
}

/* ---- Clang. ---- */

static void **for_body(void **words) {
  static int unused_number;
  words[1] = words[2] = &unused_number;
  return words + 1;
}

static void fork_call(void *place, int count, void *body, ...) {
  READ_WORDS;
  struct history *history = begin_outermost(body);
  if (role || is_small(history)) play_parallel(history, body, count + 2, for_body(words), 0);
  else RUN_FOR_REAL(history, call_with_words(real.__kmpc_fork_call, count + 3, words));
}

static struct role usual_league;

static void measure_team(void) {
  if (!real.omp_get_team_num() && !real.omp_get_thread_num())
    usual_league = (struct role){0, real.omp_get_num_teams(), 0, 1, real.omp_get_num_threads()};
}
static void measure_league(int *number, int *bound, void *place) { real.__kmpc_fork_call(place, 0, measure_team); }

static void push_num_teams(void *place, int number, int teams, int threads) {
  has_own_shape = true;
  real.__kmpc_push_num_teams(place, number, teams, threads);
}

static void fork_teams(void *place, int count, void *body, ...) {
  READ_WORDS;
  struct history *history = begin_outermost(body);
  if (!has_own_shape && is_small(history)) {
    if (!usual_league.teams) real.__kmpc_fork_teams(place, 1, measure_league, place);
    play(&(struct region){body, count + 2, for_body(words), true, usual_league});
    after_playing(history);
  } else {
    RUN_FOR_REAL(history, call_with_words(real.__kmpc_fork_teams, count + 3, words));
  }
  has_own_shape = false;
}

static struct member member_for(int schedule, int64_t chunk) {
  if (!role) return (struct member){0};
  return is_for_teams(schedule) ? (struct member){role->team, role->teams} : (struct member){role->thread, role->threads};
}
DEFINE_STATIC_INITS

static void static_fini(void *place, int number) {
  if (!role) real.__kmpc_for_static_fini(place, number);
}

static pthread_mutex_t reducing = PTHREAD_MUTEX_INITIALIZER;

/* Where the threads must wait for the result, Clang adds a barrier. */
#define DEFINE_REDUCE(name) \
  static int name(void *place, int number, int count, size_t size, void *data, void *combine, void *key) { \
    enum { COMBINE_NOW = 1 }; \
    if (!role) return real.__kmpc_##name(place, number, count, size, data, combine, key); \
    pthread_mutex_lock(&reducing); \
    return COMBINE_NOW; \
  } \
  static void end_##name(void *place, int number, void *key) { \
    role ? (void)pthread_mutex_unlock(&reducing) : real.__kmpc_end_##name(place, number, key); \
  }
DEFINE_REDUCE(reduce)
DEFINE_REDUCE(reduce_nowait)

#define FIND(name) (real.name = real.name ? real.name : openmp_routine(image->handle, #name))
#define REPLACE(name, replacement) {(FIND(name), #name), replacement}

void shorten_small_regions(const struct loaded_image *image) {
  FIND(omp_get_max_threads), FIND(omp_get_thread_limit), FIND(omp_get_dynamic), FIND(omp_get_max_active_levels);
  const struct redirection routines[] = {
      REPLACE(omp_get_team_num, team_number),
      REPLACE(omp_get_num_teams, team_count),
      REPLACE(omp_get_thread_num, thread_number),
      REPLACE(omp_get_num_threads, thread_count),
      REPLACE(GOMP_parallel, parallel),
      REPLACE(__kmpc_fork_call, fork_call),
      REPLACE(__kmpc_fork_teams, fork_teams),
      REPLACE(__kmpc_push_num_teams, push_num_teams),
      REPLACE(__kmpc_for_static_init_4, static_init_4),
      REPLACE(__kmpc_for_static_init_4u, static_init_4u),
      REPLACE(__kmpc_for_static_init_8, static_init_8),
      REPLACE(__kmpc_for_static_init_8u, static_init_8u),
      REPLACE(__kmpc_for_static_fini, static_fini),
      REPLACE(__kmpc_reduce, reduce),
      REPLACE(__kmpc_end_reduce, end_reduce),
      REPLACE(__kmpc_reduce_nowait, reduce_nowait),
      REPLACE(__kmpc_end_reduce_nowait, end_reduce_nowait),
      /* These do not depend on the team. */
      {"GOMP_teams4"}, {"GOMP_atomic_start"}, {"GOMP_atomic_end"}, {"GOMP_critical_start"}, {"GOMP_critical_end"},
      {"__kmpc_global_thread_num"}, {"omp_get_device_num"}, {"omp_get_num_devices"}, {"omp_get_initial_device"},
      {"omp_is_initial_device"}, {"omp_get_wtime"}, {0},
  };
  /* The starts of the names of routines that depend on the team or on the thread. `fe` is for rounding and its kin. */
  static const char *const telling[] = {"GOMP_", "GOACC_", "__kmpc_", "kmp", "omp", "pthread_", "thrd_", "tss_",
                                        "mtx_", "gettid", "syscall", "fe", "__tls_", "__emutls_", "__cxa_thread_", 0};
  size_t thread_locals = 0;
  dlinfo(image->handle, RTLD_DI_TLS_MODID, &thread_locals);
  /* One image's kernel can call another's function through a pointer, so this holds for all. */
  needs_real_threads |= thread_locals;
  for (const char *const *start = telling; *start; start++)
    needs_real_threads |= calls_others(image->range.start, *start, routines);
  if (!needs_real_threads) redirect(image->range.start, routines);
}
