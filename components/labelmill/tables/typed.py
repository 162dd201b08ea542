"""Typed tables in the reader's form, and tables joined end to end."""

import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence

import pyarrow as pa

from labelmill.tables.names import header
from labelmill_serving.columns import as_strings


def as_read(
    table: pa.Table, keys: Sequence[str] = (), kinds: Mapping[str, str] | None = None, name: str = "the table"
) -> pa.Table:
    """A typed table as the reader gives it.

    Dictionaries are decoded, float16 becomes float32, a UUID its usual text, and a string a large string. A struct
    becomes a column `name.field` for each field, at any depth. Every other type stays as it is.

    Args:
        table: A table from Parquet, JSON or a database.
        keys: Names that the id column may have. A struct of such a name stays whole.
        kinds: The kind of each column that has one. A struct that is named here, in any case, stays whole.
        name: What to call the table if its columns' names are refused.

    Example:
        >>> as_read(pa.table({"id": [7], "meta": [{"pages": 3, "draft": True}]})).to_pylist()
        [{'id': 7, 'meta.pages': 3, 'meta.draft': True}]
    """
    whole = {column.casefold() for column in [*keys, *(kinds or {})]}
    names = []
    columns = []
    for position, column in header(table.column_names, name).items():
        for flat_name, values in _flatten(column, table.column(position), whole):
            names.append(flat_name)
            columns.append(values)
    return pa.table({column: columns[position] for position, column in header(names, name).items()})


def _flatten(name: str, values: pa.ChunkedArray, whole: set[str]) -> Iterator[tuple[str, pa.ChunkedArray]]:
    values = _plain(values)
    if pa.types.is_struct(values.type) and values.type.num_fields and name.casefold() not in whole:
        for field, field_values in zip(values.type, values.flatten(), strict=True):
            yield from _flatten(f"{name}.{field.name}", field_values, whole)
    else:
        yield name, values


def _plain(values: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_dictionary(values.type):
        return _plain(values.cast(values.type.value_type))
    if isinstance(values.type, pa.UuidType):
        texts = [raw and str(uuid.UUID(bytes=raw)) for chunk in values.chunks for raw in chunk.storage.to_pylist()]
        return pa.chunked_array([texts], pa.large_string())
    if isinstance(values.type, pa.BaseExtensionType):  # such as JSON text, or a tensor
        return _plain(pa.chunked_array([chunk.storage for chunk in values.chunks], values.type.storage_type))
    if pa.types.is_float16(values.type):
        return values.cast(pa.float32())
    if pa.types.is_string(values.type) or pa.types.is_string_view(values.type):
        return values.cast(pa.large_string())
    return values


def stack(tables: Iterable[pa.Table]) -> pa.Table:
    """Join tables end to end, by column name. A column that a table lacks is null in its rows.

    Where a column's type differs, lists, times or decimals take a type that holds them all. The rest become strings.

    Args:
        tables: One or more tables.

    Example:
        >>> stack([pa.table({"id": [7]}), pa.table({"id": ["007"]})]).to_pydict()
        {'id': ['7', '007']}
    """
    parts = [(len(table), dict(zip(table.column_names, table.columns, strict=True))) for table in tables]
    names = dict.fromkeys(name for _, columns in parts for name in columns)
    stacked = {}
    for name in names:
        stacked[name] = _join([columns[name] if name in columns else pa.nulls(rows) for rows, columns in parts])
    return pa.table(stacked)


def _join(pieces: list[pa.ChunkedArray]) -> pa.ChunkedArray:
    types = {piece.type for piece in pieces}
    if len(types) > 1:  # a piece with no values has no say in the type
        types = {piece.type for piece in pieces if piece.null_count < len(piece)} or {pieces[0].type}
    try:
        common = _common_type(types)
        chunks = []
        for piece in pieces:
            if piece.type == common:
                chunks += piece.chunks
            else:
                chunks += (
                    [pa.nulls(len(piece), common)] if piece.null_count == len(piece) else piece.cast(common).chunks
                )
        return pa.chunked_array(chunks, common)
    except (pa.ArrowInvalid, pa.ArrowTypeError, pa.ArrowNotImplementedError):
        return pa.chunked_array([as_strings(piece) for piece in pieces], pa.large_string())


def _common_type(types: set[pa.DataType]) -> pa.DataType:
    """Raises an Arrow error if there is none. Plain numbers have none, as a float would round a long id."""
    if len(types) == 1:
        return next(iter(types))
    widens = not any(pa.types.is_integer(each) or pa.types.is_floating(each) for each in types)
    schemas = [pa.schema([("values", each)]) for each in types]
    return pa.unify_schemas(schemas, promote_options="permissive" if widens else "default").field(0).type
