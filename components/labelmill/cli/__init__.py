"""The `labelmill` command."""

import typer

from labelmill.cli import models, projects, services, steps

app = typer.Typer(
    help="Turn noisy labelling rules into a small, gated ONNX model, every day.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.callback(invoke_without_command=True)(projects.options)
for module in (projects, steps, models, services):
    app.add_typer(module.app)


def main() -> None:
    app(prog_name="labelmill")
