"""The kinds of models that record no `cleaning`. A model is always fed as it was trained, so none of this may change.

They do not normalise Unicode, respell declared categories like any others, and read typed columns as printed.
"""

import json
from typing import Any

import numpy as np
import pyarrow as pa

from labelmill_serving.columns.categorical import Categorical
from labelmill_serving.columns.kind import ColumnKind, within_limit
from labelmill_serving.columns.numeric import Numeric
from labelmill_serving.columns.printing import Values, decoded
from labelmill_serving.columns.text import Text, unless_missing
from labelmill_serving.columns.values import as_categories, as_texts, category

_UNPRINTED = (pa.types.is_integer, pa.types.is_floating, pa.types.is_boolean, pa.types.is_null)


class LegacyNumeric(Numeric):
    def parse(self, values: Values) -> tuple[np.ndarray, np.ndarray]:
        return super().parse(_printed(values))


class LegacyCategorical(Categorical):
    category_of = staticmethod(category)

    def spell(self, values: Values) -> pa.Array:
        return as_categories(_printed(values))


class LegacyText(Text):
    def spell(self, values: Values) -> pa.Array:
        return as_texts(_printed(values))

    def clean_json(self, values: list[Any]) -> list[Any]:
        return [unless_missing(within_limit(value or "").strip()) for value in values]


LEGACY_KINDS: dict[str, ColumnKind] = {kind.name: kind for kind in (LegacyNumeric(), LegacyCategorical(), LegacyText())}


def _printed(values: Values) -> Values:
    """A duration is a count of its own unit here, and a decimal has every digit of its scale."""
    if pa.types.is_dictionary(values.type):
        values = decoded(values)
    if any(test(values.type) for test in _UNPRINTED):
        return values
    try:
        return values.cast(pa.large_string())
    except pa.ArrowException:  # lists, structs, bytes
        texts = [None if value is None else json.dumps(value, default=str) for value in values.to_pylist()]
        return pa.array(texts, pa.large_string())
