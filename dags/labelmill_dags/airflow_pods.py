"""Runs a step as a pod, so that Airflow's own environment needs no TensorFlow."""

from pathlib import Path
from typing import Any

from airflow.providers.cncf.kubernetes.operators.pod import KubernetesPodOperator
from airflow.sdk.exceptions import AirflowFailException
from kubernetes.client import models as k8s

from labelmill import Config, load_config
from labelmill.cli.common import BAD_INPUT, BLOCKED
from labelmill.config.dates import parse_date
from labelmill.pipeline.graph import Step
from labelmill.store.outcome import outcome_of
from labelmill_dags import wiring
from labelmill_dags.airflow_tasks import DAY, ReportLink, fail_as_blocked

CONTAINER = KubernetesPodOperator.BASE_CONTAINER_NAME
START_SECONDS = 1800  # a GPU node may have to be added first


class StepPodOperator(KubernetesPodOperator):
    operator_extra_links = (ReportLink(),)
    template_fields = (*KubernetesPodOperator.template_fields, "day")

    def __init__(self, *, config_path: str, day: str = DAY, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.config_path = config_path
        self.day = day

    def execute(self, context: Any) -> None:
        """Bad input and a blocked day fail the task at once. Any other failure is retried."""
        try:
            super().execute(context)
        except Exception as error:
            if self.remote_pod and exit_code(self.remote_pod) == BLOCKED:
                fail_as_blocked(self, outcome_of(load_config(self.config_path), parse_date(self.day)))
            if self.remote_pod and refused_its_input(self.remote_pod):
                raise AirflowFailException(str(error)) from None
            raise


def refused_its_input(pod: k8s.V1Pod) -> bool:
    return exit_code(pod) in (BAD_INPUT, BLOCKED)


def exit_code(pod: k8s.V1Pod) -> int | None:
    """The step's, once it has ended. The cluster may have added other containers."""
    for status in (pod.status and pod.status.container_statuses) or []:
        if status.name == CONTAINER and status.state and status.state.terminated:
            return status.state.terminated.exit_code
    return None


def pod_options(step: Step, config: Config, config_path: Path) -> dict[str, Any]:
    """The arguments of the step's `StepPodOperator`."""
    assert config.kubernetes
    pods = config.kubernetes
    gpus = {wiring.GPU: str(pods.gpus)} if step.uses_gpu and pods.gpus else None
    claim = k8s.V1PersistentVolumeClaimVolumeSource(claim_name=pods.claim)
    env_from = None
    if pods.secret:
        env_from = [k8s.V1EnvFromSource(secret_ref=k8s.V1SecretEnvSource(name=pods.secret))]
    node_selector = None
    tolerations = None
    if step.uses_gpu:
        node_selector = pods.node_selector
        tolerations = [k8s.V1Toleration(**toleration.model_dump()) for toleration in pods.tolerations]
    return {
        "task_id": step.name,
        "config_path": str(config_path),
        "name": "-".join(["labelmill", *step.arguments]),
        "namespace": pods.namespace,
        "image": pods.image,
        "cmds": ["labelmill"],
        "arguments": [*step.arguments, "--date", DAY, "--config", str(config_path)],
        "service_account_name": pods.service_account,
        "env_vars": wiring.gpu_variables(gpus is not None),
        "env_from": env_from,
        "volumes": [k8s.V1Volume(name="project", persistent_volume_claim=claim)],
        "volume_mounts": [k8s.V1VolumeMount(name="project", mount_path=wiring.mount_path(config))],
        "container_resources": k8s.V1ResourceRequirements(requests=pods.requests or None, limits=gpus),
        "node_selector": node_selector,
        "tolerations": tolerations,
        "termination_message_policy": "FallbackToLogsOnError",
        "log_pod_spec_on_failure": False,
        "startup_timeout_seconds": START_SECONDS,
    }
