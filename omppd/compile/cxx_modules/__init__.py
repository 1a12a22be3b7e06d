"""C++20 modules: each target reads an interface of its own."""
