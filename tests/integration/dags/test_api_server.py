"""The DAG's pods and Jobs, through Kubernetes' own control plane and a stand-in for the kubelet."""

import json
from pathlib import Path

import pytest
from kubernetes.utils import create_from_yaml

from environments import PINNED, ROOT, installed
from kubelet import kubelet
from labelmill.store.trained import DISTILL, TRAIN
from services import wait_for
from synthetic import DAYS

pytestmark = pytest.mark.slow
GPU = "nvidia.com/gpu"
ROOM = {"cpu": "8", "memory": "16Gi", "pods": "20"}
NODES = [
    {"metadata": {"name": "plain"}, "status": {"capacity": ROOM}},
    {
        "metadata": {"name": "gpu", "labels": {"pool": "gpu"}},
        "spec": {"taints": [{"key": GPU, "effect": "NoSchedule"}]},
        "status": {"capacity": ROOM | {GPU: "2"}},
    },
]
KUBERNETES = {
    "image": "labelmill-training:1",
    "claim": "labelmill",
    "secret": "labelmill",
    "service_account": "steps",
    "requests": {"cpu": 1, "memory": "2Gi"},
    "node_selector": {"pool": "gpu"},
    "tolerations": [{"key": GPU, "operator": "Exists", "effect": "NoSchedule"}],
}
ONCE = ["success", 1]
RETRIED = ["success", 2]


@pytest.fixture
def project(project, plane, namespace):
    """Its namespace is set up as docs/orchestration.md says."""
    project.configure(kubernetes=KUBERNETES | {"namespace": namespace}, train={"baselines": []})
    create_from_yaml(plane.api, str(ROOT / "deploy" / "airflow.yaml"), namespace=namespace)
    plane.core.create_namespaced_service_account(namespace, {"metadata": {"name": "steps"}})
    plane.core.create_namespaced_secret(namespace, {"metadata": {"name": "labelmill"}, "stringData": {"KEY": "value"}})
    shared = {"accessModes": ["ReadWriteMany"]}
    size = {"storage": "1Gi"}
    volume = shared | {"capacity": size, "hostPath": {"path": str(project.folder)}}
    plane.core.create_persistent_volume({"metadata": {"name": namespace}, "spec": volume})
    claim = shared | {"resources": {"requests": size}, "volumeName": namespace}
    plane.core.create_namespaced_persistent_volume_claim(namespace, {"metadata": {"name": "labelmill"}, "spec": claim})
    return project


@pytest.fixture
def node(plane):
    with kubelet(plane, NODES, PINNED.python.parent) as stand_in:
        yield stand_in


@pytest.fixture(scope="module", params=["newest", "minimum"])
def airflow(request):
    """An environment with only `labelmill[airflow]`."""
    with installed("airflow", request.param) as environment:
        yield environment


@pytest.fixture
def run_day(airflow, plane, project, namespace, tmp_path):
    """Runs the DAG with the rights of deploy/airflow.yaml. Gives its tasks' states and tries, and Airflow's log."""
    home = tmp_path / "airflow"
    (home / "dags").mkdir(parents=True)
    (home / "dags" / "churn.py").write_text("from labelmill_dags.daily import dag  # an Airflow DAG\n")
    connection = {"conn_type": "kubernetes", "extra": {"kube_config_path": str(plane.airflow_config)}}
    variables = {
        "AIRFLOW_HOME": home,
        "AIRFLOW__CORE__LOAD_EXAMPLES": "false",
        "AIRFLOW_CONN_KUBERNETES_DEFAULT": json.dumps(connection),
        "KUBECONFIG": plane.airflow_config,
        "LABELMILL_CONFIG": project.path,
    }
    airflow.run("airflow", "db", "migrate", env=variables)

    def leftovers():
        listings = (plane.core.list_namespaced_pod, plane.core.list_namespaced_service, plane.batch.list_namespaced_job)
        return [found for listing in listings for found in listing(namespace).items]

    def run(day):
        refused_before = plane.forbidden()
        log = airflow.run("python", Path(__file__).with_name("run_pods.py"), home / "tasks.json", day, env=variables)
        print(log)
        assert plane.forbidden() == refused_before
        wait_for(lambda: not leftovers(), every=0.5)
        return json.loads((home / "tasks.json").read_text()), log

    return run


def test_a_day_is_promoted_though_a_pod_is_killed_and_the_next_is_blocked(project, node, run_day):
    project.write_day(DAYS[0], rows=600, gold=300)
    node.kill_once.append(lambda container: container.task == "encode")
    tasks, log = run_day(DAYS[0])
    assert (tasks.pop("run"), tasks.pop("encode")) == ("success", RETRIED)
    assert tasks == dict.fromkeys(tasks, ONCE)
    assert [container.exit_code for container in node.ran("encode")] == [137, 0]
    assert project.status()["deployed_version"] == "1"
    assert node.ran("ingest")[0].log.splitlines()[-1] in log
    for container in node.containers.values():
        trains = container.task in ("train_sdm", "distill")
        assert container.pod.spec.node_name == ("gpu" if trains else "plain")
        assert container.pod.spec.service_account_name == "steps"
        assert container.environment["KEY"] == "value"

    project.write(DAYS[1], features=project.write_day(DAYS[1])[0].drop(columns="plan"))
    tasks, log = run_day(DAYS[1])
    assert (tasks["run"], tasks["validate"], tasks["promote"][0]) == ("failed", ["failed", 1], "upstream_failed")
    assert "Column 'plan' is missing" in log
    assert [event["action"] for event in project.status()["history"]] == ["promoted", "blocked"]


def test_two_workers_train_a_day_though_one_is_killed(project, node, run_day):
    project.configure(kubernetes={"workers": 2})
    project.write_day(DAYS[0], rows=2000, gold=1000)
    node.kill_once.append(lambda container: container.index == "1" and "round" in container.log)
    tasks, log = run_day(DAYS[0])
    assert (tasks["run"], tasks["train_sdm"], tasks["distill"]) == ("success", RETRIED, ONCE)
    assert "Worker 1 exited with status 137." in log
    assert "[worker 0]" in log
    assert sorted((container.index, container.exit_code) for container in node.ran("distill")) == [("0", 0), ("1", 0)]
    assert len(node.ran("export")) == 1
    for slot in (TRAIN["sdm"], DISTILL):
        assert slot.require(project.config, DAYS[0]).result.device.endswith("x 2")
    (promotion,) = project.status()["history"]
    assert promotion["auc"]["student"] > 0.8


def test_workers_that_refuse_their_input_are_not_retried(project, node, run_day):
    project.configure(kubernetes={"workers": 2}, train={"require_gpu": True})
    node.image_environment["CUDA_VISIBLE_DEVICES"] = "-1"
    project.write_day(DAYS[0])
    tasks, log = run_day(DAYS[0])
    assert (tasks["run"], tasks["train_sdm"]) == ("failed", ["failed", 1])
    assert "finds no GPU" in log
    assert {container.environment["TF_CPP_MIN_LOG_LEVEL"] for container in node.ran("train_sdm")} == {"0"}
