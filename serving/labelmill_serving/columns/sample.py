"""What a column's kind is inferred from."""

from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from labelmill_serving.columns.values import Values, as_categories, as_numbers, as_texts, has_number_type

SAMPLE_ROWS = 20_000
FEW_VALUES = 20
# The share of words that a column of numbers may hold, by whether it has many distinct numbers or few.
WORDS_AMONG_MANY = 0.2
WORDS_AMONG_FEW = 0.02


class Sample:
    """A column's first values. Each figure is worked out once, however many kinds ask for it."""

    def __init__(self, values: Values) -> None:
        self.values = values

    @cached_property
    def present(self) -> pa.Array:
        """The first values that are not missing, as strings."""
        texts = as_texts(self.values)
        return as_categories(texts.filter(pc.not_equal(texts, ""))[:SAMPLE_ROWS])

    @property
    def is_empty(self) -> bool:
        if has_number_type(self.values):
            return bool(np.isnan(as_numbers(self.values)[0]).all())
        return not len(self.present)

    @cached_property
    def mostly_numbers(self) -> bool:
        """A few stray words among numbers are a fault for validation to name, not a different kind."""
        if has_number_type(self.values):
            return True
        numbers, words = as_numbers(self.present)
        allowed = WORDS_AMONG_MANY if len(np.unique(numbers)) > FEW_VALUES else WORDS_AMONG_FEW
        return len(words) <= allowed * len(self.present)
