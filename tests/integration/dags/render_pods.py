"""render_pods.py CONFIG DAY OUTPUT builds the DAG with TensorFlow out of reach, and writes what its pods would be."""

import json
import sys
from pathlib import Path
from unittest import mock

sys.modules.update(dict.fromkeys(["tensorflow", "keras"]))


def main(config, day, output):
    from kubernetes.client import ApiClient

    from labelmill_dags.airflow_dag import build_dag
    from labelmill_dags.airflow_pods import StepPodOperator

    found = {}
    for task in build_dag(config).topological_sort():
        if isinstance(task, StepPodOperator):
            task.hook = mock.Mock(is_in_cluster=False)
            task.render_template_fields({"ti": mock.Mock(xcom_pull=lambda task_ids: day)})
            found[task.task_id] = {
                "pod": ApiClient().sanitize_for_serialization(task.build_pod_request_obj()),
                "celery": [task.queue, task.pool],
            }
    Path(output).write_text(json.dumps(found))


if __name__ == "__main__":
    main(*sys.argv[1:])
