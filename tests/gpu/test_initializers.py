"""Initializers across units and libraries. fixtures/gpu/initializers.cpp has their forms."""

from oracles.case import declare_target

from project import NVPTX, per_target

SM_80 = "--omppd-targets=nvptx:sm_80"


def test_an_initializer_that_cannot_run_on_the_device(gcc):
    gcc.write("other.cpp", "int setting() { return 3; }\n")
    gcc.write(
        "a.cpp",
        '#include "both.h"\nint setting();\n',
        per_target("#define N 2", "#define N 1"),
        declare_target("int level = N * setting();"),
        "int main() { BOTH(level); }\n",
    )
    for targets in (NVPTX, SM_80):
        message = gcc.refusal(targets, "-O2", "a.cpp", "other.cpp")
        assert "device code uses 'setting'" in message and "the initializers of 'level'" in message
    instances = declare_target("int three() { return 3; }\ntemplate <class T> int each = three();")
    gcc.write("a.cpp", '#include "both.h"\n', instances, "int main() { struct Local {}; BOTH(each<Local>); }\n")
    assert "device code reads 'each', whose initializer runs" in gcc.refusal(NVPTX, "a.cpp")


def test_numbers_that_a_device_would_only_compute_again_are_the_hosts(gpu):
    source = """
        #include <initializer_list>
        #include "both.h"
        struct Grid { int rows; double step; Grid(); };
        int setting();
        #pragma omp declare target
        int sum(std::initializer_list<int> all) { int found = 0; for (int each : all) found += each; return found; }
        int total = sum({1, 2, 3});
        Grid grid;
        int scaled = 2 * setting();
        #pragma omp end declare target
        int main() { BOTH(total); BOTH(grid.rows); BOTH(scaled); }
        """
    gpu.write("a.cpp", source)
    constructor = "struct Grid { int rows; double step; Grid(); };\nGrid::Grid() : rows(7), step(1) {}\n"
    gpu.write("host.cpp", constructor, "int setting() { return 4; }\n")
    for targets in (NVPTX, SM_80):
        assert gpu.result(targets, "-O2", "a.cpp", "host.cpp") == "6 6 7 7 8 8"
    gpu.write("own.cpp", constructor, declare_target("int lanes();\nint setting() { return lanes(); }"))
    gpu.write("lanes.cpp", per_target("#define N 32", "#define N 4"), declare_target("int lanes() { return N; }"))
    assert "calls 'setting' on the host alone" in gpu.refusal(NVPTX, "a.cpp", "own.cpp", "lanes.cpp")
    gpu.write("apart.cpp", "int setting();\n", declare_target("int scaled = setting();"))
    gpu.write("b.cpp", '#include "both.h"\n', declare_target("extern int scaled;"), "int main() { BOTH(scaled); }\n")
    assert "calls 'setting' on the host alone" in gpu.refusal(NVPTX, "b.cpp", "apart.cpp", "own.cpp", "lanes.cpp")


def test_a_number_that_the_system_gives_is_the_hosts(gpu):
    variables = """
        unsigned seed = time(nullptr);
        long start = std::chrono::steady_clock::now().time_since_epoch().count();
        int threads = std::thread::hardware_concurrency();
        int mixed() { return (seed + start + threads) % 1000003; }
        """
    gpu.write("other.cpp", "#include <chrono>\n#include <ctime>\n#include <thread>\n", declare_target(variables))
    gpu.write("a.cpp", '#include "both.h"\n', declare_target("int mixed();"), "int main() { BOTH(mixed()); }\n")
    for targets in (NVPTX, SM_80):
        on_host, on_device = gpu.result(targets, "-O2", "a.cpp", "other.cpp").split()
        assert on_host == on_device


def test_a_struct_that_is_read_from_a_file_is_the_hosts(gpu):
    reader = """
        #include <stdio.h>
        struct Pair { int low, high; };
        struct Settings { Pair range; double step[2]; };
        static Settings read() {
          Settings found = {};
          if (FILE *file = fopen("settings", "r")) fscanf(file, "%d", &found.range.high);
          return found;
        }
        #pragma omp declare target
        extern Settings settings;
        int high() { return settings.range.high; }
        #pragma omp end declare target
        Settings settings = read();
        """
    gpu.write("settings", "12")
    gpu.write("a.cpp", '#include "both.h"\n', declare_target("int high();"), "int main() { BOTH(high()); }\n")
    assert gpu.result(SM_80, "-O2", "-w", "a.cpp", gpu.write("other.cpp", reader)) == "12 12"


