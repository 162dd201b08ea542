"""What has changed about the sources since a version was trained."""

import itertools

import numpy as np

from labelmill.config import Config
from labelmill.metrics.shares import Share, differ, doubled_or_halved
from labelmill.store.classes import moved
from labelmill.store.day import Tally
from labelmill.store.evaluation import Change
from labelmill.store.exclusions import excluded_days
from labelmill.store.rows import identities
from labelmill.store.rule_votes import read_votes, stored_votes
from labelmill.store.snapshots import Snapshot
from labelmill.store.verdict import Verdict
from labelmill.store.vote_file import by_source
from labelmill.store.window import Window
from labelmill_serving.columns import typed
from labelmill_serving.repository import Metadata

SLIGHT = 0.02  # of a day's votes; crowd workers come and go all the time
POLARITY_SHIFT = 0.25  # in a source's share of votes for one class
EDITED_ROWS = 3


def baseline_of(config: Config, deployed: str) -> str:
    """The version that slow changes are measured from.

    Each promotion on votes alone may lose a little, and a new source takes a whole window to gain its full weight. So
    this goes back to the last version that gold or an operator vouched for, or to the last one from before the deployed
    version's window. It stays where it is for as long as the deployed version does.
    """
    repository = config.repository
    history = repository.history()
    kept = repository.versions()
    excluded = excluded_days(config)
    window_start = min(repository.metadata(deployed).trained_days)
    version = deployed
    while repository.metadata(version).date > window_start:
        earlier = history.promoted_on_votes_over(version)
        if earlier is None or earlier not in kept or excluded & set(repository.metadata(earlier).trained_days):
            break
        kept.remove(version)
        version = earlier
    return version


def changes_since(
    config: Config, metadata: Metadata, snapshot: Snapshot | None, verdict: Verdict, window: Window
) -> list[Change]:
    known = list(metadata.source_weights)
    found = {name: "new" for name in window.sources if name not in known}
    found |= {name: "retired" for name in known if not still_counts(name, config, snapshot, verdict, window)}
    edited = [name for name in known if _declared_edited(name, metadata, snapshot, verdict)]
    shifted = []
    if snapshot:
        edited += _votes_differ(snapshot, metadata, window) + _edited_rules(config, snapshot, verdict, window)
        shifted = [name for name in known if not config.data.is_intermittent(name) and _shifted(name, snapshot, window)]
    found = dict.fromkeys(shifted, "shifted") | dict.fromkeys(edited, "edited") | found
    found |= {str(day): "excluded" for day in sorted(excluded_days(config) & set(metadata.trained_days))}
    return [Change.model_validate({"kind": kind, "subject": subject}) for subject, kind in found.items()]


def still_counts(name: str, config: Config, snapshot: Snapshot | None, verdict: Verdict, window: Window) -> bool:
    """Whether a source that a version knew is in use. To take a rule out of the config is to retire it."""
    if name in verdict.rules:
        return True
    was_a_rule = snapshot is not None and name in snapshot.record.rules
    return config.data.is_in_use(name) and (not was_a_rule or name in window.sources)


def is_slight(changes: list[Change], snapshot: Snapshot | None, window: Window) -> bool:
    """Whether the sources that changed cast hardly any votes, then or now."""
    if any(change.kind == "excluded" for change in changes):
        return False
    names = {change.subject for change in changes}
    days = [window.days[-1].summary.sources]
    if snapshot:
        days.append(snapshot.record.last_day)
    for tallies in days:
        changed = sum(tally.total for name, tally in tallies.items() if name in names)
        if changed > SLIGHT * sum(tally.total for tally in tallies.values()):
            return False
    return True


def _declared_edited(name: str, metadata: Metadata, snapshot: Snapshot | None, verdict: Verdict) -> bool:
    since = verdict.since.get(name)
    known_since = snapshot.record.since.get(name) if snapshot else None
    return since is not None and since != known_since and since > min(metadata.trained_days)


def _edited_rules(config: Config, snapshot: Snapshot, verdict: Verdict, window: Window) -> list[str]:
    """The config's rules whose text has changed, or whose votes have, as by an edit to a file that they read.

    So has a source that has moved between the files and the config.
    """
    then = snapshot.record.rules
    now = verdict.rules
    edited = []
    in_doubt = []
    for name in snapshot.record.sources:
        if (name in then) != (name in now) or (name in now and then[name].logic != now[name].logic):
            edited.append(name)
        elif name in now and then[name].key != now[name].key:
            in_doubt.append(name)
    for day in window.days if in_doubt else []:
        if before := stored_votes(config, day.date, then):
            places = verdict.classes.places(before.result.classes)
            names = [name for name in in_doubt if name in before.result.sources and name in day.summary.sources]
            old = read_votes(before, names)
            for name, new in by_source(day.entries(names), names).items():
                labels = moved(old[name].labels, places)
                kept = labels >= 0
                if not (np.array_equal(old[name].rows[kept], new.rows) and np.array_equal(labels[kept], new.labels)):
                    edited.append(name)
    return edited


def _votes_differ(snapshot: Snapshot, metadata: Metadata, window: Window) -> list[str]:
    """The sources that now vote otherwise on rows that have not changed."""
    today = np.datetime64(window.days[-1].date)
    latest = window.for_the_gate["proxy_auc"]
    latest = latest.where(
        np.isin(latest.keys, snapshot.keys) & (latest.dates().to_numpy(zero_copy_only=False) == today)
    )
    if not len(latest):
        return []
    kinds = {column.name: column.kind for column in metadata.columns}
    now = latest.identities(kinds)
    then = identities(snapshot.keys, typed(snapshot.features, kinds))[::-1]  # so that a row's last copy is found
    _, ours, theirs = np.intersect1d(now, then, return_indices=True)
    sources = snapshot.record.sources
    differing = (latest.votes(sources)[ours] != snapshot.votes[::-1][theirs]).sum(axis=0)
    return [name for name, count in zip(sources, differing, strict=True) if count >= EDITED_ROWS]


def _shifted(name: str, snapshot: Snapshot, window: Window) -> bool:
    then = snapshot.record.last_day.get(name, Tally())
    day = window.days[-1]
    now = day.summary.sources.get(name, Tally())
    if doubled_or_halved(day.coverage(name), Share(then.total, snapshot.record.last_day_rows)):
        return True
    for votes_now, votes_then in itertools.zip_longest(now.counts().tolist(), then.counts().tolist(), fillvalue=0):
        share_now = Share(votes_now, now.total)
        share_then = Share(votes_then, then.total)
        if abs(share_now.value - share_then.value) >= POLARITY_SHIFT and differ(share_now, share_then):
            return True
    return False
