"""Reading what device code does with addresses, from unoptimised LLVM IR."""
