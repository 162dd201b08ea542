"""One raw row has one score, whichever way it reaches the model."""

import csv
import datetime as dt
import json
import re
import shutil
import unicodedata
from pathlib import Path

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from labelmill.steps.ingest.step import ingest
from labelmill.store.day import Day
from labelmill.store.encoded import ENCODER
from labelmill.store.encoder import Encoder
from labelmill.store.rows import Rows
from labelmill.store.trained import DISTILL
from labelmill_models import Student
from mixed_columns import WIDTH, as_json, make_table
from synthetic import DAYS, Project

COLUMNS_PAGE = Path(__file__).parents[4] / "docs" / "columns.md"

MISSING = st.sampled_from([None, "", " ", "NA", "null", "None", "#N/A"])
FLOATS = st.floats(-300, 300) | st.sampled_from([1e300, -1e-300])
NUMBERS = FLOATS | st.integers(-200, 200) | st.booleans() | MISSING
NUMERALS = FLOATS.map(lambda number: f" {number!r}") | st.sampled_from(["120.5", "+7", "05", "TRUE", "1E2"])
ANY_TEXT = st.text(st.characters(exclude_categories=["Cs", "Cc", "Cn"]) | st.sampled_from('\n\t",;'), max_size=12)
MOMENTS = st.datetimes(dt.datetime(1990, 1, 1), dt.datetime(2040, 1, 1)).map(lambda at: at.replace(tzinfo=dt.UTC))
ISO_TIMES = MOMENTS.map(lambda at: at.astimezone(dt.timezone(dt.timedelta(hours=-3.5))).isoformat())
TIME_STYLES = st.sampled_from(["%Y-%m-%d %H:%M", "%Y-%m-%d", "%d %b %Y %I:%M %p", "%Y%m%d", "%a, %d %b %Y %T GMT"])
EPOCHS = st.builds(lambda at, unit: int(at.timestamp()) * unit, MOMENTS, st.sampled_from([1, 1000, 10**9]))
VECTORS = st.lists(st.floats(-4, 4) | st.integers(-2, 2), min_size=WIDTH, max_size=WIDTH) | st.none()


def words(*known):
    """Known values in any normal form, with or without padding."""
    forms = st.builds(unicodedata.normalize, st.sampled_from(["NFC", "NFD"]), st.sampled_from(known))
    return st.builds(str.format, st.sampled_from(["{}", " {} "]), forms)


PLAIN_VALUES = {
    "amount": FLOATS | st.none(),
    "price": FLOATS,
    "wait": st.integers(0, 100),
    "member": st.sampled_from([True, False, "TRUE", "False"]) | MISSING,
    "plan": words("basic", "café") | st.sampled_from([5, 5.0, "5.00"]) | MISSING,
    "country": words("NA", "ZA") | MISSING,
    "ticked": words("1,2", "1.2", "1,2,3") | st.just(1.2),
    "grade": st.sampled_from([0, 2, 2.0, "2", "2.0", "02", None]),
    "review": st.lists(words("tuyệt-vời", "味道很香", "ｄở-tệ", "รอนานเกิน") | ANY_TEXT).map(" ".join) | MISSING,
    "created": ISO_TIMES | st.none(),
    "paid": ISO_TIMES,
    "labels": st.lists(words("new", "常連", "web", "it's")) | st.none(),
    "device.cores": st.integers(0, 9),
    "device.mobile": st.booleans(),
    "embedding": VECTORS,
}
RAW_VALUES = PLAIN_VALUES | {
    "amount": NUMBERS | NUMERALS,
    "plan": PLAIN_VALUES["plan"] | ANY_TEXT,
    "created": ISO_TIMES | st.builds(dt.datetime.strftime, MOMENTS, TIME_STYLES) | MISSING,
    "paid": EPOCHS | EPOCHS.map(str) | st.none(),
    "embedding": VECTORS | VECTORS.map(json.dumps) | MISSING,
}


def rows_of(values):
    rows = st.lists(st.fixed_dictionaries(values), min_size=4, max_size=8)
    return rows.map(lambda rows: [dict(sorted(row.items()), id=f"r{number}") for number, row in enumerate(rows)])


def cells(row):
    """As a program prints them. Python prints a list with single quotes."""
    return [None if value is None else str(value) for value in row.values()]


def write_delimited(path, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter="\t" if path.suffix == ".tsv" else ",").writerows([rows[0], *map(cells, rows)])


def write_workbook(path, rows):
    book = openpyxl.Workbook()
    for row in [list(rows[0]), *map(cells, rows)]:
        book.active.append([cell and f" {cell}" for cell in row])  # the space keeps "=a" from being a formula
    book.save(path)


def write_parquet(path, rows):
    """A column is typed if its values are of one type."""
    columns = {}
    for name in rows[0]:
        values = [row[name] for row in rows]
        is_mixed = len(set(map(type, values)) - {type(None)}) > 1
        columns[name] = cells(dict(enumerate(values))) if is_mixed else values
    pq.write_table(pa.table(columns), path)


