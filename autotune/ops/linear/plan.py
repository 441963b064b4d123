"""A config joined to its problem: which cores work, and where the matmul reads and writes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from autotune.hardware import TILE, ceil_div
from autotune.ops.fields import FieldValues
from autotune.ops.linear.calls import MULTICASTS
from autotune.ops.linear.problem import Linear, linear_of
from autotune.space.memory import L1, Memory, first_cores
from autotune.space.params import Config, Rule, Value, largest_divisor
from autotune.space.rules import asking_for

# The parameters, apart from the order of the sum, that decide how values are rounded.
ROUNDING = ("math_fidelity", "fp32_dest_acc_en", "packer_l1_acc", "fuse_activation", "weight_dtype")
SHARES = ("grid_x", "grid_y", "per_core_M", "per_core_N")
MINIMAL_BLOCKS = ("M_block_size", "K_block_size", "N_block_size")
_BLOCKED = (*ROUNDING, *SHARES, "in0_block_w", "out_subblock_h", "out_subblock_w")
_MULTICAST = (*_BLOCKED, "out_block_h", "out_block_w", "fuse_batch", "shard_in")
PARAMETERS = {
    "mcast2d": (*_MULTICAST, "transpose_mcast"),
    "mcast1d_in0": _MULTICAST,
    "mcast1d_in1": _MULTICAST,
    "dram_sharded": (*ROUNDING, "in0_cores", "in0_block_w", "per_core_N"),
    "reuse": (*_BLOCKED, "shard_in"),
    "minimal": (*ROUNDING, "grid_x", "grid_y", *MINIMAL_BLOCKS, "subblock_h", "subblock_w"),
    "default": (*ROUNDING, "reshard"),
}
# The parameters that decide which cores work, and with them where the tensors lie.
SPLIT = ("fuse_batch", "transpose_mcast", *SHARES, "shard_in", "in0_cores", "reshard")
# What holds for a variant that has no such parameter.
_IMPLIED = {
    variant: {
        name: value
        for name, value in {"transpose_mcast": False, "fuse_batch": True, "shard_in": False}.items()
        if name not in names
    }
    for variant, names in PARAMETERS.items()
}


class Plan:
    """While configs are listed a plan holds only the parameters that its rule names."""

    grid_x: int
    grid_y: int
    per_core_M: int
    per_core_N: int
    in0_block_w: int
    out_block_h: int
    out_block_w: int
    out_subblock_h: int
    out_subblock_w: int
    transpose_mcast: bool
    fuse_batch: bool
    shard_in: bool
    in0_cores: int
    M_block_size: int
    K_block_size: int
    N_block_size: int
    subblock_h: int
    subblock_w: int
    reshard: bool
    math_fidelity: str
    fp32_dest_acc_en: bool
    packer_l1_acc: bool
    fuse_activation: bool
    weight_dtype: str

    def __init__(self, variant: str, op: Linear, params: FieldValues) -> None:
        self.__dict__ = {"weight_dtype": op.weight_dtype, **params, **_IMPLIED[variant]}
        self.variant = variant
        self.op = op

    @property
    def rows(self) -> int:
        """The tile rows that one pass over the cores covers."""
        return self.op.rows(self.fuse_batch)

    @property
    def passes(self) -> int:
        return 1 if self.fuse_batch else self.op.out_batch

    @property
    def split(self) -> tuple[int, int]:
        """How many cores share the rows, and how many the columns."""
        return ceil_div(self.rows, self.per_core_M), ceil_div(self.op.nt, self.per_core_N)

    @property
    def minimal_split(self) -> tuple[int, int]:
        """The same for minimal_matmul, which uses the whole grid and turns it for a tall result."""
        return (self.grid_x, self.grid_y) if self.rows > self.op.nt else (self.grid_y, self.grid_x)

    @property
    def steps(self) -> int:
        """The blocks along K."""
        if self.variant == "minimal":
            return ceil_div(self.op.kt, self.K_block_size)
        return self.op.kt // self.in0_block_w

    @property
    def calls(self) -> str:
        """The ttnn op."""
        return {"default": self.op.op, "minimal": "minimal_matmul"}.get(self.variant, "linear")

    @property
    def separate_activation(self) -> bool:
        return self.op.activation != "none" and not self.fuse_activation

    @property
    def source(self) -> Memory:
        """Where the matmul reads its first operand."""
        given = self.op.source
        if self._takes_any_layout:
            return given
        if self.variant == "dram_sharded":
            if given.kind == "width" and given.cores == self.in0_cores:
                return given
            return self._along_rows("width", self.in0_cores, 1, self.op.kt // self.in0_cores)
        if not self.shard_in:
            return L1 if given.sharded else given
        if given.sharded:
            return given
        down, across = self.split
        if self.variant == "mcast1d_in1":
            return self._along_rows("height", down, self.per_core_M, self.op.kt)
        senders = largest_divisor(self.steps, across)
        if self.variant == "mcast1d_in0":
            return self._along_rows("width", senders, self.per_core_M, self.op.kt // senders)
        return self._block(down, senders, self.op.kt // senders)

    @property
    def target(self) -> Memory:
        """Where the matmul writes. ttnn shards a result as the cores split it, whatever is asked for."""
        wanted = self.op.target
        if self.variant == "dram_sharded":
            return self._along_rows("width", ceil_div(self.op.nt, self.per_core_N), 1, self.per_core_N)
        if not wanted.sharded or self._takes_any_layout:
            return wanted
        if self.variant == "default" or self.passes > 1:
            return L1
        down, across = self.split
        if self.variant == "reuse":
            beside_input = replace(self.op.source, shard=(self.per_core_M * TILE, self.op.nt * TILE))
            return wanted if self.shard_in and wanted == beside_input else L1
        if self.variant == "mcast2d":
            own = self._block(down, across, self.per_core_N)
        elif self.variant == "mcast1d_in0" and self.per_core_M != self.rows:
            return L1
        else:
            kind = MULTICASTS[self.variant]
            own = self._along_rows(kind, down * across, self.per_core_M, self.per_core_N, self.grid_x)
        return wanted if own == wanted and (own.rectangle or self.grid_x == self.op.hw.grid_x) else L1

    @property
    def _takes_any_layout(self) -> bool:
        return self.variant == "minimal" or (self.variant == "default" and not self.reshard)

    def _block(self, down: int, across: int, width: int) -> Memory:
        rectangle = (down, across) if self.transpose_mcast else (across, down)
        return Memory(
            "block", rectangle, down * across, (self.per_core_M * TILE, width * TILE), self.transpose_mcast
        )

    def _along_rows(self, kind: str, cores: int, height: int, width: int, grid_x: int = 0) -> Memory:
        rectangle = first_cores(cores, grid_x or self.op.hw.grid_x)
        return Memory(kind, rectangle, cores, (height * TILE, width * TILE))


def plan_of(variant: str, config: Config) -> Plan:
    """The plan of a whole config. Its `weight_dtype` is the parameter where there is one."""
    values = vars(config)
    return Plan(variant, linear_of(values.get("problem", values)), values)


def rule(variant: str, function: Callable[[Plan], object], reads: Sequence[str] | str = ()) -> Rule:
    """A function of a plan as a rule, for one whose parameters differ from variant to variant.

    It asks for those of `reads` that the variant has, so it runs once for many configs.
    """
    wanted = reads.split() if isinstance(reads, str) else reads
    names = [name for name in dict.fromkeys(wanted) if name in PARAMETERS[variant]]

    def ask(p: Config, *values: Value) -> object:
        return function(Plan(variant, linear_of(p), dict(zip(names, values, strict=True))))

    return asking_for(["p", *names], ask, getattr(function, "func", function).__name__)
