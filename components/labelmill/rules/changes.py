"""What has changed in each source since the last look, and whether the rule or the data is the cause."""

import hashlib

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from labelmill.rules.overview import Change, SourceFigures
from labelmill.rules.sheet import Sheet
from labelmill.store.classes import ClassMap, moved
from labelmill.store.looks import Look, Seen, packed, unpacked


class Comparison:
    """A sheet against the last look. The rows may have been put in another order since."""

    def __init__(self, sheet: Sheet, last: Look, classes: ClassMap) -> None:
        self.sheet = sheet
        self.last = last
        self.classes = classes
        self._order = pc.sort_indices(sheet.ids).to_numpy()
        ids = sheet.ids.take(self._order).cast(pa.large_binary()).to_pylist()
        self._rows = hashlib.sha256(b"\x1e".join(ids)).hexdigest()[:32]

    def removed(self) -> list[str]:
        """None while a rule is faulty or votes are awaited, since that may be why a source is absent."""
        if self.sheet.faults or self.sheet.awaited:
            return []
        return [name for name in self.last.sources if name not in self.sheet.sources]

    def votes_then(self, name: str) -> np.ndarray | None:
        """In the sheet's order. None unless the last look was at the same rows."""
        then = self.last.sources.get(name)
        if then is None or then.rows != self._rows:
            return None
        stored = unpacked(then.votes, len(self._order))
        if stored is None or not -1 <= stored.min() <= stored.max() < (len(then.classes) or 2):
            return None
        votes = np.empty_like(stored)
        votes[self._order] = moved(stored, self.classes.places(then.classes))
        return votes

    def change(self, name: str, figures: SourceFigures) -> Change | None:
        then = self.last.sources.get(name)
        if then is None:
            return Change(status="new")
        before = self.votes_then(name)
        now = self._votes(name)
        same_data = then.content == self.sheet.content
        same_votes = np.array_equal(before, now) if before is not None else then.coverage == figures.coverage
        same_accuracy = (then.gold_votes, then.gold_accuracy) == (figures.gold_votes, figures.gold_accuracy)
        definition = self.sheet.definitions.get(name)
        is_edited = then.definition != (definition.digest if definition else None)
        if definition and same_data and not same_votes:  # such as by an edit to a module that a function imports
            is_edited = True
        if not is_edited and same_votes and same_accuracy:
            return None
        change = Change(
            status="edited" if is_edited else "data",
            same_data=same_data,
            date_then=then.date,
            coverage_then=then.coverage,
            gold_votes_then=then.gold_votes,
            gold_accuracy_then=then.gold_accuracy,
        )
        if before is not None:
            change.gained = int(((before < 0) & (now >= 0)).sum())
            change.lost = int(((before >= 0) & (now < 0)).sum())
            change.switched = int(((before >= 0) & (now >= 0) & (before != now)).sum())
        return change

    def look(self, shown: dict[str, SourceFigures], removed: list[str]) -> Look:
        """The record for next time. A source that was not shown keeps its entry."""
        kept = {name: seen for name, seen in self.last.sources.items() if name not in removed}
        return Look(sources=kept | {name: self._seen(name, figures) for name, figures in shown.items()})

    def _votes(self, name: str) -> np.ndarray:
        return self.sheet.votes[:, self.sheet.sources.index(name)]

    def _seen(self, name: str, figures: SourceFigures) -> Seen:
        definition = self.sheet.definitions.get(name)
        return Seen(
            definition=definition.digest if definition else None,
            date=self.sheet.date,
            rows=self._rows,
            content=self.sheet.content,
            classes=self.sheet.classes,
            votes=packed(self._votes(name)[self._order]),
            coverage=figures.coverage,
            gold_votes=figures.gold_votes,
            gold_accuracy=figures.gold_accuracy,
        )
