"""`labelmill.ingest`, as release 0.1.0 exported it."""

from labelmill.steps.ingest.step import ingest, missing_inputs
from labelmill.store.day import INGEST, Day

__all__ = ["INGEST", "Day", "ingest", "missing_inputs"]
