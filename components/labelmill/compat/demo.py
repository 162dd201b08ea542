"""`labelmill.demo`, as release 0.1.0 exported it."""

from labelmill.cli.demo.project import HISTORY, REPLAYED, SPOILED, write_demo

__all__ = ["HISTORY", "REPLAYED", "SPOILED", "write_demo"]
