"""Which days, votes and labels a day's run uses."""

import datetime as dt
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

from labelmill.config import Config
from labelmill.store.calendar import StoredDay
from labelmill.store.classes import ClassMap, former_classes_note
from labelmill.store.day import Day
from labelmill.store.verdict import INVERTED, Finding

WHY_LEFT_OUT = {"votes_blocked": "blocked", "blocked": "blocked", "excluded": "excluded"}
NO_VOTES = "no source of it counts any more"
SHOWN_DAYS = 5


@dataclass(frozen=True)
class Scope:
    config: Config
    days: list[StoredDay]  # every stored day, ending with the one that is being validated
    since: dict[str, dt.date]
    rules: frozenset[str] = frozenset()  # the config's own that count

    @classmethod
    def of(cls, config: Config, days: list[StoredDay], accepted: list[Finding], rules: Collection[str] = ()) -> "Scope":
        """To accept an inversion is to say that the source's earlier votes came from other logic.

        `accepted` has the last day's findings, if an operator has accepted them.
        """
        since: dict[str, dt.date] = {}
        earlier_sources: set[str] = set()
        for stored in days:
            findings = accepted if stored is days[-1] else []
            if stored.standing == "passed" and stored.verdict and stored.verdict.accepted:
                findings = stored.verdict.findings
            for finding in findings:
                if finding.code == INVERTED:
                    names = [finding.subject] if finding.subject else sorted(earlier_sources)
                    since |= dict.fromkeys(names, stored.day.date)
            earlier_sources |= set(stored.day.summary.sources)
        spelling = {name.casefold(): name for name in earlier_sources}
        for declared, date in config.data.since.items():
            name = spelling.get(declared.casefold(), declared)
            if date <= days[-1].day.date:  # until then, the earlier logic is the one in use
                since[name] = max(date, since.get(name, date))
        return cls(config, days, since, frozenset(rules))

    def muted(self, stored: StoredDay) -> list[str]:
        """The sources whose votes on a day do not count."""
        day = stored.day
        if stored.standing != "passed" and stored is not self.days[-1]:
            return [*day.summary.sources, *sorted(self.rules - set(day.summary.sources))]
        return [
            name
            for name in day.summary.sources
            if name in self._out_of_use or day.date < self.since.get(name, day.date)
        ]

    def counted(self, stored: StoredDay) -> Day:
        return stored.day.without(self.muted(stored))

    def has_votes(self, stored: StoredDay) -> bool:
        return len(self.muted(stored)) < len(stored.day.summary.sources)

    @cached_property
    def passed(self) -> list[StoredDay]:
        """The earlier days that can be trained on, or compared with."""
        return [stored for stored in self.days[:-1] if stored.standing == "passed" and stored.ingest]

    @cached_property
    def start(self) -> dt.date:
        return self.days[-1].day.date - dt.timedelta(self.config.data.window_days - 1)

    @cached_property
    def window(self) -> list[StoredDay]:
        earlier = [stored for stored in self.passed if stored.day.date >= self.start and self.has_votes(stored)]
        return [*earlier, self.days[-1]]

    @cached_property
    def left_out(self) -> dict[dt.date, str]:
        used = {stored.day.date for stored in self.window}
        return {
            stored.day.date: WHY_LEFT_OUT.get(stored.standing, NO_VOTES) if stored.ingest else "pruned"
            for stored in self.days
            if stored.day.date >= self.start and stored.day.date not in used
        }

    @cached_property
    def classes(self) -> ClassMap:
        return ClassMap.of(self.config)

    @cached_property
    def notes(self) -> list[str]:
        notes = []
        if named := [f"{date} ({why})" for date, why in self.left_out.items()]:
            more = f", and {len(named) - SHOWN_DAYS} earlier days" if len(named) > SHOWN_DAYS else ""
            notes.append(f"The window leaves out {', '.join(named[-SHOWN_DAYS:])}{more}.")
        today = self.days[-1].day
        from_files = {name.casefold() for name in (today.stored or today.summary).sources}
        if both := [repr(name) for name in sorted(today.rules) if name.casefold() in from_files]:
            notes.append(
                f"Both the config's rules and data.votes have {', '.join(both)}. The config's votes are used, on every "
                "day of the window. If they are different rules, rename one."
            )
        lost: Counter[str] = Counter()
        for stored in self.window:
            if stored.day.places:
                lost.update(self.counted(stored).lost_votes())
        if lost:
            notes.append(former_classes_note(lost, "of the window's stored votes"))
        return notes

    @cached_property
    def known_sources(self) -> list[str]:
        names: set[str] = set()
        for stored in self.days:
            names.update(stored.day.summary.sources, stored.verdict.known_sources if stored.verdict else [])
        return sorted(names)

    @cached_property
    def _out_of_use(self) -> set[str]:
        return {name for name in self.known_sources if not self.config.data.is_in_use(name)} - self.rules
