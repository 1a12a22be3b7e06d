/* A kernel copies what it maps back to the host, even a constant that the loader has made read-only. Behind a C++
   reference or `this`, only the running program can tell whether an object is one. */
#pragma once
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <link.h>

static int has_read_only(struct dl_phdr_info *module, size_t size, void *address) {
  for (const ElfW(Phdr) *part = module->dlpi_phdr; part < module->dlpi_phdr + module->dlpi_phnum; part++)
    if (part->p_type == PT_GNU_RELRO || (part->p_type == PT_LOAD && !(part->p_flags & PF_W)))
      if ((ElfW(Addr))address - module->dlpi_addr - part->p_vaddr < part->p_memsz) return 1;
  return 0;
}

static int is_read_only(void *address) { return dl_iterate_phdr(has_read_only, address); }
