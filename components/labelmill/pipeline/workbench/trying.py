"""Applies the config's rules one by one, so that a faulty rule leaves the others to be seen."""

import functools
import re
from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from labelmill.config import Config
from labelmill.config.rules import check_names, class_of
from labelmill.rules.applying import Loaded, votes_of
from labelmill.rules.columns import Columns, RuleError
from labelmill.rules.functions import Function, functions_of
from labelmill.rules.python_files import PythonFile
from labelmill.rules.sheet import Definition
from labelmill.store.fingerprints import digest
from labelmill_serving.columns import Kind


def load_each(config: Config) -> tuple[dict[str, Loaded], list[str]]:
    """The rules in use by name, and the faults of the Python files that did not load."""
    python_file = functools.cache(functools.partial(PythonFile, folder=config.folder))
    loaded: list[Loaded] = []
    faults = []
    for rule in config.rules_in_use():
        try:
            loaded += functions_of(rule, python_file(rule.python.rpartition(":")[0])) if rule.python else [rule]
        except RuleError as error:
            faults.append(str(error))
    check_names(str(rule.name) for rule in loaded)
    return {str(rule.name): rule for rule in loaded if config.uses_rule(str(rule.name))}, list(dict.fromkeys(faults))


def columns_of(config: Config, table: pa.Table, ids: pa.Array, kinds: dict[str, Kind], where: str) -> Columns:
    declared = config.columns.kinds()
    return Columns(table.column_names, table.column, ids=ids, kinds=kinds, declared=declared, where=where)


def try_each(
    rules: Mapping[str, Loaded], columns: Columns, classes: list[str]
) -> tuple[dict[str, np.ndarray], dict[str, str]]:
    """The votes of the rules that work, and the faults of the others."""
    votes = {}
    faults = {}
    for name, rule in rules.items():
        try:
            votes[name] = votes_of(rule, columns, classes)
        except RuleError as error:
            faults[name] = str(error)
    return votes, faults


def definition_of(rule: Loaded, columns: Columns, classes: list[str]) -> Definition:
    if isinstance(rule, Function):
        code = rule.code
        return Definition(None, None, digest(code), _named_in("\n".join(code), columns))
    vote = class_of(rule, classes)
    if rule.where:
        reads = _named_in(re.sub(r"'[^']*'", "", rule.where), columns)
    else:
        reads = [str(columns.find(str(rule.column)))]
    return Definition(rule, vote, digest(rule), reads)


def _named_in(code: str, columns: Columns) -> list[str]:
    """The columns whose names stand in some code. That is enough for choosing which to show."""
    code = code.casefold()
    present = [name for name in columns.names if name.casefold() in code]
    return [name for name in present if re.search(rf"(?<!\w){re.escape(name.casefold())}(?!\w)", code)]
