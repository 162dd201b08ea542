"""The gate's rules, as pure functions. Any doubt keeps the deployed model."""

from typing import NamedTuple

from labelmill.config.schema import Gate
from labelmill.metrics.auc import CONFIDENCE
from labelmill.store.evaluation import MIN_GOLD, Evaluation
from labelmill_serving.repository import Metadata
from labelmill_serving.repository.history import History


class Decision(NamedTuple):
    promote: bool
    code: str
    reason: str


def decide(
    evaluation: Evaluation, gate: Gate, history: History, version: str, candidate: Metadata, deployed: Metadata | None
) -> Decision:
    """Whether `version`, described by `candidate`, replaces the deployed model."""
    current = history.deployed
    if current is None or deployed is None:
        return _first(evaluation, gate)
    if version == current:
        return Decision(False, "already_deployed", f"Version {version} is deployed already.")
    if history.held:
        return Decision(False, "held", "Promotion is held since a rollback. Run `labelmill resume` to lift the hold.")
    if version in history.ever_deployed():
        reason = f"Version {version} was deployed before, and replaced. `labelmill deploy {version}` brings it back."
        return Decision(False, "replaced", reason)
    if candidate.date < deployed.date:
        reason = f"Version {current} was trained up to {deployed.date}, and an older date never displaces a newer."
        return Decision(False, "older_date", reason)
    if evaluation.metric == "proxy_auc" and history.metric(current) == "gold_auc":
        reason = (
            f"Version {current} was judged on gold, and a proxy cannot displace it. The gate needs {MIN_GOLD} "
            "recent gold labels of each class on rows that neither model trained on."
        )
        return Decision(False, "proxy_against_gold", reason)
    decision = compare(evaluation, gate)
    if decision.promote and (needed := _new_needs(candidate, deployed)):
        reason = (
            f"{decision.reason} But it needs {needed}, which callers of version {current} may not send. "
            f"Once they do, run `labelmill deploy {version}`."
        )
        return Decision(False, "new_column", reason)
    return decision


def compare(evaluation: Evaluation, gate: Gate) -> Decision:
    """The rules about AUC alone."""
    ours = evaluation.auc["student"]
    theirs = evaluation.auc["deployed"]
    metric = evaluation.metric
    if ours is None or theirs is None or evaluation.difference is None:
        reason = f"The {metric} is undefined: {evaluation.positives} of {evaluation.rows} usable rows are positive."
        return Decision(False, "undefined_auc", reason)
    if ours < gate.min_auc:
        return _too_low(evaluation, gate)
    low, high = evaluation.difference
    figures = (
        f"{metric} {ours:.3f} against version {evaluation.deployed_version}'s {theirs:.3f} on {evaluation.rows} "
        f"rows, a difference of {ours - theirs:+.4f} ({CONFIDENCE:.0%} interval {low:+.4f} to {high:+.4f})"
    )
    if ours >= theirs and low > -gate.tolerance:
        return Decision(True, "passed", f"The candidate is {'better' if low > 0 else 'no worse'}: {figures}.")
    if high < 0:
        return Decision(False, "worse", f"The candidate is worse: {figures}.")
    need = "an AUC that is no lower" if ours < theirs else f"the interval to stay above {-gate.tolerance:+g}"
    return Decision(False, "inconclusive", f"The comparison is inconclusive: {figures}. Promotion needs {need}.")


def _first(evaluation: Evaluation, gate: Gate) -> Decision:
    ours = evaluation.auc["student"]
    if evaluation.metric == "proxy_auc":
        proxy = "undefined" if ours is None else f"{ours:.3f}"
        reason = f"This is the first model. It is unchecked, for want of gold; its proxy_auc is {proxy}."
        return Decision(True, "first_model", reason)
    if ours is None:
        return Decision(False, "undefined_auc", "The gold_auc is undefined: the scores are not numbers.")
    if ours < gate.min_auc:
        return _too_low(evaluation, gate)
    return Decision(
        True, "first_model", f"This is the first model, with gold_auc {ours:.3f} on {evaluation.rows} rows."
    )


def _too_low(evaluation: Evaluation, gate: Gate) -> Decision:
    reason = f"The candidate's {evaluation.metric} is {evaluation.auc['student']:.3f}; gate.min_auc is {gate.min_auc}."
    return Decision(False, "below_min_auc", reason)


def _new_needs(candidate: Metadata, deployed: Metadata) -> str:
    sent = {(column.name, column.type.datatype) for column in deployed.columns}
    new = [column for column in candidate.columns if (column.name, column.type.datatype) not in sent]
    return ", ".join(f"the {column.kind} column {column.name!r}" for column in new)
