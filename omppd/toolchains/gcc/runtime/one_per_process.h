/* One `struct shared` for a program and all its libraries. They export nothing of omppd's, so each has an ELF note
   that leads the others to its pointer. The file that includes this has _GNU_SOURCE, and defines first:

       struct shared     all zero at the start, with a member `modules`
       SHARED_NUMBER     the note's type. Libraries of other releases read it too, so a changed struct needs a new one.
       clear_shared()    frees what the struct holds */
#include <link.h>
#include <stdlib.h>
#include <string.h>

__attribute__((used)) static struct shared *own_pointer;

#define SPELLED(number) #number
#define NOTE(type) ".balign 4\n.long 6, 4, " SPELLED(type) "\n.asciz \"omppd\"\n.balign 4\n.long own_pointer - .\n"
__asm__(".pushsection .note.omppd, \"a\", %note\n" NOTE(SHARED_NUMBER) ".popsection");

struct note { ElfW(Nhdr) head; char name[8]; int distance; };

static size_t rounded_up(size_t size, size_t unit) { return (size + unit - 1) / unit * unit; }

static int take_modules_pointer(struct dl_phdr_info *module, size_t size, void *unused) {
  for (const ElfW(Phdr) *segment = module->dlpi_phdr; segment < module->dlpi_phdr + module->dlpi_phnum; segment++) {
    if (segment->p_type != PT_NOTE || segment->p_align > 4) continue;
    char *next = (char *)(module->dlpi_addr + segment->p_vaddr), *stop = next + segment->p_memsz;
    while (next + sizeof(struct note) <= stop) {
      struct note *note = (struct note *)next;
      if (note->head.n_type == SHARED_NUMBER && note->head.n_namesz == 6 && !strcmp(note->name, "omppd") &&
          (own_pointer = *(struct shared **)((char *)&note->distance + note->distance)))
        return 1;
      next += sizeof note->head + rounded_up(note->head.n_namesz, 4) + rounded_up(note->head.n_descsz, 4);
    }
  }
  return 0;
}

/* Modules start one at a time, so no two make a struct at once. */
__attribute__((constructor(101))) static void join(void) {
  if (own_pointer) return;
  if (!dl_iterate_phdr(take_modules_pointer, 0) && !(own_pointer = calloc(1, sizeof *own_pointer))) abort();
  own_pointer->modules++;
}

__attribute__((destructor(101))) static void leave(void) {
  struct shared *left = own_pointer;
  own_pointer = 0;
  if (left && !--left->modules) clear_shared(left), free(left);
}

static struct shared *shared(void) {
  if (!own_pointer) join();
  return own_pointer;
}
