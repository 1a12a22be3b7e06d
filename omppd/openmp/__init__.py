"""Context selectors: grammar, nesting, matching and scoring. Knows nothing of files or compilers."""
