/* The device's process, as the program sees it: starting it, asking it for things, forking it and ending it. */
#include "internal.h"

#include <signal.h>
#include <spawn.h>
#include <sys/file.h>
#include <sys/personality.h>
#include <sys/resource.h>
#include <sys/sysinfo.h>
#include <sys/wait.h>
#include <ucontext.h>

struct mailbox *box;
char *base, *alias;
unsigned char *states, *snapshots;
size_t span;

static const char CANNOT_START[] = "cannot start the embedded device";
static pthread_mutex_t request_lock = PTHREAD_MUTEX_INITIALIZER;
static struct omppd_blob program;
static int span_count = SPANS;
static const char *binding_limit;
static bool has_ended;
static struct sigaction earlier_action;

/* A copy, since its linked file may be unloaded. An image with a sanitizer runs only in a program that has it too. */
void offer_program(const struct omppd_module *module) {
  if (box && is_sanitized && !box->has_states) fail("cannot load a library that has --omppd-sanitize", binding_limit);
  if (box || (program.start && !module->has_sanitizer)) return;
  size_t size = module->program.end - module->program.start;
  char *copy = memcpy(realloc((char *)program.start, size), module->program.start, size);
  program = (struct omppd_blob){copy, copy + size};
}

/* ---- The shared file. ---- */

static size_t file_size(void) { return MAILBOX_SIZE + span_count * span; }

/* Under a limit, a program without --omppd-sanitize gets no room for that. */
static size_t affordable_span(void) {
  enum { STEP = 1 << 20 };
  struct sysinfo machine;
  struct rlimit addresses, file;
  sysinfo(&machine), getrlimit(RLIMIT_AS, &addresses), getrlimit(RLIMIT_FSIZE, &file);
  size_t size = 1ul << 35;
  while (size < 4 * (machine.totalram + machine.totalswap) * machine.mem_unit) size *= 2;
  if (16 * size <= addresses.rlim_cur && (SPANS + 1) * size <= file.rlim_cur) return size;
  span_count = is_sanitized ? SPANS : 1;
  size_t by_file = (file.rlim_cur > MAILBOX_SIZE ? file.rlim_cur - MAILBOX_SIZE : 0) / span_count;
  size_t by_addresses = addresses.rlim_cur / (is_sanitized ? 16 : 4);
  size_t allowed = (by_file < by_addresses ? by_file : by_addresses) / STEP * STEP;
  binding_limit = by_file < by_addresses ? FILE_LIMIT : "the limit on address space (ulimit -v) is too low";
  if (!allowed) fail(CANNOT_START, binding_limit);
  return allowed < size ? allowed : size;
}

void explain_lack_of_memory(size_t wanted) {
  static _Atomic int times;
  if (binding_limit && !times++)
    fprintf(stderr, "omppd: note: the embedded device, with %zu MiB, has no room for %zu bytes: %s\n", span >> 20,
            wanted, binding_limit);
}

/* The lock is what the device waits on, to learn that the program is gone. */
static int new_shared_file(void) {
  int descriptor = memfd_create("omppd-memory", MFD_CLOEXEC);
  if (descriptor < 0 || (!ftruncate(descriptor, file_size()) && !flock(descriptor, LOCK_EX))) return descriptor;
  close(descriptor);
  return -1;
}

static void *map(void *address, size_t size, int rights, int flags, int descriptor, size_t offset) {
  void *mapped = mmap(address, size, rights, flags | MAP_SHARED | MAP_NORESERVE, descriptor, offset);
  if (mapped == MAP_FAILED) return 0;
  madvise(mapped, size, MADV_DONTDUMP);
  return mapped;
}

static void prepare_mailbox(struct mailbox *mailbox) {
  pthread_mutexattr_t attributes;
  pthread_mutexattr_init(&attributes);
  pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
  pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
  pthread_mutex_init(&mailbox->alive, &attributes);
  mailbox->base = base, mailbox->span = span, mailbox->has_states = span_count == SPANS,
  mailbox->host_area = (char *)mailbox;
}

/* ---- The host's own mistakes. ---- */