def test_a_kernel_reads_what_an_updated_variable_was_computed_from(gpu):
    source = """
        #include "both.h"
        int size() { return 2; }
        const int half = size(), count = 2 * half;
        #pragma omp declare target
        int step = 100 / count;
        #pragma omp end declare target
        int main() {
        #pragma omp target update to(step)
          BOTH(count + step);
        }
        """
    for targets in (NVPTX, SM_80):
        assert gpu.result(targets, gpu.write("a.cpp", source)) == "29 29"


def test_a_number_that_comes_from_what_host_code_has_filled_is_the_hosts(gpu):
    source = """
        #include "both.h"
        struct Settings { int height; } *settings;
        int columns;
        bool load() { settings = new Settings{3}; columns = 4; return true; }
        bool is_loaded = load();
        #pragma omp declare target
        int twice(int n) { return 2 * n; }
        int rows = settings->height;
        int cells = twice(columns);
        int tickets;
        int ticket() { return ++tickets; }
        int first = ticket();
        #pragma omp end declare target
        int main() { BOTH(rows); BOTH(cells); BOTH(first + ticket()); }
        """
    for targets in (NVPTX, SM_80):
        assert gpu.result(targets, gpu.write("a.cpp", source)) == "3 3 8 8 3 3"


def test_an_initializer_reads_an_earlier_variable_of_its_declaration(gpu):
    source = """
        #include "both.h"
        #pragma omp declare target
        int columns = 64, rows = 32, cells = columns * rows;
        int counted() { static int first = 3, next = first * 2; return next++; }
        #pragma omp end declare target
        int main() { BOTH(cells); BOTH(counted()); }
        """
    for targets in (NVPTX, SM_80):
        assert gpu.result(targets, gpu.write("a.cpp", source)) == "2048 2048 6 6"


def test_a_chain_of_values_behind_a_constructor_that_uses_the_device(gpu):
    source = """
        #include "both.h"
        struct Mapped { int *p; Mapped() : p(new int[2]) { _Pragma("omp target enter data map(alloc: p[:2])") } } early;
        int base = 5;
        int less = base - 1;
        #pragma omp declare target
        int share = 100 / (less + 1);
        #pragma omp end declare target
        int main() { BOTH(share); }
        """
    for targets in (NVPTX, SM_80):
        assert gpu.result(targets, gpu.write("a.cpp", source)) == "20 20"


def test_a_destructor_that_does_more_frees_nothing_of_the_hosts(gpu):
    source = """
        #include "both.h"
        struct Field { int *cells = nullptr; ~Field() { delete[] cells; puts("released"); } };
        #pragma omp declare target
        Field field;
        #pragma omp end declare target
        int main() {
          field.cells = new int[2]{3, 4};
          #pragma omp target update to(field)
          #pragma omp target enter data map(to: field.cells[:2])
          BOTH(field.cells[1]);
        }
        """
    for targets in (NVPTX, SM_80):
        assert gpu.result(targets, gpu.write("a.cpp", source)) == "4 4 released"


def test_a_constructors_static_variables(gpu):
    source = """
        #include "both.h"
        struct Table {
          double cells[64];
          Table() { static const double base[] = {3, 5, 7}; for (int i = 0; i < 64; i++) cells[i] = base[i % 3] * i; }
        };
        template <class T> struct Counted { T id; Counted(); };
        template <class T> Counted<T>::Counted() { static int next = 4; id = next++; }
        #pragma omp declare target
        Table table;
        Counted<int> counted[3];
        #pragma omp end declare target
        int main() { BOTH((int)table.cells[7]); BOTH(counted[2].id); }
        """
    for targets, level in ((NVPTX, "-O2"), (SM_80, "-O0"), (SM_80, "-O2")):
        assert gpu.result(targets, level, gpu.write("a.cpp", source)) == "35 35 6 6"


def test_initializers_run_in_a_program_that_gold_has_linked(gcc):
    variable = declare_target("int three() { return 3; }\nint level = three();")
    gcc.write("a.cpp", '#include "both.h"\n', variable, "int main() { BOTH(level); }\n")
    assert gcc.result(NVPTX, "-fuse-ld=gold", "a.cpp") == "3 3"


def test_initializers_run_once_and_in_the_order_of_the_link(gpu):
    shared = "extern int turns, first;\ninline int next() { return ++turns; }\ninline int ticket = next();"
    gpu.write("shared.h", '#include "both.h"\n', declare_target(shared))
    gpu.write("one.cpp", '#include "shared.h"\nint turns, first = next();\n')
    gpu.write("two.cpp", '#include "shared.h"\n', declare_target("int second = next();"))
    gpu.write("two.cpp", (gpu / "two.cpp").read_bytes(), "int main() { BOTH(ticket); BOTH(first); BOTH(second); }\n")
    for targets in (NVPTX, SM_80):
        assert gpu.result(targets, "one.cpp", "two.cpp") == "1 1 2 2 3 3"