WRITERS = {
    "csv": write_delimited,
    "tsv": write_delimited,
    "xlsx": write_workbook,
    "parquet": write_parquet,
    "jsonl": lambda path, rows: path.write_text("".join(f"{json.dumps(row)}\n" for row in rows)),
    "json": lambda path, rows: path.write_text(json.dumps(rows)),
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("rows")


@pytest.fixture(scope="module")
def in_training(mixed, folder):
    """`in_training(path)` ingests a file as a day's features, and gives Keras's scores for the stored rows."""
    project = Project(shutil.copytree(mixed.folder, folder / "project"))
    encoder = Encoder.load(ENCODER.require(project.config, DAYS[0]))
    student = Student.load(DISTILL.require(project.config, DAYS[0]).folder / "model.keras")

    def scores(path, ids):
        project.configure(data={"features": str(path)})
        votes = "".join(f"{row_id},{number % 2}\n" for number, row_id in enumerate(ids))
        project.file(DAYS[1], "votes.csv").write_text(f"id,good\n{votes}")
        output = ingest(project.config, DAYS[1])
        rows = Rows.of([Day(DAYS[1], output.folder, output.result)])
        features = encoder.transform(rows.batches([column.name for column in encoder.columns]), len(rows))
        by_id = dict(zip(rows.ids().to_pylist(), student.predict_proba(features)[:, 1], strict=True))
        return [by_id[row_id] for row_id in ids]

    return scores


def over_http(http, rows):
    response = http.post("/predict", json={"rows": rows})
    assert response.status_code == 200, response.text
    return response.json()["scores"]


def as_tensors(http, rows):
    inputs = []
    for tensor in http.get("/v2/models/churn").json()["inputs"]:
        shape = [len(rows), *tensor["shape"][1:]]
        data = [row[tensor["name"]] for row in rows]
        if len(shape) > 1:  # a tensor has no place for a printed vector
            data = [json.loads(str(value)) if str(value).startswith("[") else None for value in data]
        inputs.append(tensor | {"shape": shape, "data": data})
    response = http.post("/v2/models/churn/infer", json={"inputs": inputs})
    assert response.status_code == 200, response.text
    return response.json()["outputs"][0]["data"]


@settings(max_examples=20, phases=[Phase.generate])  # shrinking would take minutes
@given(rows=rows_of(RAW_VALUES), ingested=st.sampled_from(list(WRITERS)))
def test_training_every_format_and_http_agree(http, predicted, in_training, folder, rows, ingested):
    expected = pytest.approx(over_http(http, rows), abs=1e-5)
    assert [over_http(http, [row])[0] for row in rows] == expected
    assert as_tensors(http, rows) == expected
    for suffix, write in WRITERS.items():
        write(folder / f"rows.{suffix}", rows)
        assert predicted(folder / f"rows.{suffix}").tolist() == expected, suffix
    assert in_training(folder / f"rows.{ingested}", [row["id"] for row in rows]) == expected


def test_a_warehouses_types_score_as_their_json_does(http, predicted, in_training, folder):
    table, _ = make_table(50, seed=3)
    rows = as_json(table)
    pq.write_table(table, folder / "typed.parquet")
    WRITERS["jsonl"](folder / "typed.jsonl", rows)
    expected = pytest.approx(over_http(http, rows), abs=1e-5)
    for path in (folder / "typed.parquet", folder / "typed.jsonl"):
        assert predicted(path).tolist() == expected
        assert in_training(path, table["id"].to_pylist()) == expected


def test_a_numeral_or_a_boolean_is_the_number_that_it_means(http, predicted, folder):
    (row,) = as_json(make_table(1, seed=4)[0])
    rows = [row | {"price": price} for price in (0.5, "0.5", 1, True, 0, "false")]
    WRITERS["jsonl"](folder / "numerals.jsonl", rows)
    for scores in (over_http(http, rows), predicted(folder / "numerals.jsonl").tolist()):
        assert scores[1::2] == pytest.approx(scores[::2], abs=1e-6)
        assert len(set(scores[::2])) == 3


def test_predict_reads_a_file_by_the_configs_encoding_and_the_models_kinds(mixed, http, predicted, folder):
    rows = as_json(make_table(6, seed=5)[0])
    rows = [row | {"ticked": "1,2", "review": "味道很香"} for row in rows]
    path = folder / "exported.csv"
    with path.open("w", newline="", encoding="gb18030") as file:
        written = [row | {"amount": f"{row['amount']:.2f}".replace(".", ",")} for row in rows]
        written = [row | {"device": json.dumps(row["device"]), "unused": "1.234"} for row in written]
        csv.writer(file, delimiter=";").writerows([written[0], *map(cells, written)])
    config = mixed.config
    config = config.model_copy(update={"data": config.data.model_copy(update={"encoding": "gb18030"})})
    assert predicted(path, config).tolist() == pytest.approx(over_http(http, rows), abs=1e-5)


@pytest.fixture(scope="module")
def documented_score():
    (code,) = re.findall(r"```python\n(.*?)```", COLUMNS_PAGE.read_text(), re.DOTALL)
    assert "import labelmill" not in code
    assert "from labelmill" not in code
    names = {}
    exec(code, names)
    return names["score"]


@settings(max_examples=25)
@given(rows=rows_of(PLAIN_VALUES))
@pytest.mark.filterwarnings("ignore:overflow encountered in cast")
def test_the_documented_cleaning_gives_the_bare_file_the_servers_scores(mixed, http, documented_score, rows):
    scores = documented_score(mixed.repository.folder("1") / "model.onnx", rows)
    assert np.abs(scores - over_http(http, rows)).max() < 1e-5
