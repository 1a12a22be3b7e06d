"""A compiler's command line: its options, and the files that it names."""
