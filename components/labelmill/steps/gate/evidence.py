"""Compares the candidate with earlier versions on votes: today's, and those that no change of a rule can move."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from labelmill.config import Config
from labelmill.metrics.auc import auc, interval, rank_correlation
from labelmill.metrics.majority import plain_vote
from labelmill.metrics.shift import shift
from labelmill.steps.gate.changes import baseline_of, changes_since, is_slight, still_counts
from labelmill.steps.gate.classes import judged_among
from labelmill.store.evaluation import MIN_VOTED, Comparison, VoteEvidence
from labelmill.store.exclusions import excluded_days
from labelmill.store.keys import is_among, set_aside
from labelmill.store.matching import Matching
from labelmill.store.rows import Rows, stored_scores
from labelmill.store.snapshots import Snapshot, snapshot_of
from labelmill.store.verdict import Verdict
from labelmill.store.window import Window
from labelmill_serving import Scorer
from labelmill_serving.errors import DamagedError
from labelmill_serving.outputs import label_score, likeliest

MIN_RANKED_ROWS = 10
MOVED_ROWS = 5000
MOVED = 0.1  # the share of scores that have changed deciles
MOVED_CERTAINTY = 2.5  # standard errors
MIN_FIXED_ROWS = 5  # in each of two classes


@dataclass(frozen=True)
class Pair:
    """The candidate's scores and one version's, on the same rows."""

    version: str
    keys: np.ndarray
    ours: np.ndarray
    theirs: np.ndarray  # in the order of today's classes
    classes: list[int]  # of more than two, those to compare on

    def compare(self, labels: np.ndarray, on: str, least: int = 1) -> Comparison | None:
        """None unless each of two classes has `least` labels, or one of many can be judged. -1 is no label."""
        known = labels >= 0
        labels = labels[known]
        keys = self.keys[known]
        judged = judged_among(self.classes, labels, keys, MIN_VOTED) if self.ours.ndim == 2 else None
        if judged is None and min((labels == 0).sum(), (labels == 1).sum()) < least:
            return None
        ours = auc(labels, self.ours[known], judged)
        theirs = auc(labels, self.theirs[known], judged)
        if ours is None or theirs is None:
            return None
        low, high = interval(labels, self.ours[known], keys, self.theirs[known], classes=judged)
        return Comparison(
            on=on,
            version=self.version,
            rows=len(labels),
            positives=int((labels == 1).sum()),
            ours=ours,
            theirs=theirs,
            low=low,
            high=high,
        )

    def correlation(self) -> float | None:
        if len(self.keys) < MIN_RANKED_ROWS:
            return None
        if self.ours.ndim == 1:
            return rank_correlation(self.ours, self.theirs)
        return rank_correlation(self.ours[:, self.classes], self.theirs[:, self.classes])


def gone_columns(scorer: Scorer, verdict: Verdict) -> list[str]:
    """The columns that a model needs and the day lacks. It is judged as it would score now, without them."""
    return [column.name for column in scorer.columns if column.name not in verdict.kinds]


def gather_evidence(
    config: Config, verdict: Verdict, window: Window, candidate: Scorer, deployed: str, classes: list[int]
) -> VoteEvidence:
    """`classes` are those to compare on, which the deployed version must know."""
    repository = config.repository
    scorer = repository.scorer(deployed)
    rows = window.for_the_gate["proxy_auc"]
    rows = rows.where(~is_among(rows.keys, repository.trained_keys(deployed)))
    theirs = Matching(scorer.classes, verdict.classes).scores(rows.scores(scorer, gone_columns(scorer, verdict)))
    pair = Pair(deployed, rows.keys, rows.scores(candidate), theirs, classes)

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
        labels = _plain_vote(config, rows.votes(unchanged))
        fixed.append(pair.compare(labels, "the votes of the unchanged sources", MIN_FIXED_ROWS))
    for version, snapshot in snapshots.items():
        if snapshot:
            in_use = {name for name in snapshot.record.sources if still_counts(name, config, snapshot, verdict, window)}
            fixed.append(_compare_on_snapshot(config, verdict, candidate, version, snapshot, in_use - new, classes))
    return VoteEvidence(
        today=pair.compare(_plain_vote(config, rows.votes(window.sources)), "today's votes"),
        fixed=[comparison for comparison in fixed if comparison],
        changes=list(by_subject.values()),
        deployed_predates_change=not is_slight(changes[deployed], snapshots[deployed], window),
        correlation=pair.correlation(),
    )


def _plain_vote(config: Config, votes: np.ndarray) -> np.ndarray:
    return plain_vote(votes, config.data.unvoted, classes=config.data.class_count)


def _rows_have_moved(config: Config, window: Window, candidate: Scorer, deployed: str, snapshot: Snapshot) -> bool:
    """Whether the day's rows differ from a snapshot's in a way that matters: either model scores them otherwise."""
    day = Rows.of(window.days[-1:])
    unseen_by_deployed = day.where(~is_among(day.keys, config.repository.trained_keys(deployed)))
    unseen_by_candidate = day.where(set_aside(day.keys))
    for scorer, rows in [(config.repository.scorer(deployed), unseen_by_deployed), (candidate, unseen_by_candidate)]:
        if min(len(rows), len(snapshot.keys)) >= MIN_RANKED_ROWS and _has_columns(snapshot, scorer):
            then = _as_one_number(stored_scores(scorer, snapshot.features))
            now = _as_one_number(rows.sample(MOVED_ROWS).scores(scorer))
            moved = shift(pa.chunked_array([then]), pa.chunked_array([now]))
            if moved.distance >= MOVED and moved.deviations > MOVED_CERTAINTY:
                return True
    return False


def _as_one_number(scores: np.ndarray) -> np.ndarray:
    """Orders rows by their label, and then by its score, so that a shift in either shows."""
    return scores if scores.ndim == 1 else likeliest(scores) + label_score(scores)


def _has_columns(snapshot: Snapshot, scorer: Scorer) -> bool:
    return all(column.name in snapshot.features.column_names for column in scorer.columns)


def _compare_on_snapshot(
    config: Config,
    verdict: Verdict,
    candidate: Scorer,
    version: str,
    snapshot: Snapshot,
    judges: set[str],
    classes: list[int],
) -> Comparison | None:
    """On the votes that a version was trained on, of the sources among `judges` and of days that are not excluded."""
    counts = [name in judges for name in snapshot.record.sources]
    kept = ~np.isin(snapshot.dates, np.array(sorted(excluded_days(config)), "datetime64[D]"))
    if not (any(counts) and kept.any() and _has_columns(snapshot, candidate)):
        return None
    try:
        scorer = config.repository.scorer(version)
    except DamagedError:  # the deployed version has been loaded already, so this is only a baseline
        return None
    matching = Matching(scorer.classes, verdict.classes)
    if not matching.is_comparable:
        return None
    features = snapshot.features.filter(kept)
    pair = Pair(
        version=version,
        keys=snapshot.keys[kept],
        ours=stored_scores(candidate, features),
        theirs=matching.scores(stored_scores(scorer, features, gone_columns(scorer, verdict))),
        classes=[label for label in classes if label in matching.shared],
    )
    labels = _plain_vote(config, snapshot.votes[kept][:, counts])
    return pair.compare(labels, f"the votes as version {version} knew them", MIN_FIXED_ROWS)
