import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from labelmill.integrations.webhook import announce
from labelmill.store.outcome import Outcome
from synthetic import DAYS


@pytest.fixture
def webhook(trained):
    class Handler(BaseHTTPRequestHandler):
        def log_message(self, *arguments):
            pass

        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            server.received += [body] * (server.status == 200)
            self.send_response(server.status)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.received, server.status = [], 200
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        trained.configure(notify={"webhook": f"http://127.0.0.1:{server.server_port}/secret"})
        yield server
        server.shutdown()


def test_a_promotion_is_announced_once_and_an_outage_only_warns(trained, webhook):
    webhook.status = 500
    result = trained.cli("run", "--date", DAYS[1])
    assert (result.exit_code, "did not take" in result.stderr, "secret" in result.stderr) == (0, True, False)
    webhook.status = 200
    trained.run(DAYS[1])
    trained.run(DAYS[1])
    (message,) = webhook.received
    assert (message["event"], message["outcome"]["version"]) == ("promoted", "2")


def test_a_blocked_day_and_a_stale_model_are_announced(trained, webhook):
    trained.write(DAYS[30], features=trained.write_day(DAYS[30])[0].assign(age="<!channel>"))
    trained.run(DAYS[30], status=3)
    blocked, stale = webhook.received
    assert (blocked["event"], stale["event"]) == ("blocked", "stale")
    assert "&lt;!channel&gt;" in blocked["text"]
    assert "29 days old" in stale["text"]


def test_a_review_is_announced(trained, webhook):
    reason = "What changed: 'rain' (new)."
    announce(trained.config, Outcome(date=str(DAYS[2]), status="kept", reason_code="needs_review", reason=reason))
    (message,) = webhook.received
    assert (message["event"], reason in message["text"]) == ("needs_review", True)
