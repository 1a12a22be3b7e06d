"""One rule a file, named for the rule."""

from importlib import import_module

from omppd.lint.rules.rule import Rule
from omppd.support.diagnostics import RULES

ALL: tuple[Rule, ...] = tuple(import_module(f"{__name__}.{name.replace('-', '_')}").RULE for name in RULES)
BY_NAME = {rule.name: rule for rule in ALL}
