"""Checks a day's votes against the deployed model's scores."""

import numpy as np

from labelmill.metrics.auc import auc, standard_error
from labelmill.metrics.majority import plain_vote
from labelmill.store.day import Day
from labelmill.store.keys import set_aside
from labelmill.store.rows import Rows
from labelmill.store.verdict import COLLAPSED, INVERTED, Finding, block
from labelmill_serving import Scorer

CERTAINTY = 3.0  # standard errors between an AUC and its limit, before it counts
INVERTED_AUC = 0.45
SIGNAL_FLOOR = 0.25  # of the usual AUC's lead over 0.5
SAMPLE = 20_000


def check_against_model(day: Day, earlier: list[Day], scorer: Scorer, known: list[str], unvoted: str) -> list[Finding]:
    """Votes that used to agree with the deployed model must not now oppose it, or be unrelated to it.

    Only the sources that vote both now and then are compared, and the overall vote only counts those that the model
    has `known` from the first of the earlier days. What a new or a lost source does is the gate's concern.
    """
    sources = [
        name
        for name, tally in day.summary.sources.items()
        if tally.total and any(other.coverage(name).hits for other in earlier)
    ]
    if not sources:
        return []
    now = Rows.of([day]).sample(SAMPLE)
    scores = now.scores(scorer)
    votes = now.votes(sources)
    established = [name in known and name in earlier[0].summary.sources for name in sources]
    overall = plain_vote(votes[:, established], unvoted)
    past = Rows.of(earlier).sample(SAMPLE)
    old_scores = past.scores(scorer)
    old_votes = past.votes(sources)
    old_overall = plain_vote(old_votes[:, established], unvoted)

    days = np.repeat(np.arange(len(past.parts)), [len(rows) for _, rows in past.parts])
    findings = []
    for name, cast, old in [(None, overall, old_overall), *zip(sources, votes.T, old_votes.T, strict=True)]:
        seen, margin = _agreement(cast, scores)
        usual, old_margin = _agreement_within(days, old, old_scores)
        if seen + margin < INVERTED_AUC and usual - old_margin > 0.5:
            who = "The votes look" if name is None else f"Source {name!r} looks"
            message = (
                f"{who} inverted: their AUC against the deployed model's scores is {seen:.2f}, and was "
                f"{usual:.2f} on earlier days; the limit is {INVERTED_AUC}."
            )
            findings.append(block(INVERTED, name, message))

    # The model fits the rows that it trained on too well for them to say what is usual.
    aside = set_aside(past.keys)
    seen, margin = _agreement(overall, scores)
    usual, old_margin = _agreement_within(days[aside], old_overall[aside], old_scores[aside])
    limit = 0.5 + SIGNAL_FLOOR * (usual - 0.5)
    if not findings and usual - old_margin > 0.5 and seen + margin / 2 < limit:
        message = (
            f"The votes no longer follow the features: their AUC against the deployed model's scores is "
            f"{seen:.2f}, and was {usual:.2f} on earlier days; the limit is {limit:.2f}. Are the ids aligned?"
        )
        findings.append(block(COLLAPSED, None, message))
    return findings


def _agreement(votes: np.ndarray, scores: np.ndarray) -> tuple[float, float]:
    cast = votes >= 0
    value = auc(votes[cast], scores[cast])
    return 0.5 if value is None else value, CERTAINTY * standard_error(votes[cast])


def _agreement_within(days: np.ndarray, votes: np.ndarray, scores: np.ndarray) -> tuple[float, float]:
    """The days' agreements, averaged. Pooled rows would also agree by how the days differ, as one day's cannot.

    >>> days, votes, scores = np.array([[0, 0, 0, 1, 1, 1], [0, 0, 1, 0, 1, 1], [0, 0, 0, 1, 1, 1]])
    >>> _agreement(votes, scores)[0] > _agreement_within(days, votes, scores)[0] == 0.5
    True
    """
    each = [_agreement(votes[days == day], scores[days == day]) for day in np.unique(days)]
    precision = sum(margin**-2 for _, margin in each)
    if not precision:
        return 0.5, np.inf
    return sum(value * margin**-2 for value, margin in each) / precision, precision**-0.5
