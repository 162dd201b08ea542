"""The flights example: real data, model-written rules."""

from labelmill.demo.project import HISTORY, REPLAYED, SPOILED, write_demo

__all__ = ["HISTORY", "REPLAYED", "SPOILED", "write_demo"]
