"""A quick look at the inputs, which says whether omppd has any work."""
