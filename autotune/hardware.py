"""Published and measured figures of the chips."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from autotune.errors import UsageError, unknown

TILE = 32
TILE_BYTES = {"bfloat16": 2048, "float32": 4096, "bfloat8_b": 1088, "bfloat4_b": 576}
CYCLES_PER_TILE_PRODUCT = {"LoFi": 16, "HiFi2": 32, "HiFi3": 48, "HiFi4": 64}
FIDELITIES = tuple(CYCLES_PER_TILE_PRODUCT)


@dataclass(frozen=True)
class Hardware:
    """A chip as a study sees it. `l1_bytes` is what one core can allocate, less any reserve."""

    arch: str
    grid_x: int
    grid_y: int
    l1_bytes: int
    clock_mhz: float
    dram_bytes_per_us: float  # as measured for reads, which is below the peak
    dram_banks: int
    noc_bytes_per_cycle: int
    op_gap_us: float

    @property
    def grid(self) -> str:
        return f"{self.grid_x}x{self.grid_y}"

    @property
    def cores(self) -> int:
        return self.grid_x * self.grid_y

    def has_grid(self, x: int, y: int) -> bool:
        return x <= self.grid_x and y <= self.grid_y

    def op_us(self, cycles: float, dram_bytes: float) -> float:
        """The time of a traced op whose busiest core takes so many cycles while so much crosses DRAM."""
        return self.op_gap_us + max(cycles / self.clock_mhz, dram_bytes / self.dram_bytes_per_us)


CHIPS = {
    "blackhole": Hardware("blackhole", 12, 10, 1_461_376, 1350, 393e3, 8, 64, 2.1),
    "wormhole_b0": Hardware("wormhole_b0", 8, 8, 1_393_472, 1000, 267e3, 12, 32, 2.6),
}
# Cores that each stream whole shards from a bank of their own come close to it.
PEAK_DRAM_BYTES_PER_US = {"blackhole": 512e3, "wormhole_b0": 288e3}
MAX_GRID_SIDE = 32


def parse_grid(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"\s*(\d{1,4})\s*x\s*(\d{1,4})\s*", text, re.IGNORECASE)
    if not match or not all(1 <= int(side) <= MAX_GRID_SIDE for side in match.groups()):
        raise UsageError(f"{text!r} is no core grid like 12x10: columns x rows, each 1 to {MAX_GRID_SIDE}.")
    return int(match[1]), int(match[2])


def hardware(
    arch: str | None = None, grid: str | None = None, reserve_l1: int = 0, l1_bytes: int | None = None
) -> Hardware:
    """The named chip (Blackhole by default), optionally with another grid or L1, and some L1 held back."""
    name = (arch or "blackhole").strip().lower()
    if not (chip := CHIPS.get("wormhole_b0" if name == "wormhole" else name)):
        raise unknown("arch", arch, CHIPS)
    l1_bytes = l1_bytes or chip.l1_bytes
    if not 0 <= reserve_l1 < l1_bytes:
        raise UsageError(f"Cannot reserve {reserve_l1:,} bytes of L1: a core has {l1_bytes:,}.")
    x, y = parse_grid(grid) if grid else (chip.grid_x, chip.grid_y)
    return replace(chip, grid_x=x, grid_y=y, l1_bytes=l1_bytes - reserve_l1)


def ceil_div(a: int, b: int) -> int:
    return -(-a // b)


def has_padding(shape: Sequence[int]) -> bool:
    """Whether the tiles of a tensor reach beyond its shape."""
    return any(side % TILE for side in (1, 1, *shape)[-2:])


def tiles(elements: int) -> int:
    """How many tiles cover a dimension."""
    return ceil_div(elements, TILE)
