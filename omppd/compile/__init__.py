"""One source file, from the choice of its route to the files that are written for it."""
