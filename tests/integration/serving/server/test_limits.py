"""A real server against clients that stall, crowd in, or speak HTTP oddly."""

import contextlib
import json
import resource
import socket
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPResponse

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from services import serving, wait_for
from synthetic import LABELMILL

BODY = json.dumps({"rows": [{"amount": 120, "age": 30, "plan": "pro", "note": "thanks"}]}).encode()
LIVE = b"GET /v2/health/live HTTP/1.1\r\nHost: x\r\n\r\n"
MIB = 1 << 20
# The command as it is, but with a second or two for each deadline, and room for 2 MiB of bodies and 4 of replies.
IMPATIENT = """
from labelmill.cli import main
from labelmill_serving.server.http import capacity, connection
for name, seconds in dict(IDLE=1.5, HEAD=1, BODY=1, QUEUED=2, SENDING=1, CLOSING=1).items():
    setattr(connection, name, getattr(connection, name)._replace(seconds=seconds))
capacity.MAX_BODY_MEMORY = 2 << 20
capacity.MAX_UNSENT_MEMORY = 4 << 20
main()
"""


@pytest.fixture(scope="module")
def server(two_days):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 1024))

    with serving([LABELMILL, "serve", "-c", two_days.path], preexec_fn=limit_files) as process:
        yield process
        assert "Traceback" not in process.output()


@pytest.fixture(scope="module")
def impatient(two_days):
    with serving([sys.executable, "-c", IMPATIENT, "serve", "-c", two_days.path]) as process:
        yield process
        assert "Traceback" not in process.output()


@pytest.fixture
def connect():
    with contextlib.ExitStack() as stack:

        def open_connection(server, sent=b""):
            address = ("127.0.0.1", int(server.url.rpartition(":")[2]))
            connection = stack.enter_context(socket.create_connection(address, timeout=30))
            connection.sendall(sent)
            return connection

        yield open_connection


def head(length, *lines):
    return b"\r\n".join([b"POST /predict HTTP/1.1", b"Host: x", b"Content-Length: %d" % length, *lines, b"", b""])


def reply(connection):
    response = HTTPResponse(connection)
    response.begin()
    return response.status, response.read().decode()


def rest(connection):
    return connection.makefile("rb").read()


def metric(server, name, *labels):
    families = text_string_to_metric_families(httpx.get(f"{server.url}/metrics").text)
    values = {(s.name, *s.labels.values()): s.value for family in families for s in family.samples}
    return values.get((f"labelmill_{name}", *labels), 0)


def test_every_kind_of_stall_ends(impatient, connect):
    silent = connect(impatient)
    in_head = connect(impatient, b"POST /predict HTTP/1.1\r\nHo")
    in_second_head = connect(impatient, LIVE)
    in_body = connect(impatient, head(len(BODY)) + BODY[:9])
    after_a_fast_start = connect(impatient, head(2 * MIB) + b" " * (2 * MIB - 1))
    idle = connect(impatient, LIVE)
    assert reply(idle)[0] == reply(in_second_head)[0] == 200
    in_second_head.sendall(b"GET /")
    for connection, part in [(in_head, "head"), (in_second_head, "head"), (in_body, "body")]:
        assert reply(connection) == (408, f'{{"error":"the request\'s {part} came too slowly."}}')
    assert reply(after_a_fast_start)[0] == 408
    assert rest(silent) == rest(idle) == b""
    wait_for(lambda: metric(impatient, "connections") == 1, 10)
    assert metric(impatient, "dropped_connections_total", "idle_timeout") >= 1
    assert metric(impatient, "body_bytes") == 0


def test_a_trickle_gains_no_time_and_a_steady_upload_does(impatient, connect):
    trickles = [connect(impatient, b"GET / HTTP/1.1\r\nX: "), connect(impatient, head(1000))]
    steady = connect(impatient, head(len(BODY) + 16 * 50_000) + BODY)
    for _ in range(16):
        time.sleep(0.1)
        steady.sendall(b" " * 50_000)
        for connection in trickles:
            connection.sendall(b" ")
    for connection in trickles:
        connection.setblocking(False)
        assert b" 408 " in connection.recv(100)
    assert reply(steady)[0] == 200


def test_clients_that_never_read_are_dropped(impatient, connect):
    for _ in range(4):
        connect(impatient, b"GET /docs/swagger-ui-bundle.js HTTP/1.1\r\n\r\n" * 50)
    wait_for(lambda: metric(impatient, "connections") == 1, 15, every=0.2)
    dropped = [metric(impatient, "dropped_connections_total", reason) for reason in ("unsent_limit", "reply_timeout")]
    assert dropped == [2, 2]


def test_large_bodies_take_turns_and_small_ones_pass_them(impatient, connect):
    body = BODY.ljust(MIB)
    first, second = (connect(impatient, head(MIB) + body[:100_000]) for _ in range(2))
    wait_for(lambda: metric(impatient, "body_bytes") == 2 * MIB)
    third = connect(impatient, head(50_000) + body[:50_000])
    assert reply(connect(impatient, head(len(BODY)) + BODY))[0] == 200
    third.setblocking(False)
    with pytest.raises(BlockingIOError):
        third.recv(1)
    third.settimeout(30)
    first.close()
    assert reply(third)[0] == 200
    second.close()
    wait_for(lambda: metric(impatient, "body_bytes") == 0)


