"""The gate on votes alone. Where they cannot tell which model is better, it asks for a review."""

from labelmill.config.schema import Gate
from labelmill.steps.gate.verdicts import Decision, by_auc, figures
from labelmill.store.evaluation import NEEDS_REVIEW, Change, Comparison, VoteEvidence

METRIC = "proxy_auc"
# Rank correlations of the two models.
UNRELATED = 0.5  # below this the votes are never trusted to choose
DIFFERENT = 0.9  # below this a promotion takes every judge, since a rule may have changed unseen
ALIKE = 0.98  # below this, after a change, so does keeping the deployed model without a review
SHOWN_NAMES = 5
CHANGE_WORDS = {
    "new": "new",
    "retired": "retired",
    "edited": "edited",
    "shifted": "voting at another rate",
    "excluded": "excluded days",
}


def by_votes(evidence: VoteEvidence, today: Comparison, gate: Gate, version: str) -> Decision:
    """`version` is the candidate's."""
    decision = by_auc(today, METRIC, gate)
    if doubt := _doubt(evidence, today, decision, gate):
        way_out = (
            "`labelmill queue` picks the few rows whose labels would settle it, "
            f"and `labelmill deploy {version}` deploys the candidate without them."
        )
        parts = ["The votes cannot tell which model is better.", doubt, describe(evidence.changes), way_out]
        return Decision(False, NEEDS_REVIEW, " ".join(part for part in parts if part))
    if not decision.promote:
        return decision
    # Today's votes flatter a model that learned from them, so the claim rests on the least favourable judge.
    judges = [today, *(comparison for comparison in evidence.fixed if comparison.version == today.version)]
    least = min(judges, key=lambda comparison: comparison.lead)
    claim = "better" if all(comparison.low > 0 for comparison in judges) else "no worse"
    return Decision(True, "passed", f"The candidate agrees {claim} with {least.on}: {figures(least, METRIC)}.")


def describe(changes: list[Change]) -> str:
    """
    >>> describe([Change(kind="new", subject="a"), Change(kind="new", subject="b")])
    "What changed: 'a', 'b' (new)."
    """
    groups = []
    for kind, words in CHANGE_WORDS.items():
        names = [repr(change.subject) for change in changes if change.kind == kind]
        if names:
            more = f" and {len(names) - SHOWN_NAMES} more" if len(names) > SHOWN_NAMES else ""
            groups.append(f"{', '.join(names[:SHOWN_NAMES])}{more} ({words})")
    return f"What changed: {'; '.join(groups)}." if groups else ""


def _doubt(evidence: VoteEvidence, today: Comparison, decision: Decision, gate: Gate) -> str | None:
    """Why the votes do not settle it, if they do not."""
    objections = [fixed for fixed in evidence.fixed if fixed.high < 0 and fixed.lead < -gate.tolerance]
    against_deployed = [fixed for fixed in evidence.fixed if fixed.version == today.version]
    flattered = [fixed for fixed in against_deployed if today.low > fixed.high + gate.tolerance]
    if (objections and today.high >= 0) or (flattered and decision.promote):
        other = min(objections + flattered, key=lambda fixed: fixed.lead)
        return (
            f"On {today.on} the candidate's AUC differs from version {today.version}'s by {today.lead:+.3f}, "
            f"but on {other.on} from version {other.version}'s by {other.lead:+.3f}."
        )

    correlation = evidence.correlation
    only_exclusions = {change.kind for change in evidence.changes} == {"excluded"}
    if correlation is None or (only_exclusions and decision.promote):  # the operator has disowned those days' votes
        return None
    ranked_apart = (
        f"The candidate and version {today.version} rank the rows differently (correlation {correlation:.2f})."
    )
    if correlation < UNRELATED:
        return ranked_apart
    falls_short = any(fixed.low <= -gate.tolerance for fixed in against_deployed)
    if evidence.deployed_predates_change and correlation < ALIKE:
        return None if decision.promote and against_deployed and not falls_short else ranked_apart
    return ranked_apart if correlation < DIFFERENT and decision.promote and falls_short else None
