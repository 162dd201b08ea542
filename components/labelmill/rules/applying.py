"""Applies the config's rules to a table's rows."""

import functools
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa

from labelmill.config import Config
from labelmill.config.rules import Rule, check_names, class_of
from labelmill.rules.columns import Columns
from labelmill.rules.functions import Function, functions_of
from labelmill.rules.python_files import PythonFile
from labelmill_serving.columns import Kind

Loaded: TypeAlias = Rule | Function  # one source: a pattern, words or a condition, or else one Python function


def apply_rules(
    rules: Sequence[Rule | Function | Callable[[Any], Any]],
    table: pa.Table,
    *,
    ids: pa.Array,
    classes: Sequence[str],
    kinds: Mapping[str, Kind],
    folder: Path,
    where: str,
    declared: Collection[str] = (),
) -> dict[str, np.ndarray]:
    """Each rule's votes by its name, as int8: a class's position, or -1.

    `table` has the raw values, and `kinds` the columns' kinds that are known. The config has `declared` some of those,
    whose categories then stay as they are written. Python files are looked for in `folder`. `where` names the rows in
    messages.

    >>> rule = Rule(name="rain", where="precip > 0", vote=1)
    >>> table = pa.table({"precip": ["0.2", "0", "NA"]})
    >>> apply_rules([rule], table, ids=pa.array("abc"), classes=[], kinds={}, folder=Path(), where="the table")
    {'rain': array([ 1, -1, -1], dtype=int8)}
    """
    columns = Columns(table.column_names, table.column, ids=ids, kinds=kinds, declared=declared, where=where)
    return {name: votes_of(rule, columns, classes) for name, rule in load_rules(rules, folder).items()}


def load_rules(rules: Sequence[Rule | Function | Callable[[Any], Any]], folder: Path) -> dict[str, Loaded]:
    """Each source by its name. This imports the Python files, each of them once."""
    python_file = functools.cache(functools.partial(PythonFile, folder=folder))
    loaded: list[Loaded] = []
    for rule in rules:
        if isinstance(rule, Rule) and rule.python:
            loaded += functions_of(rule, python_file(rule.python.rpartition(":")[0]))
        else:
            loaded.append(rule if isinstance(rule, Rule | Function) else Function.of(rule))
    check_names(str(rule.name) for rule in loaded)
    return {str(rule.name): rule for rule in loaded}


def load_rules_in_use(config: Config) -> dict[str, Loaded]:
    """The config's rules that count, with its Python files' functions among them."""
    loaded = load_rules(config.rules_in_use(), config.folder)
    return {name: rule for name, rule in loaded.items() if config.uses_rule(name)}


def votes_of(rule: Loaded, columns: Columns, classes: Sequence[str]) -> np.ndarray:
    if isinstance(rule, Function):
        return np.concatenate([rule.votes(piece, classes) for piece in columns.pieces()])
    vote = class_of(rule, classes)
    return np.where(_fires(rule, columns), np.int8(vote), np.int8(-1))


def _fires(rule: Rule, columns: Columns) -> np.ndarray:
    """DuckDB and the regex package are imported only for the rules that need them."""
    if rule.where:
        from labelmill.rules.conditions import meets_condition

        return meets_condition(rule, columns)
    from labelmill.rules.patterns import search_regex, search_words

    search = search_regex if rule.regex else search_words
    return np.concatenate([search(rule, piece) for piece in columns.pieces()])
