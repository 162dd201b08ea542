"""Sets each version's threshold, so that a promotion or a rollback does not change how many rows are flagged."""

import logging
from collections.abc import Iterable
from functools import cached_property

import numpy as np

from labelmill.config import Config
from labelmill.labels.threshold_rows import Gold, gold_for, latest_verdict, recent_rows, scores_of
from labelmill.metrics import cutoffs
from labelmill.metrics.auc import CONFIDENCE
from labelmill.metrics.shares import wilson_interval
from labelmill.store.evaluation import MIN_GOLD
from labelmill.store.exclusions import excluded_days
from labelmill.store.fingerprints import digest
from labelmill.store.matching import Matching
from labelmill.store.verdict import Verdict
from labelmill.store.window import Window, open_window
from labelmill_serving import InputError, Scorer
from labelmill_serving.outputs import ranking_score
from labelmill_serving.threshold import LEVELS, GoldShare, Target, Threshold

log = logging.getLogger(__name__)
RATE_TOLERANCE = 0.25  # of the target; tied scores can put the nearest rate further off than this


def daily_thresholds(config: Config, candidate: str) -> dict[str, Threshold]:
    """New thresholds for the versions that may serve tomorrow, and for any other that has none for this target."""
    history = config.repository.history()
    target = config.decision.target
    servable = history.servable()
    lacking = [
        version
        for version in config.repository.versions()
        if version in servable and (version not in history.thresholds or history.thresholds[version].target != target)
    ]
    return thresholds_for(config, filter(None, [*history.deployments[:-3:-1], candidate, history.awaiting, *lacking]))


def refresh_threshold(config: Config, version: str) -> None:
    """Bring a version's threshold up to date before a command deploys it."""
    if version != config.repository.history().deployed and (found := thresholds_for(config, [version])):
        with config.repository.edit() as history:
            history.thresholds |= found


def threshold_in_use(config: Config, version: str) -> Threshold | None:
    """The one that servers use. If that was not set for the config's target, a new one, which is not stored."""
    target = config.decision.target
    if target is None:
        return None
    threshold = config.repository.history().thresholds.get(version)
    if threshold is None or threshold.target != target:
        threshold = thresholds_for(config, [version]).get(version)
        if threshold is None:
            raise InputError(
                f"version {version} has no threshold for {target}, and the store has no day to set one on. "
                "Run `labelmill run --date DATE`, or remove `decision` from the config."
            )
        log.warning("Version %s had no threshold for %s. This one is not served until a day is run.", version, target)
    if threshold.problem:
        log.warning("%s", threshold.problem)
    return threshold


def thresholds_for(config: Config, versions: Iterable[str]) -> dict[str, Threshold]:
    """On the latest rows. A version that cannot be scored is left out with a warning, so that it stops no other."""
    target = config.decision.target
    verdict = latest_verdict(config) if target else None
    if target is None or verdict is None:
        return {}
    setter = _Setter(config, verdict, target)
    kept = config.repository.versions()
    found = {}
    for version in dict.fromkeys(versions):
        try:
            if version in kept:
                found[version] = setter.threshold(version)
        except InputError as error:
            log.warning("The threshold of version %s was not refreshed: %s", version, error)
    return found


def gold_share(hits: int, rows: int) -> GoldShare | None:
    if not rows:
        return None
    low, high = wilson_interval(hits, rows, CONFIDENCE)
    return GoldShare(value=hits / rows, hits=hits, rows=rows, low=low, high=high)


