"""Compiling a unit's passes with Clang, and reading what its IR says of them."""
