/* Loading a shared object from memory, so that a program needs no file beside it. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tables.h"

static void fail(const char *what, const char *why) {
  fprintf(stderr, "omppd: %s: %s\n", what, why);
  exit(EXIT_FAILURE);
}

/* The descriptor stays open: the loader knows objects by path, and the number is in it. */
static void *load_from_memory(struct omppd_blob blob) {
  int descriptor = memfd_create("omppd", MFD_CLOEXEC);
  for (const char *next = blob.start; next < blob.end;) {
    ssize_t written = write(descriptor, next, blob.end - next);
    if (written < 0 && errno != EINTR) fail("cannot copy a device to memory", strerror(errno));
    if (written > 0) next += written;
  }
  char path[64];
  snprintf(path, sizeof path, "/proc/self/fd/%d", descriptor);
  void *handle = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  if (!handle) fail("cannot load a device (is /proc mounted?)", dlerror());
  return handle;
}