class _Setter:
    def __init__(self, config: Config, verdict: Verdict, target: Target) -> None:
        self._config = config
        self._verdict = verdict
        self._target = target
        self._history = config.repository.history()
        self._key = digest(target, verdict.data_key, sorted(excluded_days(config)))

    @cached_property
    def _window(self) -> Window:
        return open_window(self._config, self._verdict, exact=False)

    def threshold(self, version: str) -> Threshold:
        stored = self._history.thresholds.get(version)
        if stored and stored.key == self._key:
            return stored
        repository = self._config.repository
        scorer = repository.scorer(version)
        position = self._position(scorer)
        rows = recent_rows(self._config, self._window, scorer)
        scores = ranking_score(scores_of(rows, scorer, self._verdict), position)
        if self._target.measure == "flag_rate":
            day_ends = np.cumsum([len(day_rows) for _, day_rows in rows.parts])
            scores = cutoffs.since_last_drift(np.split(scores, day_ends[:-1]), self._target.value)
        threshold = Threshold(
            version=version,
            target=self._target,
            value=None,
            date=self._verdict.date,
            rows=len(scores),
            position=position,
            percentiles=np.percentile(scores, LEVELS, method="inverted_cdf").tolist(),
            key=self._key,
        )
        if self._target.of_class and position is None:
            threshold.problem = f"Version {version} does not know {self._target.of_class!r}, so it gives no flag."
            return threshold
        gold = gold_for(self._window, self._verdict, scorer, repository.trained_keys(version), position)
        if lack := _lack_of_gold(self._target, gold):
            self._cut_without_gold(threshold, scores, lack)
        else:
            threshold.value = _cut(self._target, scores, gold)
        _measure(threshold, scores, gold)
        threshold.problem = threshold.problem or _shortfall(threshold)
        return threshold

    def _position(self, scorer: Scorer) -> int | None:
        """Where the version has the target's class, under whatever name it knew it by."""
        names = self._verdict.classes.names
        if self._target.of_class not in names:
            return None
        places = Matching(scorer.classes, self._verdict.classes).places.tolist()
        wanted = names.index(self._target.of_class)
        return places.index(wanted) if wanted in places else None

    def _cut_without_gold(self, threshold: Threshold, scores: np.ndarray, lack: str) -> None:
        """Go on flagging as many rows as are flagged now, if any threshold is in service."""
        serving = self._history.thresholds.get(str(self._history.deployed))
        instead = "gives no flag"
        if serving and serving.flag_rate is not None and serving.target.of_class == self._target.of_class:
            threshold.value = cutoffs.for_rate(scores, serving.flag_rate)
            instead = f"keeps the flag rate of {serving.flag_rate:.2%}"
        advice = "`labelmill queue` picks rows to label."
        threshold.problem = f"Version {threshold.version} {instead}: {self._target} needs {lack}. {advice}"


def _lack_of_gold(target: Target, gold: Gold) -> str | None:
    if target.measure == "flag_rate":
        return None
    if target.measure == "recall":
        found = int(gold.is_sought.sum())
        lack = f"{MIN_GOLD} gold rows of the class that it never trained on, and there are {found}"
        return lack if found < MIN_GOLD else None
    hits = gold.is_hit[gold.is_sampled]
    lack = (
        f"a sample of gold that it never trained on, with {MIN_GOLD} rows that are right to flag and one that is not, "
        f"and there are {hits.sum()} and {(~hits).sum()}"
    )
    return lack if hits.sum() < MIN_GOLD or hits.all() else None


def _cut(target: Target, scores: np.ndarray, gold: Gold) -> float:
    if target.measure == "precision":
        return cutoffs.for_precision(gold.scores[gold.is_sampled], gold.is_hit[gold.is_sampled], target.value)
    if target.measure == "recall":
        return cutoffs.for_recall(gold.scores, gold.is_hit, int(gold.is_sought.sum()), target.value)
    return cutoffs.for_rate(scores, target.value)


def _measure(threshold: Threshold, scores: np.ndarray, gold: Gold) -> None:
    if threshold.value is None:
        return
    value = np.float64(threshold.value)
    flagged = gold.scores >= value
    sampled = flagged & gold.is_sampled
    threshold.flag_rate = float((scores >= value).mean())
    threshold.precision = gold_share(int(gold.is_hit[sampled].sum()), int(sampled.sum()))
    threshold.recall = gold_share(int(gold.is_hit[flagged].sum()), int(gold.is_sought.sum()))


def _shortfall(threshold: Threshold) -> str | None:
    target = threshold.target
    missed = f"Version {threshold.version} does not meet {target}"
    if target.measure == "flag_rate":
        rate = threshold.flag_rate or 0
        if abs(rate - target.value) > RATE_TOLERANCE * target.value:
            cause = "too few" if target.value * threshold.rows < 1 / RATE_TOLERANCE else "tied too often"
            return f"{missed}. The nearest is {rate:.2%}, since the scores of its {threshold.rows} rows are {cause}."
        return None
    reached: GoldShare | None = getattr(threshold, target.measure)
    if reached and reached.value < target.value:
        return f"{missed} at any threshold. It flags with a {target.measure} of {reached}."
    return None
