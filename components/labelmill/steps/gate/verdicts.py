"""What one comparison of two models says."""

from typing import NamedTuple

from labelmill.config.schema import Gate
from labelmill.metrics.auc import CONFIDENCE
from labelmill.store.evaluation import Comparison


class Decision(NamedTuple):
    promote: bool
    code: str
    reason: str
    on_votes: bool = False  # there was gold, too old to tell, and the votes decided


def passes(comparison: Comparison, gate: Gate) -> bool:
    return comparison.lead >= 0 and comparison.low > -gate.tolerance


def figures(comparison: Comparison, metric: str) -> str:
    return (
        f"{metric} {comparison.ours:.3f} against version {comparison.version}'s {comparison.theirs:.3f} on "
        f"{comparison.rows} rows, a difference of {comparison.lead:+.4f} "
        f"({CONFIDENCE:.0%} interval {comparison.low:+.4f} to {comparison.high:+.4f})"
    )


def by_auc(comparison: Comparison, metric: str, gate: Gate) -> Decision:
    if comparison.ours < gate.min_auc:
        return too_low(comparison.ours, metric, gate)
    shown = figures(comparison, metric)
    if passes(comparison, gate):
        return Decision(True, "passed", f"The candidate is {'better' if comparison.low > 0 else 'no worse'}: {shown}.")
    if comparison.high < 0:
        return Decision(False, "worse", f"The candidate is worse: {shown}.")
    need = "an AUC that is no lower" if comparison.lead < 0 else f"the interval to stay above {-gate.tolerance:+g}"
    return Decision(False, "inconclusive", f"The comparison is inconclusive: {shown}. Promotion needs {need}.")


def too_low(auc: float, metric: str, gate: Gate) -> Decision:
    return Decision(False, "below_min_auc", f"The candidate's {metric} is {auc:.3f}; gate.min_auc is {gate.min_auc}.")
