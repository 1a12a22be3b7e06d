"""Kernels in a text: finding them, cutting host code from a device's pass, and repairing argument records."""
