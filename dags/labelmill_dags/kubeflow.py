"""The same steps as a Kubeflow pipeline."""

import functools
from pathlib import Path
from typing import Any

from kfp import compiler, dsl, kubernetes
from kfp.dsl import HTML, Metrics, Output

from labelmill import Config, InputError, load_config
from labelmill.config.schema import Kubernetes
from labelmill.pipeline.graph import plan
from labelmill_dags import wiring

PLACEHOLDER = Kubernetes(image="labelmill-training:latest", claim="labelmill")


# KFP ships a component's source and nothing around it, so each one imports what it needs.
def resolve_day(date: str) -> str:
    import datetime as dt

    return date or str(dt.datetime.now(dt.UTC).date() - dt.timedelta(days=1))


def run_step(step: str, config: str, date: str) -> None:
    from labelmill_dags.kubeflow_steps import run

    run(step, config, date)


def run_deciding_step(step: str, config: str, date: str, metrics: Output[Metrics], report: Output[HTML]) -> None:
    from labelmill_dags.kubeflow_steps import run

    run(step, config, date, metrics, report)


def build_pipeline(config_path: Path) -> Any:
    path = config_path.absolute()
    project = load_config(path)
    pods = project.kubernetes or PLACEHOLDER
    component = functools.partial(dsl.component, base_image=pods.image, install_kfp_package=False)
    resolve = component(resolve_day)
    plain = component(run_step)
    deciding = component(run_deciding_step)

    @dsl.pipeline(name=f"labelmill-{project.name}", description="Rule votes in, a gated ONNX model out.")
    def pipeline(date: str = "", config: str = str(path)) -> None:
        day = resolve(date=date).set_caching_options(False)
        tasks: dict[str, Any] = {}
        for step in plan(project):
            make_task = deciding if step.may_end_day else plain
            task = make_task(step=step.name, config=config, date=day.output)
            task.after(*(tasks[name] for name in step.after))
            # Kubeflow would key its cache on the arguments, and so skip a day whose files have changed.
            task.set_display_name(step.name).set_caching_options(False)
            _configure_pod(task, project, pods, step.uses_gpu)
            tasks[step.name] = task

    return pipeline


def compile_pipeline(config_path: Path, output: Path) -> None:
    if output.suffix not in (".yaml", ".yml") or not output.parent.is_dir():
        raise InputError(f"cannot write {output}. Name a .yaml file in a folder that exists.")
    if load_config(config_path).kubernetes is None:
        print(f"With no kubernetes section, the image is {PLACEHOLDER.image} and the claim {PLACEHOLDER.claim}.")
    compiler.Compiler().compile(build_pipeline(config_path), str(output))


def _configure_pod(task: Any, project: Config, pods: Kubernetes, uses_gpu: bool) -> None:
    kubernetes.mount_pvc(task, pods.claim, wiring.mount_path(project))
    if "cpu" in pods.requests:
        task.set_cpu_request(pods.requests["cpu"])
    if "memory" in pods.requests:
        task.set_memory_request(pods.requests["memory"])
    if pods.secret:
        kubernetes.use_secret_as_volume(task, pods.secret, wiring.SECRET_PATH)
    if not uses_gpu:
        return
    if pods.gpus:
        task.set_accelerator_type("nvidia.com/gpu").set_accelerator_limit(pods.gpus)
    for label, value in pods.node_selector.items():
        kubernetes.add_node_selector(task, label, value)
    for toleration in pods.tolerations:
        kubernetes.add_toleration(task, **toleration.model_dump(exclude_none=True))
