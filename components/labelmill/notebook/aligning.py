"""Matches the rows of votes or of gold with those of the features: by id, by pandas' index, or by position."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from labelmill import tables
from labelmill.notebook.features import DEFAULT_ID, Features, ids_of
from labelmill.tables import ids
from labelmill.tables.arrays import as_arrow
from labelmill.tables.frames import Frame
from labelmill_serving import InputError


def aligned(other: Frame, features: Features, notes: list[str], *, may_lack_rows: bool) -> pa.Table:
    """`other`, without its id, with a row for each of the features'. A row that it lacks is null."""
    table = other.table
    id_name = next((name for name in (features.id, DEFAULT_ID) if ids_of(other, name) is not None), None)
    id_column = tables.find_column(table, id_name) if id_name else None
    if id_column:
        table = table.drop_columns(id_column)
    if id_name and features.id:
        places = _by_id(other, id_name, features)
    elif id_column:
        raise InputError(
            f"{other.name} has the column {id_column!r}, and features has no ids to match it with. "
            "Pass the name of its id column as id, or drop that column to match the rows by their order."
        )
    elif other.index is not None and features.frame.index is not None:
        places = _by_index(other, features, notes)
    else:
        places = _by_position(other, features)

    absent = int((places < 0).sum())
    if absent and not may_lack_rows:
        notes.append(f"{other.name} lacks {absent} of the {len(features)} rows of features, which get no votes.")
    if unused := len(other) - len(np.unique(places[places >= 0])):
        notes.append(f"{unused} of the {len(other)} rows of {other.name} match no row of features, and are not used.")
    return table.take(pa.array(places, mask=places < 0))


def _by_position(other: Frame, features: Features) -> np.ndarray:
    if len(other) != len(features):
        raise InputError(
            f"{other.name} has {len(other)} rows, and features has {len(features)}. "
            "Give it one for each row, with None where it has nothing to say, or give both tables an id column."
        )
    return np.arange(len(features))


def _by_id(other: Frame, id_name: str, features: Features) -> np.ndarray:
    theirs = ids.read_ids(pa.table({id_name: ids_of(other, id_name)}), id_name, other.name)
    ours = ids.read_ids(pa.table({features.id: features.ids}), str(features.id), "features")
    if theirs.equals(ours):
        return np.arange(len(features))
    for name, values in (("features", ours), (other.name, theirs)):
        if repeat := ids.first_repeat(values.dictionary_encode().indices.to_numpy()):
            raise InputError(
                f"{name} has the id {values[repeat[0]].as_py()!r} twice, so {other.name} cannot be joined on it. "
                "Keep one row for each id."
            )
    places = pc.index_in(ours, theirs).fill_null(-1).to_numpy()
    if len(other) and (places < 0).all():
        raise InputError(
            f"{other.name} has none of the ids of features: it has {theirs[0].as_py()!r}, and that has "
            f"{ours[0].as_py()!r}. Ids must match as text: 7 is not 007."
        )
    return places


def _by_index(other: Frame, features: Features, notes: list[str]) -> np.ndarray:
    theirs = other.index
    ours = features.frame.index
    if theirs.equals(ours):
        return np.arange(len(features))
    differ = f"{other.name} and features have different indexes"
    remedy = (
        f"If their rows are in one order, give {other.name} the other's index, with .set_axis(features.index). "
        "To match them by label, use .reindex(features.index)."
    )
    # An index of 0, 1, 2 may be the rows' labels, or only what pandas gives to any new table.
    if _is_default(theirs) and not _is_default(ours):
        raise InputError(f"{differ}, and that of {other.name} only counts its rows. {remedy}")
    if not (theirs.is_unique and ours.is_unique):
        raise InputError(f"{differ}, with repeated labels. If their rows are in one order, reset both indexes.")
    places = theirs.get_indexer(ours) if theirs.nlevels == ours.nlevels else np.full(len(ours), -1)
    if len(other) and (places < 0).all():
        advice = f"If its index holds ids, name it, with .rename_axis({features.id!r})." if features.id else remedy
        raise InputError(f"{differ}, with no label in common. {advice}")
    could_be_ids = features.ids is not None and pc.all(pc.is_in(ids.spell(as_arrow(theirs)), ids.spell(features.ids)))
    if (could_be_ids and could_be_ids.as_py()) or (_is_default(ours) and len(other) == len(features)):
        notes.append(f"{differ}, so their rows are matched by the index's labels, not by order or by id.")
    return places


def _is_default(index: np.ndarray) -> bool:
    return index.dtype.kind == "i" and np.array_equal(index, np.arange(len(index)))
