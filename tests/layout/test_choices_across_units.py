"""Host and device hand untyped memory to different functions, whose code another unit has."""

import pytest

from project import NVPTX

READERS = """
    #pragma omp declare target
    double at_float(const void *from, int i) { return ((const float *)from)[i]; }
    double at_double(const void *from, int i) { return ((const double *)from)[i]; }
    double by_pair(const void *from, int i) { return ((const struct { double x, y; } *)from)[i / 2].y; }
    #pragma omp end declare target
    double on_host_only(const void *from, int i) { return ((const double *)from)[i]; }
"""
USER = """
    #include <stdio.h>
    #include "per.h"
    #pragma omp declare target
    double at_float(const void *, int), at_double(const void *, int), by_pair(const void *, int);
    #ifndef __nvptx__
    double on_host_only(const void *, int);
    static double in_variants(const void *from) { return at_double(from, 1); }
    #else
    static double in_variants(const void *from) { return at_float(from, 1); }
    #endif
    #pragma omp end declare target
    int main(void) {
      double numbers[2] = {1, 2}, r;
      char *bytes = (char *)numbers;
    #pragma omp target map(bytes[0:16]) map(from: r)
      { %s; }
      printf("%%g", r);
    }
"""


@pytest.mark.parametrize(
    "step",
    [
        "r = PER(at_double, at_float)(bytes, 1)",
        "double (*at)(const void *, int) = PER(at_double, at_float); r = at(bytes, 1)",
        "r = in_variants(bytes)",
        "r = PER(((double *)bytes)[1], at_float(bytes, 1))",
        "r = PER(at_double(bytes, 1), ((float *)bytes)[1])",
    ],
)
def test_functions_that_read_other_types(project, step):
    message = project.refusal(NVPTX, project.write("user.c", USER % step), project.write("readers.c", READERS))
    assert "may read the host's memory as another type" in message
    assert "the device uses it as 32-bit float" in message and "and the host as 64-bit float" in message


@pytest.mark.parametrize(
    "step",
    [
        "r = PER(at_double, by_pair)(bytes, 1)",
        "PER(double, float) own[2] = {1, at_double(bytes, 1)};\nr = PER(at_double, at_float)(own, 1)",
    ],
)
def test_a_choice_that_reads_one_type_or_the_devices_own_memory(project, step):
    assert project.result(NVPTX, project.write("user.c", USER % step), project.write("readers.c", READERS)) == "2"


def test_a_hosts_function_without_device_code_needs_the_flag(project):
    project.write("user.c", USER % "r = PER(on_host_only, at_double)(bytes, 1)")
    project.cc(NVPTX, "-c", "user.c", project.write("readers.c", READERS))
    message = project.refusal("user.o", "readers.o")
    assert "omppd cannot see what 'on_host_only' does" in message
    assert "--omppd-allow=layout-mismatch:at_double " in message
    assert project.result("user.o", "readers.o", "--omppd-allow=layout-mismatch:at_double") == "2"


@pytest.mark.parametrize(
    ("call", "is_right"),
    [
        ("at<real>(bytes)", False),
        ("at<count>(bytes)", False),
        ("PER(0, at<real>(bytes))", False),
        ("through<real>(bytes)", False),
        ("computed_in<real>(bytes)", True),
    ],
)
def test_instances_that_another_unit_has(project, call, is_right):
    instances = """
        #pragma omp declare target
        int version() { return 1; }
        template <class T> double at(const void *from) { return ((const T *)from)[1]; }
        template <class T> double computed_in(const void *from) { return T(((const float *)from)[1]); }
        template double at<float>(const void *); template double at<double>(const void *);
        template double at<int>(const void *); template double at<unsigned>(const void *);
        template double computed_in<float>(const void *); template double computed_in<double>(const void *);
        #pragma omp end declare target
    """
    user = f"""
        #include <stdio.h>
        #include "per.h"
        typedef PER(double, float) real;
        typedef PER(int, unsigned) count;
        #pragma omp declare target
        template <class T> double at(const void *);
        template <class T> double computed_in(const void *);
        template <class T> double through(const void *from) {{ return at<T>(from); }}
        #pragma omp end declare target
        int main() {{
          float numbers[4] = {{1, 2}}, r;
          char *bytes = (char *)numbers;
        #pragma omp target map(bytes[0:16]) map(from: r)
          r = {call};
          printf("%g", r);
        }}
    """
    units = project.write("user.cpp", user), project.write("instances.cpp", instances)
    if is_right:
        assert project.result(NVPTX, *units) == "2"
    else:
        assert "may read the host's memory as another type" in project.refusal(NVPTX, *units)