def test_a_librarys_initializers_run_before_the_program_moves_its_variables(gpu):
    gpu.write(
        "shared.h", '#include "both.h"\n', declare_target("extern int read_first, written_first;"), "void show();\n"
    )
    variables = """
        int *filled(int count) { int *items = new int[count]; items[count - 1] = count; return items; }
        int *items = filled(5), read_first = items[4], written_first = *filled(1);
        """
    show = "void show() { BOTH(items[4]); BOTH(written_first); }\n"
    gpu.write("part.cpp", '#include "shared.h"\n', declare_target(variables), show)
    main = """
        #include "shared.h"
        int main() {
          read_first = written_first = 9;
          #pragma omp target update from(read_first) to(written_first)
          printf("%d\\n", read_first);
          show();
        }
        """
    for targets in (NVPTX, SM_80):
        gpu.cc(targets, "-fPIC", "-shared", "part.cpp", "-o", "libpart.so")
        assert gpu.result(targets, gpu.write("main.cpp", main), "./libpart.so") == "5 5 5 9 9"


def test_variables_that_clang_learns_of_late(clang):
    source = """
        #include "both.h"
        static int twice(int x) { return 2 * x; }
        struct Named { int size; Named(const char *name, int more) : size(name[0] - 'a' + more) {} };
        int base = twice(2), listed = twice(3), listed_first = listed + 1;
        Named named("c", base);
        inline int shared = twice(5);
        #pragma omp declare target(listed_first, listed)
        #pragma omp declare target
        int sum = named.size + listed_first;
        inline int reads_shared = shared + 1;
        #pragma omp end declare target
        int main() { BOTH(sum); BOTH(reads_shared); }
        """
    for regions in ("", per_target("int lanes() { return 32; }", "int lanes() { return 1; }")):
        assert clang.result(NVPTX, "-O2", "-w", clang.write("a.cpp", regions, source)) == "13 13 11 11"


def test_rarer_declarations_and_priorities(gpu):
    shared = "extern int turns;\nstruct Turn { int number; explicit Turn(int more = 0) : number(++turns + more) {} };"
    gpu.write("shared.h", '#include "both.h"\n', declare_target(shared), "void show();\n")
    early = declare_target("Turn early __attribute__((init_priority(200)));")
    gpu.write("early.cpp", '#include "shared.h"\n', early, "void show() { BOTH(early.number); }\n")
    source = """
        #include "shared.h"
        static int square(int x) { return x * x; }
        int root = square(2), unmarked = square(root);
        #pragma omp declare target
        int turns, reader = unmarked + 1;
        typedef Turn Row[2];
        Turn list[2], aligned __attribute__((aligned(64))){10}, called __attribute__((aligned(64)))(20);
        Row rows[2];
        int (*chosen)(int) = square(1) ? square : 0, (*table[2])(int) = {0, square(1) ? square : 0};
        struct Shape { int sides; Shape(int sides) : sides(sides) {} virtual int corners() { return sides; } };
        Shape shape(5);
        #pragma omp end declare target
        int main() {
          #pragma omp target update to(shape)
          show();
          BOTH(reader); BOTH(list[1].number); BOTH(aligned.number); BOTH(called.number); BOTH(rows[1][1].number);
          BOTH(chosen(3)); BOTH(table[1](2)); BOTH(shape.sides);
        }
        """
    for targets in (NVPTX, SM_80):
        values = gpu.result(targets, gpu.write("a.cpp", source), "early.cpp")
        assert values == "1 1 17 17 3 3 14 14 25 25 9 9 9 9 4 4 5 5"


def test_constructor_and_destructor_functions(gpu):
    first = """
        #include "both.h"
        #pragma omp declare target
        int digits;
        static void second(void) __attribute__((constructor));
        static void second(void) { digits = digits * 10 + 2; }
        __attribute__((destructor)) void last(void) { printf("last\\n"); }
        #pragma omp end declare target
        __attribute__((constructor)) static void on_host(int count, char **words) { digits = digits * 10 + 8 + count; }
        int main(void) { BOTH(digits); }
        """
    second = """
        #include "both.h"
        #pragma omp declare target
        extern "C" int digits;
        int third = digits = digits * 10 + 4;
        namespace space {
          [[gnu::constructor(200)]] void early() { digits = digits * 10 + 1; }
          __attribute__((constructor)) void before_variables() { digits = digits * 10 + 3; }
        }
        struct Loud { int name; ~Loud() { printf("%d\\n", name); } } constant{7}, computed{digits % 10};
        #pragma omp end declare target
        """
    gpu.write("first.c", first), gpu.write("second.cpp", second)
    for targets in (NVPTX, SM_80):
        gpu.cc(targets, "-O2", "-c", "first.c")
        assert gpu.result(targets, "first.o", "second.cpp") == "12934 1234 4 7 last 4 7 last"


