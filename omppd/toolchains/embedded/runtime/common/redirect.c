#include "redirect.h"

#include <stdint.h>

#include "load.h"

struct object {
  const void *inside;
  char *bias;
  struct range whole, writable, relocated;
  const Elf64_Dyn *dynamic;
};

static int read_segments(struct dl_phdr_info *info, size_t size, void *result) {
  struct object object = {((struct object *)result)->inside, (char *)info->dlpi_addr};
  for (const Elf64_Phdr *segment = info->dlpi_phdr; segment < info->dlpi_phdr + info->dlpi_phnum; segment++) {
    char *start = (char *)(info->dlpi_addr + segment->p_vaddr);
    struct range range = {start, start + segment->p_memsz};
    if (segment->p_type == PT_DYNAMIC) object.dynamic = (const Elf64_Dyn *)start;
    if (segment->p_type == PT_GNU_RELRO) object.relocated = range;
    if (segment->p_type != PT_LOAD) continue;
    object.whole = (struct range){object.whole.end ? object.whole.start : start, range.end};
    if (segment->p_flags & PF_W) object.writable = range;
  }
  if (!is_within(object.whole, object.inside)) return 0;
  *(struct object *)result = object;
  return 1;
}

static struct object object_at(const void *inside) {
  struct object object = {inside};
  dl_iterate_phdr(read_segments, &object);
  return object;
}

struct range whole_object(const void *inside) { return object_at(inside).whole; }
struct range writable_part(const void *inside) { return object_at(inside).writable; }
struct range relocated_part(const void *inside) { return object_at(inside).relocated; }

static uintptr_t dynamic_value(const struct object *object, int tag) {
  for (const Elf64_Dyn *entry = object->dynamic; entry && entry->d_tag != DT_NULL; entry++)
    if (entry->d_tag == tag) return entry->d_un.d_val;
  return 0;
}

/* The loader relocates the dynamic section only if that is writable. */
static void *dynamic_table(const struct object *object, int tag) {
  uintptr_t value = dynamic_value(object, tag);
  return is_within(object->whole, (void *)value) ? (void *)value : object->bias + value;
}

static bool fills_slot(const Elf64_Rela *relocation) {
#if defined __x86_64__
  enum { FOR_DATA = R_X86_64_GLOB_DAT, FOR_CALLS = R_X86_64_JUMP_SLOT };
#elif defined __aarch64__
  enum { FOR_DATA = R_AARCH64_GLOB_DAT, FOR_CALLS = R_AARCH64_JUMP_SLOT };
#else
#error "the embedded device runs on x86-64 and AArch64 only"
#endif
  return ELF64_R_TYPE(relocation->r_info) == FOR_DATA || ELF64_R_TYPE(relocation->r_info) == FOR_CALLS;
}

static void overwrite(const struct object *object, void **slot, void *value) {
  uintptr_t page_size = getpagesize();
  char *page = (char *)((uintptr_t)slot & -page_size);
  bool is_read_only = is_within(object->relocated, slot) && page + page_size <= object->relocated.end;
  if (is_read_only && mprotect(page, page_size, PROT_READ | PROT_WRITE))
    fail("cannot start the embedded device", strerror(errno));
  *slot = value;
  if (is_read_only) mprotect(page, page_size, PROT_READ);
}

static const struct {
  int start, size;
} tables[] = {{DT_JMPREL, DT_PLTRELSZ}, {DT_RELA, DT_RELASZ}};

int redirect(const void *inside, const struct redirection *routines) {
  struct object object = object_at(inside);
  const Elf64_Sym *symbols = dynamic_table(&object, DT_SYMTAB);
  const char *names = dynamic_table(&object, DT_STRTAB);
  unsigned long found = 0;
  for (int table = 0; table < 2; table++) {
    const Elf64_Rela *relocation = dynamic_table(&object, tables[table].start);
    for (size_t left = dynamic_value(&object, tables[table].size) / sizeof *relocation; left--; relocation++) {
      const Elf64_Sym *symbol = &symbols[ELF64_R_SYM(relocation->r_info)];
      if (!fills_slot(relocation) || symbol->st_shndx != SHN_UNDEF) continue;
      for (int i = 0; routines[i].name; i++) {
        if (strcmp(routines[i].name, names + symbol->st_name)) continue;
        if (routines[i].replacement)
          overwrite(&object, (void **)(object.bias + relocation->r_offset), routines[i].replacement);
        found |= 1ul << i;
      }
    }
  }
  return __builtin_popcountl(found);
}

bool calls(const void *inside, const char *routine) { return redirect(inside, (struct redirection[]){{routine}, {0}}); }

bool calls_others(const void *inside, const char *start, const struct redirection *listed) {
  struct object object = object_at(inside);
  const Elf64_Sym *symbols = dynamic_table(&object, DT_SYMTAB);
  const char *names = dynamic_table(&object, DT_STRTAB);
  for (int table = 0; table < 2; table++) {
    const Elf64_Rela *relocation = dynamic_table(&object, tables[table].start);
    for (size_t left = dynamic_value(&object, tables[table].size) / sizeof *relocation; left--; relocation++) {
      const Elf64_Sym *symbol = &symbols[ELF64_R_SYM(relocation->r_info)];
      if (symbol->st_shndx != SHN_UNDEF || strncmp(names + symbol->st_name, start, strlen(start))) continue;
      const struct redirection *routine = listed;
      while (routine->name && strcmp(routine->name, names + symbol->st_name)) routine++;
      if (!routine->name) return true;
    }
  }
  return false;
}

void **slot_of_variable(const void *inside, const void *variable) {
  struct object object = object_at(inside);
  const Elf64_Rela *relocation = dynamic_table(&object, DT_RELA);
  for (size_t left = dynamic_value(&object, DT_RELASZ) / sizeof *relocation; left--; relocation++) {
    void **slot = (void **)(object.bias + relocation->r_offset);
    if (fills_slot(relocation) && *slot == variable) return slot;
  }
  return 0;
}
