"""Delimited text. DuckDB tells the delimiter, and parses the rows twice: to check them, and then to read them."""

import csv
import logging
import re
import tempfile
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache, partial
from itertools import chain, count, islice
from typing import Any, TextIO

import duckdb
import pyarrow as pa

from labelmill.tables.batches import PIECE_ROWS, regrouped
from labelmill.tables.names import TOP_ROWS, header, header_row, names_a_key
from labelmill_serving import InputError

log = logging.getLogger(__name__)
csv.field_size_limit(1 << 30)
NO_THREADS = {"threads": 1, "async_threads": 0}  # lasting threads can crash a forked process as it exits
SETTINGS: dict[str, Any] = {**NO_THREADS, "temp_directory": "", "arrow_large_buffer_size": True}
DELIMITERS = ",\t;|"
ONE_COLUMN = "\x1f"  # as a delimiter, it leaves the commas in a text alone
BUFFER = 16 << 20
END = '\ufdd0"\ufdd0'  # as a last row, it turns an unclosed quote, after which DuckDB drops all, into an error
BACKSLASH = "\ufdd1"  # stands in for a backslash that escapes nothing, which DuckDB would drop too
SNIFF = """SELECT Delimiter FROM sniff_csv($path, all_varchar=true, quote='"', skip=0)"""
CSV = f"""$path, columns=$columns, delim=$delimiter, quote=if($escape = '', '', '"'), escape=$escape, auto_detect=false,
    hive_partitioning=false, parallel=false, null_padding=true, nullstr=chr(10), allow_quoted_nulls=false,
    max_line_size={8 << 20}, buffer_size={BUFFER}"""
# A width counts the $tail cells that a row has. The shapes are bits: an id with a digit, one without, a leading space.
CHECK = rf"""SELECT $escape AS escape, count(*) AS rows, min(width) AS narrowest, max(width) AS widest,
        bit_or(if(regexp_matches(id, '\d'), 1, 2) | if(starts_with(tail[-1], ' '), 4, 0)) AS shapes,
        count(*) FILTER (width < len($tail)) AS short, last(width) < if(rows > 1, widest, len($tail)) AS is_shorter,
        rows > 1 AND arg_min(row, [width, row]) = max(row) AS is_shortest
    FROM (SELECT row_number() OVER () AS row, COLUMNS([$id]) AS id, [*COLUMNS($tail)] AS tail, list_count(tail) AS width
        FROM read_csv({CSV}, header=false) WHERE c0 != '{END}') WHERE row > 1"""
# Only checked text is read. Even then, outside the strict mode DuckDB drops backslashes from unquoted cells.
READ = rf"""SELECT %s FROM read_csv({CSV}, header=true, strict_mode=($escape = '\'), force_not_null=$kept)
    WHERE regexp_matches(concat(*COLUMNS($kept)), if(len($kept) = 1, '[^\s\pZ,]', '[^\s\pZ]'))"""
ADVICE = "See if a quote is never closed or not doubled, a delimiter is unquoted, or a row is longer than 8 MiB."
_shared_database = cache(partial(duckdb.connect, config=SETTINGS))  # to open one takes longer than to read a shard


