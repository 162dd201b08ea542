"""Finding, checking and pinning the encoder that `columns.text_encoder` names."""

import json
import shutil
import sys
from types import SimpleNamespace

import pytest
from huggingface_hub import constants

from labelmill.errors import UnreachableError
from labelmill.steps.encode.pretrained.pinning import pin_text_encoder
from labelmill.store.text_encoder import pin_folder
from labelmill_serving import InputError
from labelmill_serving.embedding.embedder import open_embedder
from services import free_port
from synthetic import DAYS
from text_encoders import LOOKUP, STATES, WIDTH, mock_hub, token_vectors, unit, write_encoder

TEXT = "Refund word1 word2 now"
TOKENS = token_vectors(TEXT)
FIRST, SECOND = "a" * 40, "b" * 40


def pin(project, setting):
    project.configure(columns={"text_encoder": setting})
    return pin_text_encoder(project.config, SimpleNamespace(kinds={"note": "text"}), setting)


def vector(project, setting):
    return open_embedder(pin(project, setting), pin_folder(project.config)).embed([TEXT])[0]


def point_at(monkeypatch, url):
    monkeypatch.setattr(constants, "ENDPOINT", url)
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", url + "/{repo_id}/resolve/{revision}/{filename}")


@pytest.fixture(autouse=True)
def hub(tmp_path, monkeypatch):
    """No test here reaches the real hub, or the user's own cache of it."""
    with mock_hub() as hub:
        hub.commits[FIRST] = write_encoder(tmp_path / "first", file="onnx/model.onnx")
        point_at(monkeypatch, hub.url)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub-cache"))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        yield hub


def test_a_change_on_the_hub_changes_nothing_until_the_config_asks(project, hub, tmp_path):
    assert pin(project, "team/tiny").revision == FIRST
    hub.commits[SECOND] = write_encoder(tmp_path / "second", seed=1)
    shutil.rmtree(tmp_path / "hub-cache")
    hub.requests.clear()
    assert vector(project, "team/tiny") == pytest.approx(unit(TOKENS.mean(axis=0)), abs=1e-6)
    assert hub.requests == []

    (pin_folder(project.config) / "text_encoder.onnx").unlink()
    assert pin(project, "team/tiny").revision == FIRST
    assert vector(project, f"team/tiny@{SECOND}") == pytest.approx(unit(token_vectors(TEXT, 1).mean(axis=0)), abs=1e-6)


def test_a_folder_is_followed_as_it_changes_and_missed_when_it_goes(project, logged):
    folder = write_encoder(project.folder / "tiny")
    first = pin(project, "tiny")
    assert (first.name, first.revision, first.width) == ("tiny", None, WIDTH)
    link = project.folder / "a version's link"
    link.hardlink_to(pin_folder(project.config) / "text_encoder.onnx")
    weights = link.read_bytes()
    write_encoder(folder, seed=1)
    second = pin(project, "tiny")
    assert second.identity != first.identity
    assert link.read_bytes() == weights
    shutil.rmtree(folder)
    assert pin(project, "tiny") == second
    assert "is gone" in logged()


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False}, TOKENS[0]),
        ({"pooling_mode_max_tokens": True}, TOKENS.max(axis=0)),
        ({"pooling_mode": "lasttoken"}, TOKENS[-1]),
    ],
)
def test_the_models_own_pooling_is_used(project, hub, settings, expected):
    (hub.commits[FIRST] / "1_Pooling").mkdir()
    (hub.commits[FIRST] / "1_Pooling" / "config.json").write_text(json.dumps(settings))
    assert vector(project, "team/tiny") == pytest.approx(unit(expected), abs=1e-6)


@pytest.mark.parametrize(
    ("name", "expected"), [("sentence_embedding", TOKENS.min(0)), ("pooler_output", TOKENS.mean(0))]
)
def test_only_a_sentence_vector_comes_before_the_tokens_vectors(project, name, expected):
    nodes = f"{LOOKUP} {name} = ReduceMin<axes=[1], keepdims=0>(last_hidden_state)"
    write_encoder(project.folder / "tiny", outputs=f"{STATES}, float[rows, {WIDTH}] {name}", nodes=nodes)
    assert vector(project, "tiny") == pytest.approx(unit(expected), abs=1e-6)


