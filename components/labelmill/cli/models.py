"""Commands on the model repository."""

import datetime as dt
import json
import sys
from typing import Annotated

import typer

from labelmill.cli.common import DEFAULT_CONFIG, ConfigOption, JsonOption, OutputOption, handled
from labelmill.cli.display import figure, printable, table
from labelmill.cli.hints import pasteable
from labelmill.config import load_config
from labelmill.config.classes import listed
from labelmill.integrations.mirrors import update_mirrors
from labelmill.labels import predicting
from labelmill.steps.report.headline import refresh_headlines
from labelmill.store.exclusions import excluded_days
from labelmill.store.outcome import stale_warning
from labelmill_serving.repository.history import Event

app = typer.Typer()
SHOWN_EVENTS = 20


@app.command()
def predict(
    source: Annotated[str, typer.Argument(metavar="INPUT", help="A file, folder, glob or URL of rows.")],
    output: OutputOption,
    config: ConfigOption = DEFAULT_CONFIG,
    version: Annotated[str | None, typer.Option(help="Use this version, not the deployed one.")] = None,
) -> None:
    """Score a file with the deployed model."""
    with handled():
        rows = predicting.predict(load_config(config), source, output, version)
    print(f"Wrote {rows} scores to {output}.", file=sys.stderr)


@app.command()
def status(config: ConfigOption = DEFAULT_CONFIG, as_json: JsonOption = False) -> None:
    """Show the deployed version, its age, and the history."""
    with handled(as_json):
        settings = load_config(config)
        today = dt.date.today()
        history = settings.repository.history()
        stale = stale_warning(settings, today)
        excluded = sorted(excluded_days(settings))
        metadata = settings.repository.metadata(history.deployed) if history.deployed else None
    date = metadata.date if metadata else None
    classes = metadata.classes if metadata else []
    age = (today - date).days if date else None
    if as_json:
        events = [event.model_dump(mode="json", exclude={"key"}) for event in history.events]
        fields: dict[str, object] = {
            "deployed_version": history.deployed,
            "date": date,
            "age_days": age,
            "stale": bool(stale),
        }
        if classes:
            fields["classes"] = classes
        print(json.dumps({**fields, "held": history.held, "excluded": excluded, "history": events}, default=str))
        return
    print(
        f"Deployed: version {history.deployed}, trained up to {date}, {age} days ago."
        if date
        else "Nothing is deployed."
    )
    if classes:
        print(f"Its classes: {printable(listed(classes))}.")
    if metadata and classes != settings.data.classes:
        print("data.classes has changed since it was trained.")
    if stale:
        print(pasteable(stale))
    if history.held:
        print(pasteable("Promotion is held since a rollback. `labelmill resume` lifts the hold."))
    if excluded:
        print(f"Excluded days: {', '.join(map(str, excluded))}.")
    if history.events:
        headings = ["date", "action", "why", "version", "metric", "AUC", "deployed"]
        table(headings, map(_history_row, history.events[-SHOWN_EVENTS:]))
        print(f"Latest: {pasteable(history.events[-1].reason)}")


def _history_row(event: Event) -> list[object]:
    when = event.date or f"({event.at.date()})"
    auc = figure(event.auc.get("student"))
    return [when, event.action, event.reason_code, event.version, event.metric, auc, event.deployed_version]


@app.command()
def rollback(
    to: Annotated[str | None, typer.Option(help="A version that was deployed before.")] = None,
    config: ConfigOption = DEFAULT_CONFIG,
) -> None:
    """Go back to the previous deployment, and hold promotion until `resume`."""
    with handled():
        settings = load_config(config)
        print(pasteable(settings.repository.rollback(to).reason))
        refresh_headlines(settings)
    update_mirrors(settings)


@app.command()
def deploy(version: str, config: ConfigOption = DEFAULT_CONFIG) -> None:
    """Deploy a version, whatever the gate said."""
    with handled():
        settings = load_config(config)
        event = settings.repository.deploy(version)
        refresh_headlines(settings)
    print(event.reason if event else f"Version {version} is deployed already.")
    update_mirrors(settings)


@app.command()
def resume(config: ConfigOption = DEFAULT_CONFIG) -> None:
    """Let the gate promote again after a rollback."""
    with handled():
        event = load_config(config).repository.resume()
    print(event.reason if event else "Promotion was not held.")
