"""Following the host's memory through device code, to learn the types through which that code uses it."""
