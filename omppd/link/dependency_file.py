"""The linker's list of its inputs, which must not name omppd's temporary files: a build would then link every time.

    program: main.o \\
      /tmp/omppd-7cad/12/omppd-images.o

    /tmp/omppd-7cad/12/omppd-images.o:
"""

import os
import re
from collections.abc import Sequence

from omppd.command.dependency_files import escaped
from omppd.support.text import read_text, write_file

_OPTION = r"--?dependency-file[=,]([^,]+)"


def remove_temporary_files(words: Sequence[str], scratch: str) -> None:
    """`words` are the link's command."""
    handed_on = [word for before, word in zip(["", *words], words, strict=False) if before == "-Xlinker"]
    lists = [",".join(handed_on), *(word for word in words if word.startswith("-Wl,"))]
    for path in (found for each in lists for found in re.findall(_OPTION, each)):
        if os.path.isfile(path):
            file = rf"(?:{re.escape(scratch)}|{re.escape(escaped(scratch))})/\S*"
            write_file(path, re.sub(rf"(?m)^{file}:\n|[ \t]*(?:\\\n[ \t]*)?{file}", "", read_text(path)))
