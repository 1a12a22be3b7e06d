#include "kernels.h"

#include <limits.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "leagues.h"
#include "load.h"

/* Found through the first image, since only images are linked with an OpenMP run time. */
static struct {
  bool (*start_team)(unsigned fewest, unsigned most, unsigned thread_limit, bool is_first); /* libgomp alone */
  int (*get_max_threads)(void), (*get_dynamic)(void), (*get_max_active_levels)(void), (*get_thread_limit)(void);
  void (*set_num_threads)(int), (*set_dynamic)(int), (*set_max_active_levels)(int);
  void (*get_schedule)(int *, int *), (*set_schedule)(int, int);
} omp;

/* libomp alone. Each takes a place in the source, and all but the first the thread's number. */
static struct {
  int (*global_thread_num)(void *);
  void *(*omp_task_alloc)(void *, int, int flags, size_t size, size_t shared_size, void *routine);
  void (*omp_task_begin_if0)(void *, int, void *task), (*omp_task_complete_if0)(void *, int, void *task);
  void (*set_thread_limit)(void *, int, int limit);
} kmpc;

static struct launch running;
static int teams_by_default;
void (*on_next_team)(void);

static void find_routines(void *handle) {
#define FIND(name) omp.name = dlsym(handle, "omp_" #name)
  FIND(get_max_threads), FIND(get_dynamic), FIND(get_max_active_levels), FIND(get_thread_limit), FIND(get_schedule);
  FIND(set_num_threads), FIND(set_dynamic), FIND(set_max_active_levels), FIND(set_schedule);
  if (!dlsym(handle, "__kmpc_fork_call")) omp.start_team = dlsym(handle, "GOMP_teams4");
#define FIND_KMPC(name) kmpc.name = dlsym(handle, "__kmpc_" #name)
  FIND_KMPC(global_thread_num), FIND_KMPC(set_thread_limit);
  FIND_KMPC(omp_task_alloc), FIND_KMPC(omp_task_begin_if0), FIND_KMPC(omp_task_complete_if0);
  teams_by_default = default_teams();
}

int default_teams(void) {
  const char *names[] = {"OMP_NUM_TEAMS_DEV", "OMP_NUM_TEAMS_ALL", "OMP_NUM_TEAMS"};
  for (int i = 0; i < 3; i++)
    if (getenv(names[i]) && atoi(getenv(names[i])) > 0) return atoi(getenv(names[i]));
  return sysconf(_SC_NPROCESSORS_ONLN) < 4 ? 2 : 4;
}

/* libgomp would start one. */
static bool start_team(unsigned fewest, unsigned most, unsigned thread_limit, bool is_first) {
  bool has_started = omp.start_team(fewest ? fewest : teams_by_default, most, thread_limit, is_first);
  if (on_next_team) on_next_team();
  return has_started;
}

static int get_device_num(void) { return running.device; }
static int get_num_devices(void) { return running.device_count; }
static int is_initial_device(void) { return 0; }

