"""Conditions and scores that only the compiler can evaluate."""

import json

import pytest

from front_half import seen
from omppd.support.errors import Refusal
from project import FIXTURES, NVPTX

STRICT = ("-Wall", "-Wextra", "-pedantic", "-Werror")


def test_in_c(project):
    assert project.result(NVPTX, *STRICT, FIXTURES / "front/constant_selectors.c") == "23 held"


def test_in_templates_and_on_overloads(project):
    assert project.result(NVPTX, *STRICT, "-std=c++11", FIXTURES / "front/constant_selectors.cpp") == "26 held"


@pytest.mark.parametrize("file", ["a.c", "a.cpp"])
@pytest.mark.parametrize("score", ["variable", "NEGATIVE"])
def test_a_score_is_a_constant_of_zero_or_more(project, file, score):
    source = f"""
        int variable, v(void);
        enum {{ NEGATIVE = -2 }};
        #pragma omp declare variant(v) match(user={{condition(score({score}): 1)}})
        int f(void);
        """
    with pytest.raises(Refusal, match=f"the score {score} is negative, or is no constant"):
        seen(project, project.write(file, source), targets=())


def test_lint_and_explain_have_the_values(gcc):
    source = """
        #include <stdint.h>
        int one(void), other(void);
        #pragma omp declare variant(one) match(user={condition(score(sizeof(uint32_t)): 1)})
        #pragma omp declare variant(other) match(user={condition(score(4): sizeof(uint8_t) == 1)})
        int f(void);
        """
    gcc.write("a.c", source)
    assert "at a score of 5 [ambiguous-variant]" in gcc.run("omppd", "lint", "--targets=none", "a.c", status=1).stdout
    gcc.run("omppd", "lint", "--no-compiler", "--targets=none", "a.c")
    explained = json.loads(gcc.run("omppd", "explain", "--targets=none", "--format=json", "a.c").stdout)
    assert [each["scores"]["host"] for each in explained["choices"][0]["candidates"]] == [5, 5, ""]


def test_a_constant_may_decide_a_condition_that_also_reads_an_argument(project):
    source = """
        #include <cstdio>
        template <class T> int large(T) { return 2; }
        template <class T> int whole(T x) { return x.member; }
        #pragma omp declare variant(whole) match(user={condition(sizeof(T) > 16)})
        #pragma omp declare variant(large) match(user={condition(x > 10 && sizeof(T) > 4)})
        template <class T> int kind(T x) { return x < 0; }
        int main() { std::printf("%d %d %d", kind(11), kind(1.), kind(11.)); }
        """
    assert project.result(NVPTX, "-Wall", "-Wextra", project.write("a.cpp", source)) == "0 0 2"


def test_a_directive_inside_a_template_may_be_for_a_namesake_of_the_library(project):
    source = """
        #include <complex>
        #include <cstdio>
        double wide(std::complex<double>) { return 1; }
        template <class T> double measure(std::complex<double> z) {
          #pragma omp declare variant(wide) match(user={condition(sizeof(T) > 4)})
          double norm(std::complex<double>);
          return norm(z);
        }
        double norm(std::complex<double>) { return 2; }
        int main() { std::printf("%g %g", measure<double>({3, 4}), measure<float>({3, 4})); }
        """
    assert project.result(NVPTX, project.write("a.cpp", source)) == "1 2"
