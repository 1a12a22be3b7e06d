"""Edits of a pass's IR, between the two halves of its compile."""
