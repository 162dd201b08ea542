"""The few things to do next, most pressing first. Only gold can condemn a rule; without it, this asks for labels."""

import shlex

from labelmill.store.evaluation import CLASSES_CHANGED, MIN_GOLD, MISSES_TARGET, NEEDS_REVIEW, NEW_COLUMN
from labelmill.store.outcome import Outcome
from labelmill.store.reported import Rule
from labelmill.store.verdict import Verdict
from labelmill_serving.repository.history import AWAITING_APPROVAL

MOST = 5
SHOWN_NAMES = 3
MUCH_UNCOVERED = 0.3
AT_CHANCE = (
    "Do not rely on this model yet: it is no better than chance against its own votes. "
    "Check that the features can predict the label, and that the ids are aligned."
)
BY_DECISION = {
    NEEDS_REVIEW: "Run `labelmill queue`, label its rows and run the day again. They settle which model is better.",
    "held": "Promotion is on hold. Run `labelmill resume` once the cause of the rollback is fixed.",
    AWAITING_APPROVAL: "Review version {version}, then approve it: `labelmill deploy {version} --reason TEXT`.",
    MISSES_TARGET: "If the candidate's threshold will do all the same, run `labelmill deploy {version}`.",
    NEW_COLUMN: "Have callers send the new column, then run `labelmill deploy {version}`.",
    CLASSES_CHANGED: "Once callers expect the new classes, run `labelmill deploy {version}`.",
    "column_gone": "Bring the column back or, if it is gone for good, run `labelmill deploy {version}`.",
    "proxy_against_gold": "Label the rows of `labelmill queue`, or run `labelmill deploy {version}` to do without.",
    "inconclusive": "More gold would settle such comparisons sooner: `labelmill queue` picks the rows.",
    "below_min_auc": "The model is weak. Check that the features can predict the label, and review the rules.",
}
SAYS_WHAT_TO_LABEL = (NEEDS_REVIEW, "column_gone", "proxy_against_gold", "inconclusive")
BY_FLAG = {
    "backwards": "Swap the vote of {}, or retire it: gold shows it to be backwards.",
    "gone silent": "Check the job behind {}: it has gone silent.",
    "suddenly firing": "Check what changed for {}: it is suddenly firing.",
    "useless": "Retire or rewrite {}: gold shows it to be near chance.",
    "duplicate": "Check whether you need {}: it repeats another rule, and the two share one weight.",
}
BY_FLAG_OF_MANY = BY_FLAG | {
    "backwards": "Change the vote of {}, or retire it: gold shows its rows to be of other classes."
}


def next_steps(
    outcome: Outcome,
    verdict: Verdict,
    rules: list[Rule],
    *,
    leads: dict[str, bool],
    uncovered: float,
    stale: str | None,
    at_chance: bool,
    unvoted_classes: list[str],
) -> list[str]:
    steps = []
    if outcome.status == "blocked":
        steps.append(f"{verdict.remedy} Then run `labelmill run --date {outcome.date}`.")
    if at_chance and outcome.reason_code == "first_model":
        steps.append(AT_CHANCE)
    if outcome.reason_code in BY_DECISION:
        steps.append(BY_DECISION[outcome.reason_code].format(version=outcome.version))
    if outcome.threshold and outcome.threshold.problem:
        steps.append(outcome.threshold.problem)
    if unvoted_classes:
        steps.append(f"No rule votes for {_some(unvoted_classes)}. Write one, or only gold can teach the model.")
    if stale:
        steps.append(f"{stale} Look at why recent days were not promoted.")
    if outcome.reason_code != NEEDS_REVIEW:  # the rules' figures come from the model that is in doubt
        steps += _on_rules(rules, verdict.classes.count)
    if outcome.metric == "proxy_auc" and outcome.reason_code not in SAYS_WHAT_TO_LABEL:
        each = "each common class" if verdict.classes.count > 2 else "each class"
        steps.append(f"Label some rows: the gate needs {MIN_GOLD} of {each}. `labelmill queue` picks them.")
    if outcome.metric == "gold_auc" and outcome.unjudged_classes:
        steps.append(
            f"Label more rows of {_some(outcome.unjudged_classes)}: the gate needs {MIN_GOLD} to judge a class."
        )
    if clear := [name for name, certain in leads.items() if certain and outcome.metric == "gold_auc"]:
        steps.append(f"The baseline {_some(clear)} wins on gold. Compare the rules' weights with their gold accuracy.")
    if drifted := [str(finding.subject) for finding in verdict.findings if finding.code == "drift"]:
        steps.append(f"Check that the drift in {_some(drifted)} is real, and not a fault upstream.")
    if uncovered > MUCH_UNCOVERED:
        steps.append(f"No rule votes on {uncovered:.0%} of the rows. The sample under Data may suggest new ones.")
    return steps[:MOST]


def _on_rules(rules: list[Rule], classes: int) -> list[str]:
    steps = []
    for kind, advice in (BY_FLAG if classes == 2 else BY_FLAG_OF_MANY).items():
        names = [rule.name for rule in rules if any(f.kind == kind and not f.needs_labels for f in rule.flags)]
        if names:
            steps.append(advice.format(_some(names) if len(names) == 1 else f"each of {_some(names)}"))
    if disputed := [rule for rule in rules if rule.is_disputed]:
        first = disputed[0]
        has_labels = first.gold_accuracy is not None and first.gold_chance is None
        command = "labelmill queue" if has_labels else f"labelmill queue --rule {shlex.quote(first.name)}"
        steps.append(
            f"The other rules do not bear out {_some([rule.name for rule in disputed])}, and they may be the ones "
            f"that are wrong. Label a few rows before you change anything: `{command}`."
        )
    return steps


def _some(names: list[str]) -> str:
    shown = ", ".join(map(repr, names[:SHOWN_NAMES]))
    return shown if len(names) <= SHOWN_NAMES else f"{shown} and {len(names) - SHOWN_NAMES} more"
