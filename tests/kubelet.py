"""A stand-in for the kubelet. It runs each pod's command as a process, reports its status and serves its log.

There is no image and no mount: the command is looked up on this machine, which already has the volume's folder.
"""

import base64
import contextlib
import datetime as dt
import os
import re
import signal
import ssl
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

from kubernetes.client import ApiException

from services import free_port

POLL_SECONDS = 0.3
INDEX = "batch.kubernetes.io/job-completion-index"
POD_ADDRESS = re.compile(r"([a-z0-9-]+)\.([a-z0-9-]+):(\d+)")  # hostname.service:port


class Container:
    """The process of one pod."""

    def __init__(self, pod, environment):
        self.pod = pod
        self.environment = environment
        self.task = pod.metadata.labels["task_id"]
        self.index = (pod.metadata.annotations or {}).get(INDEX)
        self.started = _now()
        self.lines = []  # of (time, text)
        self.reported_end = False
        (self.spec,) = pod.spec.containers
        self.process = subprocess.Popen(
            self.spec.command + self.spec.args,
            env=environment,
            cwd="/",
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        self.reader = threading.Thread(target=self._read)
        self.reader.start()

    @property
    def exit_code(self):
        code = None if self.reader.is_alive() else self.process.returncode
        return 128 - code if code and code < 0 else code

    @property
    def log(self):
        return "".join(text for _, text in self.lines)

    def status(self):
        code = self.exit_code
        phase = "Running"
        state = {"running": {"startedAt": self.started}}
        if code is not None:
            phase = "Failed" if code else "Succeeded"
            ended = {"exitCode": code, "startedAt": self.started, "finishedAt": _now()}
            if code and self.spec.termination_message_policy == "FallbackToLogsOnError":
                ended["message"] = self.log[-2048:]
            state = {"running": None, "terminated": ended}
        container = {"name": self.spec.name, "image": self.spec.image, "imageID": "", "restartCount": 0}
        return {"phase": phase, "containerStatuses": [container | {"ready": code is None, "state": state}]}

    def _read(self):
        with self.process:
            for line in self.process.stdout:
                self.lines.append((_now(), line))


class Kubelet:
    """Serves every node.

    Attributes:
        containers: By their pods' names, in the order in which they started.
        kill_once: Tests of a container. The first that passes one is killed, as if it had run out of memory.
    """

    def __init__(self, core, image_environment):
        self.core = core
        self.image_environment = image_environment
        self.containers = {}
        self.kill_once = []
        self._ports = {}

    def ran(self, task):
        return [container for container in self.containers.values() if container.task == task]

    def serve_until(self, stopped):
        try:
            while not stopped.wait(POLL_SECONDS):
                for pod in self.core.list_pod_for_all_namespaces(field_selector="spec.nodeName!=").items:
                    with _unless_gone():
                        self._sync(pod)
        finally:
            for container in self.containers.values():
                container.process.kill()
                container.reader.join()

    def _sync(self, pod):
        place = (pod.metadata.name, pod.metadata.namespace)
        container = self.containers.get(pod.metadata.name)
        if pod.metadata.deletion_timestamp and (container is None or container.reported_end):
            self.core.delete_namespaced_pod(*place, grace_period_seconds=0)
        elif container is None:
            container = self.containers[pod.metadata.name] = Container(pod, self._environment(pod))
            self.core.patch_namespaced_pod_status(*place, {"status": container.status()})
        elif container.exit_code is None:
            self._signal(container, pod)
        elif not container.reported_end:
            self.core.patch_namespaced_pod_status(*place, {"status": container.status()})
            container.reported_end = True

    def _signal(self, container, pod):
        if deadline := pod.metadata.deletion_timestamp:
            container.process.send_signal(signal.SIGKILL if dt.datetime.now(dt.UTC) > deadline else signal.SIGTERM)
        for test in self.kill_once:
            if test(container):
                self.kill_once.remove(test)
                container.process.kill()
                return

    def _environment(self, pod):
        (spec,) = pod.spec.containers
        found = {}
        for source in spec.env_from or []:
            secret = self.core.read_namespaced_secret(source.secret_ref.name, pod.metadata.namespace)
            found |= {name: base64.b64decode(value).decode() for name, value in secret.data.items()}
        for variable in spec.env or []:
            if variable.value_from:
                field = re.fullmatch(r"metadata\.(\w+)\['(.+)'\]", variable.value_from.field_ref.field_path)
                found[variable.name] = getattr(pod.metadata, field[1])[field[2]]
            else:
                expanded = re.sub(r"\$\((\w+)\)", lambda name: found.get(name[1], name[0]), variable.value)
                found[variable.name] = POD_ADDRESS.sub(lambda name: self._resolve(pod, *name.groups()), expanded)
        return self.image_environment | found

    def _resolve(self, asking, hostname, subdomain, port):
        """In place of the cluster's DNS, which names a pod only if a headless Service of its subdomain selects it."""
        namespace = asking.metadata.namespace
        service = self.core.read_namespaced_service(subdomain, namespace)
        selector = ",".join(f"{label}={value}" for label, value in service.spec.selector.items())
        selected = self.core.list_namespaced_pod(namespace, label_selector=selector).items
        names = [(pod.spec.hostname, pod.spec.subdomain) for pod in selected]
        if service.spec.cluster_ip != "None" or (hostname, subdomain) not in names:
            raise ApiException(404)  # the pod waits, as its process would for the name
        return f"127.0.0.1:{self._ports.setdefault((hostname, subdomain, port), free_port())}"


class _Logs(BaseHTTPRequestHandler):
    def do_GET(self):
        url = urlsplit(self.path)
        options = parse_qs(url.query)
        _namespace, pod, _container = url.path.removeprefix("/containerLogs/").split("/")
        container = self.server.kubelet.containers[pod]
        self.send_response(200)
        self.end_headers()
        sent = 0
        while True:
            last = container.exit_code is not None or "follow" not in options
            for moment, text in container.lines[sent:]:
                self.wfile.write((f"{moment} {text}" if "timestamps" in options else text).encode())
                sent += 1
            if last:
                return
            time.sleep(POLL_SECONDS)

    def log_message(self, *arguments):
        pass


@contextlib.contextmanager
def kubelet(plane, nodes, programs):
    """Registers `nodes`, which are manifests, and runs their pods with the commands in the folder `programs`."""
    image_environment = {name: os.environ[name] for name in ("HOME", "PYTHONPATH") if name in os.environ}
    image_environment |= {"PATH": f"{programs}{os.pathsep}{os.defpath}", "PYTHONUNBUFFERED": "1"}
    stand_in = Kubelet(plane.core, image_environment)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(plane.certificate, plane.key)
    stopped = threading.Event()
    with ThreadingHTTPServer(("127.0.0.1", 0), _Logs) as server, ThreadPoolExecutor() as threads:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        server.kubelet = stand_in
        reachable = {
            "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
            "daemonEndpoints": {"kubeletEndpoint": {"Port": server.server_port}},
        }
        for node in nodes:
            plane.core.create_node(node | {"status": node["status"] | reachable})
        threads.submit(server.serve_forever)
        serving = threads.submit(stand_in.serve_until, stopped)
        try:
            yield stand_in
        finally:
            stopped.set()
            server.shutdown()
            for node in nodes:
                plane.core.delete_node(node["metadata"]["name"])
            serving.result()


@contextlib.contextmanager
def _unless_gone():
    try:
        yield
    except ApiException as error:
        if error.status != 404:
            raise


def _now():
    return dt.datetime.now(dt.UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
