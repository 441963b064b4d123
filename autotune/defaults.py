"""The defaults of the options, and the times and sizes that they are given in."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from autotune.errors import UsageError

DEFAULT_DB = "results.db"
DEFAULT_TABLE = "tuned_configs.py"
DEFAULT_MIN_PCC = 0.999
DEFAULT_PAIRS = 5  # of timed runs of a model, without and with a table
DEFAULT_TOLERANCE = 0.1  # the share by which `verify` lets an entry be slower than it was
DEFAULT_COMPILE_TIMEOUT = "5m"
DEFAULT_CACHE_LIMIT = "10GB"
DEFAULT_MIN_FREE_DISK = "1GB"
MODEL_GATES = ("exact", "accurate", "command")
TTNN_DEVICES = ("card", "sim")  # those on which ttnn itself runs, and so a whole model can


class Quantity(NamedTuple):
    """A sum of numbers with units.

    >>> TIME.read("1h30m"), SIZE.read("2 KB")
    (5400.0, 2048)
    """

    name: str
    units: Mapping[str, float]
    example: str
    is_whole: bool = False

    def read(self, typed: str) -> float:
        text = typed.lower().replace(" ", "")
        parts = re.findall(r"(\d+(?:\.\d*)?|\.\d+)([a-z]*)", text[:100])
        understood = "".join(number + unit for number, unit in parts if unit in self.units)
        ambiguous = len(parts) > 1 and not parts[-1][1]  # 1h30 could be minutes or seconds
        if not parts or understood != text or ambiguous:
            raise UsageError(f"{typed!r} is not a {self.name} like {self.example}.")
        total = sum(float(number) * self.units[unit] for number, unit in parts)
        return round(total) if self.is_whole else total


TIME = Quantity("time", {"": 1, "s": 1, "m": 60, "h": 3600}, "8h, 1h30m or 90s")
BYTES = {"": 1, "kb": 2**10, "mb": 2**20, "gb": 2**30, "tb": 2**40}
SIZE = Quantity("size", BYTES, "200KB or 10GB", is_whole=True)
