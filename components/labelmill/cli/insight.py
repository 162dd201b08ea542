"""Commands that show what was learned."""

import os
import sys
import webbrowser
from pathlib import Path
from typing import Annotated

import typer

from labelmill.cli.common import DEFAULT_CONFIG, ConfigOption, JsonOption, OutputOption, handled
from labelmill.cli.display import printable, table
from labelmill.config import load_config
from labelmill.config.dates import parse_date
from labelmill.labels import explaining
from labelmill.labels.denoising import Denoiser, label_tables
from labelmill.labels.queue import queue as queue_rows
from labelmill.steps.report.step import report as report_on
from labelmill.store.reported import latest_report
from labelmill.tables.writing import write_table
from labelmill_serving import InputError

app = typer.Typer()
SomeDate = Annotated[str | None, typer.Option("--date", help="The day, as YYYY-MM-DD. The latest by default.")]
CLASSES = {0: "negative", 1: "positive"}


@app.command()
def report(
    date: SomeDate = None,
    config: ConfigOption = DEFAULT_CONFIG,
    browse: Annotated[bool, typer.Option("--open/--no-open", help="Open it in a browser, if there is one.")] = True,
) -> None:
    """Open a day's report, and print its path."""
    with handled():
        settings = load_config(config)
        page = Path(str(report_on(settings, date).report)) if date else latest_report(settings)
    print(page)
    if browse and (sys.platform != "linux" or {"BROWSER", "DISPLAY", "WAYLAND_DISPLAY"} & set(os.environ)):
        webbrowser.open(page.as_uri())


@app.command()
def labels(output: OutputOption = Path("-"), date: SomeDate = None, config: ConfigOption = DEFAULT_CONFIG) -> None:
    """Export the denoised label and confidence of every row in the window."""
    with handled():
        denoiser, id_name = _denoiser(config, date)
        rows = write_table(label_tables(denoiser, id_name), output)
    print(f"Wrote {rows} labels, for the window ending {denoiser.date}.", file=sys.stderr)


@app.command()
def explain(
    row_id: Annotated[str, typer.Argument(metavar="ID")],
    date: SomeDate = None,
    config: ConfigOption = DEFAULT_CONFIG,
    as_json: JsonOption = False,
) -> None:
    """Show one row's votes, their weights and its score."""
    with handled():
        row = explaining.explain(_denoiser(config, date)[0], row_id)
    if as_json:
        print(row.model_dump_json())
        return
    print(f"{printable(row.id)} on {row.date} is {CLASSES[row.label]}, with confidence {row.confidence:.2f}.")
    print(f"The model's score is {row.score:.3f}. The row {'is set aside' if row.set_aside else 'was trained on'}.")
    if row.gold is not None:
        print(f"Its gold label is {CLASSES[row.gold]}.")
    if row.votes:
        table(["source", "vote", "weight"], ([v.source, CLASSES[v.vote], f"{v.weight:.3f}"] for v in row.votes))
    else:
        print("No source voted on it.")
    table(["feature", "value"], ([name, value[:200]] for name, value in row.features.items()))


@app.command()
def queue(
    output: OutputOption = Path("queue.csv"),
    tuning: Annotated[int, typer.Option(min=0, help="Rows that would teach the model most.")] = 100,
    gate: Annotated[int, typer.Option(min=0, help="Random rows for the gate.")] = 100,
    date: SomeDate = None,
    config: ConfigOption = DEFAULT_CONFIG,
) -> None:
    """Write the rows most worth a true label, as a gold file to fill in."""
    with handled():
        if output.exists():
            raise InputError(f"{output} exists, and may hold labels. Move it, or name another --output.")
        denoiser, id_name = _denoiser(config, date)
        rows = write_table([queue_rows(denoiser, id_name, tuning, gate)], output)
    place = load_config(config).data.gold or "a path that you set in data.gold"
    print(f"Wrote {rows} rows to {output}. Fill in `label` with 1 or 0, and save it as {place}.", file=sys.stderr)


def _denoiser(config: Path, date: str | None) -> tuple[Denoiser, str]:
    settings = load_config(config)
    return Denoiser(settings, parse_date(date) if date else None), settings.data.id
