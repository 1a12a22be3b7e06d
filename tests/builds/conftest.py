import pytest

from project import per_target


@pytest.fixture
def sample(project):
    """`report.c` prints 16 on the host, and on the device the 128 of a header that only the device reads."""
    project.write("width.h", per_target('#include "gpu/width.h"', "#define WIDTH 16"))
    project.write("gpu/width.h", "#define WIDTH 128\n")
    project.write("report.c", '#include "both.h"\n#include "width.h"\nvoid report(void) { BOTH(WIDTH); }\n')
    project.write("main.c", "void report(void);\nint main(void) { report(); }\n")
    return project
