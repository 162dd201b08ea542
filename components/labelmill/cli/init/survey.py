"""The tables that were found: their days, and a sample of each."""

import contextlib
import datetime as dt
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from labelmill import tables
from labelmill.cli.init.layout import Series
from labelmill.config.dates import fill_date
from labelmill.steps.ingest.days import read_days
from labelmill.tables import ids
from labelmill_serving import InputError
from labelmill_serving.columns import as_numbers

SAMPLE_ROWS = 20_000
MAX_TABLES = 50
RECENT_DAYS = 30
# The names of a column that says which day's batch a row is in. A birth date or a due date does not.
DAY_NAME = re.compile(r"(?i)^(dt|ds|as_?of|((event|run|snapshot|as_?of|partition|load|batch|log)_?)?(date|day))$")
MOMENT_NAME = re.compile(r"(?i)date|time|(^|_)(day|dt|ds|ts|at)$")
MIN_DAY_ROWS = 50  # on a typical day; with fewer, the column is a feature
MOST_WORDS = 3  # in the name of a file's only column


@dataclass(frozen=True)
class Found:
    pattern: str
    base: Path
    encoding: str | None
    days: set[dt.date] = field(default_factory=set)
    date_column: str | None = None  # it gives the days, where the path does not

    @cached_property
    def sample(self) -> pa.Table:
        """The first rows of its latest day."""
        return self.sample_on(self.latest)

    @property
    def latest(self) -> dt.date:
        return max(self.days, default=dt.date.today())

    @property
    def name(self) -> str:
        return self.pattern.lower()

    def sample_on(self, day: dt.date) -> pa.Table:
        for table in self._batches(day):
            return table[:SAMPLE_ROWS]
        raise InputError(f"{fill_date(self.pattern, day)} has no rows.")

    def ids_on(self, day: dt.date, column: str) -> set[str]:
        found: set[str] = set()
        for table in self._batches(day):
            if column in table.column_names:
                found.update(ids.spell(table[column]).to_pylist())
        return found

    def recent_batches(self) -> Iterator[pa.Table]:
        """All the rows of its last days. An earlier day's fault is left for that day's run to name."""
        if self.date_column or not self.days:
            yield from replace(self, date_column=None)._batches(self.latest)
            return
        for day in sorted(self.days)[-RECENT_DAYS:]:
            with contextlib.suppress(InputError):
                yield from self._batches(day)

    def by_day(self, names: re.Pattern[str], min_rows: int) -> "Found":
        """As a table of many days, if a column with such a name holds two or more of them."""
        for column in filter(names.search, self.sample.column_names if not self.days else []):
            with contextlib.suppress(InputError):
                _days(self.sample, column)
                whole = tables.read_table(self._files(self.latest), encoding=self.encoding, guess_numbers=False)
                days, counts = _days(whole, column).drop_null().value_counts().flatten()
                past = {day for day in days.to_pylist() if day <= dt.date.today()}
                if len(past) > 1 and np.median(counts) >= min_rows:
                    return replace(self, days=past, date_column=column)
        return self

    def _files(self, day: dt.date) -> list[str]:
        return tables.locate(fill_date(self.pattern, day), self.base)

    def _batches(self, day: dt.date) -> Iterator[pa.Table]:
        """None of them is empty."""
        if self.date_column:
            whole = tables.read_table(self._files(day), encoding=self.encoding)
            batches = iter([whole.filter(pc.equal(_days(whole, self.date_column), day))])
        else:
            batches = (
                table for file in self._files(day) for table in tables.read_batches(file, encoding=self.encoding)
            )
        return (table for table in batches if len(table))


def survey(found: list[Series], base: Path, encoding: str | None) -> tuple[list[Found], list[str]]:
    """The tables that can be read, those with the most days first, and why the others cannot."""
    readable = []
    problems = []
    for series in sorted(found, key=lambda series: -len(series.days))[:MAX_TABLES]:
        table = Found(series.pattern, base, encoding, series.days)
        try:
            _check_header(table.sample, series.pattern)
            readable.append(table.by_day(DAY_NAME, MIN_DAY_ROWS))
        except InputError as error:
            advice = " To `init`, give the encoding with --encoding." if "data.encoding" in str(error) else ""
            problems.append(f"{error}{advice}")
    return readable, problems


def _days(table: pa.Table, column: str) -> pa.Array:
    return read_days(table[column], column, dt.date.today(), "")


def _check_header(table: pa.Table, file: str) -> None:
    """A header that mixes numbers with other text is probably a row of data, and so is a lone sentence."""
    if table.num_columns == 1 and len(table.column_names[0].split()) > MOST_WORDS:
        raise InputError(
            f"{file} seems to have no header: it starts with {table.column_names[0][:60]!r}. "
            "Add a first line that names its column, such as: text"
        )
    _, words = as_numbers(pa.array(table.column_names))
    numeric_names = table.num_columns - len(words)
    if table.num_columns / 5 <= numeric_names < table.num_columns:
        raise InputError(f"{file} seems to have no header: it starts with {table.column_names[:4]}. Add one.")
