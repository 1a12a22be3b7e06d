/* What the two halves of the plugin need of each other. */
#pragma once
#include "../../../gcc/runtime/tables.h"
#include "../host/core.h"

#ifdef SLOT_nvptx
#define NAME "nvptx"
#define OTHER_NAME "gcn"
#define TYPE OMPPD_NVPTX
#else
#define NAME "gcn"
#define OTHER_NAME "nvptx"
#define TYPE OMPPD_AMDGCN
#endif

/* plugin.c */
void *libgomp_routine(const char *name);
/* For an OpenMP device number: -1 unless it is that of an embedded device. */
int embedded_index(int number);
/* Whether libgomp has this plugin, and all its devices have memory of their own. */
bool is_serving(void);
bool shares_memory(int index);
/* The linked file that holds an address, if it has attached. */
const struct omppd_embedded *module_at(const void *address);

/* constructs.c */
void intercept_constructs(const void *inside);
/* What stands before an item in its block. libgomp copies it even if it has allocated nothing. */
extern char padding[];
/* Whether memory of unknown type must be aligned as on a GPU. */
extern bool aligns_untyped_memory;
void *allocate_for_construct(size_t size);