@pytest.mark.parametrize(
    "body", ["memset((real *)to, 0, count * sizeof(real))", "enum colour own = *(int *)to; *(int *)to = own == RED"]
)
def test_what_only_the_source_of_another_unit_shows(project, body):
    library = f"""
        #include <string.h>
        #include "per.h"
        typedef PER(double, float) real;
        enum colour {{ RED = PER(1, 2) }};
        #pragma omp declare target
        void work(void *to, int count) {{ {body}; }}
        #pragma omp end declare target
    """
    user = """
        #include <stdio.h>
        void work(void *, int);
        #pragma omp declare target(work)
        int main(void) {
          int words[8] = {0}, r;
        #pragma omp target map(words) map(from: r)
          { int own[8] = {0}; work(MEMORY, words[0] + 2); r = own[0]; }
          printf("%d", r);
        }
    """
    project.cc(NVPTX, "-c", project.write("library.c", library))
    project.write("user.c", user)
    assert project.result(NVPTX, "-DMEMORY=own", "user.c", "library.o") == "0"
    assert "comes from the host through 'words'" in project.refusal(NVPTX, "-DMEMORY=words", "user.c", "library.o")


def test_an_explicit_instance_casts_what_another_unit_gives_it(project):
    instance = """
        #include "per.h"
        struct cell { PER(, int pad;) int value; };
        #pragma omp declare target
        template <class T> T value_of(const void *from) { return ((const cell *)from)->value; }
        template int value_of<int>(const void *);
        #pragma omp end declare target
    """
    user = """
        #include <stdio.h>
        #pragma omp declare target
        template <class T> T value_of(const void *);
        #pragma omp end declare target
        int main() {
          int words[2] = {1, 2}, r;
        #pragma omp target map(words) map(from: r)
          { int own[2] = {3, 3}; r = value_of<int>(MEMORY); }
          printf("%d", r);
        }
    """
    units = project.write("user.cpp", user), project.write("instance.cpp", instance)
    assert project.result(NVPTX, "-DMEMORY=own", *units) == "3"
    assert "'struct cell' differs between host" in project.refusal(NVPTX, "-DMEMORY=words", *units)


def test_a_unit_that_has_only_instances_shows_their_code(project):
    header = "#pragma omp declare target\ntemplate <class T> T READ(const void *);\n#pragma omp end declare target\n"
    instances = """
        #pragma omp declare target
        template <class T> T at(const void *from) { return *(const T *)from; }
        template <class T> T computed_in(const void *from) { return T(*(const double *)from); }
        template float at<float>(const void *); template double at<double>(const void *);
        template float computed_in<float>(const void *); template double computed_in<double>(const void *);
        #pragma omp end declare target
    """
    user = """
        #include <stdio.h>
        #include "per.h"
        int main() {
          double number = 2, r;
        #pragma omp target map(number) map(from: r)
          r = READ<PER(double, float)>(&number);
          printf("%g", r);
        }
    """
    project.cc(NVPTX, "-c", project.write("instances.cpp", instances))
    units = project.write("user.cpp", header, user), "instances.o"
    assert "the device uses it as 32-bit float" in project.refusal(NVPTX, "-DREAD=at", *units)
    assert project.result(NVPTX, "-DREAD=computed_in", *units) == "2"


def test_functions_that_read_integers_with_another_sign(project):
    readers = """
        #include <stdint.h>
        #pragma omp declare target
        double as_signed(const void *from) { return ((const int *)from)[1]; }
        double as_unsigned(const void *from) { unsigned word = ((const unsigned *)from)[1]; return word; }
        double as_fixed(const void *from) { return ((const uint32_t *)from)[1]; }
        int get_signed(const void *from) { return ((const int *)from)[1]; }
        unsigned get_unsigned(const void *from) { return ((const unsigned *)from)[1]; }
        uint32_t get_fixed(const void *from) { return *((const uint32_t *)from + 1); }
        #pragma omp end declare target
    """
    user = """
        #include <stdio.h>
        #include "per.h"
        #pragma omp declare target
        double as_signed(const void *), as_unsigned(const void *), as_fixed(const void *);
        int get_signed(const void *);
        unsigned get_unsigned(const void *), get_fixed(const void *);
        #pragma omp end declare target
        int main(void) {
          unsigned words[2] = {1, 2};
          char *bytes = (char *)words;
          double r = 0;
        #pragma omp target map(bytes[0:8], r)
          { %s }
          printf("%%g", r);
        }
    """
    project.cc(NVPTX, "-c", project.write("readers.c", readers))
    right = "r += PER(as_unsigned, as_fixed)(bytes);\nr += PER(get_unsigned, get_fixed)(bytes);\n"
    right += "r += PER(as_fixed, get_fixed)(bytes);"
    assert project.result(NVPTX, project.write("user.c", user % right), "readers.o") == "6"
    for step, sign in [
        ("r = PER(as_signed, as_unsigned)(bytes);", "unsigned"),
        ("r = PER(get_unsigned, get_signed)(bytes);", "signed"),
        ("r = PER(((int *)bytes)[1], as_fixed(bytes));", "unsigned"),
        ("r = PER(get_unsigned(bytes), ((int *)bytes)[1]);", "signed"),
    ]:
        message = project.refusal(NVPTX, project.write("user.c", user % step), "readers.o")
        assert f"the device uses it as 32-bit {sign}" in message
