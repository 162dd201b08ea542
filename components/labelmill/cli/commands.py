"""Every command, gathered into one app."""

from importlib.metadata import entry_points

import typer

from labelmill.cli import explain, insight, models, projects, publishing, queue, rules, services, steps, suggest

app = typer.Typer(
    help="Turn noisy labelling rules into a small, gated ONNX model, every day.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.callback(invoke_without_command=True)(projects.options)
for module in (projects, rules, suggest, steps, models, publishing, insight, explain, queue, services):
    app.add_typer(module.app)
for entry in entry_points(group="labelmill.commands"):
    app.add_typer(entry.load())
