"""The only package that starts processes."""

from omppd.process.runner import Completed, Runner

__all__ = ["Completed", "Runner"]
