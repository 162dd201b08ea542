import subprocess
import sys

import pytest

from labelmill import InputError
from labelmill.tables import read_batches


def lines(rows, delimiter=",", ending="\n"):
    return "".join(delimiter.join(row) + ending for row in rows)


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("delimiter", "first", "second"),
    [
        ("\t", '"Never again she wrote', 'a 27" screen'),
        ("\t", '"Never again she wrote', 'the screen is 27"'),
        ("\t", '"Never again she wrote', "no other quote"),
        ("\t", '"Never" she wrote', '"Twice'),
        ("|", '"Never again she wrote', 'the screen is 27"'),
        (",", '"Never again she wrote', 'a 27" screen'),
    ],
)
def test_stray_quotes_swallow_no_rows(read, logged, delimiter, first, second, ending):
    notes = [f"review {number}" for number in range(90)]
    notes[5] = first
    notes[70] = second
    rows = [(f"k{number}", note, str(number % 2)) for number, note in enumerate(notes)]
    table = read(lines([("id", "note", "rule"), *rows], delimiter, ending))
    assert list(zip(*table.values(), strict=True)) == rows
    assert "quotes" in logged.text


def test_stray_quotes_swallow_no_short_rows(read):
    table = read('id\tnote\trule\n1\t"So\t1\n2\tshort\n3\t5"\t0\n4\tshort\n5\tlast\t1\n')
    assert table["id"] == ["1", "2", "3", "4", "5"]


def test_stray_quotes_swallow_no_rows_whose_ids_have_no_one_form(read):
    assert read('id\tnote\na\t"So\n2\tfine\nc\t5"\n')["id"] == ["a", "2", "c"]


@pytest.mark.parametrize(
    ("content", "note"),
    [
        ('id,note\na,"Hi\nthanks, Jo"\n', "Hi\nthanks, Jo"),
        ('note,id\n"Hi,all\nthanks",1\n', "Hi,all\nthanks"),
        ('id\tnote\tsize\na\t"Hi\nJo"\t1\n', "Hi\nJo"),
    ],
)
def test_a_cell_of_two_lines_stays_whole_though_both_are_equally_wide(read, content, note):
    assert read(content)["note"] == [note]


def test_a_quoted_cell_keeps_lines_that_look_like_rows(read):
    table = read('id,address\n1,"4 Mill Lane\nLeeds, UK"\n2,"9 Quay St\nCork, IE"\n')
    assert table == {"id": ["1", "2"], "address": ["4 Mill Lane\nLeeds, UK", "9 Quay St\nCork, IE"]}


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        (r'"sold as \"mint\", yet worn"', 'sold as "mint", yet worn'),
        (r'"sold as \"mint\" yet worn"', 'sold as "mint" yet worn'),
        (r'"\"mint\""', '"mint"'),
        (r'"27\" in C:\\shop\new"', r'27" in C:\shop\new'),
        (r'"C:\shop\"', "C:\\shop\\"),
        ('"a ""b""\r\nc"', 'a "b"\r\nc'),
        ("'single'", "'single'"),
    ],
)
def test_quotes_are_escaped_by_doubling_or_as_spark_does(read, written, meant):
    plain = "".join(f"{number},plain,1\n" for number in range(30_000))  # more than a sniffer samples
    table = read(f"id,note,rule\n{plain}odd,{written},0\nlast,plain,1\n")
    assert (table["note"][-2:], table["rule"][-2:]) == ([meant, "plain"], ["0", "1"])


@pytest.mark.parametrize("last_ending", ["", "\r\n"])
def test_rows_may_stop_before_the_last_columns(read, logged, last_ending):
    table = read('"id","answer","Approve","Reject"\r\n"h1","yes"\r\n"h2","no"' + last_ending)
    assert table == {"id": ["h1", "h2"], "answer": ["yes", "no"], "Approve": ["", ""], "Reject": ["", ""]}
    assert "2 rows stop before" in logged.text


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("id,a,b\n1,2,3\n4,5", "ends inside a row"),
        ("id,a,b\n1,2,3\n4,5\n", "ends inside a row"),
        ("id,a,b\n1,2", "ends inside a row"),
        ("id,a,b,Approve\n1,2,3\n4,5", "ends inside a row"),
        ("id,a,b\n1,2\n3,4,5\n6,7", "ends inside a row"),
        ('"id","a"\n"1","yes"\n"2","n', "never closed"),
        ('id\ta\tb\n1\t"x"\t2\n3\t"y', "never closed"),
        ('id,"a\n1,2\n3,4\n', "line 1.*never closed"),
        ("id\n1\n2,3\n", "Expected Number of Columns: 1 Found: 2"),
        ("Title\n\nid,a\n1,2\n3,4,5\n", "line 5, at '3,4,5': Expected Number of Columns: 2 Found: 3"),
    ],
)
def test_a_damaged_file_is_refused(read, content, words):
    with pytest.raises(InputError, match=words):
        read(content)


@pytest.mark.parametrize("keys", [["id"], []])
@pytest.mark.parametrize(
    "content",
    ["Orders, May\n\nid|size\n#1|3\n#2|4\n", "sep=;\nid;size\n#1;3\n#2;4\n", "id,size\r\n#1,3\n,,,,\n \n#2,4\r"],
)
def test_titles_blank_rows_and_mixed_line_endings(read, content, keys):
    assert read(content, keys=keys) == {"id": ["#1", "#2"], "size": ["3", "4"]}


