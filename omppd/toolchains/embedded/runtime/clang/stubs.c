/* libomptarget calls a kernel at the address that it has looked up. So it is given a stub, which comes here.

   A page of stubs is all alike: each jumps through the pair of words that lies one page behind it, and passes the first
   of them in place of an argument that the kernel does not use. */
#include "clang.h"

#include <stdarg.h>

struct stub_data {
  void *kernel, *routine;
};

#ifdef ARGUMENTS_IN_AN_ARRAY
enum { REPLACED = 1 };

static void call_kernel(void ***pointers, void *kernel) {
  if (!current_construct) fail("cannot run a kernel on the embedded device", "its library was not linked by omppd");
  void *arguments[parameter_count + 1];
  for (int i = 0; i <= parameter_count; i++) arguments[i] = i < parameter_count ? *pointers[i] : 0;
  launch_kernel((struct launch){kernel, parameter_count + 1, AS_POINTERS}, arguments, arguments);
}
#else
enum { REPLACED = 0 }; /* the first argument is for GPUs alone */

/* If the construct is in a file that has not attached, the count is not known. Further words do no harm. */
static int argument_count(void) { return current_construct ? 1 + parameter_count : 256; }

static void call_kernel(void *kernel, ...) {
  void *arguments[argument_count()];
  va_list list;
  va_start(list, kernel);
  for (int i = 0; i < argument_count(); i++) arguments[i] = i ? va_arg(list, void *) : 0;
  va_end(list);
  launch_kernel((struct launch){kernel, argument_count()}, arguments, arguments + 1);
}
#endif

static void write_stub(char *stub, uint32_t page_size) {
#if defined __x86_64__
  struct __attribute__((packed)) {
    uint8_t load[3];
    uint32_t to_kernel;
    uint8_t jump[2];
    uint32_t to_routine;
  } code = {
      {0x48, 0x8b, REPLACED ? 0x35 : 0x3d},
      page_size - 7, /* mov kernel(%rip), %rsi or %rdi */
      {0xff, 0x25},
      page_size + 8 - 13, /* jmp *routine(%rip) */
  };
#else
  uint32_t code[] = {
      0x58000000 | page_size / 4 << 5 | REPLACED, /* ldr x1 or x0, kernel */
      0x58000010 | (page_size + 4) / 4 << 5,      /* ldr x16, routine */
      0xd61f0200,                                 /* br x16 */
  };
#endif
  memcpy(stub, &code, sizeof code);
}

static char *new_page_of_stubs(size_t page_size) {
  char *page = mmap(0, 2 * page_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  for (size_t at = 0; page != MAP_FAILED && at < page_size; at += sizeof(struct stub_data))
    write_stub(page + at, page_size);
  if (page == MAP_FAILED || mprotect(page, page_size, PROT_READ | PROT_EXEC))
    fail("cannot start the embedded device", strerror(errno));
  __builtin___clear_cache(page, page + page_size);
  return page;
}

void *stub_for(void *kernel) {
  static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
  static char *next;
  size_t page_size = getpagesize();
  pthread_mutex_lock(&lock);
  char *stub = (uintptr_t)next % page_size ? next : new_page_of_stubs(page_size);
  next = stub + sizeof(struct stub_data);
  pthread_mutex_unlock(&lock);
  *(struct stub_data *)(stub + page_size) = (struct stub_data){kernel, call_kernel};
  return stub;
}
