"""Why a candidate that has passed the gate may still not be deployed."""

from labelmill.config.schema import Gate
from labelmill.steps.gate.verdicts import Decision
from labelmill.store.evaluation import MISSES_TARGET, NEW_COLUMN
from labelmill_serving.repository.history import AWAITING_APPROVAL
from labelmill_serving.threshold import Threshold


def held_back(
    decision: Decision, gate: Gate, version: str, ours: Threshold | None, theirs: Threshold | None, dry_run: bool
) -> Decision | None:
    """What stands in place of `decision`, if anything. `theirs` is the deployed version's threshold."""
    deploy = f"`labelmill deploy {version}`"
    if decision.promote and ours and theirs and ours.problem and not theirs.problem:
        reason = f"{decision.reason} But version {theirs.version} meets the target. {ours.problem} {deploy} overrides."
        return Decision(False, MISSES_TARGET, reason)
    if decision.promote and dry_run:
        return Decision(False, "no_promote", f"{decision.reason} It was not promoted, as asked.")
    if gate.promote == "manual" and decision.promote:
        reason = f"{decision.reason} Version {version} awaits approval: {deploy} deploys it."
        return Decision(False, AWAITING_APPROVAL, reason)
    if gate.promote == "manual" and decision.code == NEW_COLUMN and not dry_run:
        return Decision(False, AWAITING_APPROVAL, f"Version {version} awaits approval. {decision.reason}")
    return None
