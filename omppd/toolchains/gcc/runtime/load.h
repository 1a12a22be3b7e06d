/* Loading a shared object from memory, so that a program needs no file beside it. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tables.h"

/* libgomp may hold a lock that its exit handler would wait for. */
static void fail(const char *what, const char *why) {
  fprintf(stderr, "omppd: %s: %s\n", what, why);
  fflush(0);
  _exit(EXIT_FAILURE);
}

struct loaded { void *handle; int descriptor; };

/* The descriptor stays open for debuggers and sanitizers, which read an object by its path. */
static struct loaded load_from_memory(struct omppd_blob blob) {
  int descriptor = memfd_create("omppd", MFD_CLOEXEC);
  if (descriptor < 0) fail("cannot copy a device to memory", strerror(errno));
  for (const char *next = blob.start; next < blob.end;) {
    ssize_t written = write(descriptor, next, blob.end - next);
    if (written < 0 && errno != EINTR) fail("cannot copy a device to memory", strerror(errno));
    if (written > 0) next += written;
  }
  /* A debugger would take /proc/self for its own. */
  char process[16] = "";
  if (readlink("/proc/self", process, sizeof process - 1) < 0) fail("cannot load a device", "/proc is not mounted");
  /* The loader knows objects by path. If the program has closed an earlier one's descriptor, its number is used up. */
  char path[64];
  for (;;) {
    snprintf(path, sizeof path, "/proc/%s/fd/%d", process, descriptor);
    void *earlier = dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
    if (!earlier) break;
    dlclose(earlier);
    int next = fcntl(descriptor, F_DUPFD_CLOEXEC, descriptor + 1);
    close(descriptor);
    descriptor = next;
  }
  void *handle = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  if (!handle) fail("cannot load a device", dlerror());
  return (struct loaded){handle, descriptor};
}
