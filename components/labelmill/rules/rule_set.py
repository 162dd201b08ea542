"""A project's rules as they are now, and their votes on the store's days."""

import datetime as dt
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property

import numpy as np

from labelmill.config import Config
from labelmill.config.data import ROW_NUMBER
from labelmill.rules.applying import Loaded, load_rules_in_use, votes_of
from labelmill.rules.columns import Column, Columns, MissingColumnError
from labelmill.rules.functions import Function
from labelmill.store.day import INGEST, Day
from labelmill.store.fingerprints import digest
from labelmill.store.rule_votes import Applied, Cast, RuleVersion, RuleVersions, RuleVotes
from labelmill.store.slots import Output
from labelmill.store.spill import Spill
from labelmill.store.vote_file import SourceVotes
from labelmill_serving.columns import Kind


class RuleSet:
    """The rules that count. Their Python files are imported when they are first needed."""

    def __init__(self, config: Config) -> None:
        self._config = config

    @cached_property
    def rules(self) -> dict[str, Loaded]:
        return load_rules_in_use(self._config)

    @cached_property
    def versions(self) -> RuleVersions:
        config = self._config
        settings = [config.data.id, config.data.classes, config.columns.kinds()]
        versions = {}
        for name, rule in self.rules.items():
            if isinstance(rule, Function):
                logic = digest(rule.code)
                key = digest(logic, rule.variable, rule.file and rule.file.checksum, settings)
            else:
                logic = digest(rule.model_dump(exclude={"name"}, exclude_defaults=True))
                key = digest(logic, settings)
            versions[name] = RuleVersion(key=key, logic=logic)
        return versions

    def columns(
        self, names: Sequence[str], read: Callable[[str], Column], ids: Column, kinds: Mapping[str, Kind], where: str
    ) -> Columns:
        """What rules may read of some rows: the named columns and the id. The config's own kinds come first."""
        id_column = self._config.data.id
        declared = self._config.columns.kinds()
        return Columns(
            names if id_column == ROW_NUMBER else [id_column, *names],
            read,
            ids=ids,
            kinds={**kinds, **declared},
            declared=declared,
            where=where,
            id_name=id_column,
            spill=Spill.in_store(self._config) if isinstance(ids, Iterator) else None,
        )

    def cast(self, columns: Columns, is_past: bool, known: Cast | None = None, order: np.ndarray | None = None) -> Cast:
        """Apply the rules that are not `known`. Only a day that `is_past` may lack a rule's column.

        `order` sorts the rows as they will be stored, if they are not yet.
        """
        cast = known or Cast({}, {})
        for name, rule in self.rules.items():
            if name in cast.votes or (name in cast.lacking and is_past):
                continue
            try:
                votes = votes_of(rule, columns, self._config.data.classes)
                cast.votes[name] = SourceVotes.of(votes if order is None else votes[order])
            except MissingColumnError as error:
                if not is_past:
                    raise
                cast.lacking[name] = error.column
        return Cast({name: cast.votes[name] for name in self.rules if name in cast.votes}, cast.lacking)

    def apply(self, day: Day, kinds: Mapping[str, Kind], is_past: bool) -> Output[Applied] | None:
        """The rules' votes on a stored day. Only those that it has not seen in this form are run."""
        if not self.rules:
            return None
        sets = RuleVotes.of(self._config, day)

        def cast() -> Cast:
            names = [*day.summary.columns, *(day.summary.ignored or [])]
            columns = self.columns(names, day.parts, day.id_parts(), kinds, str(day.date))
            return self.cast(columns, is_past, sets.known(self.versions))

        return sets.produce(self.versions, self._config.data.classes, cast)

    def keep(self, date: dt.date, ingested: str, cast: Cast) -> None:
        """Store the votes on a day that has just been ingested with that fingerprint, in its rows' stored order."""
        if self.rules:
            sets = RuleVotes(self._config, date, INGEST.area, ingested)
            sets.produce(self.versions, self._config.data.classes, lambda: cast)
