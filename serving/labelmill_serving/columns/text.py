"""Text columns: lower-cased words and runs of characters, weighted by IDF and scaled to unit length.

Runs of characters carry spelling, punctuation and scripts that put no spaces between words.
"""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from labelmill_serving.columns.bag import encode_texts
from labelmill_serving.columns.graph import Encoding
from labelmill_serving.columns.kind import StringKind, within_limit
from labelmill_serving.columns.sample import Sample
from labelmill_serving.columns.values import LONGEST_MISSING, MISSING, Values, as_texts

MIN_MEAN_WORDS = 3
MIN_DISTINCT_SHARE = 0.3


class Text(StringKind):
    name = "text"
    plural = "texts"
    json_types = frozenset({str, type(None)})
    json_expected = "a string or null"
    has_long_values = True

    def recognises(self, sample: Sample) -> bool:
        """Values that vary, and have several words."""
        if sample.mostly_numbers:
            return False
        present = sample.present
        mean_words = pc.mean(pc.list_value_length(pc.utf8_split_whitespace(present))).as_py()
        varied = len(present.unique()) > min(MIN_DISTINCT_SHARE * len(present), 1000)
        return mean_words >= MIN_MEAN_WORDS and varied

    def spell(self, values: Values) -> pa.Array:
        return as_texts(values)

    def clean_json(self, values: list[Any]) -> list[Any]:
        texts = (within_limit(value or "").strip() for value in values)
        return ["" if text[: LONGEST_MISSING + 1].lower() in MISSING else text for text in texts]

    def for_drift(self, cleaned: pa.ChunkedArray) -> pa.ChunkedArray:
        return pc.utf8_length(cleaned)

    def takes_share_of_bag(self, fed: np.ndarray) -> bool:
        return True

    def encode(self, columns: dict[str, np.ndarray], encoding: Encoding) -> None:
        for name, texts in columns.items():
            encode_texts(name, texts, encoding)
