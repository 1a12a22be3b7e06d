"""Readers for ELF files, archives and DWARF. They know nothing of OpenMP."""