struct loaded_image load_image(struct omppd_blob blob) {
  static const struct redirection routines[] = {
      {"GOMP_teams4", start_team},
      {"omp_get_device_num", get_device_num},
      {"omp_get_num_devices", get_num_devices},
      {"omp_get_initial_device", get_num_devices},
      {"omp_is_initial_device", is_initial_device},
      {0},
  };
  struct loaded file = load_from_memory(blob);
  struct link_map *object;
  struct stat status;
  dlinfo(file.handle, RTLD_DI_LINKMAP, &object);
  fstat(file.descriptor, &status);
  redirect(object->l_ld, routines);
  complete_leagues(file.handle, object->l_ld);
  if (!omp.get_max_threads) {
    find_routines(file.handle);
    /* Its threads must outlive the image. */
    Dl_info run_time;
    if (dladdr(omp.get_max_threads, &run_time)) dlopen(run_time.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
  }
  return (struct loaded_image){file.handle,
                               whole_object(object->l_ld),
                               writable_part(object->l_ld),
                               (char *)object->l_addr,
                               dlsym(file.handle, "omppd_hooks"),
                               file.descriptor,
                               status.st_ino};
}

void unload_image(const struct loaded_image *image) {
  dlclose(image->handle);
  /* The program may have closed the descriptor, and its number may now be that of one of its own files. */
  struct stat now;
  if (!fstat(image->descriptor, &now) && now.st_ino == image->inode && !now.st_nlink) close(image->descriptor);
}

/* What a kernel can change, and the next must not inherit. */
struct settings {
  int threads, is_dynamic, levels, thread_limit, schedule, chunk;
};

static struct settings current_settings(void) {
  struct settings now = {omp.get_max_threads(), omp.get_dynamic(), omp.get_max_active_levels(), omp.get_thread_limit()};
  omp.get_schedule(&now.schedule, &now.chunk);
  return now;
}

static void restore(struct settings before) {
  struct settings now = current_settings();
  if (now.threads != before.threads) omp.set_num_threads(before.threads);
  if (now.is_dynamic != before.is_dynamic) omp.set_dynamic(before.is_dynamic);
  if (now.levels != before.levels) omp.set_max_active_levels(before.levels);
  if (now.schedule != before.schedule || now.chunk != before.chunk) omp.set_schedule(before.schedule, before.chunk);
  if (omp.start_team) omp.start_team(1, 1, before.thread_limit == INT_MAX ? UINT_MAX : before.thread_limit, true);
}

/* A function ignores the arguments that it does not take. */
#define WORDS_4(at) (at)[0], (at)[1], (at)[2], (at)[3]
#define WORDS_16(at) WORDS_4(at), WORDS_4(at + 4), WORDS_4(at + 8), WORDS_4(at + 12)
#define WORDS_64(at) WORDS_16(at), WORDS_16(at + 16), WORDS_16(at + 32), WORDS_16(at + 48)
#define WORDS_256(at) WORDS_64(at), WORDS_64(at + 64), WORDS_64(at + 128), WORDS_64(at + 192)

void call_with_words(void (*kernel)(void *, ...), int count, void **words) {
  if (count <= 16) kernel(WORDS_16(words));
  else kernel(WORDS_256(words), WORDS_256(words + 256), WORDS_256(words + 512), WORDS_256(words + 768));
}

/* libomp keeps the limit of a kernel without `teams` in a task around it. */
static void *begin_limited_task(int thread_limit) {
  enum { TIED = 1, TASK_SIZE = 64 };
  int thread = kmpc.global_thread_num(0);
  void *task = kmpc.omp_task_alloc(0, thread, TIED, TASK_SIZE, 0, 0);
  kmpc.omp_task_begin_if0(0, thread, task);
  kmpc.set_thread_limit(0, thread, thread_limit);
  return task;
}

void run_kernel(const struct launch *launch, void **arguments) {
  void *words[MOST_ARGUMENTS];
  memcpy(words, arguments, launch->count * sizeof *words);
  running = *launch;
  struct settings before = {0};
  if (omp.get_max_threads) before = current_settings();
  /* A kernel with `teams` sets its own limit. One without is a league of one team, which this call starts. */
  if (launch->thread_limit > 0 && omp.start_team) omp.start_team(1, 1, launch->thread_limit, true);
  bool needs_task = !omp.start_team && kmpc.set_thread_limit && launch->thread_limit < before.thread_limit;
  void *task = needs_task && launch->thread_limit > 0 ? begin_limited_task(launch->thread_limit) : 0;
  void *pointers[launch->count + 1];
  for (int i = 0; i < launch->count; i++) pointers[i] = &words[i];
  if (launch->passing == ONE_BY_ONE) call_with_words(launch->kernel, launch->count, words);
  else ((void (*)(void **))launch->kernel)(launch->passing == AS_ARRAY ? words : pointers);
  if (task) kmpc.omp_task_complete_if0(0, kmpc.global_thread_num(0), task);
  if (before.threads) restore(before);
}

size_t kernel_stack_size(void) {
  enum { USUAL = 8 << 20, FOR_UNLIMITED = 1 << 30 };
  struct rlimit limit;
  getrlimit(RLIMIT_STACK, &limit);
  size_t size = limit.rlim_cur > FOR_UNLIMITED ? FOR_UNLIMITED : limit.rlim_cur < USUAL ? USUAL : limit.rlim_cur;
  /* A number, and then B, K, M or G. With none it is K. */
  char *unit = getenv("OMP_STACKSIZE");
  size_t asked = unit ? strtoul(unit, &unit, 10) : 0;
  if (asked) asked <<= strpbrk(unit, "Gg") ? 30 : strpbrk(unit, "Mm") ? 20 : strpbrk(unit, "Bb") ? 0 : 10;
  return asked > size ? asked : size;
}

void start_kernel_thread(void *(*body)(void *)) {
  static const char NO_THREAD[] = "a limit (ulimit -u or -v) leaves no room for it and its stack";
  pthread_attr_t attributes;
  pthread_t thread;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, kernel_stack_size());
  pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
  int error = pthread_create(&thread, &attributes, body, 0);
  if (error) fail("cannot start the embedded device's thread", error == EAGAIN ? NO_THREAD : strerror(error));
  pthread_attr_destroy(&attributes);
}
