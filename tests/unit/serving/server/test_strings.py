import struct

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from labelmill_serving.columns import Column, category
from labelmill_serving.server import strings
from labelmill_serving.server.strings import MIN_VECTOR_ROWS, read_strings

WORDS = st.sampled_from(["", "", "a", "é", " pro ", "5.0", "\0", "a\0\0\0", "\x01\0\0\0b", "x" * 255, "y" * 256])


def as_blobs(sent):
    blobs = {}
    for name, values in sent.items():
        elements = [struct.pack("<I", len(value.encode())) + value.encode() for value in values]
        blobs[Column(name=name, kind="categorical", input=name)] = b"".join(elements)
    return blobs


def cleaned(sent):
    return {name: [category(value) for value in values] for name, values in sent.items()}


@settings(max_examples=200)
@given(st.lists(WORDS, min_size=1, max_size=4), st.randoms(use_true_random=False))
def test_binary_categories_read_as_they_were_written(words, random):
    sent = {name: [random.choice(words) for _ in range(MIN_VECTOR_ROWS)] for name in "ab"}
    read = read_strings(as_blobs(sent), MIN_VECTOR_ROWS)
    assert {name: values.tolist() for name, values in read.items()} == cleaned(sent)


@pytest.mark.parametrize("words", [["a"], ["", "é", " pro "], ["", ""], ["5.0", "x" * 255]], ids=repr)
def test_ordinary_categories_are_read_with_no_loop_over_their_elements(words, monkeypatch):
    def loop(*arguments):
        pytest.fail("the elements were read one by one")

    monkeypatch.setattr(strings, "_one_by_one", loop)
    sent = {"a": words * MIN_VECTOR_ROWS, "b": words[::-1] * MIN_VECTOR_ROWS}
    read = read_strings(as_blobs(sent), len(sent["a"]))
    assert {name: values.tolist() for name, values in read.items()} == cleaned(sent)
