/* The device's process: how it starts, keeps clear of the program's addresses, and ends. */
#include "device.h"

#include <signal.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/sendfile.h>
#include <sys/syscall.h>

struct mailbox *box;
char *memory;
unsigned char *states, *snapshots;
size_t span;
static int shared_file;

static void *map(void *address, size_t size, int rights, int flags, int descriptor, size_t offset) {
  void *mapped = mmap(address, size, rights, flags | MAP_SHARED | MAP_NORESERVE, descriptor, offset);
  if (mapped == MAP_FAILED || (address && mapped != address))
    fail("cannot map the embedded device's memory", mapped == MAP_FAILED ? strerror(errno) : "its address is taken");
  madvise(mapped, size, MADV_DONTDUMP);
  return mapped;
}

static void *reserve(size_t size) {
  return mmap(0, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
}

/* Linux maps downwards from much the same address in every process. This moves all that is mapped from now on to far
   below the program's mappings, so that no address means something in both. */
static bool leave_host_area(void) {
  const size_t terabyte = 1ul << 40, gap = 4 * terabyte;
  size_t above_host = (char *)box > box->host_area ? (char *)box - box->host_area : 0;
  char *fence = above_host < 32 * terabyte ? reserve(above_host + gap) : MAP_FAILED;
  if (fence == MAP_FAILED) return false;
  /* Small objects would still fit between the libraries. */
  for (size_t size = 1 << 22; size >= 1 << 14; size /= 4)
    for (int tries = 0; tries < 16 && (char *)reserve(size) > fence; tries++) {}
  return true;
}

/* After a fork, the new file takes the place of the old. */
static void map_shared_file(int descriptor) {
  const int open = PROT_READ | PROT_WRITE, replacing = box ? MAP_FIXED : 0;
  box = map(box, MAILBOX_SIZE, open, replacing, descriptor, 0);
  span = box->span;
  memory = map(box->base, span, PROT_NONE, replacing, descriptor, MAILBOX_SIZE);
  mprotect(memory, pool_size(span), open);
  bool has_moved = !replacing && leave_host_area();
  states = map(states, box->has_states ? 2 * span : 1, open, replacing, descriptor, MAILBOX_SIZE + span);
  shared_file = descriptor;
  snapshots = states + span;
  if (has_moved) box->device_area = (char *)states;
}

bool is_untouched(size_t offset) {
  static __thread size_t touched_page = -1;
  size_t page = offset & -getpagesize();
  if (page == touched_page) return false;
  int error = errno;
  off_t data = lseek(shared_file, MAILBOX_SIZE + page, SEEK_DATA);
  bool is_hole = data < 0 ? errno == ENXIO : data > MAILBOX_SIZE + page;
  errno = error;
  if (!is_hole) touched_page = page;
  return is_hole;
}

/* Returns in the parent, once the child is ready or dead. */
static void serve_in_child(int descriptor) {
  int ready[2];
  if (pipe(ready)) return;
  if (fork()) {
    close(ready[1]);
    while (read(ready[0], &(char){0}, 1) < 0 && errno == EINTR) {}
    close(ready[0]);
    return;
  }
  map_shared_file(descriptor);
  pthread_mutex_lock(&box->alive);
  start_kernel_thread(serve);
  box->is_ready = true;
  close(ready[0]), close(ready[1]);
  /* The program's lock lasts as long as its mapping of the file, however it ends or whatever it executes. */
  while (flock(descriptor, LOCK_EX) && errno == EINTR) {}
  _exit(EXIT_SUCCESS);
}

/* Only the pages that have been used. */
static bool copy_memory_to(int descriptor) {
  for (off_t at = MAILBOX_SIZE; (at = lseek(shared_file, at, SEEK_DATA)) >= 0;) {
    off_t end = lseek(shared_file, at, SEEK_HOLE);
    lseek(descriptor, at, SEEK_SET);
    while (at < end)
      if (sendfile(descriptor, shared_file, &at, end - at) <= 0) return false;
  }
  return errno == ENXIO;
}

void fork_device(const char *path) {
  int descriptor = open(path, O_RDWR);
  if (descriptor < 0) return;
  if (copy_memory_to(descriptor)) serve_in_child(descriptor);
  close(descriptor);
}

static void configure_openmp(void) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, kernel_stack_size());
  pthread_setattr_default_np(&attributes);
  char number[32];
  snprintf(number, sizeof number, "%zuB", kernel_stack_size());
  setenv("OMP_STACKSIZE", number, false);
  /* For libomp, which would start one team, and no more than it has processors. */
  snprintf(number, sizeof number, "%d", default_teams());
  setenv("OMP_NUM_TEAMS", number, true);
  setenv("KMP_TEAMS_THREAD_LIMIT", sysconf(_SC_NPROCESSORS_ONLN) < 256 ? "256" : "4096", false);
  setenv("KMP_WARNINGS", "0", false);
  /* Idle threads must soon leave the processors to the program. */
  if (!getenv("OMP_WAIT_POLICY")) setenv("GOMP_SPINCOUNT", "1000", false), setenv("KMP_BLOCKTIME", "1", false);
  setenv("OMP_TARGET_OFFLOAD", "disabled", true);
  unsetenv("OMP_DISPLAY_ENV");
}

/* Linux would grow this thread's stack to meet an access below it, where the program's own stack may lie. */
static void fence_first_stack(void) {
  enum { ROOM = 192 << 10 };
  uintptr_t fence = ((uintptr_t)__builtin_frame_address(0) - ROOM) & -getpagesize();
  mmap((void *)fence, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
}

int main(void) {
  fence_first_stack();
  prctl(PR_SET_NAME, "omppd-device");
#ifdef SYS_close_range
  syscall(SYS_close_range, DEVICE_DESCRIPTOR + 1, ~0u, 0);
#endif
  /* What is sent to the program's whole group is the program's to act on. */
  const int ignored[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2, SIGALRM, SIGPIPE, SIGCHLD};
  for (size_t i = 0; i < sizeof ignored / sizeof *ignored; i++) signal(ignored[i], SIG_IGN);
  configure_openmp();
  catch_signals();
  forward_output_and_exit();
  /* The device is not the program's child, or a program that waits for all of its children would wait for ever. */
  serve_in_child(DEVICE_DESCRIPTOR);
  _exit(EXIT_SUCCESS);
}
