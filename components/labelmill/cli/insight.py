"""Commands that show what was learned."""

import os
import sys
import webbrowser
from pathlib import Path
from typing import Annotated

import typer

from labelmill.cli.common import (
    DEFAULT_CONFIG,
    ConfigOption,
    JsonOption,
    OutputOption,
    SomeDate,
    handled,
    optional_date,
)
from labelmill.cli.display import printable, table
from labelmill.config import load_config
from labelmill.config.classes import UNNAMED
from labelmill.labels import explaining
from labelmill.labels.denoising import Denoiser, label_tables
from labelmill.steps.report.step import find_report
from labelmill.tables.writing import write_table

app = typer.Typer()
SHOWN_CLASSES = 5


@app.command()
def report(
    date: SomeDate = None,
    config: ConfigOption = DEFAULT_CONFIG,
    browse: Annotated[bool, typer.Option("--open/--no-open", help="Open it in a browser, if there is one.")] = True,
) -> None:
    """Open a day's report, and print its path."""
    with handled():
        settings = load_config(config)
        page = find_report(settings, optional_date(date))
    print(page)
    if browse and (sys.platform != "linux" or {"BROWSER", "DISPLAY", "WAYLAND_DISPLAY"} & set(os.environ)):
        webbrowser.open(page.as_uri())


@app.command()
def labels(output: OutputOption = Path("-"), date: SomeDate = None, config: ConfigOption = DEFAULT_CONFIG) -> None:
    """Export the denoised label and confidence of every row in the window."""
    with handled():
        settings = load_config(config)
        denoiser = Denoiser(settings, optional_date(date))
        rows = write_table(label_tables(denoiser, settings.data.id), output)
    print(f"Wrote {rows} labels from {denoiser.model_name}, for the window ending {denoiser.date}.", file=sys.stderr)


@app.command()
def explain(
    row_id: Annotated[str, typer.Argument(metavar="ID")],
    date: SomeDate = None,
    config: ConfigOption = DEFAULT_CONFIG,
    as_json: JsonOption = False,
) -> None:
    """Show one row's votes, their weights and its score."""
    with handled():
        row = explaining.explain(load_config(config), row_id, optional_date(date))
    if as_json:
        print(row.model_dump_json())
        return
    print(f"{printable(row.id)} on {row.date} is {_class(row.label)}, with confidence {row.confidence:.2f}.")
    model = f"Version {row.version}" if row.version else "The day's candidate"
    verb = f"labels it {_class(row.predicted)}, with a score of" if row.predicted else "scores it"
    print(f"{model} {verb} {row.score:.3f}. The row is {'set aside' if row.set_aside else 'used for training'}.")
    if row.label_version != row.version:
        source = f"version {row.label_version}" if row.label_version else "the latest candidate"
        print(f"The label and the weights are from {source}, which is not deployed.")
    if row.gold is not None:
        print(f"Its gold label is {_class(row.gold)}.")
    if row.votes:
        table(["source", "vote", "weight"], ([v.source, _class(v.vote), f"{v.weight:.3f}"] for v in row.votes))
    else:
        print("No source voted on it.")
    if row.class_scores:
        likeliest = sorted(row.class_scores.items(), key=lambda pair: -pair[1])[:SHOWN_CLASSES]
        table(["class", "score"], ([name, f"{score:.3f}"] for name, score in likeliest))
    table(["feature", "value"], ([name, value[:200]] for name, value in row.features.items()))


def _class(label: int | str) -> str:
    return UNNAMED[label] if isinstance(label, int) else printable(label)
