"""omppdcc, ending a link as soon as its units have been checked."""

import sys

from omppd.cc import main
from omppd.link import steps
from omppd.process.log import Planned


def stop(*_: object) -> None:
    raise Planned


steps._build_images = stop
main(sys.argv[1:], ["cc"])
