"""Compiling a unit whose passes may differ: plan the compiles, run them, judge the results, and retry for a reason."""
