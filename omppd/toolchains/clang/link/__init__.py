"""Building device images with Clang's linker wrapper."""
