"""The config's rules on the day that is being ingested."""

import numpy as np

from labelmill.config import Config
from labelmill.config.rules import EXAMPLE
from labelmill.rules.rule_set import RuleSet
from labelmill.steps.ingest.ballot import Ballot
from labelmill.steps.ingest.features import ID, Features
from labelmill.store.calendar import StoredDay
from labelmill.store.classes import ClassMap
from labelmill.store.day import Day, Ingested, Tally, with_rule_tallies
from labelmill.store.rule_votes import Cast, stored_votes, with_votes
from labelmill_serving import InputError
from labelmill_serving.columns import Kind


def require_sources(config: Config, rules: RuleSet) -> None:
    if config.data.vote_tables or rules.rules:
        return
    if config.all_rules():
        raise InputError("none of the rules counts, and there is no data.votes. Check data.retired and data.sources.")
    raise InputError(
        f"there are no rules yet, and no data.votes. Add a few under `rules:` in the config, such as - {EXAMPLE}, "
        "and see what they do with `labelmill rules`."
    )


def cast_on(
    rules: RuleSet, features: Features, order: np.ndarray, kinds: dict[str, Kind], file: str, is_past: bool
) -> Cast:
    """The rules see the rows in the file's order, so that a fault is named at its first row. `order` sorts them."""
    rows = features.rows
    columns = rules.columns([*features.columns, *features.ignored], rows.parts, rows.parts(ID), kinds, file)
    return rules.cast(columns, is_past, order=order)


def summary_with(config: Config, summary: Ingested, ballot: Ballot, cast: Cast) -> Ingested:
    """The day's figures with the rules' votes counted in, as later steps will see them."""
    places = ClassMap.of(config).places(summary.classes)
    from_files = {name: tally.moved(places) for name, tally in summary.sources.items()}
    tallies = {name: Tally.of(votes.labels) for name, votes in cast.votes.items()}
    sources = with_rule_tallies(from_files, tallies)
    voted = ballot.voted(set(sources) - set(tallies), places)
    for votes in cast.votes.values():
        voted[votes.rows] = True
    update = {"sources": sources, "voted_rows": int(voted.sum()), "classes": config.data.classes}
    return summary.model_copy(update=update)


def as_validated(config: Config, stored: StoredDay) -> Day:
    """An earlier day, with the votes that its own run's rules cast."""
    if stored.verdict is None or stored.verdict.classes.names != stored.day.summary.classes:
        return stored.day
    return with_votes(stored.day, stored_votes(config, stored.day.date, stored.verdict.rules))
