/* DWARF 5's tables of lines, which addr2line can misread. It gives the lines of code that the linker has dropped, and
   some releases start a sequence in file 0 instead of 1, and so give a header's line with the source's name. */
#include "internal.h"

#include <sys/stat.h>

typedef const unsigned char *cursor;

static uint64_t fixed(cursor *at, int size) {
  uint64_t value = 0;
  memcpy(&value, *at, size);
  *at += size;
  return value;
}

static uint64_t variable(cursor *at) {
  uint64_t value = 0;
  for (int shift = 0;; shift += 7) {
    value |= (uint64_t)(**at & 0x7f) << (shift & 63);
    if (!(*(*at)++ & 0x80)) return value;
  }
}

static int64_t signed_variable(cursor *at) {
  cursor start = *at;
  uint64_t value = variable(at);
  int bits = 7 * (*at - start);
  return bits < 64 && (*at)[-1] & 0x40 ? value - (1ull << bits) : value;
}

struct entry {
  const char *path;
  uint64_t folder;
};

/* Passes a list of folders or files, and returns one. Its path is null if the list has a form that is not known. */
static struct entry read_list(cursor *at, const char *strings, uint64_t wanted) {
  enum { PATH = 1, FOLDER = 2, DATA16 = 0x1e, LINE_STRP = 0x1f, UDATA = 0x0f };
  struct entry found = {0};
  int field_count = fixed(at, 1);
  cursor fields = *at;
  for (int i = 0; i < 2 * field_count; i++) variable(at);
  for (uint64_t count = variable(at), number = 0; number < count; number++) {
    cursor field = fields;
    for (int i = 0; i < field_count; i++) {
      uint64_t content = variable(&field), form = variable(&field), value = 0;
      if (form == DATA16) *at += 16;
      else if (form == UDATA) value = variable(at);
      else if (form == LINE_STRP) value = fixed(at, 4);
      else return (struct entry){0};
      if (number == wanted && content == PATH) found.path = strings + value;
      if (number == wanted && content == FOLDER) found.folder = value;
    }
  }
  return found;
}

struct row {
  uint64_t address;
  long file, line;
};
static const struct row NO_ROW = {-1, -1, 0};

/* The row that has this address. `header` is behind the header's length. */
static struct row row_at(cursor header, cursor at, cursor end, uint64_t wanted) {
  enum { EXTENDED, COPY, ADVANCE, ADVANCE_LINE, SET_FILE, ADVANCE_BY_CONSTANT = 8, ADVANCE_BY_FIXED };
  enum { END_SEQUENCE = 1, SET_ADDRESS };
  int unit = header[0], line_base = (signed char)header[3], line_range = header[4], first_special = header[5];
  uint64_t address = 0, start = 0;
  struct row last = NO_ROW;
  for (long file = 1, line = 1; at < end;) {
    int code = *at++;
    bool is_row = code == COPY || code >= first_special, ends = false;
    if (code >= first_special || code == ADVANCE_BY_CONSTANT) {
      address += ((is_row ? code : 255) - first_special) / line_range * unit;
      if (is_row) line += line_base + (code - first_special) % line_range;
    } else if (code == EXTENDED) {
      uint64_t length = variable(&at);
      if (*at == SET_ADDRESS) start = address = fixed(&(cursor){at + 1}, 8);
      is_row = ends = *at == END_SEQUENCE;
      at += length;
    } else if (code == ADVANCE) address += variable(&at) * unit;
    else if (code == ADVANCE_BY_FIXED) address += fixed(&at, 2);
    else if (code == ADVANCE_LINE) line += signed_variable(&at);
    else if (code == SET_FILE) file = variable(&at);
    else for (int operands = header[5 + code]; operands--;) variable(&at);
    /* Code that the linker has dropped starts at zero. */
    if (is_row && start && last.address <= wanted && wanted < address) return last;
    if (is_row) last = ends ? NO_ROW : (struct row){address, file, line};
    if (ends) file = line = 1;
  }
  return NO_ROW;
}

static struct range section(char *file, const char *name) {
  const Elf64_Ehdr *header = (const Elf64_Ehdr *)file;
  const Elf64_Shdr *sections = (const Elf64_Shdr *)(file + header->e_shoff);
  for (const Elf64_Shdr *each = sections; each < sections + header->e_shnum; each++)
    if (!strcmp(file + sections[header->e_shstrndx].sh_offset + each->sh_name, name) &&
        !(each->sh_flags & SHF_COMPRESSED))
      return (struct range){file + each->sh_offset, file + each->sh_offset + each->sh_size};
  return (struct range){0};
}

static char *search_tables(char *file, size_t offset) {
  struct range tables = section(file, ".debug_line");
  const char *strings = section(file, ".debug_line_str").start;
  for (cursor at = (cursor)tables.start, end; strings && at < (cursor)tables.end; at = end) {
    uint64_t length = fixed(&at, 4);
    if ((end = at + length) > (cursor)tables.end) break;
    if (fixed(&at, 4) != (5 | 8 << 16)) continue; /* the version, and the size of an address */
    length = fixed(&at, 4);
    struct row row = row_at(at, at + length, end, offset);
    if (row.file < 0) continue;
    cursor folders = at += 5 + at[5];
    const char *root = read_list(&at, strings, 0).path;
    struct entry source = root ? read_list(&at, strings, row.file) : (struct entry){0};
    const char *folder = source.path ? read_list(&folders, strings, source.folder).path : 0;
    if (!folder) break;
    while (!strncmp(folder, "./", 2)) folder += 2;
    char *place;
    const char *name = source.path;
    int made = *name == '/'                       ? asprintf(&place, "%s:%ld", name, row.line)
               : *folder == '/' || !source.folder ? asprintf(&place, "%s/%s:%ld", folder, name, row.line)
                                                  : asprintf(&place, "%s/%s/%s:%ld", root, folder, name, row.line);
    return made < 0 ? 0 : place;
  }
  return 0;
}

char *line_in_tables(int object, size_t offset) {
  struct stat status;
  char *file = fstat(object, &status) ? MAP_FAILED : mmap(0, status.st_size, PROT_READ, MAP_PRIVATE, object, 0);
  if (file == MAP_FAILED) return 0;
  char *place = search_tables(file, offset);
  munmap(file, status.st_size);
  return place;
}
