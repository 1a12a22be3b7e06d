"""Choosing function variants and metadirectives, by rewriting a preprocessed text."""
