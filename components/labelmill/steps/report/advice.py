"""The few things to do next, most pressing first."""

from labelmill.store.evaluation import MIN_GOLD
from labelmill.store.outcome import Outcome
from labelmill.store.reported import Rule
from labelmill.store.verdict import Verdict

MOST = 5
BY_DECISION = {
    "held": "Promotion is on hold. Run `labelmill resume` once the cause of the rollback is fixed.",
    "new_column": "Have callers send the new column, then run `labelmill deploy {version}`.",
    "inconclusive": "More gold would settle such comparisons sooner: `labelmill queue` picks the rows.",
    "below_min_auc": "The model is weak. Check that the features can predict the label, and review the rules.",
}
BY_FLAG = {
    "backwards": "Swap the vote of {}, or drop it: it looks backwards.",
    "gone silent": "Check the job behind {}: it has gone silent.",
    "suddenly firing": "Check what changed for {}: it is suddenly firing.",
    "useless": "Drop or rewrite {}: it looks useless.",
    "duplicate": "Drop {}: it repeats another rule.",
}


def next_steps(
    outcome: Outcome, verdict: Verdict, rules: list[Rule], leads: dict[str, bool], uncovered: float, stale: str | None
) -> list[str]:
    steps = []
    if outcome.status == "blocked":
        steps.append(
            f"Fix the day's files and run `labelmill run --date {outcome.date}`. "
            f"If the change is intended, run `labelmill accept --date {outcome.date}` first."
        )
    if outcome.reason_code in BY_DECISION:
        steps.append(BY_DECISION[outcome.reason_code].format(version=outcome.version))
    if stale:
        steps.append(f"{stale} Look at why recent days were not promoted.")
    for kind, advice in BY_FLAG.items():
        if names := [rule.name for rule in rules if any(flag.kind == kind for flag in rule.flags)]:
            steps.append(advice.format(_some(names) if len(names) == 1 else f"each of {_some(names)}"))
    if outcome.metric == "proxy_auc":
        steps.append(f"Label some rows: the gate needs {MIN_GOLD} of each class. `labelmill queue` picks them.")
    if clear := [name for name, certain in leads.items() if certain and outcome.metric == "gold_auc"]:
        steps.append(f"The baseline {_some(clear)} wins on gold. Compare the rules' weights with their gold accuracy.")
    if drifted := [str(finding.subject) for finding in verdict.findings if finding.code == "drift"]:
        steps.append(f"Check that the drift in {_some(drifted)} is real, and not a fault upstream.")
    if uncovered > 0.3:
        steps.append(f"No rule votes on {uncovered:.0%} of the rows. The sample under Data may suggest new ones.")
    return steps[:MOST]


def _some(names: list[str]) -> str:
    shown = ", ".join(map(repr, names[:3]))
    return shown if len(names) <= 3 else f"{shown} and {len(names) - 3} more"
