"""How warehouses name the files and folders that they split a table into."""

import re
from urllib.parse import unquote

NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"
_UUID = r"[0-9a-f]{8} (?: -? [0-9a-f]{4} ){4} [0-9a-f]{8}"
SHARD = re.compile(
    rf"""
    (?P<stem>.*?)
    (?:
        (?<![^-_.]) part [-._] (?: [mr]- )? \d .*                 # Spark, Hadoop, Arrow, Dask: part-00000, part.0
        | \d{{4}} _part_ \d+                                      # Redshift: 0000_part_00
        | (?<!\d) 0 \d{{11}}                                      # BigQuery: 000000000000
        | (?<=\D_) \d{{1,3}} (?: _ (?: 0 | [1-9]\d* ) ){{2}}      # Snowflake: data_0_0_0
        | (?<!\d) \d{{5}} -of- \d{{5}} .*                         # Beam: 00000-of-00003
        | ^ \d{{8}} _\d{{6}} _\d{{5}} _\w{{5}} .*                 # Athena, Trino: 20260131_101500_00007_abcde_...
        | ^ \d{{1,6}} (?: _\d+ )? (?: _copy_\d+ )?                # Hive, Dask: 000000_0, 0.part
        | ^ (?: data_ )? {_UUID} .*                               # Arrow, and others that name by a UUID
        | ^ (?: part [-._] .* | data [-_] \d{{1,6}} )             # DuckDB: data_0
    )
    (?: \. .* )?
    """,
    re.VERBOSE,
)
NUMBERED = re.compile(r"(?P<stem>.*[^\d][-_.]|.*\d{4}-\d\d-\d\d[-_.])(?P<number>\d{1,5})(?:\.\D*)?")  # Dask: export-0


def is_shard(file_name: str) -> bool:
    """
    >>> [is_shard(name) for name in ("part-0.csv", "000000_0", "rows-3.jsonl", "votes.csv", "votes_2026-01-31.csv")]
    [True, True, True, False, False]
    """
    return "part-" in file_name or bool(SHARD.fullmatch(file_name) or NUMBERED.fullmatch(file_name))


def is_hidden(name: str) -> bool:
    """Such as the _SUCCESS and .crc files beside Spark's parts. A partition's key may start with an underscore."""
    return name.startswith(".") or (name.startswith("_") and "=" not in name) or name.endswith("_$folder$")


def partition_of(folder_name: str) -> dict[str, str | None]:
    """The column and the value that a folder's name holds, if it is a Hive partition.

    >>> partition_of("city=S%C3%A3o%20Paulo"), partition_of("late")
    ({'city': 'São Paulo'}, {})
    """
    key, equals, value = folder_name.partition("=")
    if not (key and equals):
        return {}
    return {unquote(key): None if value == NULL_PARTITION else unquote(value)}
