import struct

from hypothesis import given, settings
from hypothesis import strategies as st

from labelmill_serving.columns import Column, category
from labelmill_serving.server.strings import MIN_VECTOR_ROWS, read_strings

WORDS = st.sampled_from(["", "", "a", "é", " pro ", "5.0", "\0", "a\0\0\0", "\x01\0\0\0b", "x" * 255, "y" * 256])


@settings(max_examples=200)
@given(st.lists(WORDS, min_size=1, max_size=4), st.randoms(use_true_random=False))
def test_binary_categories_read_as_they_were_written(words, random):
    sent = {name: [random.choice(words) for _ in range(MIN_VECTOR_ROWS)] for name in "ab"}
    blobs = {
        Column(name=name, kind="categorical", input=name): b"".join(
            struct.pack("<I", len(value.encode())) + value.encode() for value in values
        )
        for name, values in sent.items()
    }
    read = read_strings(blobs, MIN_VECTOR_ROWS)
    assert {name: values.tolist() for name, values in read.items()} == {
        n: list(map(category, v)) for n, v in sent.items()
    }
