"""Turns tables of votes and of gold into 1, 0 and -1."""

import contextlib
import datetime as dt
import re

import numpy as np
import pyarrow as pa

from labelmill.config.schema import Data, VoteValues
from labelmill.store.day import GOLD_SCHEMA
from labelmill.store.keys import keys_of, positions
from labelmill.tables import by_name, find_column, ids
from labelmill.tables.names import require_column
from labelmill_serving import InputError
from labelmill_serving.columns import NUMBER, as_strings, category
from labelmill_serving.columns.dates import read_as, read_date

MAX_SOURCES = 5000
DATE_STYLES = ("%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y", "%m-%d-%Y", "%d/%m/%y", "%m/%d/%y", "%Y%m%d")


def refuse_repeats(row_ids: pa.Array, keys: np.ndarray, file: str, column: str, advice: str) -> None:
    if repeat := ids.first_repeat(keys):
        raise InputError(
            f"{file}, column {column!r}: duplicate id {row_ids[repeat[0]].as_py()!r}, "
            f"on rows {repeat[0] + 1} and {repeat[1] + 1}. {advice}"
        )


def read_votes(table: pa.Table, file: str, data: Data, day_keys: np.ndarray) -> dict[str, np.ndarray]:
    """Each source's votes, one for each of the day's rows."""
    has_rule_columns = any(find_column(table, name) for name in data.sources)
    source = None if has_rule_columns else find_column(table, "source", "worker")
    label = find_column(table, "label", "vote")
    is_long = source is not None and label is not None
    id_column = require_column(table, file, "id", data.id, *(["id", "task"] if is_long else []))
    vote_ids = ids.read_ids(table, id_column, file)
    keys = keys_of(vote_ids)
    rows = positions(keys, day_keys)
    if len(strays := np.flatnonzero(rows < 0)):
        raise InputError(
            f"{file}, column {id_column!r}: {len(strays)} of {len(rows)} rows have votes but no features, "
            f"such as id {vote_ids[strays[0]].as_py()!r} on row {strays[0] + 1}. "
            "Add those ids to the day's features, or remove their votes. Ids must match as text: 7 is not 007."
        )
    if source is not None and label is not None:
        names, matrix = _long(table, file, source, label, data, vote_ids, rows, len(day_keys))
    else:
        advice = "Keep one row for each id, or use the long form: id, source, label."
        refuse_repeats(vote_ids, keys, file, id_column, advice)
        names, matrix = _wide(table, file, id_column, data, rows, len(day_keys))
    by_source = dict(zip(names, matrix, strict=True))
    return {name: by_source[name] for name in sorted(names, key=by_name)}


def _wide(
    table: pa.Table, file: str, id_column: str, data: Data, rows: np.ndarray, n: int
) -> tuple[list[str], np.ndarray]:
    """A retired rule's votes are stored if they can be read, so that retiring it can be undone."""
    columns = [name for name in table.column_names if name != id_column]
    retired = [name for name in columns if data.is_retired(name)]
    names = [name for name in columns if name not in retired]
    if data.sources:
        names = [require_column(table, file, "rule", name) for name in data.sources if not data.is_retired(name)]
    decoded = {name: _decode_votes(table, name, file, data) for name in names}
    for name in retired:
        with contextlib.suppress(InputError):
            decoded[name] = _decode_votes(table, name, file, data)
    matrix = _no_votes(len(decoded), n, file)
    for votes, cast in zip(matrix, decoded.values(), strict=True):
        votes[rows] = cast
    return list(decoded), matrix


def _long(
    table: pa.Table, file: str, source: str, label: str, data: Data, vote_ids: pa.Array, rows: np.ndarray, n: int
) -> tuple[list[str], np.ndarray]:
    encoded = as_strings(table[source]).dictionary_encode()
    names = encoded.dictionary.to_pylist()
    which = encoded.indices.to_numpy()
    if "" in names:
        row = np.argmax(which == names.index("")) + 1
        raise InputError(f"{file}, column {source!r}, row {row}: the source is empty. Name it.")
    labels = _decode_votes(table, label, file, data)
    matrix = _no_votes(len(names), n, file)
    cast = np.flatnonzero(labels >= 0)
    matrix[which[cast], rows[cast]] = labels[cast]
    if len(clashes := cast[matrix[which[cast], rows[cast]] != labels[cast]]):
        raise InputError(
            f"{file}, row {clashes[0] + 1}: duplicate votes from {names[which[clashes[0]]]!r} on id "
            f"{vote_ids[clashes[0]].as_py()!r}, one for each class. Keep one."
        )
    return names, matrix


