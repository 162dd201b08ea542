"""A model's columns, and a table of raw values as its inputs."""

from functools import cached_property

import numpy as np
import pyarrow as pa
from pydantic import BaseModel, ConfigDict, Field

from labelmill_serving.columns.kind import ColumnKind, UnreadableError
from labelmill_serving.columns.kinds import KINDS, Kind
from labelmill_serving.columns.legacy import LEGACY_KINDS
from labelmill_serving.columns.nesting import find_column
from labelmill_serving.columns.printing import Values
from labelmill_serving.errors import InputError

LEGACY_CLEANING = 1
CLEANING = 2  # what new models record. A change in what a model is fed takes a new number, and keeps the old code.


class Column(BaseModel):
    """A feature's `name`, the name of its `kind`, the ONNX `input` that takes it, and how it is cleaned.

    >>> Column(name="age", kind="numeric", input="age").type.datatype
    'FP32'
    """

    model_config = ConfigDict(frozen=True)

    name: str
    kind: Kind
    input: str
    cleaning: int = Field(default=LEGACY_CLEANING, ge=LEGACY_CLEANING, le=CLEANING)
    declared: bool = False  # a declared category is taken as it is written
    width: int | None = None  # how many numbers a vector has
    nested: bool = False  # its categories or texts were printed lists or objects, so a request may send those

    @cached_property
    def type(self) -> ColumnKind:
        """The kind itself, as it cleans this column."""
        if self.cleaning == LEGACY_CLEANING and self.kind in LEGACY_KINDS:
            return LEGACY_KINDS[self.kind]
        return KINDS[self.kind].variant(self.declared, self.width)


def feeds(table: pa.Table, columns: list[Column], first_row: int = 1, strict: bool = True) -> dict[str, np.ndarray]:
    """The ONNX inputs for a table of raw values: a vector's has the shape (rows, width), and any other (rows,).

    `first_row` numbers the rows in messages. Unless `strict`, a value that cannot be read is missing.

    >>> feeds(pa.table({"age": ["41", "NA"]}), [Column(name="age", kind="numeric", input="age")])
    {'age': array([41., nan], dtype=float32)}
    """
    inputs = {}
    for column, values in zip(columns, values_of(table, columns), strict=True):
        try:
            inputs[column.input] = column.type.feed(values, strict)
        except UnreadableError as error:
            raise InputError(f"column {column.name!r}, row {error.position + first_row}: {error}") from None
    return inputs


def cleaned(table: pa.Table, columns: list[Column]) -> pa.Table:
    """A model's columns, as that model cleans them. Missing and unreadable values are null."""
    found = zip(columns, values_of(table, columns), strict=True)
    return pa.table({column.name: column.type.clean(values) for column, values in found})


def values_of(table: pa.Table, columns: list[Column]) -> list[Values]:
    """Each column's raw values. A table that lacks one is refused."""
    by_name = dict(zip(table.column_names, table.columns, strict=True))
    found = [find_column(by_name, column.name) for column in columns]
    if absent := [column.name for column, values in zip(columns, found, strict=True) if values is None]:
        raise InputError(
            f"the model needs the column {', '.join(map(repr, absent))}, and the columns are "
            f"{', '.join(table.column_names[:30])}. Add it; its values may be empty."
        )
    return found