def test_a_device_frees_nothing_that_the_host_gave_it(gpu):
    owner = declare_target("""
        struct Owner { int *items = nullptr; ~Owner() { delete[] items; } } owner;
        struct Tidy {
          int *items = nullptr, count = 0;
          void release() { if ((items)) { delete[] items; items = nullptr; } count = 0; }
          ~Tidy() { release(); }
        } tidy;
        """)
    main = """
        int main() {
          owner.items = new int[2]{3, 4}, tidy.items = new int[1]{};
          #pragma omp target enter data map(to: owner.items[:2]) map(to: tidy.items[:1])
          BOTH(owner.items[1]);
        }
        """
    assert gpu.result(NVPTX, gpu.write("a.cpp", '#include "both.h"\n', owner, main)) == "4 4"


def test_a_library_ends_its_variables_when_it_is_closed(gpu):
    loud = declare_target('struct Loud { int name = 7; ~Loud() { printf("ends\\n"); } } loud;')
    gpu.write("part.cpp", '#include "both.h"\n', loud, 'extern "C" void show() { BOTH(loud.name); }\n')
    main = """
        #include <dlfcn.h>
        #include <stdio.h>
        int main(void) {
          void *part = dlopen("./libpart.so", RTLD_NOW);
          ((void (*)(void))dlsym(part, "show"))();
          dlclose(part);
        }
        """
    for targets in (NVPTX, SM_80):
        gpu.cc(targets, "-fPIC", "-shared", "part.cpp", "-o", "libpart.so")
        assert gpu.result(targets, gpu.write("main.c", main)) == "7 7 ends ends"


def test_templates_and_references(gpu):
    source = """
        #include "both.h"
        int setting() { return 8; }
        #pragma omp declare target
        int width = WIDTH, cells[] = {10, 11, 12, 13};
        int wide() { return width; }
        struct Turn { int number; Turn() : number(wide()) {} };
        template <class T> int each = wide() + sizeof(T);
        template <class T> Turn turns[2];
        namespace space { namespace { template <class T, int N = 2> const T scaled = T(N) * wide(); } }
        namespace space { static int &inner = cells[wide() - 1]; int &outer(cells[wide()]); }
        static const long &temporary = wide() + 4;
        int all_three() { return space::inner + space::outer + temporary; }
        #pragma omp end declare target
        template <class T> struct Table {
          static int size;
          #pragma omp declare target(size)
        };
        template <class T> int Table<T>::size = wide() * sizeof(T);
        int main() {
          BOTH(each<int>); BOTH(each<char>); BOTH(turns<int>[1].number); BOTH(space::scaled<double>);
          BOTH(Table<short>::size); BOTH(temporary); BOTH(all_three());
        }
        """
    gpu.write("a.cpp", per_target("#define WIDTH 3", "#define WIDTH 1"), source)
    for targets in (NVPTX, SM_80):
        assert gpu.result(targets, "-O2", "a.cpp") == "5 7 2 4 1 3 2 6 2 6 5 7 26 32"


def test_openacc_copies_in_the_first_values(gpu):
    source = """
        #include <openacc.h>
        #include <stdio.h>
        int setting() { return 5; }
        struct Ladder { int steps[2]; Ladder(int step) : steps{step, 2 * step} {} };
        int level = setting();
        Ladder ladder(4);
        #pragma acc declare copyin(level, ladder)
        #pragma acc routine seq
        int height() { return level + ladder.steps[1]; }
        void show() {
          int result = 0;
          #pragma acc parallel copyout(result) num_gangs(1) async(1) wait(2, 3)
          result = height();
          #pragma acc wait
          printf("%d\\n", result);
        }
        int main() {
          level = 100;
          show();
          acc_update_device(&level, sizeof level);
          show();
        }
        """
    for targets in (NVPTX, SM_80):
        assert gpu.result(targets, "-fopenacc", gpu.write("a.cpp", source)) == "13 108"


