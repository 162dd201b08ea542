"""The Airflow DAG of the project that LABELMILL_CONFIG names. Import `dag` from a file in the DAGs folder."""

import os

from labelmill_dags.airflow_dag import build_dag

_config_paths = os.environ.get("LABELMILL_CONFIG", "labelmill.yaml").split(os.pathsep)
dag = build_dag(_config_paths[0])
