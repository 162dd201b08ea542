"""Gives the days that a run uses the votes of the config's rules as they are now.

Earlier days then differ from this one in their rows alone, so an edit is never taken for a fault in the votes.
"""

import datetime as dt
from collections import defaultdict
from collections.abc import Collection

from labelmill.config import Config
from labelmill.rules.columns import RuleError
from labelmill.rules.rule_set import RuleSet
from labelmill.store.calendar import StoredDay, is_past, kept_kinds
from labelmill.store.rule_votes import with_votes


class RuledDays:
    """`date` is the day that is being validated."""

    def __init__(self, config: Config, date: dt.date) -> None:
        self.rules = RuleSet(config)
        self._config = config
        self._date = date
        self._lacking: dict[tuple[str, str], list[dt.date]] = defaultdict(list)  # by rule and column

    def apply(self, days: list[StoredDay], dates: Collection[dt.date]) -> list[StoredDay]:
        """`days`, with the rules' votes on those of `dates`. The latest go first, since a fault is best shown there."""
        if not self.rules.versions:
            return days
        return [self._ruled(stored) if stored.day.date in dates else stored for stored in reversed(days)][::-1]

    @property
    def notes(self) -> list[str]:
        notes = []
        for (rule, column), dates in self._lacking.items():
            days = f"{len(dates)} days from {min(dates)} to {max(dates)}" if len(dates) > 1 else dates[0]
            notes.append(f"The rule {rule!r} abstains on {days}, where the stored rows have no column {column!r}.")
        return notes

    def _ruled(self, stored: StoredDay) -> StoredDay:
        day = stored.day
        if day.rules_folder or stored.standing != "passed":
            return stored
        kinds = stored.verdict.kinds if stored.verdict else kept_kinds(self._config, day.date)
        try:
            applied = self.rules.apply(day, kinds, day.date < self._date or is_past(self._config, day.date))
        except RuleError as error:
            if day.date == self._date:
                raise
            raise RuleError(
                f"{error} Rules apply to earlier days too. Mend the rule, or leave that day out with "
                f"`labelmill exclude --date {day.date}`."
            ) from None
        for lack in applied.result.lacking.items() if applied else []:
            self._lacking[lack].append(day.date)
        return stored._replace(day=with_votes(day, applied))
