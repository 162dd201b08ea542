"""The kinds of column, and the one way from a raw value to a model's input.

Training, `predict` and the server all clean values through the kind's class.
"""

from labelmill_serving.columns.column import CLEANING, Column, cleaned, feeds
from labelmill_serving.columns.kind import ColumnKind
from labelmill_serving.columns.kinds import KINDS, Kind, as_shown, infer_kind, typed
from labelmill_serving.columns.lookalikes import lookalike
from labelmill_serving.columns.printing import as_strings
from labelmill_serving.columns.values import MISSING, NUMBER, as_categories, as_float32, as_numbers, as_texts, category

__all__ = [
    "CLEANING",
    "KINDS",
    "MISSING",
    "NUMBER",
    "Column",
    "ColumnKind",
    "Kind",
    "as_categories",
    "as_float32",
    "as_numbers",
    "as_shown",
    "as_strings",
    "as_texts",
    "category",
    "cleaned",
    "feeds",
    "infer_kind",
    "lookalike",
    "typed",
]
