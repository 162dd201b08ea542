"""Compares the candidate with earlier versions on votes: today's, and those that no change of a rule can move."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from labelmill.config import Config
from labelmill.metrics.auc import auc, interval, rank_correlation
from labelmill.metrics.majority import plain_vote
from labelmill.metrics.shift import shift
from labelmill.steps.gate.changes import baseline_of, changes_since, is_slight
from labelmill.store.evaluation import Comparison, VoteEvidence
from labelmill.store.exclusions import excluded_days
from labelmill.store.keys import set_aside
from labelmill.store.rows import Rows, stored_scores
from labelmill.store.snapshots import Snapshot, snapshot_of
from labelmill.store.verdict import Verdict
from labelmill.store.window import Window
from labelmill_serving import Scorer
from labelmill_serving.errors import DamagedError

MIN_RANKED_ROWS = 10
MOVED_ROWS = 5000
MOVED = 0.1  # the share of scores that have changed deciles
MOVED_CERTAINTY = 2.5  # standard errors
MIN_FIXED_ROWS = 5  # in each class


@dataclass(frozen=True)
class Pair:
    """The candidate's scores and one version's, on the same rows."""

    version: str
    keys: np.ndarray
    ours: np.ndarray
    theirs: np.ndarray

    def compare(self, labels: np.ndarray, on: str, least: int = 1) -> Comparison | None:
        """None unless each class has `least` labels. -1 is no label."""
        known = labels >= 0
        labels = labels[known]
        ours = auc(labels, self.ours[known])
        theirs = auc(labels, self.theirs[known])
        if ours is None or theirs is None or min(labels.sum(), len(labels) - labels.sum()) < least:
            return None
        low, high = interval(labels, self.ours[known], self.keys[known], self.theirs[known])
        return Comparison(
            on=on,
            version=self.version,
            rows=len(labels),
            positives=int(labels.sum()),
            ours=ours,
            theirs=theirs,
            low=low,
            high=high,
        )


def gone_columns(scorer: Scorer, verdict: Verdict) -> list[str]:
    """The columns that a model needs and the day lacks. It is judged as it would score now, without them."""
    return [column.name for column in scorer.columns if column.name not in verdict.kinds]


def gather_evidence(config: Config, verdict: Verdict, window: Window, candidate: Scorer, deployed: str) -> VoteEvidence:
    repository = config.repository
    unvoted = config.data.unvoted
    scorer = repository.scorer(deployed)
    rows = window.for_the_gate["proxy_auc"]
    rows = rows.where(~np.isin(rows.keys, repository.trained_keys(deployed)))
    pair = Pair(deployed, rows.keys, rows.scores(candidate), rows.scores(scorer, gone_columns(scorer, verdict)))

    baseline = baseline_of(config, deployed)
    snapshots = {version: snapshot_of(config, version) for version in dict.fromkeys([baseline, deployed])}
    changes = {
        version: changes_since(config, repository.metadata(version), snapshot, verdict, window)
        for version, snapshot in snapshots.items()
    }
    for version, snapshot in list(snapshots.items()):
        if snapshot and _rows_have_moved(config, window, candidate, deployed, snapshot):
            # Unchanged rules vote at other rates on other rows, and old rows are no test of a model for today's.
            changes[version] = [change for change in changes[version] if change.kind != "shifted"]
            if is_slight(changes[version], snapshot, window):
                snapshots[version] = None
    by_subject = {change.subject: change for change in changes[deployed] + changes[baseline]}
    new = {name for name, change in by_subject.items() if change.kind == "new"}

    fixed = []
    unchanged = [name for name in window.sources if name not in by_subject]
    if 0 < len(unchanged) < len(window.sources):
        labels = plain_vote(rows.votes(unchanged), unvoted)
        fixed.append(pair.compare(labels, "the votes of the unchanged sources", MIN_FIXED_ROWS))
    for version, snapshot in snapshots.items():
        if snapshot:
            fixed.append(_compare_on_snapshot(config, verdict, candidate, version, snapshot, new))
    return VoteEvidence(
        today=pair.compare(plain_vote(rows.votes(window.sources), unvoted), "today's votes"),
        fixed=[comparison for comparison in fixed if comparison],
        changes=list(by_subject.values()),
        deployed_predates_change=not is_slight(changes[deployed], snapshots[deployed], window),
        correlation=rank_correlation(pair.ours, pair.theirs) if len(rows) >= MIN_RANKED_ROWS else None,
    )


def _rows_have_moved(config: Config, window: Window, candidate: Scorer, deployed: str, snapshot: Snapshot) -> bool:
    """Whether the day's rows differ from a snapshot's in a way that matters: either model scores them otherwise."""
    day = Rows.of(window.days[-1:])
    unseen_by_deployed = day.where(~np.isin(day.keys, config.repository.trained_keys(deployed)))
    unseen_by_candidate = day.where(set_aside(day.keys))
    for scorer, rows in [(config.repository.scorer(deployed), unseen_by_deployed), (candidate, unseen_by_candidate)]:
        if min(len(rows), len(snapshot.keys)) >= MIN_RANKED_ROWS and _has_columns(snapshot, scorer):
            then = stored_scores(scorer, snapshot.features)
            now = rows.sample(MOVED_ROWS).scores(scorer)
            moved = shift(pa.chunked_array([then]), pa.chunked_array([now]))
            if moved.distance >= MOVED and moved.deviations > MOVED_CERTAINTY:
                return True
    return False


def _has_columns(snapshot: Snapshot, scorer: Scorer) -> bool:
    return all(column.name in snapshot.features.column_names for column in scorer.columns)


def _compare_on_snapshot(
    config: Config, verdict: Verdict, candidate: Scorer, version: str, snapshot: Snapshot, new: set[str]
) -> Comparison | None:
    """On the votes that a version was trained on, less those of new and retired sources and of excluded days."""
    counts = [config.data.is_in_use(name) and name not in new for name in snapshot.record.sources]
    kept = ~np.isin(snapshot.dates, np.array(sorted(excluded_days(config)), "datetime64[D]"))
    if not (any(counts) and kept.any() and _has_columns(snapshot, candidate)):
        return None
    try:
        scorer = config.repository.scorer(version)
    except DamagedError:  # the deployed version has been loaded already, so this is only a baseline
        return None
    features = snapshot.features.filter(kept)
    pair = Pair(
        version=version,
        keys=snapshot.keys[kept],
        ours=stored_scores(candidate, features),
        theirs=stored_scores(scorer, features, gone_columns(scorer, verdict)),
    )
    labels = plain_vote(snapshot.votes[kept][:, counts], config.data.unvoted)
    return pair.compare(labels, f"the votes as version {version} knew them", MIN_FIXED_ROWS)
