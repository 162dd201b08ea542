"""A model's columns, and a table of raw values as its inputs."""

import numpy as np
import pyarrow as pa
from pydantic import BaseModel, ConfigDict

from labelmill_serving.columns.kind import ColumnKind, UnreadableError
from labelmill_serving.columns.kinds import KINDS, Kind
from labelmill_serving.errors import InputError


class Column(BaseModel):
    """A feature's `name`, the name of its `kind`, and the name of the ONNX `input` that takes it.

    >>> Column(name="age", kind="numeric", input="age").type.datatype
    'FP32'
    """

    model_config = ConfigDict(frozen=True)

    name: str
    kind: Kind
    input: str

    @property
    def type(self) -> ColumnKind:
        """The kind itself."""
        return KINDS[self.kind]


def feeds(table: pa.Table, columns: list[Column], first_row: int = 1) -> dict[str, np.ndarray]:
    """The ONNX inputs, each of shape (rows,), for a table of raw values. `first_row` numbers the rows in messages.

    >>> feeds(pa.table({"age": ["41", "NA"]}), [Column(name="age", kind="numeric", input="age")])
    {'age': array([41., nan], dtype=float32)}
    """
    absent = [column.name for column in columns if column.name not in table.column_names]
    if absent:
        raise InputError(
            f"the model needs the column {', '.join(map(repr, absent))}, and the columns are "
            f"{', '.join(table.column_names[:30])}. Add it; its values may be empty."
        )
    inputs = {}
    for column in columns:
        try:
            inputs[column.input] = column.type.feed(table[column.name])
        except UnreadableError as error:
            raise InputError(f"column {column.name!r}, row {error.position + first_row}: {error}") from None
    return inputs
