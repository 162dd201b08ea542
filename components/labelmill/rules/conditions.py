"""Rules that are SQL conditions. DuckDB runs each on the columns that it names, and on nothing else."""

import contextlib
import json
import threading
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import duckdb
import numpy as np
import pyarrow as pa

from labelmill.config.rules import Rule
from labelmill.rules.columns import Columns, MissingColumnError, RuleError

RULE_SECONDS = 20.0
SECONDS_PER_ROW = 0.001
SEALED: dict[str, Any] = {
    "enable_external_access": False,
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
    "temp_directory": "",
    "threads": 1,
}
# They read the machine or the clock, or act on it. The same row must always get the same vote.
NOT_OF_THE_ROW = {
    *("current_setting", "getenv", "getvariable", "write_log", "sleep_ms", "setseed", "json_serialize_plan"),
    *("random", "uuid", "uuidv4", "uuidv7", "gen_random_uuid"),
    *("now", "today", "current_date", "current_time", "current_timestamp", "localtime", "localtimestamp"),
    *("get_current_time", "get_current_timestamp", "transaction_timestamp"),
    *("current_localtime", "current_localtimestamp"),
}
NOT_ALLOWED = {"SUBQUERY": "a subquery", "WINDOW": "a window function", "STAR": "a *", "PARAMETER": "a parameter"}
QUOTING = 'Put a column in double quotes if its name has a space or a dot, or is a word of SQL, as in "order" > 1.'
ROW = "#position"  # the name of a column that numbers the rows


def meets_condition(rule: Rule, columns: Columns) -> np.ndarray:
    """Whether the condition is true of each row. Null is not."""
    with duckdb.connect(config=SEALED) as database:
        database.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false; SET lock_configuration = true")
        found = [column for name in _names_in(rule, database) if (column := columns.find(name))]
        fires = []
        for piece in columns.pieces():
            table = _table(len(piece), found, piece.typed)
            try:
                fires.append(_evaluate(rule, database, table))
            except (duckdb.BinderException, duckdb.ConversionException) as error:
                # An ignored column has no declared kind, and its codes may all happen to be numbers on one day.
                with contextlib.suppress(duckdb.Error):
                    return _evaluate_on_text(rule, database, found, columns)
                raise _refusal(error, rule, database, table, piece) from None
            except duckdb.Error as error:
                raise _refusal(error, rule, database, table, piece) from None
        return np.concatenate(fires)


def _table(rows: int, names: Iterable[str], read: Callable[[str], pa.Array]) -> pa.Table:
    return pa.table({ROW: np.arange(rows)} | {name: read(name) for name in names})


def _refusal(
    error: duckdb.Error, rule: Rule, database: duckdb.DuckDBPyConnection, table: pa.Table, columns: Columns
) -> RuleError:
    if isinstance(error, duckdb.InterruptException):
        return RuleError(
            f"the rule {rule.name!r} used its {_budget(table):.0f} s on {columns.where}, and was stopped. "
            "Write a simpler condition."
        )
    if not isinstance(error, duckdb.BinderException | duckdb.CatalogException):
        row = columns.row(_first_failing_row(rule, database, table))
        return RuleError(f"the rule {rule.name!r} failed on {row}: {_cause(error)}.")
    for name in _names_in(rule, database):
        if "." in name and columns.find(name) and f'"{name}"' not in str(rule.where):
            return RuleError(f"the rule {rule.name!r} reads the column {name!r}. {QUOTING}")
        if not columns.find(name) and f'"{name.partition(".")[0]}"' in _cause(error):
            return _missing(rule, name, columns)
    types = database.from_arrow(table.drop_columns(ROW)).types if table.num_columns > 1 else []
    each = [f"{name!r} is {kind}" for name, kind in zip(table.column_names[1:], types, strict=True)]
    hint = f" Of its columns, {', '.join(each)}." if each else ""
    return RuleError(f"the rule {rule.name!r} does not fit {columns.where}: {_cause(error)}.{hint}")


