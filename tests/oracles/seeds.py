"""OMPPD_ORACLE_SEEDS=N, or FIRST-LAST, asks for the long mode."""

import os


def long_seeds():
    first, _, last = os.environ.get("OMPPD_ORACLE_SEEDS", "0").rpartition("-")
    return range(int(first or 1), int(last or 0) + 1)
