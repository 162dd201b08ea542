"""run_kubeflow.py CONFIG FOLDER DAY compiles the pipeline into FOLDER, and runs the file with KFP's local runner."""

import datetime as dt
import sys
from pathlib import Path

from kfp import components, local

from labelmill_dags import wiring
from labelmill_dags.kubeflow import compile_pipeline


def main(config, folder, day):
    wiring.RETRY_DELAY = dt.timedelta(seconds=1)
    compiled = Path(folder) / "pipeline.yaml"
    compiled.parent.mkdir()
    compile_pipeline(Path(config), compiled)
    local.init(local.SubprocessRunner(use_venv=False), pipeline_root=folder)
    components.load_component_from_file(str(compiled))(date=day)


if __name__ == "__main__":
    main(*sys.argv[1:])