static void on_host_fault(int number, siginfo_t *info, void *context) {
  mcontext_t *machine = &((ucontext_t *)context)->uc_mcontext;
  if (info->si_code > 0 && (is_in_memory(info->si_addr) || is_in_device_area(info->si_addr))) {
#if defined __x86_64__
    report_host_access(info->si_addr, machine->gregs[REG_ERR] & 2, (void *)machine->gregs[REG_RIP]);
#else
    report_host_access(info->si_addr, false, (void *)machine->pc);
#endif
  }
  if (earlier_action.sa_handler == SIG_DFL || earlier_action.sa_handler == SIG_IGN) {
    /* A fault happens again on return. */
    sigaction(number, &earlier_action, 0);
    if (info->si_code <= 0) raise(number);
  } else if (earlier_action.sa_flags & SA_SIGINFO) {
    earlier_action.sa_sigaction(number, info, context);
  } else {
    earlier_action.sa_handler(number);
  }
}

/* ---- Requests. ---- */

static bool is_alive(void) { return pthread_mutex_trylock(&box->alive) == EBUSY; }

static void await_device(void) {
  while (!await_turn(&box->turns, HOST))
    if (!is_alive()) fail("the embedded device's process has ended", "it was killed, or a sanitizer stopped it");
}

static void exchange(enum message message) {
  for (;; message = CONTINUE) {
    box->message = message;
    pass_turn(&box->turns, DEVICE);
    await_device();
    if (box->message == DONE) return;
    if (box->message == OUTPUT) fwrite(box->text, 1, box->size, stdout);
    if (box->message == FAULT && (box->fault.kind != STALE_READ || confirm_stale_read(&box->fault))) {
      report_fault(&box->fault);
      if (box->fault.kind != SIGNAL) stop_program();
      int number = box->fault.signal;
      /* It ends, after a sanitizer has had its say. Its other threads may fault meanwhile, and are not answered. */
      pass_turn(&box->turns, DEVICE);
      pthread_mutex_lock(&box->alive);
      if (number != SIGSEGV && number != SIGBUS) fflush(0), raise(number);
      stop_program();
    }
    if (box->message == EXIT) {
      has_ended = true;
      end_request();
      exit(box->size);
    }
  }
}

void begin_request(void) {
  start_process();
  pthread_mutex_lock(&request_lock);
}

bool try_to_begin_request(void) { return !pthread_mutex_trylock(&request_lock); }
void end_request(void) { pthread_mutex_unlock(&request_lock); }

void request(enum message message) {
  if (has_ended && message != UNLOAD && message != PROTECT)
    fail("cannot use the embedded device", "a kernel has called exit, or the device could not be copied for a fork");
  for (bool has_more = !has_ended; has_more;) {
    lock_memory();
    has_more = take_changes();
    unlock_memory();
    box->is_sanitized = is_sanitized;
    exchange(has_more ? PROTECT : message);
  }
}

/* ---- fork. The child gets a copy of the device, as it does of all else. ---- */

static int child_file = -1;

static void before_fork(void) {
  pthread_mutex_lock(&request_lock);
  lock_memory();
  child_file = has_ended ? -1 : new_shared_file();
  struct mailbox *copy = child_file < 0 ? 0 : map(0, MAILBOX_SIZE, PROT_READ | PROT_WRITE, 0, child_file, 0);
  if (!copy) return;
  prepare_mailbox(copy);
  copy->device_area = box->device_area;
  memcpy(copy->variables, box->variables, (copy->variable_count = box->variable_count) * sizeof *box->variables);
  munmap(copy, MAILBOX_SIZE);
  path_of_descriptor(box->text, child_file);
  exchange(FORK);
}

static void after_fork(void) {
  if (child_file >= 0) close(child_file);
  unlock_memory();
  pthread_mutex_unlock(&request_lock);
}

static void after_fork_in_child(void) {
  /* Even if there is no copy, the child must let go of its parent's device. */
  int flags = child_file < 0 ? MAP_FIXED | MAP_ANONYMOUS : MAP_FIXED;
  map(box, file_size(), PROT_READ | PROT_WRITE, flags, child_file, 0);
  map(base, span, PROT_NONE, flags, child_file, child_file < 0 ? 0 : MAILBOX_SIZE);
  has_ended = !box->is_ready;
  open_blocks_again();
  after_fork();
}

/* ---- Starting and ending. ---- */

static int add_folder(struct dl_phdr_info *object, size_t size, void *list) {
  const char *name = object->dlpi_name, *slash = strrchr(name, '/');
  if (slash && strncmp(name, "/proc/", 6)) fprintf(list, "%.*s:", (int)(slash - name), name);
  return 0;
}

