"""Reading what device code does with addresses, from GCC's `ssa` dump."""
