"""Runs a training step on several workers: an indexed Job, whose pods find each other through a headless Service."""

import contextlib
import json
import time
import uuid
from collections import Counter
from typing import Any

from airflow.sdk.exceptions import AirflowException, AirflowFailException
from kubernetes.client import ApiException
from kubernetes.client import models as k8s

from labelmill_dags.airflow_pods import CONTAINER, START_SECONDS, StepPodOperator, exit_code, refused_its_input

PORT = 2222
INDEX = "batch.kubernetes.io/job-completion-index"
JOB_NAME = "batch.kubernetes.io/job-name"
TASK_LABELS = ("dag_id", "task_id", "run_id")
POLL_SECONDS = 5
ORPHAN_SECONDS = 3600  # how long an ended Job stays, if Airflow is no longer there to delete it


class WorkersOperator(StepPodOperator):
    """Starts `workers` copies of the step's pod. If one fails, the others are stopped, and a retry starts them all.

    The provider's KubernetesJobOperator does not serve: it makes no Service, and tells no exit code from another.
    """

    def __init__(self, *, workers: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.workers = workers
        self._job: Any = None
        self._lines_shown: Counter[str] = Counter()

    def execute(self, context: Any) -> None:
        pod: Any = self.build_pod_request_obj(context)
        namespace = pod.metadata.namespace
        name = f"{self.name}-{uuid.uuid4().hex[:8]}"
        deadline = int(self.execution_timeout.total_seconds()) if self.execution_timeout else None
        # A try whose Airflow worker was lost leaves its Job running.
        earlier = ",".join(f"{label}={pod.metadata.labels[label]}" for label in TASK_LABELS)
        self._jobs.delete_collection_namespaced_job(namespace, label_selector=earlier, propagation_policy="Background")
        self._job = self._jobs.create_namespaced_job(namespace, indexed_job(name, pod, self.workers, deadline))
        try:
            self.client.create_namespaced_service(namespace, headless_service(self._job))
            self.log.info("Started the Job %s, of %d workers.", name, self.workers)
            self._await_job(name, namespace)
        finally:
            self.on_kill()

    def on_kill(self) -> None:
        """Delete the Job. Its pods and its Service go with it."""
        job = self._job
        self._job = None
        if job:
            self._jobs.delete_namespaced_job(job.metadata.name, job.metadata.namespace, propagation_policy="Background")

    @property
    def _jobs(self) -> Any:
        hook: Any = self.hook
        return hook.batch_v1_client

    def _await_job(self, name: str, namespace: str) -> None:
        start_by = time.monotonic() + START_SECONDS
        while True:
            job = self._jobs.read_namespaced_job(name, namespace)
            conditions = {found.type: found for found in job.status.conditions or [] if found.status == "True"}
            pods = self.client.list_namespaced_pod(namespace, label_selector=f"{JOB_NAME}={name}").items
            started = [pod for pod in pods if pod.status.phase != "Pending"]
            for pod in started:
                self._show_new_lines(pod)
            if "Complete" in conditions:
                return
            if "Failed" in conditions:
                raise _failure(name, conditions["Failed"].message, pods)
            if len(started) == self.workers:
                start_by = float("inf")
            if time.monotonic() > start_by:
                raise AirflowException(
                    f"Only {len(started)} of the {self.workers} workers of the Job {name} started in {START_SECONDS} "
                    "s. If the cluster cannot hold every training step at once, set airflow.pool to a pool of one slot."
                )
            time.sleep(POLL_SECONDS)

    def _show_new_lines(self, pod: Any) -> None:
        name = pod.metadata.name
        with contextlib.suppress(ApiException):  # the pod has just gone, or its node does not answer
            lines = self.client.read_namespaced_pod_log(name, pod.metadata.namespace, container=CONTAINER).splitlines()
            for line in lines[self._lines_shown[name] :]:
                self.log.info("[worker %s] %s", pod.metadata.annotations[INDEX], line)
            self._lines_shown[name] = len(lines)


def _failure(name: str, reason: str, pods: list[Any]) -> Exception:
    failed = [pod for pod in pods if exit_code(pod)]
    exits = [f"Worker {pod.metadata.annotations[INDEX]} exited with status {exit_code(pod)}." for pod in failed]
    message = " ".join([f"The Job {name} failed.", *(exits or [reason])])
    return AirflowFailException(message) if any(map(refused_its_input, failed)) else AirflowException(message)


def indexed_job(name: str, pod: Any, workers: int, deadline_seconds: int | None) -> k8s.V1Job:
    """A Job of `workers` copies of `pod`, whose spec is changed to give each its TF_CONFIG."""
    addresses = [f"{name}-{index}.{name}:{PORT}" for index in range(workers)]
    # The kubelet fills in $(...) from the variables before it.
    task = '{"type": "worker", "index": $(JOB_COMPLETION_INDEX)}'
    index = k8s.V1EnvVarSource(field_ref=k8s.V1ObjectFieldSelector(field_path=f"metadata.annotations['{INDEX}']"))
    container = pod.spec.containers[0]
    container.env = [
        *(container.env or []),
        k8s.V1EnvVar(name="JOB_COMPLETION_INDEX", value_from=index),
        k8s.V1EnvVar(name="TF_CONFIG", value=f'{{"cluster": {json.dumps({"worker": addresses})}, "task": {task}}}'),
    ]
    pod.spec.subdomain = name
    metadata = k8s.V1ObjectMeta(labels=pod.metadata.labels, annotations=pod.metadata.annotations)
    spec = k8s.V1JobSpec(
        completion_mode="Indexed",
        completions=workers,
        parallelism=workers,
        backoff_limit=0,  # a new worker cannot join the others
        active_deadline_seconds=deadline_seconds,
        ttl_seconds_after_finished=ORPHAN_SECONDS,
        template=k8s.V1PodTemplateSpec(metadata=metadata, spec=pod.spec),
    )
    return k8s.V1Job(
        api_version="batch/v1", kind="Job", metadata=k8s.V1ObjectMeta(name=name, labels=pod.metadata.labels), spec=spec
    )


def headless_service(job: Any) -> k8s.V1Service:
    """It gives the Job's pods their names in DNS, and belongs to the Job."""
    name = job.metadata.name
    owner = k8s.V1OwnerReference(api_version="batch/v1", kind="Job", name=name, uid=job.metadata.uid)
    spec = k8s.V1ServiceSpec(
        cluster_ip="None",
        selector={JOB_NAME: name},
        ports=[k8s.V1ServicePort(name="grpc", port=PORT)],
        publish_not_ready_addresses=True,
    )
    metadata = k8s.V1ObjectMeta(name=name, owner_references=[owner])
    return k8s.V1Service(api_version="v1", kind="Service", metadata=metadata, spec=spec)
