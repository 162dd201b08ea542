"""The row that a Python rule is given."""

from collections.abc import ItemsView, Iterator, KeysView
from types import SimpleNamespace
from typing import Any


class AbsentField(AttributeError, KeyError):
    """A function asked a row for a column that it lacks, in either way. The one argument is the name."""


class Row(SimpleNamespace):
    """Snorkel's preprocessors can copy a namespace, add to it, and memoize by it.

    >>> row = Row(text="hi")
    >>> row.text, row["text"], row.get("age", 0)
    ('hi', 'hi', 0)
    """

    def __getattr__(self, name: str) -> Any:
        return self._in_another_case(name)

    def __getitem__(self, name: str) -> Any:
        fields = vars(self)
        return fields[name] if name in fields else self._in_another_case(name)

    def __setitem__(self, name: str, value: Any) -> None:
        vars(self)[name] = value

    def __contains__(self, name: str) -> bool:
        return name in vars(self)

    def __iter__(self) -> Iterator[str]:
        return iter(vars(self))

    def get(self, name: str, default: Any = None) -> Any:
        try:
            return self[name]
        except AbsentField:
            return default

    def keys(self) -> KeysView[str]:
        return vars(self).keys()

    def items(self) -> ItemsView[str, Any]:
        return vars(self).items()

    def _in_another_case(self, name: str) -> Any:
        """Files' headers are matched in any case."""
        for other, value in vars(self).items():
            if other.casefold() == str(name).casefold():
                return value
        raise AbsentField(name)


class SnorkelRow(Row):
    """Snorkel gives its functions a pandas Series, which is slow to make. This makes one only when it is needed."""

    def __getattr__(self, name: str) -> Any:
        try:
            return self._in_another_case(name)
        except AbsentField:
            # A Series has a size, a name and a count, and a table may well have lost a column of such a name.
            if name.startswith("_") or name in ("name", "size", "count") or not hasattr(self._series(), name):
                raise
        return getattr(self._series(), name)

    def __getitem__(self, name: Any) -> Any:
        return super().__getitem__(name) if isinstance(name, str) else self._series()[name]

    def __iter__(self) -> Iterator[Any]:
        return iter(vars(self).values())

    def _series(self) -> Any:
        import pandas as pd  # Snorkel needs it too

        return pd.Series(vars(self))
