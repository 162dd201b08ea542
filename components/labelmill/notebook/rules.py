"""The `votes_or_rules` argument when it is a list of rules. They are applied before the classes are known."""

import contextlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from labelmill.config.classes import MAX_CLASSES
from labelmill.config.rules import EXAMPLE, Rule, class_of
from labelmill.notebook.features import Features
from labelmill.notebook.voting import VOTES, numbered
from labelmill.notebook.wording import checking
from labelmill.rules.applying import Loaded, load_rules, votes_of
from labelmill.rules.columns import Columns
from labelmill.rules.functions import Function
from labelmill_serving import InputError
from labelmill_serving.columns.printing import decoded, whole

POSITIONS = [str(place) for place in range(MAX_CLASSES)]


def are_rules(given: object) -> bool:
    """A list of lists is a matrix of votes."""
    return isinstance(given, list | tuple) and not (given and all(map(_is_row_of_votes, given)))


def _is_row_of_votes(entry: object) -> bool:
    return isinstance(entry, list | tuple | np.ndarray) and not any(map(callable, entry))


def rule_cells(given: list[Any], features: Features, classes: list[str]) -> dict[str, pa.Array]:
    """Each rule's votes as it spells them. `classes` is empty unless the user has listed them."""
    if not given:
        raise InputError(f"{VOTES} is an empty list. Give it at least one rule.")
    columns = _OwnColumns(features)
    rules = load_rules(_named(given), Path.cwd())
    return {name: _cells(rule, columns, classes) for name, rule in rules.items()}


def _named(given: list[Any]) -> list[Loaded]:
    """A lambda is named by its place. So is a function whose name is taken, as happens when a loop makes them."""
    rules = [_as_rule(entry, place) for place, entry in enumerate(given)]
    taken = {rule.name.casefold() for rule in rules if isinstance(rule, Rule | Function) and rule.name}
    named: list[Loaded] = []
    for place, rule in enumerate(rules):
        if not isinstance(rule, Rule | Function):
            name = _own_name(rule) or numbered(place)
            while name.casefold() in taken:
                name = f"{name}_{place}"
            taken.add(name.casefold())
            rule = Function(name, rule)
        named.append(rule)
    return named


def _own_name(call: Any) -> str | None:
    try:
        return Function.of(call).name.strip()
    except InputError:
        return None


def _as_rule(entry: Any, place: int) -> Any:
    if isinstance(entry, Rule) or callable(entry):
        return entry
    if not isinstance(entry, dict):
        raise InputError(
            f"{VOTES}[{place}] is {repr(entry)[:60]}. A rule is a function of a row, or a dict with the keys of "
            f"{EXAMPLE}. Votes go in a table, or in a matrix of shape (rows, rules)."
        )
    if callable(entry.get("python")) and entry.keys() == {"name", "python"}:
        return Function(str(entry["name"]).strip() or numbered(place), entry["python"])
    if isinstance(entry.get("vote"), bool | np.bool_):
        entry = entry | {"vote": str(entry["vote"]).lower()}
    with checking(f"{VOTES}[{place}]"):
        return Rule.model_validate(entry)


def _cells(rule: Loaded, columns: Columns, classes: list[str]) -> pa.Array:
    if isinstance(rule, Function):
        recorder = _Recorder(rule.name, rule.call, rule.file, rule.variable)
        codes = votes_of(recorder, columns, classes)
        spellings = list(recorder.spellings)
    else:
        spellings = [classes[class_of(rule, classes)] if classes else str(rule.vote)]
        codes = votes_of(rule.model_copy(update={"vote": "0"}), columns, classes=[])
    return pa.DictionaryArray.from_arrays(pa.array(codes, mask=codes < 0), pa.array(spellings, pa.string()))


@dataclass(frozen=True)
class _Recorder(Function):
    """Takes any name or position as a vote, and numbers those that it meets."""

    spellings: dict[str, int] = field(default_factory=dict)

    def _vote_of(self, result: Any, classes: Any) -> int | None:
        if not isinstance(result, str):
            result = super()._vote_of(result, POSITIONS)
            if result is None or result < 0:
                return result
        code = self.spellings.setdefault(str(result), len(self.spellings))
        return code if code <= np.iinfo(np.int8).max else None


class _OwnColumns(Columns):
    """A file's types have to be guessed for a function. Here they are the user's own, so "007" and "7" stay text."""

    def __init__(self, features: Features) -> None:
        self._own = dict(zip(features.frame.table.column_names, features.frame.table.columns, strict=True))
        read = self._own | dict(zip(features.table.column_names, features.table.columns, strict=True))
        self._is_pandas = features.frame.library == "pandas"
        kinds = features.columns.kinds()
        super().__init__(
            list(read), read.__getitem__, ids=features.row_names, kinds=kinds, declared=kinds, where="features"
        )

    def for_python(self, name: str) -> pa.Array:
        if name not in self._own:
            return super().for_python(name)
        values = whole(decoded(self._own[name]))
        if values.null_count and (pa.types.is_integer(values.type) or pa.types.is_floating(values.type)):
            return values.cast(pa.float64(), safe=False).fill_null(np.nan)
        if self._is_pandas and pa.types.is_timestamp(values.type):
            with contextlib.suppress(pa.ArrowInvalid):  # a time is outside the years 1677 to 2262
                return values.cast(pa.timestamp("ns", values.type.tz))  # Arrow gives these as pandas' Timestamps
        return values
