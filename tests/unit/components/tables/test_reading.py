import numpy as np
import pandas as pd
import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from labelmill import InputError
from labelmill.tables import read_table
from labelmill_serving.columns import as_numbers, as_texts
from saved_files import SAVED
from synthetic import make_rows


def test_a_wrench_split_is_one_table(tmp_path):
    (tmp_path / "train.json").write_text('{\n"007": {"data": {"text": "hi"}, "label": 1, "weak_labels": [-1, 0]}}')
    expected = {"id": "007", "text": "hi", "label": "1", "rule_0": "-1", "rule_1": "0"}
    assert read_table([str(tmp_path / "train.json")]).to_pylist() == [expected]


WORDS = st.text(st.sampled_from(list('ab é€,;|\t"\n')), max_size=12).map(lambda middle: f"x{middle}x")


NUMBERS = st.none() | st.floats(allow_nan=False, allow_infinity=False, width=32)


@given(
    st.lists(st.tuples(WORDS, NUMBERS), min_size=1, max_size=8),
    st.sampled_from([(",", "."), (";", ","), ("\t", "."), ("|", ".")]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    st.sampled_from(["\n", "\r\n"]),
)
def test_any_table_survives_any_dialect(tmp_path_factory, rows, marks, encoding, ending):
    table = pd.DataFrame([*rows, ("x", 0.5)], columns=["note", "amount"]).rename_axis("id")
    path = tmp_path_factory.mktemp("dialect") / "rows.csv"
    path.write_bytes(table.to_csv(sep=marks[0], decimal=marks[1], lineterminator=ending).encode(encoding))
    read = read_table([str(path)], ["id"], encoding="cp1252")  # undeclared, random symbols may be refused
    assert as_texts(read["note"]).to_pylist() == table.note.tolist()
    assert np.array_equal(as_numbers(read["amount"])[0], table.amount, equal_nan=True)


@given(st.sampled_from(list(SAVED)), st.integers(0, 600), st.binary(max_size=6), st.booleans())
def test_a_mangled_file_is_read_or_refused_but_never_crashes(tmp_path_factory, way, place, noise, cut):
    content, path = SAVED[way](make_rows(8)[0]), tmp_path_factory.mktemp("mangled") / "rows.csv"
    path.write_bytes(content[:place] + noise + (b"" if cut else content[place:]))
    try:
        outcome = read_table([str(path)], ["id"])
    except InputError as error:
        outcome = str(error)
    assert isinstance(outcome, pa.Table) or "rows.csv" in outcome


def test_a_list_of_objects_may_be_named_as_json_lines(read):
    assert read('[\n{"id": 1},\n{"id": 2}\n]\n', "rows.jsonl") == {"id": ["1", "2"]}
