/* OpenACC's `declare copyin`, for variables whose initializers run: a device gets the bytes that the host had after them,
   just before the program first uses that device. kernels/start_up.py writes the entries. */
#include <pthread.h>
#include <stddef.h>

#include "tables.h"

struct entry {
  void *variable, *first;
  unsigned long size;
  const _Bool *is_kept; /* false while the unit is still starting */
  _Atomic unsigned long sent; /* a bit for each device */
};
extern OMPPD_HIDDEN struct entry __start_omppd_first_values[], __stop_omppd_first_values[];

int acc_get_device_type(void);
int acc_get_device_num(int type);
void acc_memcpy_to_device(void *to, void *from, size_t size);
void *__real_acc_deviceptr(void *);
void __real_acc_shutdown(int type);

enum { DEVICES_OF_A_TYPE = 32 };
#define EACH(entry) for (struct entry *entry = __start_omppd_first_values; entry < __stop_omppd_first_values; entry++)

static unsigned long first_bit(int type) { return type == OMPPD_NVPTX ? 1 : 1ul << DEVICES_OF_A_TYPE; }

static void send_first_values(void) {
  static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
  int type = acc_get_device_type();
  if (type != OMPPD_NVPTX && type != OMPPD_AMDGCN) return;
  unsigned long bit = first_bit(type) << acc_get_device_num(type) % DEVICES_OF_A_TYPE;
  EACH(entry) {
    if (entry->sent & bit) continue;
    pthread_mutex_lock(&lock);
    void *copy = entry->sent & bit ? 0 : __real_acc_deviceptr(entry->variable);
    if (copy && copy != entry->variable)
      acc_memcpy_to_device(copy, *entry->is_kept ? entry->first : entry->variable, entry->size);
    if (*entry->is_kept) entry->sent |= bit;
    pthread_mutex_unlock(&lock);
  }
}

/* The devices will load their images afresh. */
OMPPD_HIDDEN void __wrap_acc_shutdown(int type) {
  int current = acc_get_device_type();
  __real_acc_shutdown(type);
  unsigned long bits = first_bit(type == OMPPD_NVPTX || type == OMPPD_AMDGCN ? type : current);
  EACH(entry) entry->sent &= ~(bits * ((1ul << DEVICES_OF_A_TYPE) - 1));
}

/* Some take a list of queues to wait for, so more words are passed on than any call has. link/linker.py lists them too. */
#define EIGHT(each, x) each x##0, each x##1, each x##2, each x##3, each x##4, each x##5, each x##6, each x##7
#define WORDS(each) EIGHT(each, a), EIGHT(each, b), EIGHT(each, c), EIGHT(each, d), EIGHT(each, e), EIGHT(each, f)
#define INTERCEPT(routine)                          \
  void __real_##routine(long, ...);                 \
  OMPPD_HIDDEN void __wrap_##routine(WORDS(long)) { \
    send_first_values();                            \
    __real_##routine(WORDS());                      \
  }

INTERCEPT(GOACC_parallel_keyed)
INTERCEPT(GOACC_update)
INTERCEPT(GOACC_data_start)
INTERCEPT(GOACC_enter_data)
INTERCEPT(GOACC_exit_data)
INTERCEPT(acc_update_device)
INTERCEPT(acc_update_device_async)
INTERCEPT(acc_update_self)
INTERCEPT(acc_update_self_async)

OMPPD_HIDDEN void *__wrap_acc_deviceptr(void *variable) {
  send_first_values();
  return __real_acc_deviceptr(variable);
}
