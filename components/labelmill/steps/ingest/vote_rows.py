"""Finds the day's row for each row of a table of votes, and checks the ids that have none or come twice."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from labelmill.steps.ingest.faults import Faults
from labelmill.steps.ingest.inputs import Input
from labelmill.store.keys import count_repeats, keys_of, positions
from labelmill.store.pieces import Pieces
from labelmill.tables import ids

DAY_ROW = " row"  # no table that has been read has a name that starts with a space
LONG_FORM = "If each row is one vote, name its columns, as in votes: {path: ..., source: worker, label: answer}."


@dataclass(frozen=True)
class VoteRows:
    input: Input
    table: Pieces
    id_column: str
    faults: Faults

    def matched(self, day_keys: np.ndarray, other_days: np.ndarray, is_wide: bool) -> Pieces:
        """The table with each row's place among `day_keys`, or -1, under `DAY_ROW`. Both arrays of keys are sorted."""
        keys = np.empty(len(self.table) if is_wide else 0, np.uint64)
        is_stray = np.zeros(len(self.table), bool)
        of_other_days = 0

        def day_rows() -> Iterator[pa.Table]:
            nonlocal of_other_days
            for span, own_ids in zip(self.table.spans, self.input.ids_in(self.table, self.id_column), strict=True):
                encoded = own_ids.dictionary_encode()  # hashing is slow, and a long table repeats its ids
                own_keys = keys_of(encoded.dictionary)[encoded.indices.to_numpy()]
                rows = positions(own_keys, day_keys)
                is_stray[span] = rows < 0
                if not self.input.date_column:
                    is_stray[span] &= positions(own_keys, other_days) < 0
                of_other_days += int(((rows < 0) & ~is_stray[span]).sum())
                if is_wide:
                    keys[span] = own_keys
                yield pa.table({DAY_ROW: rows.astype(np.int32)})

        found = Pieces.of(day_rows(), self.table.spill, self.table.sizes)
        self._check_strays(is_stray, len(self.table) - of_other_days)
        self._check_repeats(keys)
        return self.table.beside(found)

    def id_at(self, row: int) -> str:
        return ids.spell(self.table.cell(self.id_column, row))[0].as_py()

    def _check_strays(self, is_stray: np.ndarray, total: int) -> None:
        if count := int(is_stray.sum()):
            first = int(is_stray.argmax())
            found = (
                f"{self.input.name}, column {self.id_column!r}: {count} of {total} rows have votes but no "
                f"features, such as id {self.id_at(first)!r} on row {self.input.number(first)}."
            )
            remedy = "Add those ids to the day's features, or remove their votes. Ids must match as text: 7 is not 007."
            self.faults.tolerate(count, total, found, outcome="They are not used.", remedy=remedy)

    def _check_repeats(self, keys: np.ndarray) -> None:
        count = count_repeats(keys)
        if count and (repeat := ids.first_repeat(keys)):
            first, second = map(self.input.number, repeat)
            found = (
                f"{self.input.name}, column {self.id_column!r}: duplicate id {self.id_at(repeat[0])!r}, on rows "
                f"{first} and {second}; {count} of {len(keys)} rows repeat an id."
            )
            remedy = f"Keep one row for each id. {LONG_FORM}"
            self.faults.tolerate(count, len(keys), found, outcome="Their votes are merged.", remedy=remedy)
