"""The ingest step: a day's files, checked and stored as Parquet."""

from labelmill.ingest.day import INGEST, Day
from labelmill.ingest.step import ingest, missing_inputs

__all__ = ["INGEST", "Day", "ingest", "missing_inputs"]
