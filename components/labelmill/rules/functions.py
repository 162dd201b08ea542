"""Rules that are Python functions: plain functions of a row, and Snorkel's labelling functions."""

import copy
import difflib
import functools
import inspect
import numbers
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from labelmill.config.rules import Rule, advice_on_classes, place_of_vote
from labelmill.rules.columns import Columns, MissingColumnError, RuleError
from labelmill.rules.python_files import PythonFile, describe_error, line_of, printing_to_stderr
from labelmill.rules.python_rows import AbsentField, Row, SnorkelRow
from labelmill.rules.python_sources import code_behind

CELLS_AT_ONCE = 200_000
ABSTAIN = -1
SCALARS: tuple[type, ...] = (int, type(None), str, numbers.Real, np.bool_)


@dataclass(frozen=True)
class Function:
    name: str
    call: Callable[[Any], Any]
    file: PythonFile | None = None
    variable: str | None = None  # the name in the file that holds it, alone or in a list

    @classmethod
    def of(cls, call: Callable[[Any], Any]) -> "Function":
        """One that a program passes itself."""
        name = _own_name(call)
        if name is None:
            raise RuleError(f"the rule {call!r} has no name. Define it with def.")
        return cls(name, call)

    @property
    def is_snorkels(self) -> bool:
        return any(kind.__module__.startswith("snorkel.") for kind in type(self.call).__mro__)

    @property
    def code(self) -> list[str]:
        """The part of its file that it depends on."""
        return code_behind(self.variable, self.file.tree) if self.file and self.variable else []

    def votes(self, columns: Columns, classes: Sequence[str]) -> np.ndarray:
        table = columns.python_table
        names = table.column_names
        row_type = SnorkelRow if self.is_snorkels else Row
        vote_of = functools.lru_cache(1024, typed=True)(functools.partial(self._vote_of, classes=classes))
        call = _with_own_rows(self.call) if self.is_snorkels else self.call
        votes: list[int] = []
        with self.file.entered() if self.file else printing_to_stderr():
            for batch in table.to_batches(max(1, CELLS_AT_ONCE // len(names))):
                # Each function has rows of its own, so what one does to a row reaches no other.
                for values in zip(*(column.to_pylist() for column in batch.columns), strict=True):
                    row = row_type()
                    vars(row).update(zip(names, values, strict=False))
                    try:
                        result = call(row)
                    except (Exception, SystemExit) as error:
                        raise self._failure(error, columns, len(votes)) from None
                    vote = vote_of(result) if isinstance(result, SCALARS) else None
                    if vote is None:
                        raise self._nonsense(result, columns.row(len(votes)), classes)
                    votes.append(vote)
        return np.array(votes, np.int8)

    def _vote_of(self, result: Any, classes: Sequence[str]) -> int | None:
        if result is None:
            return ABSTAIN
        if isinstance(result, str):
            return place_of_vote(result, classes)
        if isinstance(result, bool | np.bool_):  # False could be the first class, or no vote. Snorkel has settled it.
            return int(result) if self.is_snorkels else None
        return int(result) if result in range(ABSTAIN, len(classes) or 2) else None

    def _failure(self, error: BaseException, columns: Columns, position: int) -> RuleError:
        code = self._code_object()
        files = (self.file.files if self.file else set()) | ({code.co_filename} if code and not self.file else set())
        if isinstance(error, AbsentField):
            return MissingColumnError(self.name, str(error.args[0]), columns, line_of(error, files))
        table = columns.python_table
        empty = [name for name in table.column_names if not table[name][position].is_valid]
        hint = f" That row has no {', '.join(map(repr, empty[:5]))}." if empty and "NoneType" in str(error) else ""
        return RuleError(
            f"the rule {self.name!r} failed on {columns.row(position)}: {describe_error(error, files)}{hint}"
        )

    def _nonsense(self, result: Any, row: str, classes: Sequence[str]) -> RuleError:
        code = self._code_object()
        place = f" ({code.co_filename}, line {code.co_firstlineno})" if code else ""
        return RuleError(
            f"the rule {self.name!r}{place} returned {repr(result)[:60]} on {row}. Return a class's name or position, "
            f"or None or -1 for no vote. {advice_on_classes(str(result), classes)}"
        )

    def _code_object(self) -> Any:
        inner = getattr(self.call, "_f", self.call)  # what a labelling function of Snorkel's wraps
        return getattr(inspect.unwrap(getattr(inner, "func", inner)), "__code__", None)


def functions_of(rule: Rule, file: PythonFile) -> list[Function]:
    """The function, or those in the list, that a rule's `python` names."""
    variable = str(rule.python).rpartition(":")[2]
    if variable not in file.names:
        close = difflib.get_close_matches(variable, file.names, n=1) or [
            name for name in file.names if name.casefold() == variable.casefold()
        ]
        advice = f"Did you mean {close[0]!r}?" if close else "Name a function in it, or a list of functions."
        raise RuleError(f"{file.name} has no {variable!r}. {advice}")
    found = file.names[variable]
    if callable(found):
        return [Function(rule.name or _own_name(found) or variable, found, file, variable)]
    if not isinstance(found, list | tuple) or not found:
        raise RuleError(f"{rule.python} is {repr(found)[:60]}. Name a function, or a list of functions.")
    if rule.name and len(found) > 1:
        raise RuleError(
            f"{rule.python} holds {len(found)} functions, each with its own name. Remove name: {rule.name}."
        )
    functions = []
    for position, call in enumerate(found):
        if not callable(call):
            raise RuleError(f"{rule.python}[{position}] is {repr(call)[:60]}, and not a function. Remove it.")
        holder = next((name for name, value in file.names.items() if value is call), None)
        name = rule.name or _own_name(call) or holder
        if name is None:
            raise RuleError(f"{rule.python}[{position}] has no name. Define it with def, or assign it to a variable.")
        functions.append(Function(name, call, file, holder or variable))
    return functions


def _with_own_rows(function: Any) -> Any:
    """A preprocessor that memoizes gives one and the same row to each of Snorkel's functions that use it."""
    if not getattr(function, "_pre", None):
        return function
    apart = copy.copy(function)
    apart._pre = [*function._pre, _own_row]
    return apart


def _own_row(row: Any) -> Any:
    """A Series, memoized when Snorkel itself applied the function, would lose its added attributes in a copy."""
    return copy.copy(row) if isinstance(row, Row) else row


def _own_name(call: Any) -> str | None:
    name = getattr(call, "name", None) or getattr(call, "__name__", None)
    return name if isinstance(name, str) and name != "<lambda>" else None
