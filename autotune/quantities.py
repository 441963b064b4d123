"""Times and sizes as people type them."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass

from autotune.errors import UsageError


@dataclass(frozen=True)
class Quantity:
    """A sum of numbers with units.

    >>> TIME.read("1h30m"), SIZE.read("2 KB")
    (5400.0, 2048)
    """

    name: str
    units: Mapping[str, float]
    example: str

    def read(self, typed: str) -> float:
        text = typed.lower().replace(" ", "")
        parts = re.findall(r"(\d+(?:\.\d*)?|\.\d+)([a-z]*)", text[:100])
        whole = bool(parts) and "".join(map("".join, parts)) == text
        bare = len(parts) > 1 and not parts[-1][1]  # 1h30 could be minutes or seconds
        if not whole or bare or any(unit not in self.units for _, unit in parts):
            raise UsageError(f"{typed!r} is not a {self.name} like {self.example}.")
        total = sum(float(number) * self.units[unit] for number, unit in parts)
        return round(total) if self.name == "size" else total


_SECONDS = {
    1: ("", "s", "sec", "secs", "second", "seconds"),
    60: ("m", "min", "mins", "minute", "minutes"),
    3600: ("h", "hr", "hrs", "hour", "hours"),
    86400: ("d", "day", "days"),
}
_BYTES = {1024**power: (prefix, f"{prefix}b", f"{prefix}ib") for power, prefix in enumerate(("", *"kmgt"))}
TIME = Quantity("time", {unit: n for n, units in _SECONDS.items() for unit in units}, "8h, 1h30m or 90s")
SIZE = Quantity("size", {unit: n for n, units in _BYTES.items() for unit in units}, "200KB or 10GB")
