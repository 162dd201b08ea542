"""The `labelmill` command."""

import gc
import io
import sys
from importlib.metadata import entry_points

import typer

from labelmill.cli import insight, models, projects, queue, rules, services, steps, suggest
from labelmill.integrations.process import claim_process

app = typer.Typer(
    help="Turn noisy labelling rules into a small, gated ONNX model, every day.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.callback(invoke_without_command=True)(projects.options)
for module in (projects, rules, suggest, steps, models, insight, queue, services):
    app.add_typer(module.app)
for entry in entry_points(group="labelmill.commands"):
    app.add_typer(entry.load())


def main() -> None:
    claim_process()
    gc.freeze()  # searching the imported modules for garbage, at exit too, takes a fifth of a short command's time
    if isinstance(sys.stdout, io.TextIOWrapper):  # a rule's name may not fit the terminal's encoding
        sys.stdout.reconfigure(errors="backslashreplace")
    app(prog_name="labelmill")
