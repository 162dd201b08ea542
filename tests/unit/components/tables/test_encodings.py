import json

import pytest

from labelmill import InputError

COLOURS = {
    "cp1251": ["красный", "зелёный"],
    "gbk": ["红色", "绿色"],
    "shift_jis": ["赤色", "みどり。"],
    "cp874": ["สีแดง", "สีเขียว"],
    "cp1256": ["أحمر", "أخضر"],
    "cp949": ["빨간색", "초록색"],
}


def saved(words, encoding):
    return "".join(f"{key},{word}\n" for key, word in [("id", "colour"), *enumerate(words)]).encode(encoding)


@pytest.mark.parametrize("encoding", COLOURS)
def test_a_legacy_encoding_is_refused_until_it_is_declared(read, encoding):
    words = COLOURS[encoding] * 60
    with pytest.raises(InputError, match=r"rows\.csv.*data\.encoding"):
        read(saved(words, encoding))
    assert read(saved(words, encoding), encoding=encoding)["colour"] == words


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("words", [["€5", "x", "€5"], ["دبي", "x", "x"], ["\u200b"], ["½", "±5µm²"], ["😀", "é"]])
def test_unicode_is_never_taken_for_windows_1252(read, logged, words, encoding):
    assert read(saved(words, encoding))["colour"] == words
    assert not logged.text


def test_windows_1252_is_read_with_a_warning_unless_it_is_declared(read, logged):
    words = ["plain"] * 5000 + ["crème brûlée"]
    assert read(saved(words, "cp1252"), encoding="cp1252")["colour"] == words
    assert not logged.text
    assert read(saved(words, "cp1252"))["colour"] == words
    assert "data.encoding" in logged.text


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-8-sig", "iso8859-1", "mac-roman"])
def test_any_encoding_may_be_declared(read, encoding):
    assert read(saved(["£3", "É"], encoding), encoding=encoding) == {"id": ["0", "1"], "colour": ["£3", "É"]}


def test_a_file_that_is_not_in_its_declared_encoding_is_refused(read):
    with pytest.raises(InputError, match="is not utf-8 text"):
        read(saved(["é"], "cp1252"), encoding="utf-8")


@pytest.mark.parametrize("half", [chr(0xD83C), chr(0xDF89)], ids=["first", "second"])
@pytest.mark.parametrize("name", ["posts.jsonl", "posts.json"])
def test_half_an_emoji_is_replaced_and_its_line_named(read, logged, half, name):
    posts = ["party 🎉", r"the code \ud83c", f"cut {half}"]
    content = "".join(json.dumps({"id": key, "post": post}) + "\n" for key, post in enumerate(posts))
    assert read(content, name)["post"] == [*posts[:2], "cut \ufffd"]
    assert "line 3" in logged.text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "gbk"])
def test_a_file_longer_than_the_sample_is_read_wherever_that_ends(read, encoding):
    words = ["😊上" * 150 if encoding.startswith("utf") else "上海" * 250] * 5000
    assert read(saved(words, encoding), encoding="gbk")["colour"] == words
