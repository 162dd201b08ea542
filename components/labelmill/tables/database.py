"""The rows of a SQL query. The database's URL comes from the environment, and no message shows any part of it."""

import datetime as dt
import itertools
import operator
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from labelmill.errors import UnreachableError, need_extras
from labelmill.tables.batches import alike, in_batches
from labelmill.tables.names import header
from labelmill_serving import InputError

if TYPE_CHECKING:
    from sqlalchemy import URL, CursorResult, Engine

CELL_SIZE = 8  # what a number or a date counts for in a batch's size
OTHER_PARAMETER = re.compile(r"(?<![:\w$\\]):(?!(next_)?date\b)[\w$]+(?![:\w$])")


@dataclass(frozen=True, kw_only=True)
class Query:
    """`sql` may use the parameters `:date` and `:next_date`. Its transaction is never committed."""

    sql: str
    date: dt.date
    variable: str  # of the environment; it holds a SQLAlchemy URL
    folder: Path  # what a SQLite file's path is relative to
    name: str  # in messages

    def has_rows(self) -> bool:
        with self._result() as result:
            return result.first() is not None

    def batches(self) -> Iterator[pa.Table]:
        """All batches have the same types, which any row may decide. There is a first, though it may be empty."""
        return alike(self._fetch())

    def _fetch(self) -> Iterator[pa.Table]:
        with self._result() as result:
            names = header(list(result.keys()), self.name)
            for rows in in_batches(result, size=_size):
                columns = list(zip(*rows, strict=True)) or [()] * len(result.keys())
                yield pa.table({name: _array(columns[position]) for position, name in names.items()})

    @contextmanager
    def _result(self) -> Iterator["CursorResult[Any]"]:
        need_extras("sql")
        import sqlalchemy as sa

        days = {"date": self.date, "next_date": self.date + dt.timedelta(1)}
        statement = sa.text(_with_only_our_parameters(self.sql))
        used = [sa.bindparam(name, day, sa.Date) for name, day in days.items() if name in statement.compile().params]
        engine = self._engine()
        try:
            connection = engine.connect().execution_options(stream_results=True)
        except sa.exc.DBAPIError as error:
            raise self._unreachable(error, engine.url) from None
        try:
            with connection, connection.execute(statement.bindparams(*used)) as result:
                yield result
        except sa.exc.SQLAlchemyError as error:
            is_busy = getattr(getattr(error, "orig", None), "sqlite_errorname", "") == "SQLITE_BUSY"
            if is_busy or getattr(error, "connection_invalidated", False):
                raise self._unreachable(error, engine.url) from None
            raise InputError(f"{self.name} failed: {_cause(error, engine.url)}. Mend the query.") from None

    def _engine(self) -> "Engine":
        import sqlalchemy as sa

        example = "such as postgresql://user:password@host/database or sqlite:///rows.db"
        if not os.environ.get(self.variable):
            raise InputError(f"{self.name} needs the environment variable {self.variable}. Set it to a URL {example}.")
        try:
            return sa.create_engine(self._locate(sa.make_url(os.environ[self.variable])), poolclass=sa.NullPool)
        except ImportError as error:
            raise InputError(f"{self.variable} needs the package {error.name}. Install it.") from None
        except InputError:
            raise
        except (sa.exc.ArgumentError, ValueError):
            raise InputError(
                f"{self.variable} does not hold the URL of a database that SQLAlchemy has a driver for. "
                f"Set it to one {example}."
            ) from None

    def _locate(self, url: "URL") -> "URL":
        """SQLite would create a file that is not there."""
        if url.get_backend_name() != "sqlite" or "uri" in url.query:
            return url
        path = self.folder / (url.database or "")
        if not path.is_file():
            raise InputError(f"{self.variable} names a SQLite file that is not there. It is relative to {self.folder}.")
        return url.set(database=str(path))

    def _unreachable(self, error: Exception, url: "URL") -> UnreachableError:
        return UnreachableError(
            f"cannot reach the database that {self.variable} names: {_cause(error, url)}. "
            "Check the variable, or try again later."
        )


def _with_only_our_parameters(sql: str) -> str:
    r"""SQLAlchemy takes any `:word` for a parameter, even in a string, and none that a cast follows.

    >>> print(_with_only_our_parameters("where day = :date::date and tag like '%:new'"))
    where day = :date ::date and tag like '%\:new'
    """
    return OTHER_PARAMETER.sub(r"\\\g<0>", re.sub(r"(:(next_)?date)::", r"\1 ::", sql))


def _cause(error: Exception, url: "URL") -> str:
    """The driver's first line, without the parts of the URL that it quotes."""
    text = str(getattr(error, "orig", None) or error).strip().partition("\n")[0]
    parts = [url.password, url.username, url.host, url.port, *itertools.chain(*url.normalized_query.values())]
    for part in sorted(map(str, filter(None, parts)), key=len, reverse=True):
        text = re.sub(rf"(?<!\w){re.escape(part)}(?!\w)", "***", text)
    return text[:400].rstrip(".")


def _size(row: Sequence[Any]) -> int:
    return CELL_SIZE * len(row) + sum(map(operator.length_hint, row))


def _array(values: Sequence[Any]) -> pa.Array:
    """SQLite lets one column hold numbers and text. Such a column becomes text, as it would in a CSV file."""
    try:
        return pa.array(values)
    except (pa.ArrowException, OverflowError, TypeError):
        return pa.array([None if value is None else str(value) for value in values], pa.large_string())
