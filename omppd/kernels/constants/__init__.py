"""Whose value a constant has in a kernel: a function's own has the host's, and any other is each target's own."""