def _no_votes(sources: int, rows: int, file: str) -> np.ndarray:
    if not 0 < sources <= MAX_SOURCES:
        raise InputError(
            f"{file} has {sources} sources; expected 1 to {MAX_SOURCES}. "
            "Give it the id and a column for each source, or the columns id, source and label."
        )
    return np.full((sources, rows), -1, np.int8)


def _decode_votes(table: pa.Table, column: str, file: str, data: Data) -> np.ndarray:
    values = data.vote_values
    advice = (
        f"Expected {'/'.join(values.positive)} for positive, {'/'.join(values.negative)} for negative, and "
        f"{'/'.join(['empty', *values.abstain])} for no vote. Declare other spellings in data.vote_values."
    )
    return _decode(table, column, file, _meanings(values), "vote", advice)


def _meanings(values: VoteValues) -> dict[str, int]:
    by_label = {-1: ["", *values.abstain], 0: values.negative, 1: values.positive}
    return {spelling: label for label, spellings in by_label.items() for spelling in spellings}


def _decode(table: pa.Table, column: str, file: str, meanings: dict[str, int], what: str, advice: str) -> np.ndarray:
    encoded = as_strings(table[column]).dictionary_encode()
    spellings = encoded.dictionary.to_pylist()
    which = encoded.indices.to_numpy()
    labels = []
    for position, spelling in enumerate(spellings):
        label = meanings.get(category(spelling).lower().removeprefix("+"))
        if label is None and re.fullmatch(NUMBER, spelling):  # NumPy's savetxt writes 1.000000e+00
            label = meanings.get(category(float(spelling)))
        if label is None:
            raise InputError(
                f"{file}, column {column!r}, row {np.argmax(which == position) + 1}: "
                f"unknown {what} value {spelling[:60]!r}. {advice}"
            )
        labels.append(label)
    return np.array(labels, np.int8)[which]


def read_gold(table: pa.Table, file: str, data: Data, date: dt.date) -> pa.Table:
    """The filled-in labels. Gold may be spelled as the votes are, or as 1 and 0."""
    id_column = require_column(table, file, "id", data.id, "id")
    label_column = require_column(table, file, "label", "label")
    meanings = _meanings(VoteValues()) | _meanings(data.vote_values)
    if meanings["0"] < 0:  # 0 is the votes' abstain, but gold has no abstains
        meanings["0"] = 0
    labels = _decode(table, label_column, file, meanings, "gold", "Write 1 for positive and 0 for negative.")
    keys = keys_of(ids.read_ids(table, id_column, file))
    date_column = find_column(table, "date")
    dates = _dates(table, date_column, file, date) if date_column else pa.nulls(len(keys), pa.date32())
    return pa.table([keys, labels, dates], schema=GOLD_SCHEMA).filter(labels >= 0)


def _date(text: str, style: str) -> dt.date:
    """31/01/2026 must fit `style` although it is clear alone: that is how it settles 01/02/2026."""
    alone = None if re.match(r"\d\d?/", text) else read_date(text)
    return alone or read_as(text, style) or dt.date.max


def _dates(table: pa.Table, column: str, file: str, arrival: dt.date) -> pa.Array:
    """Slashes can put the day or the month first. One way must fit every value, and none may be in the future."""
    encoded = as_strings(table[column]).dictionary_encode()
    texts = [
        re.sub(r"[ T]\d\d?:\d\d.*", "", text) if category(text) else None for text in encoded.dictionary.to_pylist()
    ]
    readings = {tuple(_date(text, style) if text else None for text in texts) for style in DATE_STYLES}
    fitting = [dates for dates in readings if all(date <= arrival for date in dates if date)]
    if len(fitting) == 1:
        return pa.array(fitting[0], pa.date32()).take(encoded.indices)
    best = min(readings, key=lambda dates: sum(date > arrival for date in dates if date))
    in_future = [(date or arrival) > arrival for date in best]
    unsettled = [len({dates[place] for dates in fitting}) > 1 for place in range(len(texts))]
    odd = texts[int(np.argmax(np.logical_or(in_future, unsettled)))]
    raise InputError(
        f"{file}, column {column!r}: {str(odd)[:60]!r} {'is ambiguous' if fitting else 'is not a past date'}. "
        f"Give the day of the labelled row as YYYY-MM-DD, no later than {arrival}, or nothing for the id's latest row."
    )
