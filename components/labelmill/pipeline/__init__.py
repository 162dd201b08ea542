"""The one graph of steps, and a whole day in one process."""

from labelmill.pipeline.day import run

__all__ = ["run"]
