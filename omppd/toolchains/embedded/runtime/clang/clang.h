/* What the parts for Clang need of each other. */
#pragma once
#include "../host/core.h"

/* cpu_plugin.c */
/* False if libomptarget's CPU device must stay as it is. */
bool take_over_cpu_device(void *libomptarget, bool shares_memory);
/* Set while this thread is in a routine whose memory the host may use too. */
extern __thread bool wants_host_access;
/* Whether this thread has allocated a block that has no label yet. */
extern __thread bool has_new_blocks;

/* constructs.c */
void intercept_constructs(void *libomptarget, const void *inside);
/* `parameters` are those of the arguments that the program's own launch fills. */
void launch_kernel(struct launch, void **arguments, void **parameters);

/* Of the kernel that this thread is launching. */
extern __thread int parameter_count;

/* stubs.c */
void *stub_for(void *kernel);

/* entries.c */
/* The host's `declare target` variable of this name, if it is known. */
struct range host_variable(const char *name);