def test_a_body_that_finds_no_room_is_told_to_try_again(impatient):
    response = httpx.post(f"{impatient.url}/predict", content=BODY.ljust(3 * MIB))
    assert (response.status_code, response.headers["retry-after"]) == (503, "1")


def test_more_large_bodies_than_fit_are_all_answered(server, connect):
    sent = head(12 * MIB) + BODY.ljust(12 * MIB)
    with ThreadPoolExecutor(12) as pool:
        assert set(pool.map(lambda _: reply(connect(server, sent))[0], range(12))) == {200}
    assert metric(server, "body_bytes") == 0


def test_it_stays_live_with_more_stalled_connections_than_it_has_files(server, connect):
    hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(4096, hard_limit), hard_limit))
    stalls = [b"", b"POST /predict HTTP/1.1\r\n", head(1000) + b"{"]
    for number in range(1500):
        connect(server, stalls[number % 3])
    assert httpx.get(f"{server.url}/v2/health/live").status_code == 200
    assert httpx.get(f"{server.url}/v2/models/churn/versions/1/ready").status_code == 200  # loading it opens files
    assert httpx.post(f"{server.url}/predict", content=BODY).status_code == 200
    assert metric(server, "dropped_connections_total", "connection_limit") > 600


@pytest.mark.parametrize(
    ("sent", "status", "words"),
    [
        (b"\x16\x03\x01\x02\x00\x01\x00", 400, "not valid HTTP"),
        (b"GET /\xff HTTP/1.1\r\n\r\n", 400, "not valid HTTP"),
        (b"CONNECT localhost:1 HTTP/1.1\r\n\r\n", 400, "not valid HTTP"),
        (b"CONNECT /v2 HTTP/1.1\r\n\r\n", 400, "not a proxy"),
        (head(2, b"Transfer-Encoding: chunked") + b"0\r\n\r\n", 400, "not valid HTTP"),
        (head(2, b"Content-Length: 3") + b"{} ", 400, "not valid HTTP"),
        (b"GET / HTTP/1.1\r\nX: " + b"a" * 100_000, 431, "32 KiB"),
        (head(0, *(b"X%d: a" % number for number in range(100))), 431, "100 lines"),
        (b"POST /predict HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n0\r\nX: " + b"a" * 100_000, 431, "32 KiB"),
        (b"GET /v2/health/live HTTP/1.1\r\nContent-Length: 1000000\r\n\r\n", 413, "no body"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_not_a_fit_request_is_refused_and_closed(server, connect, sent, status, words):
    connection = connect(server, sent)
    found, text = reply(connection)
    assert (found, words in json.loads(text)["error"], rest(connection)) == (status, True, b"")


def test_a_client_that_sends_too_much_before_it_reads_still_learns_why(server):
    for content in (b" " * (17 * MIB), iter([b" " * MIB] * 17)):
        assert "16 MiB" in httpx.post(f"{server.url}/predict", content=content).json()["error"]


@pytest.mark.parametrize(
    "sent",
    [
        b"POST /predict?a=1 HTTP/1.0\r\nContent-Length: %d\r\n\r\n%b" % (len(BODY), BODY),
        head(len(BODY), b"Connection: Upgrade, HTTP2-Settings, close", b"Upgrade: h2c") + BODY,
        b"POST /predict HTTP/1.1\r\nConnection: close\r\nTransfer-Encoding: chunked\r\n\r\n"
        + b"".join(b"1\r\n%c\r\n" % byte for byte in BODY)
        + b"0\r\nContent-Encoding: gzip\r\n\r\n",
    ],
    ids=["HTTP/1.0", "an offer of HTTP/2", "chunks and a trailer"],
)
def test_other_ways_to_send_a_request(server, connect, sent):
    connection = connect(server, sent)
    assert reply(connection) == (200, httpx.post(f"{server.url}/predict", content=BODY).text)
    assert rest(connection) == b""


def test_a_client_that_closes_its_side_is_answered(server, connect):
    for body in (BODY, BODY.ljust(MIB)):
        connection = connect(server, head(len(body)) + body)
        connection.shutdown(socket.SHUT_WR)
        assert b'"scores"' in rest(connection)


def test_pipelined_requests_are_answered_in_order(server, connect):
    requests = [head(len(BODY)) + BODY, LIVE.replace(b"GET", b"HEAD"), head(1) + b"7", b"GET /predict HTTP/1.1\r\n\r\n"]
    large = head(100_000) + BODY.ljust(100_000)
    connection = connect(server, b"".join(requests) * 100 + large + b"nonsense\r\n\r\n")
    replies = rest(connection).split(b"HTTP/1.1 ")[1:]
    assert [int(text[:3]) for text in replies] == [200, 200, 400, 405] * 100 + [200, 400]
    assert replies[1].endswith(b"content-length: 26\r\n\r\n")
