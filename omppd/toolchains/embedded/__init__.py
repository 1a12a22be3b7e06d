"""The embedded device's run time, which is the same for both compilers. docs/images.md describes it."""
