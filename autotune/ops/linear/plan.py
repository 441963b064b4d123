"""A config joined to its problem: which cores work, and where the matmul reads and writes."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

from autotune.hardware import TILE, ceil_div
from autotune.ops.fields import FieldValues
from autotune.ops.linear.problem import Linear, linear_of
from autotune.space.memory import L1, Memory, first_cores
from autotune.space.params import Config, Rule, Value, largest_divisor
from autotune.space.rules import asking_for

# The only sharding that each multicast reads and writes.
MULTICASTS = {"mcast2d": "block", "mcast1d_in0": "width", "mcast1d_in1": "height"}
MULTICAST_FOR = {sharding: variant for variant, sharding in MULTICASTS.items()}
MINIMAL_BLOCKS = ("M_block_size", "K_block_size", "N_block_size")
_SHARES = ("grid_x", "grid_y", "per_core_M", "per_core_N", "shard_in")
_SUMS = ("fp32_dest_acc_en", "packer_l1_acc", "fuse_activation", "weight_dtype")
_BLOCKED = ("in0_block_w", *_SUMS, "out_subblock_w", "out_subblock_h", "math_fidelity")
_MULTICAST = (*_SHARES, "out_block_w", "out_block_h", *_BLOCKED)
PARAMETERS = {  # in the order in which they are chosen
    "mcast2d": ("fuse_batch", "transpose_mcast", *_MULTICAST),
    "mcast1d_in0": ("fuse_batch", *_MULTICAST),
    "mcast1d_in1": ("fuse_batch", *_MULTICAST),
    "dram_sharded": ("in0_cores", "per_core_N", "in0_block_w", *_SUMS, "math_fidelity"),
    "reuse": (*_SHARES, *_BLOCKED),
    "minimal": ("grid_x", "grid_y", *MINIMAL_BLOCKS, *_SUMS, "subblock_w", "subblock_h", "math_fidelity"),
    "default": ("reshard", *_SUMS, "math_fidelity"),
}
# The parameters, apart from the order of the sum, that decide how values are rounded.
ROUNDING = ("math_fidelity", *_SUMS)
# The parameters that decide which cores work, and with them where the tensors lie.
SPLIT = ("fuse_batch", "transpose_mcast", *_SHARES, "in0_cores", "reshard")
_FLAGS = {"transpose_mcast": False, "fuse_batch": True, "shard_in": False}
_IMPLIED = {  # what holds for a variant that has no such parameter
    variant: {name: _FLAGS[name] for name in _FLAGS.keys() - names} for variant, names in PARAMETERS.items()
}
NARROW = 8  # a result whose sides differ by more than this ratio is split along the longer alone
Choice = tuple[str, int, bool]  # ttnn's own: the variant, `in0_block_w` and `fuse_batch`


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
        self.variant, self.op = variant, op

    @property
    def rows(self) -> int:
        """The tile rows that one pass over the cores covers."""
        return self.op.mt * (self.op.batch if self.fuse_batch else 1)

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
        if self.variant == "reuse":
            beside_input = replace(self.op.source, shard=(self.per_core_M * TILE, self.op.nt * TILE))
            return wanted if self.shard_in and wanted == beside_input else L1
        if self.variant == "mcast1d_in0" and self.per_core_M != self.rows:
            return L1
        own = self.own_shards
        return wanted if own == wanted and (own.rectangle or self.grid_x == self.op.hw.grid_x) else L1

    @property
    def own_shards(self) -> Memory:
        """The result as the cores of a multicast hold it."""
        down, across = self.split
        if self.variant == "mcast2d":
            return self._block(down, across, self.per_core_N)
        kind = MULTICASTS[self.variant]
        return self._along_rows(kind, down * across, self.per_core_M, self.per_core_N, self.grid_x)

    def with_out_block(self, height: int, width: int) -> Plan:
        """Its sub-block is the widest that suits any accumulation."""
        across = largest_divisor(width, 4)
        block = {"out_block_h": height, "out_block_w": width}
        subblock = {"out_subblock_h": largest_divisor(height, 4 // across), "out_subblock_w": across}
        return Plan(self.variant, self.op, vars(self) | block | subblock)

    @property
    def _takes_any_layout(self) -> bool:
        return self.variant == "minimal" or (self.variant == "default" and not self.reshard)

    def _block(self, down: int, across: int, width: int) -> Memory:
        rectangle = (down, across) if self.transpose_mcast else (across, down)
        shard = self.per_core_M * TILE, width * TILE
        return Memory("block", rectangle, down * across, shard, self.transpose_mcast)

    def _along_rows(self, kind: str, cores: int, height: int, width: int, grid_x: int = 0) -> Memory:
        rectangle = first_cores(cores, grid_x or self.op.hw.grid_x)
        return Memory(kind, rectangle, cores, (height * TILE, width * TILE))


def plan_of(variant: str, config: Config) -> Plan:
    """The plan of a whole config. Its `weight_dtype` is the parameter where there is one."""
    values = vars(config)
    return Plan(variant, linear_of(values.get("problem", values)), values)


def rule(variant: str, of_plan: Callable[[Plan], object], reads: Sequence[str] = (), label: str = "") -> Rule:
    """A function of a plan as a rule, for one whose parameters differ from variant to variant.

    It asks for those of `reads` that the variant has, so it runs once for many configs.
    """
    names = [name for name in PARAMETERS[variant] if name in reads]

    def ask(p: Config, *values: Value) -> object:
        return of_plan(Plan(variant, linear_of(p), dict(zip(names, values, strict=True))))

    return asking_for(["p", *names], ask, label or of_plan.__name__)


def likely_default(plan: Plan) -> Plan:
    """The plan of the `default` variant as one of an explicit variant. Any other plan is returned as is.

    The depth along K decides the bits, so it follows ttnn's rules. The rest only feeds the estimate.
    """
    if plan.variant != "default":
        return plan
    op = plan.op
    x, y = op.grid or (op.hw.grid_x, op.hw.grid_y)
    given = {**vars(plan), "grid_x": x, "grid_y": y}
    if op.minimal:
        blocks = {**dict.fromkeys(MINIMAL_BLOCKS, 8), "subblock_h": 2, "subblock_w": 2}
        return Plan("minimal", op, given | blocks)
    variant, depth, fuse_batch = _for_core_grid(plan, x * y) if op.grid else _for_no_config(plan)
    rows = op.batch * op.mt if fuse_batch else op.mt
    down, across = {"mcast2d": (y, x), "mcast1d_in0": (1, x * y), "mcast1d_in1": (x * y, 1)}[variant]
    tall, wide = ceil_div(rows, down), ceil_div(op.nt, across)
    given.update(per_core_M=tall, per_core_N=wide, in0_block_w=depth, fuse_batch=fuse_batch)
    return Plan(variant, op, given).with_out_block(largest_divisor(tall, 16), largest_divisor(wide, 16))


def _for_no_config(plan: Plan) -> Choice:
    op = plan.op
    if plan.source.sharded:
        return _for_shards(plan)
    depth = largest_divisor(op.kt, 2)
    if op.batch < op.weight_batch:
        return "mcast1d_in1", depth, False
    all_in_dram = plan.source.kind == plan.target.kind == "dram" and op.weight_memory != "l1"
    if not plan.target.sharded and (_narrow(op.mt, op.nt) or (all_in_dram and 1 in (op.mt, op.nt))):
        return _along_the_longer(op.mt, op.nt), depth, False
    if all_in_dram:
        return "mcast2d", 1 if op.kt % op.hw.grid_x else op.kt // op.hw.grid_x, False
    # ttnn cuts the result into the largest squares that fit L1, and gives each to a core.
    side = 8 if plan.fp32_dest_acc_en or op.out_dtype == "float32" else 16
    down, across = ceil_div(op.mt, side), ceil_div(op.nt, side)
    if not plan.target.sharded and (down == across == 1 or down > op.hw.grid_y or across > op.hw.grid_x):
        return "mcast2d", op.kt, False  # its plain kernel, which sums all of K at once
    return _along_the_longer(down, across) if (down == 1) != (across == 1) else "mcast2d", depth, False


def _for_shards(plan: Plan, depth: int = 0) -> Choice:
    op = plan.op
    depth = depth or math.gcd(op.source.shard_tiles(op.batch * op.mt, op.kt)[1], op.kt)
    return MULTICAST_FOR[plan.source.kind], depth, op.weight_batch == 1


def _for_core_grid(plan: Plan, cores: int) -> Choice:
    op, source = plan.op, plan.source
    if op.batch < op.weight_batch:
        return "mcast1d_in1", largest_divisor(op.kt, 2), False
    if source.kind == "block" or (source.sharded and op.weight_batch > 1):
        return _for_shards(plan)
    if op.weight_batch > 1:
        return "mcast2d", 1, False
    rows, depth = op.batch * op.mt, largest_divisor(op.kt, ceil_div(op.kt, cores))
    if source.sharded:
        return _for_shards(plan, depth)
    if _narrow(rows, op.nt) or 1 in (op.mt, op.kt, op.nt):
        return _along_the_longer(rows, op.nt), depth, True
    return "mcast2d", largest_divisor(op.kt, 4), True


def _narrow(rows: int, columns: int) -> bool:
    return max(rows, columns) // min(rows, columns) > NARROW


def _along_the_longer(rows: int, columns: int) -> str:
    return "mcast1d_in1" if rows > columns else "mcast1d_in0"
