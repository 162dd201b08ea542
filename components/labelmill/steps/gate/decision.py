"""The gate's rules, as pure functions. Any doubt keeps the deployed model."""

from labelmill.config.schema import Gate
from labelmill.steps.gate.classes import change_note, gold_needed, unjudged_note
from labelmill.steps.gate.review import by_votes
from labelmill.steps.gate.verdicts import Decision, by_auc, figures, too_low
from labelmill.store.evaluation import CLASSES_CHANGED, NEEDS_REVIEW, NEW_COLUMN, Comparison, Evaluation
from labelmill_serving.repository import Metadata
from labelmill_serving.repository.history import History

SETTLED = 0.02  # a review ends once gold shows the models' AUCs to be this close
CLEAR_LOSS = 0.05  # of AUC on votes; a model that gold has corrected may lose less than this for good reason


def decide(
    evaluation: Evaluation, gate: Gate, history: History, version: str, candidate: Metadata, deployed: Metadata | None
) -> Decision:
    """Whether `version`, described by `candidate`, replaces the deployed model."""
    current = history.deployed
    if current is None or deployed is None:
        return _with_notes(_first(evaluation, gate), unjudged_note(evaluation))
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
    changed = change_note(evaluation.class_change, current)
    if evaluation.class_change and not evaluation.class_change.is_comparable:
        reason = f"{changed} Once callers expect the new classes, run `labelmill deploy {version}`."
        return Decision(False, CLASSES_CHANGED, reason)
    decision = _with_notes(compare(evaluation, gate, version), unjudged_note(evaluation), changed)
    if changed and not decision.promote and decision.code != NEEDS_REVIEW:
        decision = _with_notes(decision, f"`labelmill deploy {version}` serves today's classes all the same.")
    if evaluation.gone_columns and not decision.promote:
        names = ", ".join(map(repr, evaluation.gone_columns))
        reason = (
            f"Version {current} needs the column {names}, which the features no longer have. The candidate does not. "
            f"If it is gone for good, run `labelmill deploy {version}`. {decision.reason}"
        )
        return Decision(False, "column_gone", reason)
    if evaluation.metric == "proxy_auc" and history.metric(current) == "gold_auc" and not evaluation.gone_columns:
        reason = (
            f"Version {current} was judged on gold, and a proxy cannot displace it. {gold_needed(evaluation)} "
            "`labelmill queue` picks rows to label, and "
            f"`labelmill deploy {version}` deploys the candidate without them."
        )
        return _with_notes(Decision(False, "proxy_against_gold", reason), changed)
    if decision.promote and (needed := candidate.needs_beyond(deployed)):
        reason = (
            f"{decision.reason} But it needs {needed}, which callers of version {current} may not send. "
            f"Once they do, run `labelmill deploy {version}`."
        )
        return Decision(False, NEW_COLUMN, reason)
    return decision


def compare(evaluation: Evaluation, gate: Gate, version: str) -> Decision:
    """The rules about AUC alone. `version` is the candidate's."""
    decision = _on_judged_classes(evaluation, gate, version)
    if decision.promote and (loss := _loss_on_unjudged(evaluation, gate)):
        reason = (
            f"{decision.reason} But on the classes that gold cannot judge, it agrees much less with {loss.on}: "
            f"{figures(loss, 'proxy_auc')}. More gold for those would settle it, and "
            f"`labelmill deploy {version}` deploys the candidate without."
        )
        return Decision(False, NEEDS_REVIEW, reason)
    return decision


def _loss_on_unjudged(evaluation: Evaluation, gate: Gate) -> Comparison | None:
    evidence = evaluation.votes_on_unjudged
    if evidence is None:
        return None
    for comparison in filter(None, [evidence.today, *evidence.fixed]):
        is_clear = comparison.lead < -CLEAR_LOSS and comparison.high < -gate.tolerance
        if is_clear and comparison.version == evaluation.deployed_version:
            return comparison
    return None


def _on_judged_classes(evaluation: Evaluation, gate: Gate, version: str) -> Decision:
    measured = _comparison(evaluation)
    if measured is None:
        usable = f"{evaluation.positives} of {evaluation.rows} usable rows are positive"
        if evaluation.has_many_classes:
            usable = f"no class has enough of the {evaluation.rows} usable rows"
        return Decision(False, "undefined_auc", f"The {evaluation.metric} is undefined: {usable}.")
    decision = by_auc(measured, evaluation.metric, gate)
    evidence = evaluation.votes
    if evidence is None or evidence.today is None:
        return decision
    on_votes = by_votes(evidence, evidence.today, gate, version)
    if evaluation.metric == "proxy_auc":
        return on_votes
    if decision.code != "inconclusive":
        return decision

    # The gold is old, or was picked for one review. Where it cannot tell, it must not hold the model back for good.
    shown = figures(measured, evaluation.metric)
    if on_votes.code == NEEDS_REVIEW and max(measured.high, -measured.low) > SETTLED:
        return Decision(False, NEEDS_REVIEW, f"The gold does not settle it yet: {shown}. {on_votes.reason}")
    if on_votes.promote and measured.lead >= -gate.tolerance:
        return Decision(True, "passed", f"{on_votes.reason} The older gold does not object: {shown}.", on_votes=True)
    return decision


def _with_notes(decision: Decision, *notes: str) -> Decision:
    return decision._replace(reason=" ".join(filter(None, [decision.reason, *notes])))


def _comparison(evaluation: Evaluation) -> Comparison | None:
    ours = evaluation.auc["student"]
    theirs = evaluation.auc["deployed"]
    if ours is None or theirs is None or evaluation.difference is None:
        return None
    low, high = evaluation.difference
    return Comparison(
        on=evaluation.metric,
        version=str(evaluation.deployed_version),
        rows=evaluation.rows,
        positives=evaluation.positives,
        ours=ours,
        theirs=theirs,
        low=low,
        high=high,
    )


def _first(evaluation: Evaluation, gate: Gate) -> Decision:
    ours = evaluation.auc["student"]
    if evaluation.metric == "proxy_auc":
        proxy = "undefined" if ours is None else f"{ours:.3f}"
        reason = f"This is the first model. It is unchecked, for want of gold; its proxy_auc is {proxy}."
        if evaluation.is_at_chance(gate.min_auc):
            reason += f" On {evaluation.rows} rows that is no better than chance, even against its own votes."
        return Decision(True, "first_model", reason)
    if ours is None:
        return Decision(False, "undefined_auc", "The gold_auc is undefined: the scores are not numbers.")
    if ours < gate.min_auc:
        return too_low(ours, evaluation.metric, gate)
    return Decision(
        True, "first_model", f"This is the first model, with gold_auc {ours:.3f} on {evaluation.rows} rows."
    )
