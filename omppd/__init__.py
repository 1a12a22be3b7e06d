"""A compiler driver that compiles OpenMP offload code once per target."""

__version__ = "0.1.0"
