"""Comparing what two runs of a model read back."""

import tracemalloc

import numpy as np
import pytest

from autotune.model.checking.outputs import ModelGate, TensorRead, compare

RAMP = np.linspace(1, 2, 8, dtype=np.float32)
MASKED = np.append(RAMP, [np.nan, -np.inf])


@pytest.mark.parametrize(
    ("before", "after", "exact", "accurate"),
    [
        ([MASKED], [MASKED], True, True),
        ([MASKED], [MASKED * 1.001], False, True),
        ([MASKED], [np.append(RAMP, [np.nan, np.inf])], False, False),
        ([RAMP], [np.where(RAMP > 1.9, np.nan, RAMP)], False, False),
        ([np.zeros(2)], [-np.zeros(2)], False, True),
        ([np.float32(3)], [np.float32(3.001)], False, True),
        ([np.float32(3)], [np.float32(4)], False, False),
        ([np.arange(1000)], [np.arange(1000).clip(1)], False, False),
        ([RAMP, RAMP], [RAMP], False, False),
        ([RAMP], [RAMP[None]], False, False),
        ([RAMP, -RAMP], [-RAMP, RAMP], False, False),
    ],
)
def test_what_each_gate_lets_through(tmp_path, before, after, exact, accurate):
    def reads(side, tensors):
        for index, values in enumerate(tensors):
            np.save(tmp_path / f"{side}{index}.npy", values)
            yield TensorRead("model.py:1", "one", tmp_path / f"{side}{index}.npy")

    found = compare(list(reads("before", before)), list(reads("after", after)))
    assert [not gate.breach(found) for gate in (ModelGate(), ModelGate(0.999))] == [exact, accurate]


def test_reads_of_several_threads_are_paired_in_memory_that_grows_as_they_do(tmp_path):
    def reads(gain, order):
        for index in order:
            np.save(file := tmp_path / f"{gain}-{index}.npy", np.sin(RAMP * index) * gain)
            yield TensorRead("model.py:1", f"thread {index % 2}", file)

    before, after = list(reads(1, range(600))), list(reads(1.001, reversed(range(600))))
    tracemalloc.start()
    found = compare(before, after)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert found.outputs == 600 and not ModelGate(0.999).breach(found)
    assert peak < 600 * 600 * 8 / 2
