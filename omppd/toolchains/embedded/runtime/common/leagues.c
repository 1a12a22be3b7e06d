/* libomp runs all of a league at once, and cuts down one that has too many threads. So such a league gets one real
   team, which does the work of each in turn, as under libgomp. */
#include "leagues.h"

#include "load.h"

static struct {
  void (*__kmpc_push_num_teams)(void *, int, int, int), (*__kmpc_fork_teams)(void *, ...);
  void *__kmpc_for_static_init_4, *__kmpc_for_static_init_4u, *__kmpc_for_static_init_8, *__kmpc_for_static_init_8u;
  int (*omp_get_team_num)(void), (*omp_get_num_teams)(void), (*omp_get_max_threads)(void);
  int (*omp_get_thread_num)(void), (*omp_get_num_threads)(void);
} real;

static long most_threads;
/* It has a count only during such a league. */
static struct member team;

static int team_number(void) { return team.count ? team.number : real.omp_get_team_num(); }
static int team_count(void) { return team.count ? team.count : real.omp_get_num_teams(); }

static void push_num_teams(void *place, int number, int teams, int thread_limit) {
  long threads = thread_limit > 0 ? thread_limit : 1;
  if (threads > real.omp_get_max_threads()) threads = real.omp_get_max_threads();
  if (teams * threads > most_threads) team.count = teams, teams = 1;
  real.__kmpc_push_num_teams(place, number, teams, thread_limit);
}

static void run_teams_in_turn(int *number, int *bound, void **words) {
  int count = (long)words[1];
  void *body = words[2];
  words[1] = number, words[2] = bound;
  for (; team.number < team.count; team.number++) call_with_words(body, count + 2, words + 1);
}

static void fork_teams(void *place, int count, void *body, ...) {
  READ_WORDS;
  if (!team.count) return call_with_words(real.__kmpc_fork_teams, count + 3, words);
  real.__kmpc_fork_teams(place, 1, run_teams_in_turn, words);
  team = (struct member){0};
}

/* ---- Loops. ---- */

enum { CHUNKS = 33, BLOCKS = 34, SIMD_BLOCKS = 45, DISTRIBUTE = 58 /* is added to the first two */, KIND = 0xff };

bool is_for_teams(int schedule) { return (schedule & KIND) - DISTRIBUTE >= CHUNKS; }

/* For `distribute parallel for schedule(static, 1)`, Clang's code runs one iteration of each chunk that it is given.
   libomp makes longer ones for a lone thread and for `simd:`, and so most iterations would be skipped. */
static bool is_one_by_one(int schedule, int64_t chunk) {
  return chunk == 1 && ((schedule & KIND) == CHUNKS || (schedule & KIND) == SIMD_BLOCKS);
}

struct share share_of(struct member member, int schedule, uint64_t trips, uint64_t chunk) {
  uint64_t own = member.number, all = member.count;
  int kind = (schedule & KIND) - (is_for_teams(schedule) ? DISTRIBUTE : 0);
  if (is_one_by_one(schedule, chunk)) kind = CHUNKS;
  else if (all == 1) kind = BLOCKS;
  if (kind == BLOCKS) {
    uint64_t each = trips / all, more = trips % all;
    return (struct share){own * each + (own < more ? own : more), each + (own < more), trips,
                          own == (each ? all : more) - 1};
  }
  if (kind == SIMD_BLOCKS) chunk = ((trips + all - 1) / all + chunk - 1) & -chunk;
  if (chunk > trips) chunk = trips;
  /* The start of a chunk that is far beyond the end may not fit in the loop's type. */
  uint64_t chunks = (trips - 1) / chunk + 1;
  if (own >= chunks) return (struct share){trips, 0, trips};
  return (struct share){own * chunk, chunk, (all < chunks ? all : chunks) * chunk, own == (chunks - 1) % all};
}

static struct member member_for(int schedule, int64_t chunk) {
  if (is_one_by_one(schedule, chunk)) return (struct member){real.omp_get_thread_num(), real.omp_get_num_threads()};
  return is_for_teams(schedule) ? team : (struct member){0};
}
DEFINE_STATIC_INITS

/* ---- Standing in. ---- */

#define EACH_ROUTINE(X) \
  X(omp_get_team_num, team_number) X(omp_get_num_teams, team_count) X(__kmpc_push_num_teams, push_num_teams) \
  X(__kmpc_fork_teams, fork_teams) X(__kmpc_for_static_init_4, static_init_4) \
  X(__kmpc_for_static_init_4u, static_init_4u) X(__kmpc_for_static_init_8, static_init_8) \
  X(__kmpc_for_static_init_8u, static_init_8u)
#define REDIRECTION(name, replacement) {#name, replacement},
static const struct redirection routines[] = {EACH_ROUTINE(REDIRECTION){0}};

void complete_leagues(void *handle, const void *inside) {
  if (!most_threads) {
    if (!dlsym(handle, "__kmpc_fork_teams")) return;
#define FIND(name, ...) real.name = dlsym(handle, #name);
    EACH_ROUTINE(FIND) FIND(omp_get_max_threads) FIND(omp_get_thread_num) FIND(omp_get_num_threads)
    const char *limit = getenv("KMP_TEAMS_THREAD_LIMIT");
    most_threads = limit && atoi(limit) > 0 ? atoi(limit) : sysconf(_SC_NPROCESSORS_ONLN);
  }
  redirect(inside, routines);
}

void *openmp_routine(void *handle, const char *name) {
  for (const struct redirection *each = routines; most_threads && each->name; each++)
    if (!strcmp(each->name, name)) return each->replacement;
  return dlsym(handle, name);
}