def test_templates_that_clang_passes_over(clang):
    source = """
        #include "both.h"
        #pragma omp declare target
        int width = WIDTH;
        int wide() { return width; }
        template <class T> int each = wide() + sizeof(T);
        template <class T> int each<T *> = wide() + 100;
        template <> int each<float> = wide() + 200;
        template <class, unsigned = 1, class... Rest> static int plain = WIDTH + sizeof...(Rest);
        template <class T, int N = 2> const T scaled(N * wide());
        template <class T> struct Table { static inline int size = wide() * sizeof(T); };
        inline int shared = wide() + 10;
        template <class T> T function(T (&)[WIDTH]);
        int through_function() { return each<short> + scaled<int, 3>; }
        #pragma omp end declare target
        int main() {
          BOTH(each<int>); BOTH(each<int *>); BOTH(each<float>); BOTH((plain<int, 2, char>)); BOTH(scaled<long>);
          BOTH(Table<short>::size); BOTH(shared); BOTH(through_function());
          each<int> = 9;
          #pragma omp target update to(each<int>)
          BOTH(each<int>);
        }
        """
    clang.write("a.cpp", per_target("#define WIDTH 3", "#define WIDTH 1"), source)
    assert clang.result(NVPTX, "-O2", "a.cpp") == "5 7 101 103 201 203 2 4 2 6 2 6 11 13 6 14 9 9"


def test_a_functions_static_variables(gpu):
    source = """
        #include "both.h"
        #pragma omp declare target
        int calls;
        int next() { return ++calls; }
        struct Table { int zero, cells[2]; explicit Table(int first = next()) : cells{first, first + 1} {} };
        int counted(int start) { static int count = start + next(); return count++; }
        #pragma omp end declare target
        inline Table &single() { static Table table; return table; }
        template <class T> int all(T start) {
          static const auto deduced = start * next();
          static const float narrow = 0.5 * next();
          static Table direct(start), *unused;
          static int pair[2] = {next(), 4}, constant = 3;
          static Table &same = single();
          static auto &cell = same.cells[0];
          return cell + deduced + narrow + direct.cells[1] + pair[0] + constant;
        }
        int main() {
          BOTH(counted(10)); BOTH(counted(20)); BOTH(single().cells[1] + single().zero); BOTH(all(5)); BOTH(all(6));
          int sum = 0;
          #pragma omp target teams distribute parallel for num_teams(2) reduction(+: sum)
          for (int i = 0; i < 16; i++) sum += all(7L);
          printf("%d\\n", sum);
          BOTH(calls);
        }
        """
    for targets, level in ((NVPTX, "-O2"), (SM_80, "-O0"), (SM_80, "-O2")):
        assert gpu.result(targets, level, gpu.write("a.cpp", source)) == "11 11 12 12 3 3 33 33 33 33 1056 5 8"


def test_destructors_run_in_the_reverse_order_of_construction(gpu):
    source = """
        #include "both.h"
        template <class T> struct Outside { T name; Outside(T name) : name(name) {} ~Outside() { printf("out\\n"); } };
        #pragma omp declare target
        Outside<int> outside(1);
        int alive;
        struct Loud { int name = 9; constexpr Loud() {} Loud(int n) : name(n) {} ~Loud() { printf("%d\\n", name); } };
        struct Census { ~Census() { printf("alive:%d\\n", alive); } } census;
        struct Counted { int *item = new int(++alive); ~Counted() { delete item; alive--; } } counted;
        int first() { static Loud single(1); return single.name; }
        Loud user(first() + 1), moved(0);
        #pragma omp end declare target
        template <class T> int late() { static T row[2] = {4, 5}; static Loud constant; return constant.name; }
        int main() {
          moved.name = 3;
          #pragma omp target update to(moved)
          BOTH(late<Loud>());
        }
        """
    for targets, level in ((NVPTX, "-O2"), (SM_80, "-O0"), (SM_80, "-O2")):
        host_statics, device, host_others = "9 5 4", "9 5 4 3 2 1 alive:0 out", "3 2 1 alive:0 out"
        assert gpu.result(targets, level, gpu.write("a.cpp", source)) == f"9 9 {host_statics} {device} {host_others}"
    gpu.cc("--omppd-targets=amdgcn:gfx906", "-O0", "a.cpp")


def test_a_functions_static_variable_ends_in_a_unit_with_no_other(gpu):
    source = """
        #include "both.h"
        struct Loud { int name; Loud(int name) : name(name) {} ~Loud() { printf("%d\\n", name); } };
        int first(int name) { static Loud single(name); return single.name; }
        int main() {
          #pragma omp target
          first(4);
        }
        """
    for targets in (NVPTX, SM_80):
        assert gpu.result(targets, gpu.write("a.cpp", source)) == "4"


