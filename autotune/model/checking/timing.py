"""Times the model without and with a table."""

from __future__ import annotations

import itertools
import math
import statistics
from collections.abc import Callable

from autotune.store.whole_model import ModelTime


def is_slower(time: ModelTime) -> bool:
    """Whether the table loses time beyond doubt."""
    return time.saving_high_us < 0


def time_in_pairs(device_us: Callable[[bool], float], pairs: int) -> ModelTime | None:
    """`device_us(tuned)` runs the model once. The order alternates, so that drift favours neither side."""
    from scipy.special import stdtrit

    before: list[float] = []
    after: list[float] = []
    for tuned in itertools.islice(itertools.cycle((False, True, True, False)), 2 * pairs):
        (after if tuned else before).append(device_us(tuned))
    if not all(before):
        return None
    savings = [without - with_table for without, with_table in zip(before, after, strict=True)]
    saving = statistics.mean(savings)
    reach = float(stdtrit(pairs - 1, 0.975)) * statistics.stdev(savings) / math.sqrt(pairs)
    return ModelTime(
        statistics.mean(before), statistics.mean(after), saving, saving - reach, saving + reach, pairs
    )
