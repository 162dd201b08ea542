"""The votes that the config's rules cast on a stored day.

They lie beside the ingested day, once for each set of rules that has been applied to it. An edit adds a set and changes
none, so a run, or an earlier day's report, always finds the votes that its verdict names.
"""

import contextlib
import datetime as dt
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, TypeAlias

from pydantic import BaseModel

from labelmill.config import Config
from labelmill.errors import UnreachableError
from labelmill.store.day import INGEST, RULES_FILE, Day, Tally
from labelmill.store.fingerprints import digest
from labelmill.store.ledger import LABELLED_ROWS
from labelmill.store.slots import Output, Slot, day_folder
from labelmill.store.vote_file import FORMAT, SourceVotes, by_source, read_entries, write_votes

PREFIX = "rules-"
KEPT_SETS = 3  # the newest stay though no verdict names them, since a run may be about to


class RuleVersion(BaseModel):
    key: str  # stands for all that its votes depend on, other than the rows
    logic: str  # for its own text alone: of a Python file, only the part that the function uses


RuleVersions: TypeAlias = dict[str, RuleVersion]  # by the rule's name


class Applied(BaseModel):
    rules: RuleVersions
    classes: list[str]  # what the votes' positions stand for
    sources: dict[str, Tally]  # the rules that could be applied
    lacking: dict[str, str]  # for each of the others, the column that it reads and the day lacks


class Cast(NamedTuple):
    """What some rules made of some rows."""

    votes: dict[str, SourceVotes]
    lacking: dict[str, str]


@dataclass(frozen=True)
class RuleVotes:
    """Every set of votes on one day's rows, as they are now stored."""

    config: Config
    date: dt.date
    area: str
    rows: str  # their fingerprint

    @classmethod
    def on(cls, config: Config, date: dt.date) -> "RuleVotes | None":
        """Of a pruned day, the rows are the labelled ones."""
        for slot in (INGEST, LABELLED_ROWS):
            if stored := slot.find(config, date):
                return cls(config, date, slot.area, stored.fingerprint)
        return None

    @classmethod
    def of(cls, config: Config, day: Day) -> "RuleVotes":
        """Raises if another run has ingested the day again, so that no votes are stored for the wrong rows."""
        for slot in (INGEST, LABELLED_ROWS):
            stored = slot.find(config, day.date)
            if stored and stored.folder == day.folder:
                return cls(config, day.date, slot.area, stored.fingerprint)
        raise UnreachableError(f"another run changed the stored rows of {day.date} meanwhile. Run this again.")

    def find(self, rules: RuleVersions) -> Output[Applied] | None:
        return self._slot(_name(rules)).cached(self.config, self.date, self.rows)

    def newest_first(self) -> Iterator[Output[Applied]]:
        for name in self._names:
            if output := self._slot(name).cached(self.config, self.date, self.rows):
                yield output

    def produce(self, rules: RuleVersions, classes: list[str], cast: Callable[[], Cast]) -> Output[Applied]:
        def write(folder: Path) -> Applied:
            votes, lacking = cast()
            write_votes(folder / RULES_FILE, votes)
            tallies = {name: Tally.of(own.labels) for name, own in votes.items()}
            return Applied(rules=rules, classes=classes, sources=tallies, lacking=lacking)

        return self._slot(_name(rules)).produce(self.config, self.date, self.rows, write, quiet=True)

    def known(self, rules: RuleVersions) -> Cast:
        """What is stored of those rules that are as they were in another set."""
        known = Cast({}, {})
        wanted = dict(rules)
        for output in self.newest_first():
            applied = output.result
            same = [name for name, version in wanted.items() if applied.rules.get(name) == version]
            known.votes.update(read_votes(output, [name for name in same if name in applied.sources]))
            known.lacking.update({name: applied.lacking[name] for name in same if name in applied.lacking})
            wanted = {name: version for name, version in wanted.items() if name not in same}
            if not wanted:
                break
        return known

    def prune(self, in_use: Collection[RuleVersions]) -> None:
        kept = set(map(_name, in_use))
        for name in self._names[KEPT_SETS:]:
            if name not in kept:
                self._slot(name).discard(self.config, self.date)

    @cached_property
    def _names(self) -> list[str]:
        written = {}
        for record in day_folder(self.config, self.date, self.area).glob(f"{PREFIX}*.json"):
            with contextlib.suppress(FileNotFoundError):  # another run has pruned it
                written[record.stem] = record.stat().st_mtime_ns
        return sorted(written, key=written.__getitem__, reverse=True)

    def _slot(self, name: str) -> Slot[Applied]:
        return Slot(name, Applied, "validate", self.area, FORMAT)


def read_votes(output: Output[Applied], names: list[str]) -> dict[str, SourceVotes]:
    places = {name: place for place, name in enumerate(names)}
    return by_source(read_entries(output.folder / RULES_FILE, places, rows=None), names)


def stored_votes(config: Config, date: dt.date, rules: RuleVersions) -> Output[Applied] | None:
    sets = RuleVotes.on(config, date) if rules else None
    return sets.find(rules) if sets else None


def with_votes(day: Day, output: Output[Applied] | None) -> Day:
    """`day` must be read under the classes that the rules were applied under."""
    if output is None:
        return day
    return day.with_rules(output.folder, output.result.sources)


def _name(rules: RuleVersions) -> str:
    return PREFIX + digest(rules)[:16]
