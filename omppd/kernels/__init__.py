"""Kernels in a text: finding them, leaving a device pass what it needs, and repairing argument records."""