def test_a_kernel_writes_to_a_template_that_cannot_differ(project):
    source = """
        #include "both.h"
        int setting();
        #pragma omp declare target
        template <class T> T count = 1;
        template <class T> T for_host = setting();
        #pragma omp end declare target
        int main() { BOTH(count<int>++); count<int> = for_host<int>; BOTH(count<int>); }
        """
    project.write("other.cpp", "int setting() { return 7; }\n")
    assert project.result(NVPTX, project.write("a.cpp", source), "other.cpp") == "1 1 7 2"


def test_inline_members_of_class_templates(gpu):
    source = """
        #include "both.h"
        int three() { return 3; }
        template <class T, int = 2> struct Table {
          static inline int computed = three() * sizeof(T), count = 4;
          #pragma omp declare target(computed, count)
          struct Row {
            inline static long cells[2]{three(), 2};
            #pragma omp declare target(cells)
          };
        };
        int main() {
          using Shorts = Table<short>;
          BOTH(Shorts::computed); BOTH(Shorts::count++); BOTH(Shorts::Row::cells[0]);
          Shorts::count = 8;
          BOTH(Shorts::count);
          #pragma omp target update to(Shorts::count)
          BOTH(Shorts::count);
        }
        """
    for targets in (NVPTX, SM_80):
        assert gpu.result(targets, gpu.write("a.cpp", source)) == "6 6 4 4 3 3 8 5 8 8"
    special = "template <class T> struct Table<T *> { static inline int n = 1;\n#pragma omp declare target(n)\n};"
    assert "the 'inline' member 'n'" in gpu.refusal(SM_80, gpu.write("a.cpp", source, special))


def test_an_initializer_is_left_out_if_the_host_overwrites_what_it_allocates(gpu):
    source = """
        #include <new>
        #include "both.h"
        struct Scratch { int *cell = new int(2); ~Scratch() { delete cell; } };
        struct Table { int sum; Table() { Scratch one, other; sum = *one.cell + *other.cell; } };
        #pragma omp declare target
        Table table;
        int *grid = new int[2]{5, 6};
        int *own = new int[2]{7, 8};
        #pragma omp end declare target
        int main() {
          #pragma omp target update to(table)
          BOTH(table.sum);
          long on_device;
          #pragma omp target map(from: on_device)
          on_device = (long)grid;
          printf("%d\\n", on_device == (long)grid);
          #pragma omp target enter data map(to: grid[:2])
          BOTH(grid[1]); BOTH(own[1]);
        }
        """
    assert gpu.result(SM_80, "-O0", gpu.write("a.cpp", source)) == "4 4 1 6 6 8 8"
    gpu.cc("--omppd-targets=amdgcn:gfx906", "-O0", "a.cpp")


def test_data_constructs_beside_initializers(gcc):
    variable = "int square(int x) {{ return x * x; }}\nint {} = square(3);"
    moves = """
        int {name}() {{
          int x[1] = {{2}}, y[1] = {{1}};
          #pragma omp target data map(x)
          {{
            #pragma omp target enter data map(to: y)
            #pragma omp target
            x[0] += y[0] + {value};
            #pragma omp target exit data map(delete: y)
          }}
          return x[0];
        }}
        """
    gcc.write("part.cpp", declare_target(variable.format("nine")), moves.format(name="part", value="nine"))
    gcc.write("plain.cpp", moves.format(name="plain", value="0"))
    main = 'int main() { int first = plain(); printf("%d %d", first, part()); }\n'
    gcc.write("main.cpp", "#include <stdio.h>\nint part(), plain();\n", main)
    gcc.cc(NVPTX, "-fPIC", "-c", "part.cpp", "plain.cpp", "main.cpp")
    gcc.cc(NVPTX, "-shared", "part.o", "-lstdc++", "-o", "libpart.so")
    for part in ("part.o", "./libpart.so"):
        assert gcc.result(NVPTX, "main.o", "plain.o", part, "-lstdc++") == "3 12"


def test_libraries_that_come_back_at_the_same_address(clang):
    source = """
        #pragma omp declare target
        int count = 40;
        #pragma omp end declare target
        int run(void) {
          #pragma omp target
          count++;
          #pragma omp target update from(count)
          return count;
        }
        __attribute__((constructor)) static void warm(void) { run(); }
        """
    main = """
        #include <dlfcn.h>
        #include <stdio.h>
        int main(void) {
          #pragma omp target
          {}
          for (int turn = 0; turn < 4; turn++) {
            void *parts[] = {dlopen("./libone.so", RTLD_NOW), dlopen("./libtwo.so", RTLD_NOW)};
            for (int i = 0; i < 2; i++) printf("%d\\n", ((int (*)(void))dlsym(parts[i], "run"))());
            for (int i = 0; i < 2; i++) dlclose(parts[i]);
          }
        }
        """
    for name in ("one", "two"):
        clang.write(f"{name}.c", source.replace("count", name))
        clang.cc(NVPTX, "-fPIC", "-shared", f"{name}.c", "-o", f"lib{name}.so")
    assert clang.result(NVPTX, clang.write("main.c", main)).split() == ["42"] * 8


