"""The command that asks for labels."""

import datetime as dt
import sys
from pathlib import Path
from typing import Annotated

import typer

from labelmill import tables
from labelmill.cli.common import DEFAULT_CONFIG, ConfigOption, OutputOption, SomeDate, handled, optional_date
from labelmill.cli.display import printable
from labelmill.cli.hints import pasteable
from labelmill.config import Config, load_config
from labelmill.config.classes import listed
from labelmill.config.spellings import VoteValues
from labelmill.labels.denoising import Denoiser
from labelmill.labels.queue import for_review, for_rule, for_training_and_gate, labels_to_settle
from labelmill.store.evaluation import EVALUATE, NEEDS_REVIEW, Evaluation
from labelmill.store.ledger import record_requests
from labelmill.tables.writing import write_table
from labelmill_serving import InputError

app = typer.Typer()
RULE_ROWS = 50


@app.command()
def queue(
    context: typer.Context,
    output: OutputOption = Path("queue.csv"),
    tuning: Annotated[int, typer.Option(min=0, help="Rows that would teach the model most.")] = 100,
    gate: Annotated[int, typer.Option(min=0, help="Random rows for the gate.")] = 100,
    rule: Annotated[
        str | None, typer.Option(help=f"Only rows that this rule votes on: {RULE_ROWS}, or as many as --tuning says.")
    ] = None,
    date: SomeDate = None,
    config: ConfigOption = DEFAULT_CONFIG,
) -> None:
    """Write the rows most worth a true label, as a gold file to fill in. During a review, only those that settle it."""

    def given(name: str, otherwise: int) -> int:
        source = context.get_parameter_source(name)
        return otherwise if source is None or source.name == "DEFAULT" else context.params[name]

    with handled():
        if output.exists():
            raise InputError(f"{output} exists, and may hold labels. Move it, or name another --output.")
        settings = load_config(config)
        denoiser = Denoiser(settings, optional_date(date))
        id_name = settings.data.id
        if rule is not None:
            picked = for_rule(denoiser, id_name, rule, given("tuning", RULE_ROWS))
            aim = f", to check the rule {rule!r}"
        elif review := _open_review(settings, denoiser.date):
            trained_on = settings.repository.trained_keys(str(review.deployed_version))
            size = given("gate", labels_to_settle(review))
            picked = for_review(denoiser, id_name, trained_on, given("tuning", 0), size)
            aim = f", to settle the review of {denoiser.date}"
        else:
            picked = for_training_and_gate(denoiser, id_name, tuning, gate)
            aim = ""
        rows = write_table([picked.table], output)
        record_requests(settings, picked.requests)
        advice = _where_to_save(settings, denoiser.date) if rows else "No such row is left without a label."
    print(f"Wrote {rows} rows to {output}{aim}. {pasteable(advice)}", file=sys.stderr)


def _open_review(config: Config, date: dt.date) -> Evaluation | None:
    history = config.repository.history()
    events = [event for event in history.events if event.date == date]
    evaluation = EVALUATE.find(config, date)
    is_open = events and events[-1].reason_code == NEEDS_REVIEW and events[-1].deployed_version == history.deployed
    return evaluation.result if evaluation and is_open else None


def _where_to_save(config: Config, date: dt.date) -> str:
    gold = config.data.gold_table
    if config.data.classes:
        start = f"Fill in `label` with one of the classes ({printable(listed(config.data.classes))})"
    else:
        values = gold.values if gold and gold.values else VoteValues()
        start = f"Fill in `label` with {values.positive[0]} or {values.negative[0]}"
    run_again = f"then run `labelmill run --date {date}` again, or wait for the next day's run"
    if not gold:
        return f"{start}, and set data.gold to its path; {run_again}."
    path = tables.redact(gold.name_on(date))
    if gold.sql:
        return f"{start}, and load its rows where {path} finds them; {run_again}."
    if not tables.locate(gold.name_on(date), config.folder):
        return f"{start}, and save it as {path}; {run_again}."
    following = tables.redact(gold.name_on(date + dt.timedelta(1)))
    if following == path:
        return f"{start}, and add its rows to {path}; {run_again}."
    return f"{start}, and save it as {following}, for that day's run. To use it sooner, add its rows to {path}."
