"""Trait files, and the targets that they describe."""
