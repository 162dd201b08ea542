"""A URL behaves as a path does. The servers run in threads, on loopback."""

import base64
import functools
import http.server
import threading
import traceback
import zipfile

import pytest
from pyftpdlib.authorizers import DummyAuthorizer
from pyftpdlib.handlers import FTPHandler
from pyftpdlib.ioloop import IOLoop
from pyftpdlib.servers import FTPServer

from labelmill import InputError
from labelmill.errors import UnreachableError
from labelmill.tables import locate, read_table
from services import PASSWORD
from synthetic import DAYS, make_rows

BOTH = {"id": ["1", "2"], "town": ["Le Mans", "Oslo"]}


@pytest.fixture
def site(tmp_path):
    folder = tmp_path / "site"
    for key, town in zip(*BOTH.values(), strict=True):
        (folder / f"rows/town={town}").mkdir(parents=True)
        (folder / f"rows/town={town}/part-0.csv").write_text(f"id\n{key}\n")
    (folder / "rows/_SUCCESS").touch()
    (folder / "one.csv").write_text("id\n1\n")
    with zipfile.ZipFile(folder / "all.zip", "w") as archive:
        archive.writestr("a.csv", "id\n1\n")
        archive.writestr("b.csv", "id\n2\n")
    return folder


class Handler(http.server.SimpleHTTPRequestHandler):
    def send_head(self):
        login = "Basic " + base64.b64encode(f"ann:{PASSWORD}".encode()).decode()
        if self.server.failing in self.path:
            return self.send_error(self.server.status)
        if self.headers["Authorization"] != login and f"token={PASSWORD}" not in self.path:
            return self.send_error(401)
        return super().send_head()

    def log_message(self, *_):
        pass


@pytest.fixture
def web(site):
    """Paths that hold its `failing` are answered with its `status`."""
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(Handler, directory=site)) as server:
        server.failing = "nothing"
        server.status = 503
        server.url = f"http://ann:{PASSWORD}@127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.fixture
def ftp(site):
    authorizer = DummyAuthorizer()
    authorizer.add_user("ann", PASSWORD, str(site))
    handler = type("Handler", (FTPHandler,), {"authorizer": authorizer, "auth_failed_timeout": 0})
    server = FTPServer(("127.0.0.1", 0), handler, ioloop=IOLoop())
    stopped = threading.Event()

    def serve():
        while not stopped.is_set():
            server.ioloop.loop(timeout=0.01, blocking=False)
        server.close_all()

    thread = threading.Thread(target=serve)
    thread.start()
    yield f"ftp://ann:{PASSWORD}@127.0.0.1:{server.address[1]}"
    stopped.set()
    thread.join()


@pytest.fixture(params=["path", "file", "http", "ftp", "chain"])
def root(request, site, web, ftp):
    roots = {"path": site, "file": f"file://{site}", "http": web.url, "ftp": ftp, "chain": f"simplecache::{ftp}"}
    return roots[request.param]


def read(pattern, folder):
    return read_table(locate(pattern, folder), ["id"]).to_pydict()


def failure(action, kind=InputError):
    """All that a log of the failure would show."""
    with pytest.raises(kind) as caught:
        action()
    return "".join(traceback.format_exception(caught.value))


def test_files_folders_and_globs(root, site):
    assert read(f"{root}/one.csv", site) == {"id": ["1"]}
    for pattern in ("rows", "rows/", "rows/*/part-*.csv", "rows/**/*.csv"):
        assert read(f"{root}/{pattern}", site) == BOTH


def test_what_is_not_there_is_no_files(root, site):
    for pattern in ("two.csv", "two.*", "other/two.csv", "other/*.csv", "rows/*.json"):
        assert locate(f"{root}/{pattern}", site) == []


def test_files_are_read_as_they_are_now(root, site):
    read(f"{root}/*.csv", site)
    (site / "one.csv").write_text("id\n8\n")
    (site / "two.csv").write_text("id\n9\n")
    assert read(f"{root}/*.csv", site) == {"id": ["8", "9"]}


