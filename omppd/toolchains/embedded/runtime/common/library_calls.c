/* Libraries are not instrumented. These routines report what their commonest ones read and write. */
#include <sys/socket.h>
#include <sys/uio.h>

#include "hooks.h"
#include "load.h"
#include "redirect.h"

/* ---- Routines whose reach is known. ---- */

static void *watched_memmove(void *to, const void *from, size_t size) {
  watcher.read_range(from, size);
  watcher.write_range(to, size);
  return memmove(to, from, size);
}

static void *watched_memset(void *to, int value, size_t size) {
  watcher.write_range(to, size);
  return memset(to, value, size);
}

static void *checked_memmove(void *to, const void *from, size_t size, size_t room) {
  return size > room ? __builtin___memmove_chk(to, from, size, room) : watched_memmove(to, from, size);
}

static void *checked_memset(void *to, int value, size_t size, size_t room) {
  return size > room ? __builtin___memset_chk(to, value, size, room) : watched_memset(to, value, size);
}

static void watched_bzero(void *to, size_t size) { watched_memset(to, 0, size); }
static char *watched_strcpy(char *to, const char *from) { return watched_memmove(to, from, strlen(from) + 1); }

static void *watched_calloc(size_t count, size_t size) {
  void *memory = calloc(count, size);
  if (memory) watcher.write_range(memory, count * size);
  return memory;
}

static size_t watched_fread(void *to, size_t size, size_t count, FILE *file) {
  size_t done = fread(to, size, count, file);
  watcher.write_range(to, size * done);
  return done;
}

static size_t watched_fwrite(const void *from, size_t size, size_t count, FILE *file) {
  watcher.read_range(from, size * count);
  return fwrite(from, size, count, file);
}

static ssize_t filled(void *to, size_t size, ssize_t done) {
  if (done > 0) watcher.write_range(to, done < size ? done : size);
  return done;
}

static ssize_t scattered(const struct iovec *parts, size_t count, ssize_t done) {
  for (ssize_t left = done; left > 0 && count--; left -= parts++->iov_len)
    filled(parts->iov_base, parts->iov_len, left);
  return done;
}

static ssize_t watched_read(int file, void *to, size_t size) { return filled(to, size, read(file, to, size)); }
static ssize_t watched_pread(int file, void *to, size_t size, off_t at) {
  return filled(to, size, pread(file, to, size, at));
}
static ssize_t watched_recv(int file, void *to, size_t size, int flags) {
  return filled(to, size, recv(file, to, size, flags));
}
static ssize_t watched_readv(int file, const struct iovec *parts, int count) {
  return scattered(parts, count, readv(file, parts, count));
}
static ssize_t watched_preadv(int file, const struct iovec *parts, int count, off_t at) {
  return scattered(parts, count, preadv(file, parts, count, at));
}
static ssize_t watched_recvmsg(int file, struct msghdr *message, int flags) {
  return scattered(message->msg_iov, message->msg_iovlen, recvmsg(file, message, flags));
}

/* ---- Routines that write somewhere behind one of their arguments. All take only words, and twelve at most. ---- */

#define WRITERS(X) \
  X(__read_chk, 1) X(__pread_chk, 1) X(__pread64_chk, 1) X(__recv_chk, 1) X(recvfrom, 1) X(__recvfrom_chk, 1) \
  X(fread_unlocked, 0) X(__fread_chk, 0) X(fgets, 0) X(__fgets_chk, 0) X(mempcpy, 0) X(bcopy, 1) X(stpcpy, 0) \
  X(strncpy, 0) X(strcat, 0) X(explicit_bzero, 0) X(_ZNSi4readEPcl, 1) X(gzread, 1) X(H5Dread, 5) X(MPI_Recv, 0) \
  X(MPI_Irecv, 0) X(MPI_Sendrecv, 5) X(MPI_Bcast, 0) X(MPI_Reduce, 1) X(MPI_Allreduce, 1) X(MPI_Scatter, 3) \
  X(MPI_Scatterv, 4) X(MPI_Gather, 3) X(MPI_Gatherv, 3) X(MPI_Allgather, 3) X(MPI_Allgatherv, 3) X(MPI_Alltoall, 3) \
  X(MPI_Alltoallv, 4) X(MPI_Get, 0) X(MPI_Unpack, 3) X(MPI_File_read, 1) X(MPI_File_read_all, 1) \
  X(MPI_File_read_at, 2) X(MPI_File_read_at_all, 2)

#define WORDS(type) type a, type b, type c, type d, type e, type f, type g, type h, type i, type j, type k, type l
#define DEFINE_WRITER(name, position) \
  static void *(*real_##name)(WORDS(void *)); \
  static void *watched_##name(WORDS(void *)) { \
    watcher.may_write((void *[]){WORDS()}[position]); \
    return real_##name(WORDS()); \
  }
WRITERS(DEFINE_WRITER)

/* Not in a program that has taken its address, for that leads back through the slot that is being changed. */
static void *outer_routine(const char *name, const void *inside) {
  void *routine = dlsym(RTLD_DEFAULT, name);
  return is_within(whole_object(inside), routine) ? 0 : routine;
}

#define REDIRECTION(name, position) \
  {#name, real_##name || (real_##name = outer_routine(#name, inside)) ? watched_##name : 0},

void watch_object(struct omppd_hooks *hooks, const void *inside) {
  static const struct redirection routines[] = {
      {"memcpy", watched_memmove},       {"memmove", watched_memmove},       {"memset", watched_memset},
      {"__memcpy_chk", checked_memmove}, {"__memmove_chk", checked_memmove}, {"__memset_chk", checked_memset},
      {"bzero", watched_bzero},          {"strcpy", watched_strcpy},         {"calloc", watched_calloc},
      {"fread", watched_fread},          {"fwrite", watched_fwrite},         {"read", watched_read},
      {"pread", watched_pread},          {"pread64", watched_pread},         {"recv", watched_recv},
      {"readv", watched_readv},          {"preadv", watched_preadv},         {"preadv64", watched_preadv},
      {"recvmsg", watched_recvmsg},      {0},
  };
  *hooks = watcher;
  redirect(inside, routines);
  if (watcher.may_write) redirect(inside, (struct redirection[]){WRITERS(REDIRECTION){0}});
}