/* The device finds the same libraries as the program, whose own search path it lacks. */
static char *library_path(void) {
  char *text;
  size_t size;
  FILE *list = open_memstream(&text, &size);
  fputs("LD_LIBRARY_PATH=", list);
  dl_iterate_phdr(add_folder, list);
  const char *given = getenv("LD_LIBRARY_PATH");
  fputs(given && *given ? given : "/usr/lib", list);
  fclose(list);
  return text;
}

static void spawn(int shared_file) {
  size_t count = 0;
  while (environ && environ[count]) count++;
  char **variables = calloc(count + 2, sizeof *variables), **next = variables;
  *next++ = library_path();
  for (size_t i = 0; i < count; i++)
    if (strncmp(environ[i], "LD_LIBRARY_PATH=", 16)) *next++ = environ[i];

  /* The device opens the file anew, so that it does not share the program's lock. */
  char program_path[PATH_SIZE], memory_path[PATH_SIZE];
  int written = file_in_memory(program), program_file = fcntl(written, F_DUPFD_CLOEXEC, DEVICE_DESCRIPTOR + 1);
  int memory_file = fcntl(shared_file, F_DUPFD_CLOEXEC, DEVICE_DESCRIPTOR + 1);
  close(written);
  snprintf(program_path, sizeof program_path, "/proc/self/fd/%d", program_file);
  snprintf(memory_path, sizeof memory_path, "/proc/self/fd/%d", memory_file);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, DEVICE_DESCRIPTOR, memory_path, O_RDWR, 0);
  posix_spawnattr_t attributes;
  sigset_t none;
  posix_spawnattr_init(&attributes), sigemptyset(&none);
  posix_spawnattr_setsigmask(&attributes, &none), posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);

  /* Debuggers turn address randomisation off, and the two processes' stacks and heaps would then coincide. */
  int persona = personality(0xffffffff);
  if (persona & ADDR_NO_RANDOMIZE) personality(persona & ~ADDR_NO_RANDOMIZE);
  pid_t child;
  int error = posix_spawn(&child, program_path, &actions, &attributes, (char *[]){"omppd-device", 0}, variables);
  if (persona & ADDR_NO_RANDOMIZE) personality(persona);
  if (error) fail(CANNOT_START, strerror(error));
  while (waitpid(child, 0, 0) < 0 && errno == EINTR) {}
  if (!box->is_ready) fail(CANNOT_START, binding_limit ? binding_limit : "its process ended at once");

  posix_spawn_file_actions_destroy(&actions);
  close(program_file), close(memory_file);
  free(variables[0]), free(variables);
}

/* Huge pages need addresses in step with the file's offsets. The mailbox, which is as large as one, must still lie among
   the host's mappings: that is how the device knows where they are. */
static void *aligned_room(size_t size) {
  char *room = mmap(0, size + MAILBOX_SIZE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (room == MAP_FAILED) return 0;
  munmap(room, size + MAILBOX_SIZE);
  return room + -(uintptr_t)room % MAILBOX_SIZE;
}

static void start(void) {
  /* Far from where Linux puts anything by itself, and from the sanitizers' ranges. */
  void *const preferred_base = (void *)0x200000000000;
  span = affordable_span();
  int descriptor = new_shared_file();
  if (descriptor < 0 || !(base = map(preferred_base, span, PROT_NONE, 0, descriptor, MAILBOX_SIZE)) ||
      !(box = map(aligned_room(file_size()), file_size(), PROT_READ | PROT_WRITE, 0, descriptor, 0)))
    fail(CANNOT_START, binding_limit ? binding_limit : strerror(errno));
  alias = (char *)box + MAILBOX_SIZE;
  states = (unsigned char *)alias + span, snapshots = states + span;
  prepare_mailbox(box);
  spawn(descriptor);
  close(descriptor);
  struct sigaction action = {.sa_sigaction = on_host_fault, .sa_flags = SA_SIGINFO | SA_ONSTACK};
  sigaction(SIGSEGV, &action, &earlier_action);
  pthread_atfork(before_fork, after_fork, after_fork_in_child);
}

void start_process(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, start);
}

static void quit(int status, void *unused) {
  if (has_ended || !try_to_begin_request()) return;
  has_ended = true;
  box->message = QUIT;
  pass_turn(&box->turns, DEVICE);
  pthread_mutex_lock(&box->alive);
  end_request();
}

/* A handler that is added now runs after every destructor, any of which may still launch a kernel. */
__attribute__((destructor)) static void quit_at_the_very_end(void) {
  if (box) on_exit(quit, 0);
}
