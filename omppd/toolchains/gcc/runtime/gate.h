/* What a module, that is a program or a shared library, tells the gate of one maker's GPUs.
   Modules from several releases of omppd may share a gate, so a change here needs a new name for omppd_enrol_1. */
#include <stdbool.h>

struct omppd_applicant {
  struct omppd_applicant *next;
  const char *const *isas; /* of its images for this maker, up to a null one */
  bool needs_image;        /* whether its kernels would miss data that a GPU held, if they ran on the host */
  void (*use)(int type, const char *isa); /* registers the images for that ISA with libgomp */
  int images_in_use;
};

/* `is_late` says that libgomp had opened the real plugin before the gate was there. */
typedef void omppd_enroller(struct omppd_applicant *, bool is_late);
typedef void omppd_withdrawer(struct omppd_applicant *);