def test_initializers_and_destructors_call_the_devices_routines(gpu):
    source = """
        #include <omp.h>
        #include <stdio.h>
        struct Unmarked { int size = 1; ~Unmarked() { if (!omp_is_initial_device()) printf("%d\\n", size); } };
        #pragma omp declare target
        int lanes = omp_is_initial_device() ? 1 : 32;
        int is_device = omp_get_device_num() == 0 && omp_get_num_teams() == 1 && __builtin_popcount(lanes + 1) == 2;
        struct Marked { int size = 1; ~Marked() { if (!omp_is_initial_device()) printf("%d\\n", size); } } marked;
        Unmarked unmarked;
        #pragma omp end declare target
        int main() {
          #pragma omp target
          lanes += 1, marked.size = 7, unmarked.size = 8;
          #pragma omp target update from(lanes, is_device)
          printf("%d %d\\n", lanes, is_device);
          fflush(stdout);
        }
        """
    for targets in (NVPTX, SM_80):
        assert gpu.result(targets, gpu.write("a.cpp", source)) == "33 1 8 7"


def test_the_hosts_bytes_reach_a_device_that_was_used_before_their_unit_started(gpu):
    early = """
        #include <stdio.h>
        #pragma omp declare target
        extern int nine;
        #pragma omp end declare target
        int peek() {
          int seen;
          #pragma omp target map(from: seen)
          seen = nine;
          return seen;
        }
        int seen = peek();
        void show();
        int main() { printf("%d\\n", seen); show(); }
        """
    late = """
        #include "both.h"
        #pragma omp declare target
        int square(int x) { return x * x; }
        int nine = square(3);
        struct Buffer { int count, *items; Buffer() : count(3), items(new int[3]{4, 5, 6}) {} } mapped, last;
        double *weights = new double[2]{1, 2};
        double total = weights[0] + weights[1] + nine;
        double sum = weights[0] + 11, half = sum / 2;
        #pragma omp end declare target
        int map() {
          #pragma omp target enter data map(to: mapped.items[:3])
          return mapped.count = last.count = 2;
        }
        int count = map();
        void show() {
          last.count = 7;
          #pragma omp target enter data map(to: last.items[:3], weights[:2])
          BOTH(mapped.count); BOTH(mapped.items[1]); BOTH(last.count); BOTH((int)total); BOTH((int)half);
        }
        """
    last = """
        #include "both.h"
        int setting();
        #pragma omp declare target
        int level = setting();
        struct Own { int *item; Own(int value) : item(new int(value)) {} } own(level);
        #pragma omp end declare target
        int show_own() {
          #pragma omp target update to(level)
          BOTH(*own.item);
          return 0;
        }
        int shown = show_own();
        """
    gpu.write("early.cpp", early, "int setting() { return 8; }\n")
    gpu.write("late.cpp", late), gpu.write("last.cpp", last)
    for targets, level in ((NVPTX, "-O0"), (SM_80, "-O2")):
        assert gpu.result(targets, level, "early.cpp", "late.cpp", "last.cpp") == "8 8 9 2 2 5 5 7 2 12 12 6 6"


def test_initializers_run_again_after_a_shutdown(gpu):
    source = """
        #include <openacc.h>
        #include "both.h"
        #pragma omp declare target
        int square(int x) { return x * x; }
        int computed = square(3), constant = 9;
        #pragma omp end declare target
        int main() {
          for (int turn = 0; turn < 2; turn++) {
            acc_init(acc_device_default);
            int difference;
            #pragma omp target map(from: difference)
            difference = ++computed - ++constant;
            printf("%d\\n", difference);
            acc_shutdown(acc_device_default);
          }
        }
        """
    for targets in (NVPTX, SM_80):
        assert gpu.result(targets, "-fopenacc", gpu.write("a.cpp", source)) == "0 0"


def test_a_called_function_reads_a_constant_whose_initializer_runs(gpu):
    source = """
        #include "both.h"
        struct Point { int x, y; Point(int x, int y) : x(x), y(y) {} };
        int three() { return 3; }
        const int scale = three();
        static const Point origin(40, 500);
        int placed(int n) { return n * scale + origin.x; }
        int main() { BOTH(placed(2)); BOTH(placed(1) + origin.y + scale); }
        """
    others = declare_target("struct Span { long size; Span() : size(7) {} } span;")
    for targets in (NVPTX, SM_80):
        assert gpu.result(targets, "-O2", gpu.write("a.cpp", source)) == "46 46 546 546"
        assert gpu.result(targets, gpu.write("a.cpp", others, source)) == "46 46 546 546"
        # Here no kernel names a constant.
        assert gpu.result(targets, gpu.write("a.cpp", source.replace(" + origin.y + scale", ""))) == "46 46 43 43"


