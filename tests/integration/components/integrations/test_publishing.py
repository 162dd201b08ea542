"""Publishing, and servers that follow it: in a folder by `file://`, and as slow tests in a real S3 server."""

import contextlib
import json
import shutil
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import s3fs

from labelmill.integrations.publishing import publish
from labelmill_serving import InputError
from labelmill_serving.repository.downloads import Downloads
from labelmill_serving.repository.history import Event
from labelmill_serving.repository.published import Storage
from labelmill_serving.server.sources import PublishedDeployment
from labelmill_serving.threshold import LEVELS, Target, Threshold
from services import PASSWORD, free_port, running, serving, tool, wait_for
from synthetic import DAYS, LABELMILL, Project
from text_encoders import write_encoder

ROWS = [{"amount": 120, "age": 30, "plan": "pro", "note": "thanks"}]


class Bucket:
    """MinIO on one port, which can be stopped and started again."""

    def __init__(self, folder, address):
        self._command = [tool("minio"), "server", folder / "s3", "--address", address, "--certs-dir", folder / "certs"]
        self._stack = contextlib.ExitStack()

    def start(self):
        login = {"MINIO_ROOT_USER": PASSWORD, "MINIO_ROOT_PASSWORD": PASSWORD}
        quiet = {"MINIO_BROWSER": "off", "MINIO_UPDATE": "off"}
        self.process = self._stack.enter_context(running(self._command, login | quiet))
        wait_for(lambda: "API:" in self.process.output())

    def stop(self):
        self.process.kill()
        self._stack.close()


@pytest.fixture(autouse=True)
def address(monkeypatch):
    """No test here can reach any storage but its own."""
    address = f"127.0.0.1:{free_port()}"
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", PASSWORD)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", PASSWORD)
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://{address}")
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    for name in ("AWS_PROFILE", "AWS_SESSION_TOKEN", "AWS_ENDPOINT_URL_S3"):
        monkeypatch.delenv(name, raising=False)
    return address


@pytest.fixture
def bucket(tmp_path, address):
    bucket = Bucket(tmp_path, address)
    bucket.start()
    try:
        s3fs.S3FileSystem(skip_instance_cache=True).mkdir("models")
        yield bucket
    finally:
        bucket.stop()


@pytest.fixture(params=["file", pytest.param("s3", marks=pytest.mark.slow)])
def storage(request, trained, tmp_path):
    """Where `trained` publishes."""
    if request.param == "s3":
        request.getfixturevalue("bucket")
    url = "s3://models/churn" if request.param == "s3" else f"file://{tmp_path}/published"
    trained.configure(publish={"url": url})
    return Storage(url)


@pytest.fixture
def follow(tmp_path):
    """`follow(storage)` gives a function that polls once, and returns the server's state."""

    def start(storage, name="downloads"):
        (tmp_path / name).mkdir()
        downloads = Downloads(storage, tmp_path / name)
        deployment = PublishedDeployment(downloads)

        def poll():
            downloads.update()
            deployment.refresh()
            return deployment

        return poll

    return start


def serves(deployment):
    return deployment.current and deployment.current.version, deployment.problem


def key_of(storage, version, name):
    (key,) = (file.key for file in storage.read_index().versions[version] if file.name == name)
    return key


def spoil(storage, key):
    """Its size stays the same."""
    storage.write(key, storage.read(key)[::-1])


def add_version(project, copy_of, reason_code):
    repository = project.repository
    version = str(int(repository.versions()[-1]) + 1)
    shutil.copytree(repository.folder(copy_of), repository.path / version)
    with repository.edit() as history:
        history.add(Event(action="kept", reason_code=reason_code, reason="", version=version, date=DAYS[int(version)]))


def set_threshold(project, version, value):
    target = Target(measure="flag_rate", value=0.02)
    with project.repository.edit() as history:
        history.thresholds[version] = Threshold(
            version=version, target=target, value=value, date=DAYS[1], rows=9, percentiles=list(LEVELS / 100), key=""
        )


def test_only_what_servers_need_is_published(trained, storage, follow):
    add_version(trained, "1", "worse")
    add_version(trained, "1", "awaiting_approval")
    assert "Versions: 1, 2, 4. Deployed: 2." in trained.cli("publish").stdout
    names = {key.rpartition("/")[2] for key in storage.sizes()}
    assert names == {"model.onnx", "metadata.json", "categories.json", "reference.parquet"}
    deployment = follow(storage)()
    assert (serves(deployment), deployment.versions) == (("2", None), ["1", "2", "4"])
    table = pa.Table.from_pylist(ROWS)
    assert deployment.load("4").scorer.score(table) == trained.repository.scorer("1").score(table)
    assert "Files uploaded: 0." in trained.cli("publish").stdout


