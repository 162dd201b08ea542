"""The one list of the kinds of column."""

from collections.abc import Collection
from typing import Annotated

import pyarrow as pa
from pydantic import AfterValidator

from labelmill_serving.columns.categorical import Categorical
from labelmill_serving.columns.kind import ColumnKind
from labelmill_serving.columns.numeric import Numeric
from labelmill_serving.columns.printing import Values
from labelmill_serving.columns.sample import Sample
from labelmill_serving.columns.tags import Tags
from labelmill_serving.columns.text import Text
from labelmill_serving.columns.time import Time
from labelmill_serving.columns.vector import Vector

# Columns are encoded in this order. Inference asks the last kind first, so a new kind goes at the end.
KINDS: dict[str, ColumnKind] = {
    kind.name: kind for kind in (Numeric(), Categorical(), Text(), Time(), Tags(), Vector())
}
FALLBACK = Categorical.name


def _known(name: str) -> str:
    if name not in KINDS:
        raise ValueError(f"unknown kind of column {name!r}")
    return name


Kind = Annotated[str, AfterValidator(_known)]  # a kind's name


def infer_kind(values: Values) -> Kind | None:
    """The name of the kind that a column's values suggest, or None if it has no values to judge by.

    >>> [infer_kind(pa.array(values)) for values in (["1.5", "NA"], ["007", "12"], [True], [""])]
    ['numeric', 'categorical', 'categorical', None]
    """
    sample = Sample(values)
    if sample.is_empty:
        return None
    for kind in reversed(KINDS.values()):
        if kind.recognises(sample):
            return kind.name
    return FALLBACK


def typed(table: pa.Table, kinds: dict[str, Kind], declared: Collection[str] = ()) -> pa.Table:
    """The columns named in `kinds`, each cleaned by its kind. Missing and unreadable values are null.

    The categories of the columns that are `declared` stay as they are written.

    >>> typed(pa.table({"age": ["41", "old"]}), {"age": "numeric"}).to_pydict()
    {'age': [41.0, None]}
    """
    declared = set(declared)
    return pa.table({name: KINDS[kind].variant(name in declared).clean(table[name]) for name, kind in kinds.items()})


def as_shown(values: Values, kind: Kind | None) -> pa.Array:
    """Raw values as strings for a person to read. `kind` is None for a column that is not a feature."""
    return KINDS[kind or FALLBACK].shown(values)
