"""Rewriting one pass's preprocessed text, so that the compiler is left only what it can do."""
