"""What a column's kind is inferred from."""

from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from labelmill_serving.columns.printing import Values, decoded, is_list
from labelmill_serving.columns.values import as_numbers, as_texts, has_number_type

SAMPLE_ROWS = 20_000
SAMPLE_LISTS = 200
FEW_VALUES = 20
# The share of words that a column of numbers may hold, by whether it has many distinct numbers or few.
WORDS_AMONG_MANY = 0.2
WORDS_AMONG_FEW = 0.02

WORD = r"[^\s\p{Z}]+"
# Scripts that put no spaces between words, and how many of their characters count as one. The counts are generous,
# so that a place's name is not taken for several words.
UNSPACED = {r"\p{Han}\p{Hiragana}": 2.5, r"\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}": 6}
COUNTED_TEXTS = 2000


class Sample:
    """A column's first values. Each figure is worked out once, however many kinds ask for it."""

    def __init__(self, values: Values) -> None:
        self.values = decoded(values)

    @cached_property
    def present(self) -> pa.Array:
        """The first values that are not missing, as strings."""
        values = self.values
        if is_list(values):  # long lists are slow to print
            filled = pc.greater(pc.list_value_length(values), 0).fill_null(False)
            values = values.take(np.flatnonzero(filled.to_numpy(zero_copy_only=False))[:SAMPLE_LISTS])
        texts = as_texts(values)
        return texts.filter(pc.not_equal(texts, ""))[:SAMPLE_ROWS]

    @cached_property
    def distinct(self) -> pa.Array:
        return self.present.unique()

    @cached_property
    def finite_numbers(self) -> np.ndarray:
        """Those of the whole column."""
        numbers, _ = as_numbers(self.values)
        return numbers[np.isfinite(numbers)]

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

    @cached_property
    def mean_words(self) -> float:
        """How many words a value has, in any script.

        >>> [Sample(pa.array([text])).mean_words for text in ("a red fox", "北京", "质量很好物流很快")]
        [3.0, 0.8, 3.2]
        """
        stride = max(1, len(self.present) // COUNTED_TEXTS)
        texts = self.present[::stride]
        words = 0.0
        if not pc.all(pc.string_is_ascii(texts)).as_py():
            for script, characters_in_a_word in UNSPACED.items():
                others = pc.replace_substring_regex(texts, f"[{script}]+", "")
                characters = pc.subtract(pc.utf8_length(texts), pc.utf8_length(others))
                words += pc.mean(characters).as_py() / characters_in_a_word
                texts = others
        return words + pc.mean(pc.count_substring_regex(texts, WORD)).as_py()

    def starts_with(self, *characters: str) -> bool:
        """Whether most values do. This is a cheap first test, since most columns are of no special kind."""
        if has_number_type(self.values):
            return False
        starts = self._first_characters
        return pc.mean(pc.is_in(starts, pa.array(characters, starts.type))).as_py() > 0.5

    @cached_property
    def _first_characters(self) -> pa.Array:
        return pc.utf8_slice_codeunits(self.present, 0, 1)