def test_a_server_follows_commands_and_a_threshold_that_changes_with_no_event(trained, storage, follow):
    poll = follow(storage)
    assert "it has no published.json" in poll().problem
    trained.cli("rollback")
    assert serves(poll()) == ("1", None)
    trained.cli("deploy", "2")
    assert serves(poll()) == ("2", None)
    for value in (0.8, 0.6):
        set_threshold(trained, "2", value)
        publish(trained.config)
        assert poll().current.threshold.value == value


def test_a_publication_that_stops_at_any_write_shows_nothing_and_the_next_completes_it(
    trained, storage, follow, monkeypatch
):
    with trained.repository.edit() as history:
        whole = history.model_copy(deep=True)
        del history.events[1:], history.deployments[1:]
    publish(trained.config)
    whole.write(trained.repository.path / "history.json")
    poll, write, allowed = follow(storage), Storage.write, []

    def write_once(self, *arguments, **options):
        if not allowed:
            raise ConnectionError("cut off")
        allowed.pop()
        write(self, *arguments, **options)

    monkeypatch.setattr(Storage, "write", write_once)
    failures = 0
    while "cut off" in (result := trained.cli("deploy", "2")).stderr:
        assert (result.exit_code, serves(poll()), poll().versions) == (0, ("1", None), ["1"])
        failures += 1
        allowed.append(True)
    assert failures >= 4
    assert serves(poll()) == ("2", None)


@pytest.mark.parametrize("damage", [spoil, Storage.delete])
def test_a_damaged_file_is_not_served_and_the_command_restores_it(trained, storage, follow, damage, logged):
    publish(trained.config)
    key = key_of(storage, "2", "model.onnx")
    damage(storage, key)
    poll = follow(storage)
    version, problem = serves(poll())
    assert (version, f"{storage.url}/{key}" in problem) == ("1", True)
    assert (poll().failed_loads, logged().count(key)) == (1, 1)
    damage(storage, key_of(storage, "1", "reference.parquet"))
    assert "Files uploaded: 2." in trained.cli("publish").stdout
    assert serves(poll()) == ("2", None)


def test_a_damaged_file_of_one_version_does_not_hide_a_rollback_to_another(trained, storage, follow):
    publish(trained.config)
    spoil(storage, key_of(storage, "2", "model.onnx"))
    poll = follow(storage)
    assert poll().problem
    trained.cli("rollback")
    assert (serves(poll()), poll().versions) == (("1", None), ["1"])


def spoil_reference(folder):
    table = pq.read_table(folder / "reference.parquet")
    pq.write_table(table.drop("score").append_column("score", [[0.5] * len(table)]), folder / "reference.parquet")


def test_a_server_checks_the_reference_rows(trained, storage, follow, monkeypatch):
    spoil_reference(trained.repository.folder("2"))
    with monkeypatch.context() as careless:
        careless.setattr("labelmill_serving.server.deployment.Model.load", lambda *_: None)
        publish(trained.config)
    version, problem = serves(follow(storage)())
    assert (version, "its reference rows score" in problem) == ("1", True)


def test_damage_in_the_store_is_not_published_over_a_good_copy(trained, storage, follow, tmp_path):
    publish(trained.config)
    spoil_reference(trained.repository.folder("2"))
    assert "its published copy is kept: its reference rows" in trained.cli("publish").stderr
    assert serves(follow(storage)()) == ("2", None)
    trained.configure(publish={"url": f"{storage.url}-new"})
    result = trained.cli("publish")
    assert (result.exit_code, "Version 2 does not load, so it is not published" in result.stderr) == (2, True)
    version, problem = serves(follow(Storage(f"{storage.url}-new"), "others")())
    assert (version, "version 2 is deployed, and is not in" in problem) == ("1", True)


@pytest.mark.parametrize(
    ("edit", "said"),
    [
        (lambda text: text[:100], "is damaged"),
        (lambda text: text.replace('"name": "model.onnx"', '"name": "../model.onnx"'), "is damaged"),
        (lambda text: json.dumps(json.loads(text) | {"format": 9}), "Upgrade labelmill"),
    ],
)
def test_an_index_that_cannot_be_read_changes_nothing(trained, storage, follow, edit, said):
    publish(trained.config)
    poll = follow(storage)
    poll()
    storage.write("published.json", edit(storage.read("published.json").decode()).encode())
    version, problem = serves(poll())
    assert (version, said in problem) == ("2", True)
    is_newer = said == "Upgrade labelmill"
    assert (trained.cli("publish").exit_code, bool(poll().problem)) == ((2, True) if is_newer else (0, False))