def test_a_folder_that_spark_is_writing_has_no_files_yet(root, site):
    (site / "rows/_temporary/0").mkdir(parents=True)
    (site / "rows/_temporary/0/part-1.csv").write_text("id\n3\n")
    for pattern in ("rows", "rows/*", "rows/*/part-*.csv", "rows/**/*.csv"):
        assert locate(f"{root}/{pattern}", site) == []


def test_an_archive_keeps_its_chain(site, web, ftp):
    for root in (f"file://{site}", web.url, ftp):
        assert read(f"zip://*.csv::{root}/all.zip", site) == {"id": ["1", "2"]}
        assert read(f"zip://b.csv::{root}/all.zip", site) == {"id": ["2"]}
        assert locate(f"zip://c.csv::{root}/all.zip", site) == []
        assert locate(f"zip://*.csv::{root}/none.zip", site) == []


@pytest.mark.parametrize("status", [429, 500, 503])
@pytest.mark.parametrize(
    ("pattern", "failing"),
    [
        ("{}/one.csv", "one"),
        ("{}/*.csv", "/"),
        ("{}/rows", "Oslo"),
        ("{}/rows", "part-0"),
        ("simplecache::{}/one.csv", "one"),
        ("zip://*.csv::{}/all.zip", "all"),
    ],
)
def test_an_outage_is_never_no_files(site, web, pattern, failing, status):
    web.failing = failing
    web.status = status
    shown = failure(lambda: read(pattern.format(web.url), site), UnreachableError)
    assert f"HTTP {status}" in shown
    assert PASSWORD not in shown


def test_a_server_that_has_stopped_is_an_outage(site, web):
    web.shutdown()
    web.server_close()
    for url in (web.url, web.url.replace("http", "ftp")):
        assert PASSWORD not in failure(functools.partial(locate, f"{url}/one.csv", site), UnreachableError)


def test_a_wrong_login_is_refused_and_not_shown(site, web, ftp):
    for url in (web.url, ftp):
        shown = failure(functools.partial(locate, url.replace(PASSWORD, f"old-{PASSWORD}") + "/one.csv", site))
        assert "is refused" in shown
        assert PASSWORD not in shown


def test_a_bad_file_is_named_without_its_secrets(site, web, ftp):
    (site / "one.csv").write_text("id,size\n1,2,3\n")
    signed = f"http://127.0.0.1:{web.server_port}/one.csv?token={PASSWORD}"
    for url in (signed, f"{web.url}/one.csv", f"simplecache::{ftp}/one.csv"):
        shown = failure(functools.partial(read, url, site))
        assert "Expected Number of Columns: 2 Found: 3" in shown
        assert PASSWORD not in shown


def test_gold_is_not_skipped_in_an_outage(project, site, web):
    features, votes, truth = make_rows(60)
    project.write(DAYS[0], features=features, votes=votes)
    truth.to_csv(site / "gold.csv", index=False)
    project.configure(data={"gold": f"{web.url}/gold.csv"})
    web.failing = "gold"
    result = project.cli("ingest", "--date", DAYS[0])
    assert (result.exit_code, "HTTP 503" in result.stderr) == (1, True)
    web.failing = "nothing"
    mended = project.cli("ingest", "--date", DAYS[0])
    assert "60 gold labels" in mended.output
    assert PASSWORD not in result.output + mended.output


def test_a_login_reaches_no_message_and_no_stored_file(project, site, web):
    features, votes, truth = make_rows(100)
    features.to_csv(site / f"{DAYS[0]}.csv", index=False)
    truth.to_csv(site / f"gold-{DAYS[0]}.csv", index=False)
    project.write(DAYS[0], votes=votes)
    project.configure(data={"features": f"{web.url}/{{date}}.csv", "gold": f"{web.url}/none-{{date}}.csv"})
    [unmatched] = [note for note in project.check(DAYS[0]).notes if "never matched" in note]
    project.configure(data={"gold": f"{web.url}/gold-{{date}}.csv"})
    assert project.check(DAYS[0]).gold.total == 100
    for message in (unmatched, project.refusal(DAYS[1])):
        assert "http://***@127.0.0.1" in message
    assert not [path for path in project.snapshot() if PASSWORD.encode() in path.read_bytes()]
