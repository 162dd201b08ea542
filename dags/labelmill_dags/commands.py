"""The commands that need an orchestrator."""

from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer()
ConfigOption = Annotated[Path, typer.Option("--config", "-c", envvar="LABELMILL_CONFIG", help="The project's config.")]


@app.command()
def airflow(config: ConfigOption = Path("labelmill.yaml"), port: int = 8080) -> None:
    """Start a local Airflow with the project's DAG, on loopback and with a login."""
    from labelmill.cli.common import handled
    from labelmill_dags.local_airflow import run_airflow

    with handled():
        run_airflow(config, port)


@app.command()
def kubeflow(
    output: Annotated[Path, typer.Option("--output", "-o", help="The YAML file to write.")],
    config: ConfigOption = Path("labelmill.yaml"),
) -> None:
    """Compile the Kubeflow pipeline."""
    from labelmill.cli.common import handled
    from labelmill.errors import need_extras

    with handled():
        need_extras("kubeflow")
        from labelmill_dags.kubeflow import compile_pipeline

        compile_pipeline(config, output)
    print(f"Wrote {output}.")