def test_weights_beside_the_onnx_file_and_32_bit_ids_are_taken(project):
    saving = {"save_as_external_data": True, "location": "model.onnx.data", "size_threshold": 0}
    write_encoder(project.folder / "tiny", inputs="int32[rows, tokens] input_ids", **saving)
    assert vector(project, "tiny") == pytest.approx(unit(TOKENS.mean(axis=0)), abs=1e-6)


@pytest.mark.parametrize(
    ("setting", "words"),
    [
        ("team/typo", "hub has no such model"),
        ("team/tiny@v9", "has no revision 'v9'"),
        ("./models/tiny", r"is not a folder \(looked for .*models/tiny\), nor a name"),
    ],
)
def test_a_missing_model_is_named(project, setting, words):
    with pytest.raises(InputError, match=words) as raised:
        pin(project, setting)
    assert not isinstance(raised.value, UnreachableError)


@pytest.mark.parametrize("fault", ["offline", "refused", "down"])
def test_no_network_may_be_tried_again(project, hub, monkeypatch, fault):
    if fault == "offline":
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    elif fault == "refused":
        point_at(monkeypatch, f"http://127.0.0.1:{free_port()}")
    else:
        hub.status = 503
    with pytest.raises(UnreachableError, match=r"hub cannot be reached .* copy the model to a folder"):
        pin(project, "team/tiny")


@pytest.mark.parametrize(
    ("file", "content", "words"),
    [
        ("onnx/model.onnx", None, "has no ONNX file"),
        ("tokenizer.json", None, "has no tokenizer.json"),
        ("onnx/model.onnx", "version https://git-lfs", "ONNX file that does not load"),
        ("tokenizer.json", "{", "tokenizer.json that does not load"),
        ("1_Pooling/config.json", "[1]", "config.json that does not load"),
        ("1_Pooling/config.json", '{"pooling_mode_weightedmean_tokens": true}', "pools its tokens by"),
    ],
)
def test_a_missing_or_broken_file_is_named(project, hub, file, content, words):
    path = hub.commits[FIRST] / file
    path.parent.mkdir(exist_ok=True)
    path.write_text(content) if content else path.unlink()
    for setting in ("team/tiny", str(hub.commits[FIRST])):
        with pytest.raises(InputError, match=words):
            pin(project, setting)
        assert not pin_folder(project.config).exists()


@pytest.mark.parametrize(
    ("model", "words"),
    [
        ({"inputs": "int64[rows, tokens] pixels", "nodes": LOOKUP.replace("input_ids", "pixels")}, "it takes pixels"),
        (
            {"outputs": f"float[rows, tokens, {WIDTH}] logits", "nodes": "logits = Gather(table, input_ids)"},
            "it gives logits",
        ),
        ({"inputs": "int64[1, 128] input_ids"}, "axes are dynamic"),
        ({"nodes": "own = Gather(table, input_ids) last_hidden_state = Sub(own, own)"}, "the same for every text"),
        (
            {"nodes": "own = Gather(table, input_ids) all = ReduceMean(own) last_hidden_state = Add(own, all)"},
            "another vector in a batch than alone",
        ),
    ],
)
def test_a_model_that_is_no_sentence_encoder_is_refused(project, model, words):
    write_encoder(project.folder / "tiny", **model)
    with pytest.raises(InputError, match=words):
        pin(project, "tiny")


def test_absent_packages_are_named(project, monkeypatch):
    write_encoder(project.folder / "tiny")
    encoder = pin(project, "tiny")
    monkeypatch.setitem(sys.modules, "tokenizers", None)
    with pytest.raises(InputError, match=r"columns.text_encoder needs labelmill\[text\]"):
        pin(project, "tiny")
    with pytest.raises(InputError, match=r"needs labelmill\[text\]"):
        open_embedder(encoder, pin_folder(project.config))


def test_the_key_needs_a_text_column(project, hub):
    project.configure(columns={"text_encoder": "team/tiny", "ignore": ["note"]})
    project.write_day(DAYS[0])
    project.check(DAYS[0])
    result = project.cli("encode", "--date", DAYS[0])
    assert (result.exit_code, hub.requests) == (2, [])
    assert "none of the columns is text (age, amount, plan)" in result.stderr
