"""The `explain` command."""

import datetime as dt
import json
import sys
from pathlib import Path
from typing import Annotated

import typer

from labelmill.cli.common import DEFAULT_CONFIG, ConfigOption, JsonOption, SomeDate, handled, optional_date
from labelmill.cli.display import printable, table
from labelmill.config import Config, load_config
from labelmill.config.classes import UNNAMED
from labelmill.labels import explaining
from labelmill.labels.effects import FileExplainer
from labelmill.labels.predicting import input_files
from labelmill.tables.writing import write_table
from labelmill_serving import InputError
from labelmill_serving.explaining import Explained

app = typer.Typer()
SHOWN_CLASSES = 5
SHOWN_EFFECTS = 10
SHOWN_CHARACTERS = 200


@app.command()
def explain(
    row_id: Annotated[str | None, typer.Argument(metavar="[ID]", help="A stored row's id, or one in --input.")] = None,
    date: SomeDate = None,
    config: ConfigOption = DEFAULT_CONFIG,
    as_json: JsonOption = False,
    source: Annotated[
        str | None, typer.Option("--input", "-i", metavar="FILE", help="Explain the rows of this file.")
    ] = None,
    version: Annotated[str | None, typer.Option(help="Use this version, not the deployed one.")] = None,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="With --input: a table to write.")] = None,
) -> None:
    """Show which columns and words moved a row's score and, for a stored row, its votes."""
    with handled():
        settings = load_config(config)
        if source is not None and date is not None:
            raise InputError("--date names a stored day, and --input a file. Use --version to choose the model.")
        if output is not None and (source is None or as_json):
            raise InputError("--output writes a table for the rows of --input. Give it --input, and no --json.")
        if source is not None:
            _explain_file(settings, source, row_id, version, output, as_json)
        elif row_id is not None:
            _explain_stored(settings, row_id, optional_date(date), version, as_json)
        else:
            raise InputError("name the row to explain by its id, or a file of rows with --input.")


def _explain_file(
    config: Config, source: str, row_id: str | None, version: str | None, output: Path | None, as_json: bool
) -> None:
    explainer = FileExplainer(config, version)
    rows = explainer.rows(input_files(source, output), row_id)
    if output:
        lines = write_table(explainer.as_tables(rows), output)
        print(f"Wrote {lines} effects from version {explainer.version} to {output}.", file=sys.stderr)
    elif as_json:
        found = [{"id": row.id} | row.found.model_dump(exclude_none=True) for row in rows]
        print(json.dumps({"version": explainer.version, "sha256": explainer.sha256, "explanations": found}))
    else:
        print(f"Version {explainer.version}, SHA-256 {explainer.sha256}")
        for row in rows:
            label = f" for {printable(row.found.label)}" if row.found.label else ""
            print(f"\n{printable(row.id)} scores {row.found.score:.3f}{label}.")
            _show_effects(row.found, row.values, most=SHOWN_EFFECTS)


def _explain_stored(config: Config, row_id: str, date: dt.date | None, version: str | None, as_json: bool) -> None:
    row = explaining.explain(config, row_id, date, version)
    if as_json:
        print(row.model_dump_json())
        return
    print(f"{printable(row.id)} on {row.date} is {_class(row.label)}, with confidence {row.confidence:.2f}.")
    model = f"Version {row.version}" if row.version else "The day's candidate"
    verb = f"labels it {_class(row.predicted)}, with a score of" if row.predicted else "scores it"
    print(f"{model} {verb} {row.score:.3f}. The row is {'set aside' if row.set_aside else 'used for training'}.")
    if row.label_version != row.version:
        source = f"version {row.label_version}" if row.label_version else "the latest candidate"
        print(f"The label and the weights are from {source}{'' if version else ', which is not deployed'}.")
    if row.gold is not None:
        print(f"Its gold label is {_class(row.gold)}.")
    if row.votes:
        table(["source", "vote", "weight"], ([v.source, _class(v.vote), f"{v.weight:.3f}"] for v in row.votes))
    else:
        print("No source voted on it.")
    if row.class_scores:
        likeliest = sorted(row.class_scores.items(), key=lambda pair: -pair[1])[:SHOWN_CLASSES]
        table(["class", "score"], ([name, f"{score:.3f}"] for name, score in likeliest))
    _show_effects(row, row.features)
    if row.sha256:
        print(f"Version {row.version}'s SHA-256 is {row.sha256}.")


def _show_effects(row: Explained | explaining.Explanation, values: dict[str, str], most: int | None = None) -> None:
    if row.percentile is not None:
        flagged = {None: "", True: " It is flagged.", False: " It is not flagged."}[row.flag]
        print(f"That is at percentile {row.percentile:.4g} of recent rows.{flagged}")
    if row.base_score is not None:
        of_class = f" for {printable(row.explained_class)}" if row.explained_class else ""
        print(f"Ordinary rows score {row.base_score:.3f}{of_class}. Effects are in log-odds:")
    effects = {part.column: f"{part.effect:+.2f}" for part in row.columns}
    names = list(effects | values)
    lines = ([name, effects.get(name), values.get(name, "")[:SHOWN_CHARACTERS]] for name in names[:most])
    table(["feature", "effect", "value"], lines)
    if most and len(names) > most:
        print(f"--json and --output have the other {len(names) - most} features.")
    if row.words:
        words = row.words[:SHOWN_EFFECTS]
        table(["word", "effect", "in"], ([part.word, f"{part.effect:+.2f}", part.column] for part in words))


def _class(label: int | str) -> str:
    return UNNAMED[label] if isinstance(label, int) else printable(label)
