"""The compiled Kubeflow pipeline, and its components under KFP's local runner."""

import os
from pathlib import Path

import pytest
import yaml
from kfp.dsl import HTML, Metrics
from kubernetes.client import RbacAuthorizationV1Api

from environments import PINNED
from labelmill.cli.common import BLOCKED
from labelmill.config.orchestration import Kubernetes
from labelmill.store.trained import TRAIN
from labelmill_dags import kubeflow_secret
from labelmill_dags.kubeflow_secret import NAMESPACE
from labelmill_dags.kubeflow_steps import SERVICE_ACCOUNT, attempt, run, start
from synthetic import DAYS
from webhooks import receiving

RUN = Path(__file__).with_name("run_kubeflow.py")
TRAINING = {"train_sdm", "train_cvl", "train_vote", "distill"}
STEPS = TRAINING | {"ingest", "validate", "encode", "export", "evaluate", "promote"}
OTHER_VALUES = {
    "image": "labelmill-training:2",
    "claim": "other",
    "mount_path": "/shared",
    "namespace": "ml",
    "service_account": "steps",
    "secret": "keys",
    "requests": {"cpu": 2, "memory": "4Gi"},
    "gpus": 2,
    "node_selector": {"pool": "gpu"},
    "tolerations": [{"key": "nvidia.com/gpu", "operator": "Exists", "effect": "NoSchedule"}],
}


@pytest.fixture
def project(project):
    project.configure(kubernetes={"image": "labelmill-training:1", "claim": "shared"})
    return project


@pytest.fixture
def webhook(project):
    with receiving() as server:
        project.configure(notify={"webhook": server.url})
        yield server


def compiled(project, **kubernetes):
    """Each task by its name, with its `container` and its `pod`."""
    project.configure(kubernetes=kubernetes)
    path = project.folder / "pipeline.yaml"
    result = project.cli("kubeflow", "--output", path)
    assert result.exit_code == 0, result.output
    pipeline, platform = yaml.safe_load_all(path.read_text())
    tasks = {}
    for task in pipeline["root"]["dag"]["tasks"].values():
        executor = pipeline["components"][task["componentRef"]["name"]]["executorLabel"]
        container = pipeline["deploymentSpec"]["executors"][executor]["container"]
        pod = platform["platforms"]["kubernetes"]["deploymentSpec"]["executors"].get(executor)
        tasks[task["taskInfo"]["name"]] = task | {"container": container, "pod": pod}
    return tasks


def test_only_training_has_gpus_and_every_step_is_retried_and_never_cached(project):
    tasks = compiled(project, node_selector={"pool": "gpu"})
    assert set(tasks) == STEPS | {"day", "not_blocked"}
    assert not any(task["cachingOptions"].get("enableCache") for task in tasks.values())
    for name in STEPS:
        task = tasks[name]
        assert ("accelerator" in task["container"].get("resources", {})) == (name in TRAINING)
        assert task["pod"].get("nodeSelector") == ({"labels": {"pool": "gpu"}} if name in TRAINING else None)
        assert task["pod"]["pvcMount"][0]["constant"] == "shared"
        assert task["retryPolicy"]["maxRetryCount"] == 3


@pytest.mark.slow
def test_every_key_reaches_the_pipeline(project):
    assert set(OTHER_VALUES) == set(Kubernetes.model_fields) - {"workers"}
    before = compiled(project)
    assert compiled(project) == before
    for key, value in OTHER_VALUES.items():
        after = compiled(project, **{key: value})
        assert after != before, key
        before = after


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"workers": 2}, "a Kubeflow task is one pod"),
        ({"requests": {"ephemeral-storage": "9Gi"}}, "'ephemeral-storage', but Kubeflow takes only cpu and memory"),
        ({"requests": {"memory": "lots"}}, "cannot read kubernetes.requests.memory"),
        ({"secret": "team.keys"}, "Kubeflow names a volume after it"),
    ],
)
def test_what_kubeflow_cannot_do_is_refused(project, tmp_path, settings, words):
    project.configure(kubernetes=settings)
    result = project.cli("kubeflow", "--output", tmp_path / "pipeline.yaml")
    assert (result.exit_code, words in result.stderr) == (2, True), result.output
    assert not (tmp_path / "pipeline.yaml").exists()


