"""Text columns: lower-cased words and runs of characters, weighted by IDF and scaled to unit length.

Runs of characters carry spelling, punctuation and scripts that put no spaces between words.
"""

from collections.abc import Collection, Sequence
from typing import Any, Final
from unicodedata import normalize

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import regex

from labelmill_serving.columns.bag import encode_texts
from labelmill_serving.columns.graph import Encoding
from labelmill_serving.columns.kind import StringKind, within_limit
from labelmill_serving.columns.printing import Values, as_strings
from labelmill_serving.columns.sample import UNSPACED, Sample
from labelmill_serving.columns.values import LONGEST_MISSING, MISSING, as_texts, normalised

FORM: Final = "NFKC"  # it also makes full-width letters and ligatures plain
MIN_MEAN_WORDS = 3
MIN_DISTINCT_SHARE = 0.3
_UNSPACED = "".join(UNSPACED)
# A word, a mark of punctuation or, in a script that puts no spaces between words, one character.
WORD = regex.compile(rf"([{_UNSPACED}]\p{{M}}*|[\w--[{_UNSPACED}]]+|\S)", regex.VERSION1)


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
        varied = len(sample.distinct) > min(MIN_DISTINCT_SHARE * len(sample.present), 1000)
        return varied and sample.mean_words >= MIN_MEAN_WORDS

    def spell(self, values: Values) -> pa.Array:
        return as_texts(normalised(as_strings(values), FORM))

    def clean_json(self, values: list[Any]) -> list[Any]:
        return [unless_missing(normalize(FORM, within_limit(value or "")).strip()) for value in values]

    def for_drift(self, before: pa.ChunkedArray, after: pa.ChunkedArray) -> tuple[pa.ChunkedArray, pa.ChunkedArray]:
        return pc.utf8_length(before), pc.utf8_length(after)

    def words(self, fed: Any) -> list[str]:
        """
        >>> Text().words("Déjà vu, déjà: 很好")
        ['déjà', 'vu', ',', ':', '很', '好']
        """
        return list(dict.fromkeys(word.lower() for word in WORD.findall(fed)))

    def without(self, fed: Any, removals: Sequence[Collection[str]]) -> list[str]:
        """
        >>> Text().without("Refund now, refund!", [{"refund"}, {"now", "!"}])
        ['now, !', 'Refund , refund']
        """
        pieces = WORD.split(fed)
        texts = ("".join(" " if piece.lower() in removed else piece for piece in pieces) for removed in removals)
        return [regex.sub(" +", " ", text).strip() for text in texts]

    def takes_share_of_bag(self, fed: np.ndarray) -> bool:
        return True

    def encode(self, columns: dict[str, np.ndarray], encoding: Encoding) -> None:
        for name, texts in columns.items():
            encode_texts(name, texts, encoding)


def unless_missing(text: str) -> str:
    return "" if text[: LONGEST_MISSING + 1].lower() in MISSING else text
