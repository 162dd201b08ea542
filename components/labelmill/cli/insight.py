"""Commands that show what was learned."""

import os
import sys
import webbrowser
from pathlib import Path
from typing import Annotated

import typer

from labelmill.cli.common import DEFAULT_CONFIG, ConfigOption, OutputOption, SomeDate, handled, optional_date
from labelmill.config import load_config
from labelmill.labels.denoising import Denoiser, label_tables
from labelmill.steps.report.step import find_report
from labelmill.tables.writing import write_table

app = typer.Typer()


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
