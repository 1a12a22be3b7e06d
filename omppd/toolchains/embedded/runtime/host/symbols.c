/* Names and source lines for the addresses in a report. Lines come from binutils' addr2line. */
#include "internal.h"

#include <limits.h>
#include <spawn.h>
#include <sys/stat.h>
#include <sys/wait.h>

/* The file that an address was loaded from, or -1. `offset` is the address as that file has it. */
static int open_object(const void *address, bool is_on_device, size_t *offset) {
  if (is_on_device) {
    const struct image *image = image_at(address);
    if (image) *offset = (const char *)address - image->loaded.bias;
    return image ? file_in_memory(image->file) : -1;
  }
  Dl_info info;
  struct link_map *object;
  if (!dladdr1(address, &info, (void **)&object, RTLD_DL_LINKMAP)) return -1;
  *offset = (uintptr_t)address - object->l_addr;
  return open(*object->l_name ? object->l_name : "/proc/self/exe", O_RDONLY | O_CLOEXEC);
}

/* What addr2line prints: the function and then FILE:LINE, for the address and for each call that was inlined. */
static FILE *run_addr2line(int object, size_t offset) {
  char path[PATH_SIZE], number[32];
  path_of_descriptor(path, object);
  snprintf(number, sizeof number, "%#zx", offset);
  int output = memfd_create("addr2line", MFD_CLOEXEC);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
  char *words[] = {"addr2line", "-fiC", "-e", path, number, 0};
  pid_t child;
  int error = posix_spawnp(&child, words[0], &actions, 0, words, environ);
  if (error) error = posix_spawn(&child, "/usr/bin/addr2line", &actions, 0, words, environ);
  posix_spawn_file_actions_destroy(&actions);
  static bool has_said;
  if (error && !has_said) has_said = fputs("omppd: note: source lines need addr2line, from binutils\n", stderr) >= 0;
  while (!error && waitpid(child, 0, 0) < 0 && errno == EINTR) {}
  lseek(output, 0, SEEK_SET);
  return fdopen(output, "r");
}

static void shorten_line(char line[TEXT_LIMIT], char *printed) {
  char folder[PATH_MAX], *discriminator = strstr(printed, " (discriminator"), *colon;
  if (discriminator) *discriminator = 0;
  size_t length = getcwd(folder, sizeof folder) ? strlen(folder) : 0;
  if (length && !strncmp(printed, folder, length) && printed[length] == '/') printed += length + 1;
  while (!strncmp(printed, "./", 2)) printed += 2;
  /* The end of a long path says most. */
  if (strlen(printed) >= TEXT_LIMIT) printed += strlen(printed) - TEXT_LIMIT + 1;
  bool is_known = (colon = strrchr(printed, ':')) && atoi(colon + 1) > 0;
  strcpy(line, is_known ? printed : "");
}

/* The compilers name an outlined body after its function:

     main._omp_fn.0                                  ->  main
     __omp_offloading_3f_9a_main_l12.omp_outlined    ->  main, and returns 12        */
static int shorten_function(char function[TEXT_LIMIT], char *printed) {
  int start = 0;
  char *suffix = strstr(printed, " [clone");
  if (suffix || (suffix = strstr(printed, "._omp_fn"))) *suffix = 0;
  sscanf(printed, "__omp_offloading_%*[0-9a-f]_%*[0-9a-f]_%n", &start);
  for (char *next = printed + start; start && (next = strstr(next, "_l")); next++)
    if (next[2] >= '0' && next[2] <= '9') suffix = next;
  int directive = start && suffix && *suffix ? atoi(suffix + 2) : 0;
  if (directive) *suffix = 0;
  typedef char *demangler(const char *, char *, size_t *, int *);
  demangler *demangle = strncmp(printed + start, "_Z", 2) ? 0 : dlsym(RTLD_DEFAULT, "__cxa_demangle");
  char *demangled = demangle ? demangle(printed + start, 0, 0, 0) : 0;
  snprintf(function, TEXT_LIMIT, "%s", demangled ? demangled : strcmp(printed, "??") ? printed + start : "");
  free(demangled);
  return directive;
}

bool is_in_system_header(const char *line) {
  return !strncmp(line, "/usr/include/", 13) || !strncmp(line, "/usr/lib/", 9) || strstr(line, "/include/c++/");
}

int add_place(struct place *places, int count, int room, const struct place *caller) {
  bool is_deep_in_library = count >= 2 && is_in_system_header(caller->line) &&
                            is_in_system_header(places[count - 1].line) && is_in_system_header(places[count - 2].line);
  if (is_deep_in_library || count == room) count--;
  places[count] = *caller;
  return count + 1;
}

int find_places(const void *code, bool is_on_device, struct place places[MOST_INLINED]) {
  size_t offset, size = 0;
  int object = open_object(code, is_on_device, &offset), count = 0;
  FILE *output = object < 0 ? 0 : run_addr2line(object, offset);
  char *text = 0;
  struct place place;
  for (bool is_line = false; output && getline(&text, &size, output) > 0; is_line = !is_line) {
    text[strcspn(text, "\n")] = 0;
    char *exact = is_line && !count ? line_in_tables(object, offset) : 0;
    if (is_line) shorten_line(place.line, exact ? exact : text), count = add_place(places, count, MOST_INLINED, &place);
    else place.directive = shorten_function(place.function, text);
    free(exact);
  }
  free(text);
  if (output) fclose(output);
  if (object >= 0) close(object);
  return count;
}

static void search_symbols(const char *file, size_t offset, char name[TEXT_LIMIT]) {
  const Elf64_Ehdr *header = (const Elf64_Ehdr *)file;
  const Elf64_Shdr *sections = (const Elf64_Shdr *)(file + header->e_shoff);
  for (const Elf64_Shdr *table = sections; table < sections + header->e_shnum; table++) {
    if (table->sh_type != SHT_SYMTAB && table->sh_type != SHT_DYNSYM) continue;
    const Elf64_Sym *symbol = (const Elf64_Sym *)(file + table->sh_offset);
    for (size_t left = table->sh_size / sizeof *symbol; left--; symbol++) {
      if (!symbol->st_shndx || ELF64_ST_TYPE(symbol->st_info) == STT_TLS ||
          offset - symbol->st_value >= symbol->st_size)
        continue;
      char *spelled = strdup(file + sections[table->sh_link].sh_offset + symbol->st_name);
      /* GCC numbers a function's static variables. */
      spelled[strcspn(spelled, ".")] = 0;
      shorten_function(name, spelled);
      free(spelled);
    }
  }
}

void find_symbol(const void *address, bool is_on_device, char name[TEXT_LIMIT]) {
  size_t offset;
  struct stat status;
  int object = open_object(address, is_on_device, &offset);
  *name = 0;
  if (object < 0) return;
  char *file = fstat(object, &status) ? MAP_FAILED : mmap(0, status.st_size, PROT_READ, MAP_PRIVATE, object, 0);
  close(object);
  if (file == MAP_FAILED) return;
  search_symbols(file, offset, name);
  munmap(file, status.st_size);
}
