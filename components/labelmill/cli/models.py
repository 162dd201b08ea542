"""Commands on the model repository."""

import contextlib
import datetime as dt
import json
import logging
import sys
from typing import Annotated

import typer

from labelmill.cli.common import DEFAULT_CONFIG, ConfigOption, JsonOption, OutputOption, handled
from labelmill.cli.display import figure, printable, table
from labelmill.cli.hints import pasteable
from labelmill.config import Config, load_config
from labelmill.config.classes import listed
from labelmill.integrations.mirrors import update_mirrors
from labelmill.labels import predicting
from labelmill.labels.thresholds import refresh_threshold
from labelmill.steps.report.headline import refresh_headlines
from labelmill.store.exclusions import excluded_days
from labelmill.store.outcome import stale_warning
from labelmill_serving import InputError
from labelmill_serving.repository.history import Event

log = logging.getLogger(__name__)
app = typer.Typer()
SHOWN_EVENTS = 20
ReasonOption = Annotated[str | None, typer.Option(help="Why, for the history.")]
ByOption = Annotated[str | None, typer.Option(help="Who, for the history. By default, your login name.")]


@app.command()
def predict(
    source: Annotated[str, typer.Argument(metavar="INPUT", help="A file, folder, glob, URL or audit trail.")],
    output: OutputOption,
    config: ConfigOption = DEFAULT_CONFIG,
    version: Annotated[str | None, typer.Option(help="Use this version, not the deployed one.")] = None,
    keep: Annotated[
        list[str] | None, typer.Option(metavar="COLUMNS", help="Copy these input columns to the output, as in a,b.")
    ] = None,
) -> None:
    """Score a file with the deployed model."""
    with handled():
        rows = predicting.predict(load_config(config), source, output, version, keep=keep or ())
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
    threshold = history.thresholds.get(str(history.deployed))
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
        if threshold:
            fields["threshold"] = threshold.figures.model_dump(mode="json")
        if history.awaiting:
            fields["awaiting_approval"] = history.awaiting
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
    if threshold:
        print(printable(pasteable(f"{threshold.summary} {threshold.problem or ''}".strip())))
    if waiting := history.awaiting:
        print(pasteable(f"Version {waiting} awaits approval: `labelmill deploy {waiting}` deploys it."))
    if stale:
        print(pasteable(stale))
    if history.held:
        print(pasteable("Promotion is held since a rollback. `labelmill resume` lifts the hold."))
    if excluded:
        print(f"Excluded days: {', '.join(map(str, excluded))}.")
    if history.events:
        _show_events(history.events[-SHOWN_EVENTS:])


def _show_events(events: list[Event]) -> None:
    headings = ["date", "action", "why", "version", "metric", "AUC", "deployed"]
    if any(event.by for event in events):
        table([*headings, "by", "reason"], ([*_history_row(event), event.by, event.comment] for event in events))
    else:
        table(headings, map(_history_row, events))
    print(f"Latest: {printable(pasteable(events[-1].reason))}")


def _history_row(event: Event) -> list[object]:
    when = event.date or f"({event.at.date()})"
    auc = figure(event.auc.get("student"))
    return [when, event.action, event.reason_code, event.version, event.metric, auc, event.deployed_version]


@app.command()
def rollback(
    to: Annotated[str | None, typer.Option(help="A version that was deployed before.")] = None,
    config: ConfigOption = DEFAULT_CONFIG,
    reason: ReasonOption = None,
    by: ByOption = None,
) -> None:
    """Go back to the previous deployment, and hold promotion until `resume`."""
    with handled():
        settings = load_config(config)
        deployments = settings.repository.history().deployments
        for version in [to] if to else deployments[-2:-1]:
            refresh_threshold(settings, version)
        event = settings.repository.rollback(to, by=by, reason=reason)
        _show_swap(settings, event, replaced=deployments[-1])
    update_mirrors(settings)


@app.command()
def deploy(
    version: str, config: ConfigOption = DEFAULT_CONFIG, reason: ReasonOption = None, by: ByOption = None
) -> None:
    """Deploy a version, whatever the gate said. This is also how a waiting candidate is approved."""
    with handled():
        settings = load_config(config)
        replaced = settings.repository.history().deployed
        refresh_threshold(settings, version)
        if event := settings.repository.deploy(version, by=by, reason=reason):
            _show_swap(settings, event, replaced)
        else:
            print(f"Version {version} is deployed already.")
    update_mirrors(settings)


def _show_swap(settings: Config, event: Event, replaced: str | None) -> None:
    """Say what callers get from now on."""
    repository = settings.repository
    version = str(event.version)
    print(printable(pasteable(event.reason)))
    refresh_headlines(settings)
    if threshold := repository.history().thresholds.get(version):
        print(printable(threshold.summary))
        if threshold.problem:
            log.warning("%s", threshold.problem)
    with contextlib.suppress(InputError):  # the replaced version may have been replaced because it is damaged
        if replaced and (needed := repository.metadata(version).needs_beyond(repository.metadata(replaced))):
            log.warning(
                "Version %s needs %s, which callers of version %s may not send. Requests without it are refused.",
                version,
                needed,
                replaced,
            )


@app.command()
def resume(config: ConfigOption = DEFAULT_CONFIG, reason: ReasonOption = None, by: ByOption = None) -> None:
    """Let the gate promote again after a rollback."""
    with handled():
        event = load_config(config).repository.resume(by=by, reason=reason)
    print(printable(event.reason) if event else "Promotion was not held.")
