"""Compiling a unit's passes with GCC, and reading what GCC reports of them."""
