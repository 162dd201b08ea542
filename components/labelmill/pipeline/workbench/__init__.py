"""A day for the rule workbench, read from the user's files or else from the store. No step is run."""

from labelmill.pipeline.workbench.loading import load_sheet

__all__ = ["load_sheet"]
