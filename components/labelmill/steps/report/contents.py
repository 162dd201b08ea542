"""Gathers everything that a day's report shows."""

import datetime as dt
from dataclasses import dataclass, field

import pyarrow as pa

from labelmill.config import Config
from labelmill.labels.denoising import Denoiser, of_label
from labelmill.rules import flags
from labelmill.rules.figures import add_gold, agreement, describe_entries
from labelmill.steps.report import data, tables
from labelmill.steps.report.advice import next_steps
from labelmill.steps.report.classes import ByClass, vote_figures
from labelmill.steps.report.headline import headline
from labelmill.steps.report.models import Scored, Table
from labelmill.store.day import INGEST, Day
from labelmill.store.evaluation import EVALUATE, NEEDS_REVIEW, Evaluation
from labelmill.store.outcome import Outcome, stale_warning
from labelmill.store.reported import Rule
from labelmill.store.rows import Rows
from labelmill.store.verdict import Verdict
from labelmill.store.window import Window, open_window
from labelmill_serving.columns import infer_kind
from labelmill_serving.columns.kinds import FALLBACK

SAMPLE_ROWS = 20_000
SAMPLE_CELLS = 4_000_000
RECENT_DAYS = 7
FAR_FROM_GOLD = 0.15


@dataclass
class Contents:
    name: str
    headline: str
    outcome: Outcome
    verdict: Verdict
    day: Day
    rules: list[Rule]
    uncovered: pa.Table
    classes: list[str]
    unvoted_classes: list[str] = field(default_factory=list)  # of more than two, those that no rule votes for
    evaluation: Evaluation | None = None
    calibrated: bool = False
    leads: dict[str, bool] = field(default_factory=dict)
    steps: list[str] = field(default_factory=list)
    tables: dict[str, Table] = field(default_factory=dict)


def gather(config: Config, outcome: Outcome, verdict: Verdict, past: dict[dt.date, list[Rule]]) -> Contents:
    """`past` has the rules of earlier days' reports."""
    window = open_window(config, verdict)
    day = window.days[-1]
    recent = window.days[-1 - RECENT_DAYS : -1]
    names = sorted({name for other in [day, *recent] for name in other.summary.sources})
    rules = describe_entries(names, day.summary.rows, lambda: day.entries(names))
    title = headline(config.repository.history(), day.date)
    bare = data.uncovered(verdict, day)
    contents = Contents(config.name, title, outcome, verdict, day, rules, bare, window.classes)
    sample = window.rows.sample(min(SAMPLE_ROWS, SAMPLE_CELLS // max(len(names), len(window.classes))))
    pairs = agreement(sample.votes(names), verdict.classes.count)
    for rule in rules:
        rule.window_coverage = window.coverage(rule.name)
    add_gold(rules, window)
    flags.flag_inverted(rules, verdict.findings)
    flags.flag_changes([rule for rule in rules if not config.data.is_intermittent(rule.name)], day, recent)
    flags.flag_duplicates(rules, pairs.both, pairs.same)
    if outcome.status != "blocked":
        denoiser = Denoiser(config, day.date)
        flags.flag_quality(rules, denoiser.learned, verdict.classes.count)
        _add_estimates(rules, denoiser, sample, in_doubt=outcome.reason_code == NEEDS_REVIEW)
        evaluation = EVALUATE.require(config, day.date)
        contents.evaluation = evaluation.result
        contents.calibrated = config.repository.metadata(str(outcome.version)).calibrated
        _add_models(config, contents, Scored.read(window, evaluation))
    if verdict.classes.count > 2:
        _add_classes(config, contents, window)

    unreported = {other.date: tables.coverage_only(other) for other in window.days[:-1]}
    contents.tables |= {
        "rules": [tables.rule_row(rule, window.classes) for rule in rules],
        "rule_trends": tables.trends(unreported | past | {day.date: rules}),
        "agreement": tables.pair_rows(names, pairs),
        "findings": [finding.model_dump() for finding in verdict.findings],
        "shifts": data.shifts(verdict, day, _reference_day(config, verdict)),
        "days": tables.days(config.repository.history(), day.date),
    }
    uncovered = 0 if config.data.unvoted == "negative" else 1 - day.summary.voted_rows / day.summary.rows
    contents.steps = next_steps(
        outcome,
        verdict,
        rules,
        leads=contents.leads,
        uncovered=uncovered,
        stale=stale_warning(config, day.date),
        at_chance=contents.evaluation is not None and contents.evaluation.is_at_chance(config.gate.min_auc),
        unvoted_classes=contents.unvoted_classes,
    )
    return contents


def _add_estimates(rules: list[Rule], denoiser: Denoiser, rows: Rows, in_doubt: bool) -> None:
    """A rule's estimated accuracy is the mean probability that the denoised labels give to its votes.

    There is none where those labels are what is in question: for a disputed rule, for one whose gold is far
    from the estimate, or if the model is `in_doubt`.
    """
    votes = rows.votes(denoiser.sources)
    probabilities = denoiser.probabilities(votes, denoiser.scores(rows))
    for rule in rules:
        rule.weight = denoiser.shares[rule.name]
        cast = votes[:, denoiser.sources.index(rule.name)]
        if (cast >= 0).any() and not in_doubt and not rule.is_disputed:
            estimate = float(of_label(probabilities, cast)[cast >= 0].mean())
            if (rule.gold_low or 0) - FAR_FROM_GOLD <= estimate <= (rule.gold_high or 1) + FAR_FROM_GOLD:
                rule.estimated_accuracy = estimate


def _add_models(config: Config, contents: Contents, scored: Scored) -> None:
    if "student" not in scored.scores:
        return
    _, rows = Rows.of([contents.day]).sample(SAMPLE_ROWS).parts[0]
    known = contents.verdict.kinds
    kinds = {
        name: known.get(name) or infer_kind(contents.day.features([name], rows)[name]) or FALLBACK
        for name in config.report.slices
    }
    contents.leads = scored.leads(list(config.train.baselines))
    contents.tables = {
        "models": scored.models(),
        "curves": scored.curves(),
        "slices": scored.slices(kinds, list(config.columns.kinds())),
        "scores": scored.distribution(),
    }
    if contents.outcome.metric == "gold_auc":
        assert contents.evaluation
        models = {contents.outcome.version: "student"}
        if contents.outcome.status != "promoted" and "deployed" in scored.scores:
            models.setdefault(contents.evaluation.deployed_version, "deployed")
        thresholds = [
            row | {"version": version} for version, model in models.items() for row in scored.thresholds(model)
        ]
        contents.tables |= {"calibration": scored.calibration(), "thresholds": thresholds}


def _add_classes(config: Config, contents: Contents, window: Window) -> None:
    table = vote_figures(window)
    implied = window.classes[0] if config.data.unvoted == "negative" else None
    contents.unvoted_classes = [row["class"] for row in table if not row["rules"] and row["class"] != implied]
    if contents.evaluation:
        by_class = ByClass.read(EVALUATE.require(config, contents.day.date))
        table = [votes | figures for votes, figures in zip(table, by_class.figures(), strict=True)]
        contents.tables["confusion"] = by_class.confusion()
    contents.tables["classes"] = table


def _reference_day(config: Config, verdict: Verdict) -> Day | None:
    if verdict.reference is None:
        return None
    ingested = INGEST.find(config, verdict.reference)
    return Day(verdict.reference, ingested.folder, ingested.result) if ingested else None