def read_delimited(text: TextIO, name: str, keys: Sequence[str]) -> Iterator[pa.Table]:
    top = text.readlines(1 << 20)[:TOP_ROWS]
    delimiter, start = _find_header(top, keys)
    if title := "".join(top[:start]).strip(DELIMITERS + " \r\n"):
        log.info("%s: the header is on line %d. Left out above it: %r", name, start + 1, title[:60])
    cells = _split(top[start:], delimiter)[0]
    kept = {f"c{position}": column for position, column in header(cells, name).items()}
    columns = {f"c{position}": "VARCHAR" for position in range(len(cells))}
    parse = partial(_parse, text, start, delimiter=delimiter, columns=columns)
    id_column = max(kept, key=lambda column: names_a_key([kept[column]], keys))
    check = partial(parse, CHECK, id=id_column, tail=list(columns)[-8:])
    text.seek(0)
    lines, last_line = deque(enumerate(text, -start), maxlen=1).pop()
    try:
        # DuckDB keeps the text in memory up to its limit, which must hold 2,048 rows, however long.
        for mebibytes in ((128 + len(cells) // 16) << doublings for doublings in count()):
            with suppress(duckdb.OutOfMemoryException):
                found = _choose(partial(check, mebibytes=mebibytes), name, delimiter, lines, header_line=top[start])
                break
        if found["is_shortest"] or (found["is_shorter"] and last_line[-1] not in "\r\n"):
            raise InputError(f"{name} ends inside a row. Expected {len(cells)} columns, got fewer. Write it whole.")
        if found["short"]:
            log.warning("%s: %d rows stop before the last column. The absent cells are empty.", name, found["short"])
        select = rf"replace(COLUMNS($kept), '{BACKSLASH}', '\')" if found["escape"] == "\\" else "COLUMNS($kept)"
        for table in parse(READ % select, found["escape"], mebibytes=2 * mebibytes, kept=list(kept)):
            yield table.rename_columns(list(kept.values()))
    except duckdb.InvalidInputException as error:
        line = re.search(r"Line: (\d+)\nOriginal Line: \s*(.{0,60})(?s:.*)\n(.+?)\.?\n+Possible", str(error))
        cause = f", near line {int(line[1]) + start}, at {line[2]!r}: {line[3]}" if line else " has mixed line endings"
        raise InputError(f"{name}{cause}. {ADVICE}") from None


def _find_header(lines: list[str], keys: Sequence[str]) -> tuple[str, int]:
    """The delimiter and the header's line. The id column's name shows both. Without it, DuckDB chooses."""
    for start, line in enumerate(lines):
        headers = {mark: _split([line], mark)[0] for mark in DELIMITERS}
        if marks := [mark for mark in DELIMITERS if names_a_key(headers[mark], keys)]:
            return max(marks, key=lambda mark: len(headers[mark])), start
    sniffed = []
    with suppress(duckdb.InvalidInputException):  # a title can keep it from choosing, so matching rows count too
        sniffed = next(_query(SNIFF, (line.rstrip("\r\n") + "\n" for line in lines)))[0].to_pylist()
    layouts = [(False, 0, 0, ONE_COLUMN, header_row(_split(lines, ONE_COLUMN), keys))]
    for mark in DELIMITERS:
        title_apart = _split(lines[:1], mark) + _split(lines[1:], mark)  # a title may open a quote and not close it
        for rows in (_split(lines, mark), title_apart):
            start = header_row(rows, keys)
            widths = [len(row) for row in rows[start:]]
            if widths[0] > 1:
                layouts.append((mark in sniffed, widths.count(widths[0]), widths[0], mark, start))
    return max(layouts)[-2:]


def _split(lines: list[str], delimiter: str) -> list[list[str]]:
    """The row that starts on each line. It is empty if the line is within a cell."""
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    rows: list[list[str]] = []
    for row in reader:
        rows += [row] + [[]] * (reader.line_num - len(rows) - 1)
    return rows


def _choose(check: Callable[[str], Iterator[pa.Table]], name: str, delimiter: str, lines: int, header_line: str) -> Any:
    """CHECK's findings for the reading that swallows no row: quotes doubled, after a backslash, or as text."""
    errors = []

    def reading(escape: str) -> Any:
        try:
            return next(check(escape)).to_pylist()[0]
        except duckdb.InvalidInputException as error:
            errors.append(error)

    quoted = reading('"') or reading("\\")
    plain = None if '"' in header_line or (quoted and quoted["rows"] == lines) else reading("")
    if not quoted:
        # A quote left open near the end is a stray one in tab-separated text, and a sign of damage elsewhere.
        if not plain or plain["narrowest"] < plain["widest"] or (END in str(errors[0]) and delimiter != "\t"):
            raise errors[0]
        log.warning("%s: its quotes do not enclose whole cells, so they are read as text.", name)
        return plain
    if not plain or plain["rows"] == quoted["rows"] or plain["narrowest"] < quoted["narrowest"]:
        return quoted
    if quoted["is_shortest"] and plain["short"]:  # cut off, which the lines of its cells would hide
        return quoted
    # Two stray quotes make one valid cell of the rows between. Lines of prose differ in their ids, or by a space.
    are_alike = delimiter in DELIMITERS and not plain["shapes"] & ~quoted["shapes"]
    chosen = plain if are_alike or (delimiter in "\t|" and not plain["short"]) else quoted
    message = "%s has %d rows if its quotes enclose cells, and %d if they are text. It is read as %d rows."
    log.warning(message, name, quoted["rows"], plain["rows"], chosen["rows"])
    return chosen


def _parse(text: TextIO, start: int, sql: str, escape: str, **parameters: Any) -> Iterator[pa.Table]:
    text.seek(0)
    lines: Iterable[str] = islice(text, start, None)
    if sql == CHECK:  # only the strict mode shows every fault, but it refuses mixed line endings and wide blank rows
        blank = parameters["delimiter"] + " \t\r\n"
        lines = chain((line.rstrip("\r\n") + "\n" if line.strip(blank) else "\n" for line in lines), [END])
    if escape == "\\":
        lines = (re.sub(r'\\(?![\\"])', BACKSLASH, line) for line in lines)
    return _query(sql, lines, escape=escape, **parameters)


def _query(sql: str, lines: Iterable[str], mebibytes: int = 2048, **parameters: object) -> Iterator[pa.Table]:
    """Run SQL in which $path is a file that holds the lines. Only a large one gets a database, and a memory limit."""
    with tempfile.NamedTemporaryFile() as file:
        file.writelines(map(str.encode, lines))
        file.flush()
        limited = {**SETTINGS, "memory_limit": f"{mebibytes}MiB"}
        with _shared_database().cursor() if file.tell() < BUFFER else duckdb.connect(config=limited) as database:
            database.execute("SET enable_progress_bar = false")
            pieces = database.sql(sql, params={"path": file.name, **parameters}).to_arrow_reader(PIECE_ROWS)
            yield from regrouped(pieces, pieces.schema)
