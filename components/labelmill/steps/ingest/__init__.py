"""The ingest step: a day's files, checked and stored as Parquet."""
