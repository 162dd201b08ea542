"""new_kind.py ARGUMENT... is the command line, with one more kind of column than labelmill has."""

import numpy as np
import pyarrow.compute as pc

from labelmill_serving.columns import KINDS, as_texts
from labelmill_serving.columns.graph import Block
from labelmill_serving.columns.kind import StringKind


class Email(StringKind):
    """One dense value: whether the address is at a known throwaway domain."""

    name = "email"
    plural = "addresses"
    json_types = frozenset({str})
    json_expected = "an address"

    def recognises(self, sample):
        return pc.all(pc.match_substring(sample.present, "@")).as_py()

    def spell(self, values):
        return pc.replace_substring_regex(as_texts(values), ".*@", "")

    def clean_json(self, values):
        return [value.rpartition("@")[2] for value in values]

    def encode(self, columns, encoding):
        graph = encoding.graph
        flags = [graph.lookup(graph.input(name, self.dtype), {"throwaway.example": 1}) for name in columns]
        encoding.dense.append(Block(graph.cast(graph.side_by_side(flags), np.float32), len(flags)))


if __name__ == "__main__":
    KINDS[Email.name] = Email()
    from labelmill.cli import main

    main()
