"""A tiny sentence encoder with random weights, and a stand-in for the Hugging Face hub that serves it on loopback."""

import contextlib
import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

import numpy as np
import onnx
from onnx import numpy_helper, parser
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers

WORDS = ["[UNK]", "refund", "now", "thanks", *(f"word{number}" for number in range(40))]
WIDTH = 16
INPUTS = "int64[rows, tokens] input_ids, int64[rows, tokens] attention_mask"
STATES = f"float[rows, tokens, {WIDTH}] last_hidden_state"
LOOKUP = "last_hidden_state = Gather(table, input_ids)"


def table(seed=0):
    return np.random.default_rng(seed).normal(size=(len(WORDS), WIDTH)).astype(np.float32)


def token_vectors(text, seed=0):
    """What the plain tiny encoder gives for each of a text's tokens."""
    return table(seed)[[WORDS.index(word) if word in WORDS else 0 for word in text.lower().split()]]


def unit(vector):
    return vector / np.linalg.norm(vector)


def write_encoder(folder, seed=0, inputs=INPUTS, outputs=STATES, nodes=LOOKUP, file="model.onnx", **saving):
    (folder / file).parent.mkdir(parents=True, exist_ok=True)
    model = parser.parse_model(f'<ir_version: 9, opset_import: ["" : 17]> tiny ({inputs}) => ({outputs}) {{ {nodes} }}')
    model.graph.initializer.append(numpy_helper.from_array(table(seed), "table"))
    onnx.save(model, folder / file, **saving)
    tokenizer = Tokenizer(models.WordLevel({word: place for place, word in enumerate(WORDS)}, "[UNK]"))
    tokenizer.normalizer = normalizers.Lowercase()
    tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    tokenizer.save(str(folder / "tokenizer.json"))
    return folder


class _Hub(BaseHTTPRequestHandler):
    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def do_HEAD(self):
        status, headers, body = self._answer(unquote(urlsplit(self.path).path))
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(name, value)
        self.end_headers()
        return body

    def _answer(self, path):
        hub = self.server
        hub.requests.append(path)
        if hub.status:
            return hub.status, {}, b""
        owner, name, action, revision, *file = path.removeprefix("/api/models").split("/")[1:] + [""] * 3
        if f"{owner}/{name}" != "team/tiny":
            return 404, {"X-Error-Code": "RepoNotFound"}, b""
        commit = list(hub.commits)[-1] if revision in ("main", "") else revision
        if commit not in hub.commits:
            return 404, {"X-Error-Code": "RevisionNotFound"}, b""
        folder = hub.commits[commit]
        files = {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*.*")}
        ids = {name: hashlib.sha1(content).hexdigest() for name, content in files.items()}
        if action == "resolve":
            name = "/".join(file).rstrip("/")
            return 200, {"X-Repo-Commit": commit, "ETag": ids[name]}, files[name]
        tree = [{"type": "file", "path": name, "size": len(files[name]), "oid": ids[name]} for name in files]
        return 200, {}, json.dumps(tree if action == "tree" else {"id": "team/tiny", "sha": commit}).encode()

    def log_message(self, *arguments):
        pass


@contextlib.contextmanager
def mock_hub():
    """Serves `team/tiny`. `commits` has a folder for each, the last being main; `status` fails every request."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Hub) as hub:
        hub.commits = {}
        hub.requests = []
        hub.status = None
        hub.url = f"http://127.0.0.1:{hub.server_port}"
        thread = threading.Thread(target=hub.serve_forever, args=[0.01])
        thread.start()
        try:
            yield hub
        finally:
            hub.shutdown()
            thread.join()
