"""Regular expressions that are compiled when first used. Half of omppd's are never used in a small compile."""

import re
from typing import Any, AnyStr, cast


class _Lazy:
    def __init__(self, source: str | bytes, flags: int) -> None:
        self.pattern = source
        self._flags = flags

    def __getattr__(self, name: str) -> Any:
        value = getattr(re.compile(self.pattern, self._flags), name)
        setattr(self, name, value)
        return value


def lazy_pattern(source: AnyStr, flags: int = 0) -> re.Pattern[AnyStr]:
    """As `re.compile`, for a constant of a module. Use its methods: the functions of `re` do not take it."""
    return cast("re.Pattern[AnyStr]", _Lazy(source, flags))