def test_what_the_store_prunes_leaves_the_bucket_and_the_servers_and_nothing_else_does(trained, storage, follow):
    publish(trained.config)
    poll = follow(storage)
    folder = poll().repository.path
    storage.write("files/notes.txt", b"ours")
    trained.repository.prune(candidates=1, deployments=1)
    publish(trained.config)
    assert set(storage.sizes()) == {file.key for file in storage.read_index().versions["2"]}
    assert (poll().versions, (folder / "1").exists(), storage.read("files/notes.txt")) == (["2"], False, b"ours")


def test_a_restored_store_needs_force_and_servers_then_load_a_number_that_has_other_files(trained, storage, follow):
    backup = trained.repository.history()
    trained.cli("rollback")
    trained.cli("deploy", "2")
    poll = follow(storage)
    table = pa.Table.from_pylist(ROWS)
    before = poll().current.scorer.score(table)
    backup.write(trained.repository.path / "history.json")
    shutil.copytree(trained.repository.folder("1"), trained.repository.folder("2"), dirs_exist_ok=True)
    tag, result = storage.index_tag(), trained.cli("publish")
    assert (result.exit_code, "publish --force" in result.stderr, storage.index_tag()) == (2, True, tag)
    assert trained.cli("publish", "--force").exit_code == 0
    assert serves(poll()) == ("2", None)
    assert before != poll().current.scorer.score(table) == trained.repository.scorer("1").score(table)


def test_publishers_of_one_store_take_turns(trained, storage):
    def command(turn):
        trained.repository.deploy("12"[turn % 2])
        return publish(trained.config).warnings

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(command, range(12))) == [[]] * 12
    assert storage.read_index().history == trained.repository.history()


@pytest.mark.parametrize(
    ("url", "said"),
    [
        (None, "has no publish.url"),
        ("models/churn", "such as s3://bucket/churn"),
        ("s3://", "such as s3://bucket/churn"),
        ("s4://models/churn", "unknown protocol 's4'"),
        (f"s3://me:{PASSWORD}@models/churn", "credentials in the environment"),
    ],
)
def test_a_mistaken_url_is_explained(project, url, said):
    project.configure(publish={"url": url})
    result = project.cli("publish")
    assert (result.exit_code, said in result.stderr, PASSWORD in result.output) == (2, True, False)


def test_a_store_with_no_model_does_not_empty_the_bucket(trained, storage):
    publish(trained.config)
    tag = storage.index_tag()
    trained.configure(store="elsewhere")
    assert ("no model is deployed" in trained.cli("publish", "--force").stderr, storage.index_tag()) == (True, tag)


def test_the_missing_extra_is_named():
    code = "import sys; sys.modules['s3fs'] = None; from labelmill.cli import main; main()"
    command = [sys.executable, "-c", code, "serve", "--repository", "s3://models/churn"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, "needs labelmill[s3]" in done.stderr) == (2, True)


@pytest.mark.slow
@pytest.mark.parametrize("is_first", [True, False])
def test_of_two_stores_that_publish_at_once_the_slower_is_refused(trained, bucket, tmp_path, monkeypatch, is_first):
    trained.configure(publish={"url": "s3://models/churn"})
    if not is_first:
        publish(trained.config)
    other = Project(shutil.copytree(trained.folder, tmp_path / "other"))
    other.repository.rollback()
    write_index = Storage.write_index

    def overtaken(*arguments, **options):
        monkeypatch.setattr(Storage, "write_index", write_index)
        publish(other.config)
        write_index(*arguments, **options)

    monkeypatch.setattr(Storage, "write_index", overtaken)
    with pytest.raises(InputError, match="another publisher wrote there meanwhile"):
        publish(trained.config)
    assert Storage("s3://models/churn").read_index().history.deployed == "1"


@pytest.mark.slow
def test_a_missing_bucket_and_a_wrong_key_are_explained(trained, bucket, monkeypatch):
    trained.configure(publish={"url": "s3://modles/churn"})
    result = trained.cli("publish")
    assert (result.exit_code, "bucket does not exist" in result.stderr) == (2, True)
    trained.configure(publish={"url": "s3://models/churn"})
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "another-made-up-secret")
    result = trained.cli("publish")
    assert (result.exit_code, "Check the credentials" in result.stderr) == (2, True)


