"""Reads and writes users' tables: delimited text, JSON, Parquet and Excel, local or at a URL.

Text formats arrive as strings, so that nothing is lost (007, a 19-digit id) before a column's kind is known.

`ROW_NUMBER` is the id column of a table that has none. Pass it among the `keys` of `read_table` or `read_batches`,
and they add a column of that name that counts the rows from 1:

>>> read_table(["features.csv"], [ROW_NUMBER])[ROW_NUMBER].to_pylist()  # doctest: +SKIP
[1, 2, 3]
"""

from labelmill.config.schema import ROW_NUMBER
from labelmill.tables.files import open_file
from labelmill.tables.finding import locate
from labelmill.tables.names import by_name, find_column, respell, without_index
from labelmill.tables.reading import read_batches, read_table, stream_table
from labelmill.tables.typed import as_read, stack
from labelmill.tables.urls import redact

__all__ = [
    "ROW_NUMBER",
    "as_read",
    "by_name",
    "find_column",
    "locate",
    "open_file",
    "read_batches",
    "read_table",
    "redact",
    "respell",
    "stack",
    "stream_table",
    "without_index",
]
