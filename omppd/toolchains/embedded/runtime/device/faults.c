/* Tells the host where a kernel went wrong. The host knows what the addresses mean, and writes the report. */
#include "device.h"

#include <execinfo.h>
#include <signal.h>
#include <ucontext.h>

/* Present in a program that has AddressSanitizer. */
void __asan_get_shadow_mapping(size_t *scale, size_t *offset) __attribute__((weak));
void __asan_report_error(void *pc, void *bp, void *sp, void *address, int is_write, size_t size) __attribute__((weak));

static void send_fault(struct fault *fault, void *instruction) {
  fault->frame_count = backtrace(fault->frames, MOST_FRAMES);
  /* A return address may belong to the next line. */
  for (int i = 0; i < fault->frame_count; i++)
    if (fault->frames[i] != instruction) fault->frames[i] = (char *)fault->frames[i] - 1;
  if (fault->kind == SIGNAL || fault->kind == BAD_CALL) find_holder(fault);
  if (fault->kind != STALE_READ) fflush_unlocked(stdout);
  begin_message();
  box->fault = *fault;
  send_message(FAULT);
}

void report_fault(struct fault fault) { send_fault(&fault, 0); }

/* To AddressSanitizer, device memory is no heap, so it is told that this byte lies beside a block. */
static void report_to_sanitizer(const struct fault *fault, char *pc, char *sp) {
  enum { BESIDE_A_HEAP_BLOCK = 0xfa };
  size_t scale, offset;
  __asan_get_shadow_mapping(&scale, &offset);
  *(unsigned char *)(((uintptr_t)fault->address >> scale) + offset) = BESIDE_A_HEAP_BLOCK;
  __asan_report_error(pc, 0, sp, fault->address, fault->access == WRITES, 1);
}

static void on_signal(int number, siginfo_t *info, void *context) {
  mcontext_t *machine = &((ucontext_t *)context)->uc_mcontext;
  bool has_address = number == SIGSEGV || number == SIGBUS;
  struct fault fault = {SIGNAL, number, has_address ? info->si_addr : 0};
#if defined __x86_64__
  char **pc = (char **)&machine->gregs[REG_RIP], **sp = (char **)&machine->gregs[REG_RSP];
  if (has_address && info->si_code != SI_KERNEL) fault.access = machine->gregs[REG_ERR] & 2 ? WRITES : READS;
#else
  char **pc = (char **)&machine->pc, **sp = (char **)&machine->sp;
#endif
  if (has_address && fault.address == *pc) {
    /* Go back into the call, from where the stack can be unwound. */
    fault.kind = BAD_CALL;
#if defined __x86_64__
    *pc = *(char **)*sp - 1, *sp += sizeof(void *);
#else
    *pc = (char *)machine->regs[30] - 1;
#endif
  } else if (has_address && fault.address > *sp - 4096 && fault.address < *sp + kernel_stack_size()) {
    fault.kind = STACK_OVERFLOW;
  }
  send_fault(&fault, *pc);
  if (__asan_report_error && (size_t)(fault.address - memory) < span) report_to_sanitizer(&fault, *pc, *sp);
  _exit(EXIT_FAILURE);
}

void catch_signals(void) {
  const int numbers[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGABRT};
  struct sigaction action = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO | SA_ONSTACK};
  for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++) sigaction(numbers[i], &action, 0);
}

void give_signal_stack(void) {
  enum { SIZE = 1 << 18 };
  void *stack = mmap(0, SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = SIZE}, 0);
}
