"""Errors, diagnostics, text, the cache and the environment. Knows nothing of OpenMP."""