@pytest.mark.slow
def test_runs_publish_versions_that_share_one_text_encoder(project, bucket, follow):
    settings = {"columns": {"text_encoder": "tiny"}, "train": {"baselines": []}, "gate": {"promote": "manual"}}
    project.configure(publish={"url": "s3://models/churn"}, **settings)
    write_encoder(project.folder / "tiny")
    storage = Storage("s3://models/churn")
    poll = follow(storage)
    for day in DAYS[:2]:
        project.write_day(day)
    project.run(DAYS[0])
    assert (serves(poll()), poll().versions) == ((None, None), ["1"])
    bucket.stop()
    assert "Publishing failed" in project.run(DAYS[1])["warnings"][-1]
    project.cli("deploy", "2")
    bucket.start()
    assert not any("Publishing" in warning for warning in project.run(DAYS[1])["warnings"])
    deployment, table = poll(), pa.Table.from_pylist(ROWS)
    assert deployment.current.scorer.score(table) == pytest.approx(project.repository.scorer("2").score(table))
    assert sum(key.endswith("text_encoder.onnx") for key in storage.sizes()) == 1
    assert (deployment.repository.folder("2") / "text_encoder.onnx").stat().st_nlink == 2


@pytest.mark.slow
def test_no_request_fails_across_swaps_damage_and_outages(trained, bucket, tmp_path):
    trained.configure(publish={"url": "s3://models/churn"})
    storage, stop, latest = Storage("s3://models/churn"), threading.Event(), {}
    add_version(trained, "1", "worse")
    (trained.repository.folder("3") / "categories.json").write_text(
        (trained.repository.folder("1") / "categories.json").read_text() + " "
    )
    expected = {v: trained.repository.scorer(v).score(pa.Table.from_pylist(ROWS))[0] for v in "123"}
    publish(trained.config)

    def ask(url):
        answered = 0
        with httpx.Client(base_url=url) as client:
            while not stop.wait(0.005):
                answer = client.post("/predict", json={"rows": ROWS}).raise_for_status().json()
                assert answer["scores"][0] == pytest.approx(expected[answer["version"]], abs=1e-5)
                client.get("/v2/health/ready").raise_for_status()
                latest["version"] = answer["version"]
                answered += 1
        return answered

    def reaches(version, behind):
        wanted = f"labelmill_model_behind {behind}.0"
        wait_for(
            lambda: wanted in httpx.get(f"{server.url}/metrics").text and latest.get("version") == version, 60, 0.1
        )

    (tmp_path / "scratch").mkdir()
    command = [LABELMILL, "serve", "--repository", "s3://models/churn"]
    with serving(command, env={"TMPDIR": tmp_path / "scratch"}) as server, ThreadPoolExecutor(4) as pool:
        clients = [pool.submit(ask, server.url) for _ in range(4)]
        try:
            for version in "12" * 5:
                trained.cli(*(["rollback"] if version == "1" else ["deploy", "2"]))
                reaches(version, behind=0)

            server.send_signal(signal.SIGSTOP)  # so that it meets the new version only once that is damaged
            trained.cli("deploy", "3")
            spoil(storage, key_of(storage, "3", "categories.json"))
            server.send_signal(signal.SIGCONT)
            reaches("2", behind=1)
            trained.cli("publish")
            reaches("3", behind=0)

            bucket.stop()
            reaches("3", behind=1)
            assert "out of touch" in httpx.get(f"{server.url}/v2/models/churn").json()["parameters"]["problem"]
            assert httpx.get(f"{server.url}/v2/models/churn/versions/1/ready").status_code == 200
            result = trained.cli("rollback")
            assert (result.exit_code, "Publishing failed" in result.stderr) == (0, True)
            assert trained.cli("publish").exit_code == 1
            with serving(command) as newcomer:
                assert httpx.get(f"{newcomer.url}/v2/health/ready").status_code != 200
                bucket.start()
                trained.cli("publish")
                wait_for(lambda: "Serving version 2" in newcomer.output())
            reaches("2", behind=0)

            bucket.process.send_signal(signal.SIGSTOP)  # it takes connections, and never answers
            reaches("2", behind=1)
        finally:
            stop.set()
        assert all(client.result() > 100 for client in clients)
        print(sum(client.result() for client in clients), server.output())
        server.terminate()
        assert (server.wait(10), "Traceback" in server.output()) == (0, False)
    assert not list((tmp_path / "scratch").iterdir())
