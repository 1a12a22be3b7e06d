"""A command line, turned into compiles and links."""