@pytest.mark.parametrize(("variable", "key"), [(NAMESPACE, "namespace"), (SERVICE_ACCOUNT, "service_account")])
def test_a_run_in_another_namespace_or_account_fails_at_once(monkeypatch, capsys, variable, key):
    monkeypatch.setenv(variable, "ml")
    assert start("2026-01-31", "ml", "ml") == start("2026-01-31", "", "") == "2026-01-31"
    monkeypatch.setenv(variable, "other")
    with pytest.raises(SystemExit, match="2"):
        start("2026-01-31", "ml", "ml")
    assert f"Start it with {key}='ml'" in capsys.readouterr().err


def test_a_secret_is_mounted_unless_it_has_the_claims_name(project, tmp_path, monkeypatch):
    assert "secretAsVolume" not in compiled(project, secret="shared")["ingest"]["pod"]
    (volume,) = compiled(project, secret="keys")["ingest"]["pod"]["secretAsVolume"]
    assert (volume["secretName"], volume["mountPath"]) == ("keys", kubeflow_secret.SECRET_PATH)
    (tmp_path / "secret").mkdir()
    (tmp_path / "secret" / "KEY").write_text("value\n")
    monkeypatch.setattr(kubeflow_secret, "SECRET_PATH", tmp_path / "secret")
    monkeypatch.setattr(os, "environ", {})
    kubeflow_secret.load_secret(project.config.kubernetes)
    assert os.environ == {"KEY": "value"}


@pytest.mark.slow
def test_a_secret_of_the_claims_name_comes_from_the_api_server(project, plane, namespace):
    project.configure(kubernetes={"secret": "shared"})
    project.write_day(DAYS[0])
    plane.core.create_namespaced_secret(namespace, {"metadata": {"name": "shared"}, "stringData": {"KEY": "value"}})
    script = (
        "import os, sys, labelmill_dags.kubeflow_steps as steps; steps.attempt(*sys.argv[1:]); print(os.environ['KEY'])"
    )
    ingest = ["python", "-c", script, "ingest", project.path, DAYS[0], "run"]
    variables = {"KUBECONFIG": plane.kubeconfig_of("steps", namespace), NAMESPACE: namespace}
    assert "let the run's service account get it" in PINNED.run(*ingest, env=variables, status=2)

    rights = RbacAuthorizationV1Api(plane.api)
    named = {"metadata": {"name": "secret"}}
    rule = {"apiGroups": [""], "resources": ["secrets"], "verbs": ["get"]}
    rights.create_namespaced_role(namespace, named | {"rules": [rule]})
    subject = {"kind": "ServiceAccount", "name": "steps", "namespace": namespace}
    binding = named | {"roleRef": {"kind": "Role", "name": "secret"}, "subjects": [subject]}
    rights.create_namespaced_role_binding(namespace, binding)
    assert PINNED.run(*ingest, env=variables).startswith("value\n")


def test_a_step_is_announced_at_its_last_try_and_not_if_a_retry_mends_it(project, webhook):
    def fail(run_id):
        with pytest.raises(SystemExit):
            attempt("ingest", str(project.path), str(DAYS[0]), run_id)
        return len(webhook.received)

    assert [fail("first") for _ in range(4)] == [0, 0, 1, 1]
    assert "ingest failed: the files for 2026-01-01 are missing" in webhook.received[0]["text"]
    assert [fail("first") for _ in range(4)] == [1, 1, 2, 2]  # someone has pressed Retry
    assert [fail("second"), fail("second"), fail("third")] == [2, 2, 2]
    project.write_day(DAYS[0])
    assert attempt("ingest", str(project.path), str(DAYS[0]), "second")
    assert len(webhook.received) == 2


def test_a_mistake_in_the_config_is_announced_once(project, webhook):
    project.config.store_path.mkdir()
    project.configure(gate={"typo": 1})
    for _ in range(4):
        with pytest.raises(SystemExit, match="2"):
            attempt("ingest", str(project.path), str(DAYS[0]), "run")
    (message,) = webhook.received
    assert "unknown key 'typo'" in message["text"]


