/* A libgomp plugin that stands in front of a GPU's real one. That is its dependency, where `dlsym` finds every entry
   point that is not defined here. When libgomp first counts its devices, the gate asks the driver which GPUs there are,
   and has each module register the images that fit. If a module has none, the GPUs are hidden: they would take the
   program's data while its kernels ran on the host. */
#include "load.h"

#include <pthread.h>

#include "gate.h"
#include "gpu_models.h"
#ifdef SLOT_gcn
#include "several_images.h"
#endif

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct omppd_applicant *applicants;
static enum { UNDECIDED, SHOWN, HIDDEN } verdict;

static int real_count(unsigned requirements) {
  return ((int (*)(unsigned))dlsym(RTLD_NEXT, "GOMP_OFFLOAD_get_num_devices"))(requirements);
}

/* Without `models`, whether one has no image for this maker at all. */
static bool one_lacks_image(const struct models *models) {
  for (struct omppd_applicant *each = applicants; each; each = each->next)
    if (each->needs_image && !(models ? best_isa(each->isas, models) : each->isas[0])) return true;
  return false;
}

static void decide(void) {
  pthread_mutex_lock(&lock);
  if (verdict == UNDECIDED && one_lacks_image(0)) verdict = HIDDEN;
  bool is_open = verdict == UNDECIDED;
  pthread_mutex_unlock(&lock);
  if (!is_open) return;
  /* Outside the lock, since this loads a library, and another thread may be loading a module. */
  struct models models = ask_driver();
  pthread_mutex_lock(&lock);
  if (verdict == UNDECIDED) {
    verdict = one_lacks_image(&models) ? HIDDEN : SHOWN;
    for (struct omppd_applicant *each = applicants; each && verdict == SHOWN; each = each->next) {
      const char *isa = best_isa(each->isas, &models);
      if (isa) each->use(TYPE, isa);
    }
  }
  pthread_mutex_unlock(&lock);
}

OMPPD_VISIBLE int GOMP_OFFLOAD_get_num_devices(unsigned requirements) {
  decide();
  return verdict == SHOWN ? real_count(requirements) : 0;
}

/* The embedded device asks, to learn whether libgomp numbers these GPUs before it. */
OMPPD_VISIBLE bool omppd_is_counted(void) { return verdict != UNDECIDED; }

/* A library that is loaded when the program can already see the GPUs. */
static void admit(struct omppd_applicant *applicant, bool is_late) {
  if (real_count(0) <= 0) return;
  struct models models = ask_driver();
  const char *isa = best_isa(applicant->isas, &models);
  if (!isa && applicant->needs_image)
    fail("a library has no image for the " MAKER " GPU that the program can already see, which would take its data",
         "build it for that GPU, or load it before the program first asks for a device");
  if (!isa) return;
  for (const char *const *own = applicant->isas; *own; own++) applicant->images_in_use += !strcmp(*own, isa);
  int images = 0;
  pthread_mutex_lock(&lock);
  for (struct omppd_applicant *each = applicants; each; each = each->next) images += each->images_in_use;
  pthread_mutex_unlock(&lock);
  if (TYPE == OMPPD_AMDGCN && is_late && images > 1)
    fail("libgomp's plugin holds one image for each AMD GPU, and this library brings another",
         "load the first such library before the program asks for a device, or link the program's kernels with omppd");
  applicant->use(TYPE, isa);
}

OMPPD_VISIBLE void omppd_enrol_1(struct omppd_applicant *applicant, bool is_late) {
  pthread_mutex_lock(&lock);
  applicant->next = applicants;
  applicants = applicant;
  bool is_shown = is_late || verdict == SHOWN;
  pthread_mutex_unlock(&lock);
  if (is_shown) admit(applicant, is_late);
}

OMPPD_VISIBLE void omppd_withdraw_1(struct omppd_applicant *applicant) {
  pthread_mutex_lock(&lock);
  struct omppd_applicant **place = &applicants;
  while (*place != applicant) place = &(*place)->next;
  *place = applicant->next;
  pthread_mutex_unlock(&lock);
}
