"""render_pods.py CONFIG DAY OUTPUT builds the DAG with TensorFlow out of reach, and writes what its pods would be."""

import json
import sys
from pathlib import Path
from unittest import mock

sys.modules.update(dict.fromkeys(["tensorflow", "keras"]))


def failure(task, exit_code):
    """What the task raises for a pod that ended so. There is no cluster, so the calls to it are replaced."""
    from kubernetes.client import models as k8s

    state = k8s.V1ContainerState(terminated=k8s.V1ContainerStateTerminated(exit_code=exit_code))
    status = k8s.V1ContainerStatus(name="base", image="", image_id="", ready=False, restart_count=0, state=state)
    pod = task.build_pod_request_obj()
    pod.status = k8s.V1PodStatus(phase="Failed", container_statuses=[status])
    calls = ("is_istio_enabled", "patch_already_checked", "process_pod_deletion", "_read_pod_events")
    with mock.patch.multiple(task, **{name: mock.Mock(return_value=False) for name in calls}):
        try:
            task.cleanup(pod, pod)
        except Exception as error:
            return type(error).__name__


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
                "failures": [failure(task, code) for code in (1, 2, 3)],
            }
    Path(output).write_text(json.dumps(found))


if __name__ == "__main__":
    main(*sys.argv[1:])