@pytest.mark.parametrize(
    "content",
    [
        'id,note\n1,"Hi\r\nJo"\r\n2,x\n',
        'id,note\r\n1,"Hi\r\nJo"\r\n,,,,\r\n2,x\r\n',
        'id,note\n1,"Hi\r\nJo"\n2,"\\"x\\" y"\n',
    ],
    ids=["mixed line endings", "wide blank row", "backslashes"],
)
def test_a_cell_keeps_its_own_line_breaks(read, content):
    assert read(content)["note"][0] == "Hi\r\nJo"


@pytest.mark.parametrize("quote", ["", '"'])
def test_a_cell_may_hold_up_to_a_mebibyte(read, quote):
    for size in (400_000, 1 << 20):
        assert len(read(f"id,note\n1,{quote}{'x' * size}{quote}\n2,y\n")["note"][0]) == size
    with pytest.raises(InputError, match="column 'note', row 1: the cell is over the limit of 1 MiB"):
        read(f"id,note\n1,{quote}{'x' * (size + 1)}{quote}\n2,y\n")


def test_a_long_file_comes_in_batches(tmp_path):
    (tmp_path / "rows.csv").write_text("id\n" + "".join(f"{number}\n" for number in range(70_000)))
    batches = list(read_batches(str(tmp_path / "rows.csv")))
    assert len(batches) > 1
    assert [int(each) for batch in batches for each in batch["id"].to_pylist()] == list(range(70_000))


def test_a_row_of_totals_is_named(read, logged):
    assert read("id,size\na,1\nb,2\nTotal:,3\n")["id"] == ["a", "b", "Total:"]
    assert "'Total:'" in logged.text


def test_nul_bytes_are_named(read):
    with pytest.raises(InputError, match="NUL bytes"):
        read("id,size\na,1\n".encode("utf-16-le"))


@pytest.mark.parametrize(
    ("content", "columns"),
    [
        ("key;size;note\na;1;red, green, blue, black\nb;2;red, green, blue, white\n", ["key", "size", "note"]),
        ('key;note\na;"Hi\nthanks, Jo"\n', ["key", "note"]),
        ("key;size, cm;age\na;1,5;3\nb;2;4\n", ["key", "size, cm", "age"]),
        ("Orders, May\nkey;size, cm;age\na;1;3\nb;2;4\n", ["key", "size, cm", "age"]),
    ],
)
def test_commas_in_cells_do_not_hide_the_delimiter(read, content, columns):
    assert list(read(content, keys=[])) == columns


@pytest.mark.parametrize("odd", ["see a;b;c;d;e", "one, two, three", "left | right"])
def test_a_file_of_one_column_keeps_its_header_and_its_delimiters(read, odd):
    notes = ["first", "second", odd, *(f"note {number}" for number in range(9))]
    assert read("\n".join(["text", ",,,", *notes]), keys=[]) == {"text": notes}


def test_a_file_of_one_column_keeps_its_quoted_line_breaks(read):
    assert read('text\nso good\n"Hi all\nthanks a lot"\n', keys=[]) == {"text": ["so good", "Hi all\nthanks a lot"]}


def test_a_line_within_a_cell_is_not_taken_for_the_header(read):
    table = read('note,size\n"Dear all,\nred, green, blue, black, white",1\nthanks,2\n', keys=[])
    assert table == {"note": ["Dear all,\nred, green, blue, black, white", "thanks"], "size": ["1", "2"]}


@pytest.mark.parametrize("title", ['"Orders\nfor May";;', '"Best of May'])
def test_a_title_with_quotes_hides_no_header(read, title):
    table = read(f'{title}\nkey;size;note\na;1;"Hi\nJo"\nb;2;x\n', keys=[])
    assert table == {"key": ["a", "b"], "size": ["1", "2"], "note": ["Hi\nJo", "x"]}


def test_a_late_text_with_a_delimiter_does_not_make_the_texts_above_it_a_title(read):
    notes = ["first", "second", "third", "left | right", "last"]
    assert read("\n".join(["text", *notes]), keys=[]) == {"text": notes}


def test_a_row_with_commas_between_escaped_quotes_is_not_taken_for_the_header(read):
    table = read("note,size\nfirst,1\n" + r'"said \"a\", b, c, d",2' + "\nx,3\ny,4\nz,5\n", keys=[])
    assert table["note"] == ["first", 'said "a", b, c, d', "x", "y", "z"]


def test_an_id_beside_only_row_numbers_is_split_from_them(read):
    assert read("\tid\n0\ta\n1\tb\n") == {"id": ["a", "b"]}


def test_cells_of_many_lines_do_not_hide_that_a_file_is_cut_off(read):
    with pytest.raises(InputError, match="ends inside a row"):
        read('note\tsize\tid\n"Hi\nJo"\t1\t7\nthanks\t2\t8\n"Dear\nall"\n')


def test_small_shards_share_a_database(read, monkeypatch):
    read("id,size\na,1\n")
    monkeypatch.delattr("duckdb.connect")
    assert read("id,size\nb,2\n") == {"id": ["b"], "size": ["2"]}


def test_a_process_that_has_read_a_file_can_fork(tmp_path):
    """Airflow forks its tasks. A child crashes as it exits if the shared database had threads."""
    (tmp_path / "rows.csv").write_text("id,size\na,1\n")
    program = """
import os
from labelmill.tables import read_table
read_table(["rows.csv"])
if child := os.fork():
    print("child:", os.waitpid(child, 0)[1])
else:
    assert len(read_table(["rows.csv"])) == 1
"""
    result = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True, timeout=60)
    assert result.stdout == "child: 0\n"
