"""One worker's blocks. They stay on the device if they fit there, and are otherwise read again for each round."""

import itertools
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np
from keras import tree

from labelmill_models.dataset import Dataset
from labelmill_models.inputs import Features
from labelmill_models.nn.backend import has_gpu, to_device
from labelmill_models.nn.lesson import Block, Lesson, Notes
from labelmill_models.nn.losses import Tensor
from labelmill_models.nn.snapshot import restored
from labelmill_models.nn.workers import Workers

CPU_BYTES = 512 << 20
GPU_BYTES = 6 << 30
GPU_READERS = 8  # threads. A GPU trains on a block sooner than one core can prepare the next.


class Loaded(NamedTuple):
    """A block that is ready to be trained on."""

    block: Block
    inputs: dict[str, Tensor]
    notes: Notes


class Shard:
    def __init__(self, data: Dataset, lesson: Lesson, towers: int, workers: Workers) -> None:
        self._data = data
        self._lesson = lesson
        self.split = data.split(towers, workers.count)
        self.numbers = list(range(workers.place, self.split.blocks, workers.count))
        needed = len(self.numbers) * self.split.largest * data.row_bytes(towers)
        self._stays_on_device = needed <= (GPU_BYTES if has_gpu() else CPU_BYTES)
        self._on_device: dict[int, tuple[Block, dict[str, Tensor]]] = {}
        self._notes: dict[int, Notes] = {}  # on the device, or wherever the dataset keeps them
        self._saved: Mapping[str, np.ndarray] | None = None

    def resume(self, saved: Mapping[str, np.ndarray]) -> None:
        """Each block will take what it carries from this checkpoint, when it is first read."""
        self._saved = saved

    def load(self, numbers: Sequence[int]) -> Iterator[Loaded]:
        """These blocks in turn. Later ones are read while the caller compiles, or trains on one."""
        readers = GPU_READERS if has_gpu() else 1
        at_once = len(numbers) if self._stays_on_device else readers
        waiting = iter(numbers)
        with ThreadPoolExecutor(readers) as pool:
            ahead = deque(pool.submit(self._load, number) for number in itertools.islice(waiting, at_once))
            while ahead:
                loaded = ahead.popleft().result()
                ahead.extend(pool.submit(self._load, number) for number in itertools.islice(waiting, 1))
                yield loaded

    def carry(self, number: int, carried: Any) -> None:
        self._notes[number] = self._notes[number]._replace(carried=self._put_away(number, carried))

    def carried(self) -> Iterator[tuple[np.ndarray, Any]]:
        """Each block's rows, without those that repeat, and what it carries, on the host."""
        for number in self.numbers:
            if number not in self._notes:  # the fit was resumed after its last round
                self._load(number)
            yield self.split.rows_of(number), tree.map_structure(np.asarray, self._notes[number].carried)

    def for_checkpoint(self) -> dict[str, Any]:
        """What the blocks carry. Values that the dataset keeps on disk are read only as they are written."""
        named = {}
        for number in self.numbers:
            for field, values in self._notes[number].carried._asdict().items():
                named[self._name(field, number)] = np.asarray(values) if self._stays_on_device else values
        return named

    def _load(self, number: int) -> Loaded:
        if number in self._on_device:
            return Loaded(*self._on_device[number], self._notes[number])
        rows = np.resize(self.split.rows_of(number), self.split.largest)
        read = self._data.read(rows)
        block = Block(number, rows, read.labels)
        if number not in self._notes:
            self._notes[number] = Notes(*(self._put_away(number, part) for part in self._prepare(block, read.features)))
        inputs = tree.map_structure(to_device, read.features.tensors(self._data.longest_bag))
        if self._stays_on_device:
            self._on_device[number] = (block, inputs)
            return Loaded(block, inputs, self._notes[number])
        return Loaded(block, inputs, tree.map_structure(lambda kept: to_device(np.asarray(kept)), self._notes[number]))

    def _prepare(self, block: Block, features: Features) -> Notes:
        notes = self._lesson.prepare(block, features)
        if self._saved is None:
            return notes
        fields = notes.carried._asdict().items()
        saved = {field: restored(self._name(field, block.number), like, self._saved) for field, like in fields}
        return notes._replace(carried=notes.carried._replace(**saved))

    def _put_away(self, number: int, arrays: Any) -> Any:
        if self._stays_on_device:
            return tree.map_structure(to_device, arrays)
        kind = type(arrays)
        fields = arrays._asdict().items()
        return kind(*(self._data.keep(f"{kind.__name__}.{field}.{number}", np.asarray(each)) for field, each in fields))

    def _name(self, field: str, number: int) -> str:
        return field if self.split.blocks == 1 else f"{field}_of_block_{number}"
