"""The same steps as a Kubeflow pipeline."""

import functools
import re
from pathlib import Path
from typing import Any

from kfp import compiler, dsl, kubernetes
from kfp.dsl import HTML, Metrics, Output

from labelmill import Config, InputError, load_config
from labelmill.config.orchestration import Kubernetes
from labelmill.pipeline.graph import Step, plan
from labelmill_dags import wiring
from labelmill_dags.kubeflow_secret import NAMESPACE, SECRET_PATH, is_mounted
from labelmill_dags.kubeflow_steps import SERVICE_ACCOUNT

PLACEHOLDER = Kubernetes(image="labelmill-training:latest", claim="labelmill")
VOLUME_NAME = re.compile(r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?")


# KFP ships a component's source and nothing around it, so each one imports what it needs.
def resolve_day(date: str, namespace: str, service_account: str, run_id: dsl.OutputPath(str)) -> str:  # type: ignore[valid-type]
    from labelmill_dags.kubeflow_steps import name_run, start

    name_run(run_id)
    return start(date, namespace, service_account)


def run_step(step: str, config: str, date: str, run_id: str) -> None:
    from labelmill_dags.kubeflow_steps import attempt

    attempt(step, config, date, run_id)


def run_deciding_step(
    step: str, config: str, date: str, run_id: str, metrics: Output[Metrics], report: Output[HTML]
) -> str:
    from labelmill_dags.kubeflow_steps import decide

    return decide(step, config, date, run_id, metrics, report)


def stop_if_blocked(status: str) -> None:
    from labelmill_dags.kubeflow_steps import stop

    stop(status)


def build_pipeline(config_path: Path) -> Any:
    path = config_path.absolute()
    project = load_config(path)
    pods = project.kubernetes or PLACEHOLDER
    _refuse_unsupported(pods)
    component = functools.partial(dsl.component, base_image=pods.image, install_kfp_package=False)
    resolve = component(resolve_day)
    plain = component(run_step)
    deciding = component(run_deciding_step)
    stop = component(stop_if_blocked)
    steps = plan(project)

    @dsl.pipeline(name=f"labelmill-{project.name}", description="Rule votes in, a gated ONNX model out.")
    def pipeline(date: str = "", config: str = str(path)) -> None:
        day = resolve(date=date, namespace=pods.namespace or "", service_account=pods.service_account or "")
        _configure_check(day, "day")
        kubernetes.use_field_path_as_env(day, NAMESPACE, "metadata.namespace")
        kubernetes.use_field_path_as_env(day, SERVICE_ACCOUNT, "spec.serviceAccountName")
        tasks: dict[str, Any] = {}
        for step in steps:
            make_task = deciding if step.may_end_day else plain
            task = make_task(step=step.name, config=config, date=day.outputs["Output"], run_id=day.outputs["run_id"])
            task.after(*(tasks[name] for name in step.after))
            _configure_step(task, step, project, pods)
            if step.may_end_day and step != steps[-1]:
                # Kubeflow keeps no artifact of a failed task, so it is the next one that fails on a blocked day.
                task = stop(status=task.outputs["Output"])
                _configure_check(task, "not_blocked")
            tasks[step.name] = task

    return pipeline


def compile_pipeline(config_path: Path, output: Path) -> None:
    if output.suffix not in (".yaml", ".yml") or not output.parent.is_dir():
        raise InputError(f"cannot write {output}. Name a .yaml file in a folder that exists.")
    compiler.Compiler().compile(build_pipeline(config_path), str(output))
    pods = load_config(config_path).kubernetes
    if pods is None:
        print(f"With no kubernetes section, the image is {PLACEHOLDER.image} and the claim {PLACEHOLDER.claim}.")
        return
    for key, value in pods.model_dump(include={"namespace", "service_account"}, exclude_none=True).items():
        print(f"Start each run with {key}={value!r}. A pipeline cannot choose it, so any other run fails at once.")


def _refuse_unsupported(pods: Kubernetes) -> None:
    if pods.workers > 1:
        raise InputError(
            f"kubernetes.workers is {pods.workers}, but a Kubeflow task is one pod. "
            "Remove the key and raise kubernetes.gpus, or run the project on Airflow."
        )
    for key, name in pods.model_dump(include={"claim", "secret"}, exclude_none=True).items():
        if not VOLUME_NAME.fullmatch(name):
            raise InputError(
                f"kubernetes.{key} is {name!r}, and Kubeflow names a volume after it. "
                f"Use a {key} whose name has at most 63 lower-case letters, digits and hyphens."
            )


def _configure_check(task: Any, name: str) -> None:
    """A task that runs no step. Its own failure is final, so only a lost pod is retried."""
    task.set_display_name(name).set_caching_options(False)
    task.set_retry(wiring.RETRIES, policy="OnError")
    _set_gpus(task, 0)


def _configure_step(task: Any, step: Step, project: Config, pods: Kubernetes) -> None:
    # Kubeflow would key its cache on the arguments, and so skip a day whose files have changed.
    task.set_display_name(step.name).set_caching_options(False)
    # A step has one more try, in which it gives up: see kubeflow_tries.py.
    task.set_retry(wiring.RETRIES + 1, f"{wiring.RETRY_DELAY.seconds}s", backoff_factor=1, policy="Always")
    kubernetes.mount_pvc(task, pods.claim, wiring.mount_path(project))
    if is_mounted(pods):
        kubernetes.use_secret_as_volume(task, pods.secret, SECRET_PATH)
    elif pods.secret:
        kubernetes.use_field_path_as_env(task, NAMESPACE, "metadata.namespace")
    _set_requests(task, pods.requests)
    _set_gpus(task, pods.gpus if step.uses_gpu else 0)
    if step.uses_gpu:
        for label, value in pods.node_selector.items():
            kubernetes.add_node_selector(task, label, value)
        for toleration in pods.tolerations:
            kubernetes.add_toleration(task, **toleration.model_dump(exclude_none=True))


def _set_requests(task: Any, requests: dict[str, str]) -> None:
    setters = {"cpu": task.set_cpu_request, "memory": task.set_memory_request}
    for resource, amount in requests.items():
        if resource not in setters:
            raise InputError(
                f"kubernetes.requests has {resource!r}, but Kubeflow takes only cpu and memory. Remove it."
            )
        try:
            setters[resource](amount)
        except ValueError:
            raise InputError(
                f"Kubeflow cannot read kubernetes.requests.{resource}, which is {amount!r}. "
                "Write cpu as 2, 0.5 or 500m, and memory as a whole number with its unit, such as 1536Mi."
            ) from None


def _set_gpus(task: Any, gpus: int) -> None:
    if gpus:
        task.set_accelerator_type(wiring.GPU).set_accelerator_limit(gpus)
    for name, value in wiring.gpu_variables(gpus > 0).items():
        task.set_env_variable(name, value)