def test_an_object_that_only_the_device_constructs_beside_those_of_every_pass(gpu):
    shared = """
        struct Point { double x, y; Point(double x, double y) : x(x), y(y) {} };
        Point corner(7, 8);
        const std::complex<double> unit(0, 1);
        std::complex<double> factor = unit * unit + 3.0;
        """
    regions = per_target("Point own(30, 40);\n#define EXTRA own.x", "#define EXTRA 0")
    main = "int main() { BOTH(corner.x * factor.real() + EXTRA); }\n"
    gpu.write("a.cpp", '#include <complex>\n#include "both.h"\n', declare_target(shared + "\n" + regions), main)
    for targets in (NVPTX, SM_80):
        assert gpu.result(targets, "-O2", "a.cpp") == "14 44"


def test_a_called_function_cannot_read_a_constant_from_the_environment(gcc):
    source = """
        #include <stdlib.h>
        #include "both.h"
        const int scale = getenv("PATH") ? 5 : 6;
        int scaled(int n) { return n * scale; }
        int main() { BOTH(scaled(2)); }
        """
    for targets in (NVPTX, SM_80):
        assert "'scale'" in gcc.refusal(targets, gcc.write("a.cpp", source))


def test_a_constant_does_not_take_the_hosts_variable_to_the_device(gcc):
    source = """
        #include "both.h"
        int cells = 10;
        const int width = 100 / cells;
        int position(int n) { return n * width; }
        int main() { cells = 20; BOTH(cells + position(1)); }
        """
    assert "'width'" in gcc.refusal(NVPTX, gcc.write("a.cpp", source))


def test_initializers_read_the_programs_environment(gpu):
    helper = declare_target("int setting(const char *name, int otherwise);")
    body = "int setting(const char *name, int otherwise) { return getenv(name) ? atoi(getenv(name)) : otherwise; }\n"
    gpu.write("other.cpp", "#include <stdlib.h>\n", helper, body)
    variables = """
        int level = setting("LEVEL", 4), depth = setting("DEPTH", 5);
        struct Mode { const char *name; Mode() : name(getenv("MODE")) {} } mode;
        """
    main = """int main() { BOTH(level); BOTH(depth); BOTH(mode.name[2] == '='); return !*environ; }\n"""
    headers = '#include <stdlib.h>\n#include <unistd.h>\n#include "both.h"\n'
    gpu.write("a.cpp", headers, helper, declare_target(variables), main)
    gpu.environment |= {"LEVEL": "9", "MODE": "ab=c"}
    for flags in ([NVPTX], [SM_80], [SM_80, "-O2", "-flto", "-Wall", "-Walloca", "-Werror"]):
        assert gpu.result(*flags, "a.cpp", "other.cpp") == "9 9 5 5 1 1"


def test_plain_gcc_links_an_unoptimised_object_with_an_initializer(gpu):
    variables = declare_target("int three() { return 3; }\nint level = three(), depth(three() + 1);")
    main = "int main() {\n#pragma omp target update to(level, depth)\nBOTH(level * depth); }\n"
    gpu.cc(SM_80, "-c", gpu.write("a.cpp", '#include "both.h"\n', variables, main))
    gpu.run("g++", "-fopenmp", "-foffload=nvptx-none", "-foffload-options=-misa=sm_80", "a.o", "-o", "program")
    assert gpu.prints() == "12 12"


def test_an_initializer_need_not_run_if_the_unit_updates_its_variable(gpu):
    header = "struct settings { int n; settings(); };\nextern const int scale;\n"
    gpu.write("other.cpp", header, "settings::settings() : n(4) {}\nconst int scale = 3;\n")
    source = """
        #include <stdexcept>
        #include "both.h"
        struct range { int last; range(int given) : last(given) { if (given < 0) throw std::invalid_argument("r"); } };
        int sieve() { volatile char marks[200000] = {7}; return marks[0]; }
        #pragma omp declare target
        settings all;
        range valid(scale);
        int first = sieve();
        #pragma omp end declare target
        int main() {
          BOTH(all.n + 10 * valid.last + 100 * first);
          all.n = 5;
        #pragma omp target update to(all, valid, first)
          BOTH(all.n);
        }
        """
    assert gpu.result(SM_80, gpu.write("a.cpp", header, source), "other.cpp") == "734 734 5 5"
