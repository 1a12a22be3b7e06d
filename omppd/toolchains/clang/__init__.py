"""Clang."""