def test_a_pipeline_of_the_first_release_still_stops_at_a_blocked_day(project, tmp_path):
    metrics = Metrics(uri=str(tmp_path / "metrics"))
    report = HTML(uri=str(tmp_path / "report.html"))
    project.write_day(DAYS[0])
    project.check(DAYS[0])
    project.write(DAYS[1], features=project.write_day(DAYS[1])[0].drop(columns="plan"))
    run("ingest", str(project.path), str(DAYS[1]))
    with pytest.raises(SystemExit, match=str(BLOCKED)):
        run("validate", str(project.path), str(DAYS[1]), metrics, report)
    assert (metrics.metadata["promoted"], "Blocked" in Path(report.path).read_text()) == (0, True)


def run_locally(project, tmp_path, faults="", status=0):
    (tmp_path / "faults").mkdir()
    (tmp_path / "faults" / "sitecustomize.py").write_text(faults)
    path = os.pathsep.join(filter(None, [str(tmp_path / "faults"), os.environ.get("PYTHONPATH")]))
    command = ["python", RUN, project.path, tmp_path / "runs", DAYS[0]]
    return PINNED.run(*command, env={"PYTHONPATH": path}, cwd=tmp_path, status=status)


@pytest.mark.slow
def test_a_step_that_is_always_killed_fails_the_run_and_is_announced_once(project, webhook, tmp_path):
    project.write_day(DAYS[0])
    run_locally(project, tmp_path, FAULTS.replace("not killed.exists()", "True"), status=1)
    assert (tmp_path / "killed").read_text().split() == ["ingest"] * 3
    (message,) = webhook.received
    assert (message["event"], "ingest failed: its pod was killed" in message["text"]) == ("error", True)


@pytest.mark.slow
def test_a_candidate_that_awaits_approval_is_a_success_and_is_announced(project, webhook, tmp_path):
    project.configure(train={"baselines": []}, gate={"promote": "manual"}, notify={"events": ["promoted"]})
    project.write_day(DAYS[0], rows=600, gold=300)
    assert "Version 1 awaits approval" in run_locally(project, tmp_path)
    assert (project.status()["deployed_version"], project.status()["awaiting_approval"]) == (None, "1")
    (message,) = webhook.received
    assert (message["event"], "`labelmill deploy 1`" in message["text"]) == ("awaiting_approval", True)
    outputs = (tmp_path / "runs").rglob("executor_output.json")
    assert any('"awaiting_approval": 1' in path.read_text() for path in outputs)


@pytest.mark.slow
def test_a_model_is_deployed_though_a_step_fails_once_and_a_baseline_always(project, webhook, tmp_path):
    project.configure(train={"baselines": ["vote"]})
    project.write_day(DAYS[0], rows=600, gold=300)
    log = run_locally(project, tmp_path, FAULTS)
    assert [message["event"] for message in webhook.received] == ["promoted"]
    assert sorted((tmp_path / "killed").read_text().split()) == ["ingest", *["train_vote"] * 3]
    assert "train_vote failed 3 times, and the day goes on without it" in log
    assert TRAIN["vote"].find(project.config, DAYS[0]) is None
    assert project.status()["deployed_version"] == "1"
    assert any("Promoted: version 1" in path.read_text() for path in (tmp_path / "runs").rglob("report"))
    assert any("gold_auc_student" in path.read_text() for path in (tmp_path / "runs").rglob("executor_output.json"))


# Kills a step as it reaches for its lock, as the kernel would for want of memory.
FAULTS = """
import os, pathlib, signal, sys

def kill(event, arguments):
    if event != "open":
        return
    step = {".ingest.lock": "ingest", ".train-vote.lock": "train_vote"}.get(os.path.basename(str(arguments[0])))
    killed = pathlib.Path(__file__).parent.with_name("killed")
    if step == "train_vote" or (step == "ingest" and not killed.exists()):
        with killed.open("a") as steps:
            print(step, file=steps)
        os.kill(os.getpid(), signal.SIGKILL)

sys.addaudithook(kill)
"""
