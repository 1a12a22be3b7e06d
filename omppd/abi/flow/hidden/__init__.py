"""Differences that leave no type in the compiler's output for one unit."""
