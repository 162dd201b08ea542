"""Turns `kubernetes.secret` into environment variables, which Kubeflow does only for keys that are named in advance."""

import base64
import os
from pathlib import Path

import kubernetes

from labelmill import InputError
from labelmill.config.orchestration import Kubernetes

SECRET_PATH = "/var/run/labelmill"
NAMESPACE = "LABELMILL_POD_NAMESPACE"  # the variable that holds the pod's


def is_mounted(pods: Kubernetes) -> bool:
    """Kubeflow names a volume after its claim or its secret, and a pod's volumes need different names."""
    return pods.secret not in (None, pods.claim)


def load_secret(pods: Kubernetes | None) -> None:
    if pods is None or pods.secret is None:
        return
    if is_mounted(pods):
        values = {file.name: file.read_bytes() for file in Path(SECRET_PATH).glob("[!.]*")}
    elif NAMESPACE in os.environ:
        values = _read_from_api(pods.secret, os.environ[NAMESPACE])
    else:  # KFP's local runner has no cluster, and so no secret
        values = {}
    for name, value in values.items():
        os.environ.setdefault(name, os.fsdecode(value).strip())


def _read_from_api(name: str, namespace: str) -> dict[str, bytes]:
    kubernetes.config.load_config()
    try:
        secret = kubernetes.client.CoreV1Api().read_namespaced_secret(name, namespace)
    except kubernetes.client.ApiException as error:
        raise InputError(
            f"cannot read the secret {name!r} in the namespace {namespace!r} ({error.reason}). Kubeflow cannot mount "
            "it beside a claim of the same name, so let the run's service account get it, or rename one of them."
        ) from None
    return {key: base64.b64decode(value) for key, value in (secret.data or {}).items()}