def _names_in(rule: Rule, database: duckdb.DuckDBPyConnection) -> list[str]:
    """The names that may be columns'. Anything but one expression of a row is refused."""

    def parsed(expression: str) -> Any:
        return json.loads(database.execute("SELECT json_serialize_sql(?)", [f"SELECT {expression}"]).fetchall()[0][0])

    def refusal(what: str) -> RuleError:
        return RuleError(f"the rule {rule.name!r} {what}. Write one condition on a row's columns, such as precip > 0.")

    tree = parsed(str(rule.where))
    if tree["error"] and tree["error_type"] == "parser":
        raise RuleError(f"the rule {rule.name!r} is not valid SQL: {tree['error_message'].splitlines()[0]}. {QUOTING}")
    if tree["error"] or len(tree["statements"]) != 1:
        raise refusal("holds a further statement")
    query = tree["statements"][0]["node"]
    bare = parsed("1")["statements"][0]["node"]
    if query | {"select_list": []} != bare | {"select_list": []} or len(query["select_list"]) != 1:
        raise refusal("is more than one expression")
    if alias := query["select_list"][0].get("alias"):
        raise refusal(f"has a stray {alias!r} at its end")
    names = []
    for node in _nodes(query["select_list"]):
        if node.get("class") in NOT_ALLOWED:
            raise refusal(f"has {NOT_ALLOWED[node['class']]}")
        name = node.get("function_name") or ".".join(node.get("column_names", []))
        if name.lower() in NOT_OF_THE_ROW and (
            "function_name" in node or name.lower().startswith(("current", "local"))
        ):
            raise refusal(f"uses {name}, which does not depend on the row")
        if "column_names" in node:
            names += [name, node["column_names"][0]]  # in meta.n, meta may be a struct
    return list(dict.fromkeys(names))


def _nodes(tree: Any) -> Iterator[dict[str, Any]]:
    if isinstance(tree, dict):
        yield tree
        tree = list(tree.values())
    if isinstance(tree, list):
        for branch in tree:
            yield from _nodes(branch)


def _evaluate_on_text(
    rule: Rule, database: duckdb.DuckDBPyConnection, names: list[str], columns: Columns
) -> np.ndarray:
    tables = (_table(len(piece), names, piece.typed_unless_guessed) for piece in columns.pieces())
    return np.concatenate([_evaluate(rule, database, table) for table in tables])


def _evaluate(rule: Rule, database: duckdb.DuckDBPyConnection, table: pa.Table) -> np.ndarray:
    timer = threading.Timer(_budget(table), database.interrupt)
    timer.start()
    try:
        condition = f"({str(rule.where).rstrip('; ')}\n)"  # it may end with a comment
        database.register("day", table)
        kind = str(database.sql(f"SELECT {condition} FROM day").types[0])
        if kind not in ("BOOLEAN", '"NULL"', "NULL"):
            raise RuleError(f"the rule {rule.name!r} gives {kind}, not true or false. Compare it, as in precip > 0.")
        rows = database.sql(f'SELECT "{ROW}" FROM day WHERE {condition}').to_arrow_table()
    finally:
        timer.cancel()
    return np.isin(table[ROW].to_numpy(), rows[ROW].to_numpy())


def _budget(table: pa.Table) -> float:
    return RULE_SECONDS + SECONDS_PER_ROW * len(table)


def _first_failing_row(rule: Rule, database: duckdb.DuckDBPyConnection, table: pa.Table) -> int:
    """By halving, since DuckDB's errors do not say."""
    while len(table) > 1:
        half = len(table) // 2
        try:
            _evaluate(rule, database, table.slice(0, half))
            table = table.slice(half)
        except duckdb.Error:
            table = table.slice(0, half)
    return table[ROW][0].as_py()


def _missing(rule: Rule, name: str, columns: Columns) -> RuleError:
    if f'"{name}"' in str(rule.where):
        return MissingColumnError(str(rule.name), name, columns, " (in SQL, text takes single quotes)")
    return MissingColumnError(str(rule.name), name, columns)


def _cause(error: duckdb.Error) -> str:
    return str(error).splitlines()[0].split("Error: ", 1)[-1].rstrip(".!")
