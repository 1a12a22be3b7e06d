"""A run of a preprocessor that also wrote a dependency file, which few commands need to read."""

from collections.abc import Callable, Sequence

from omppd.process import Completed


class Listed(Completed):
    inputs: Callable[[], Sequence[str]]
