"""The problem `activation(x @ w + bias)`: its fields, its call, its inputs and its reference."""

from __future__ import annotations

import functools
import operator
from collections.abc import Mapping
from dataclasses import dataclass, replace

from autotune.errors import UsageError
from autotune.hardware import TILE_BYTES, Hardware, parse_grid, tiles
from autotune.lazy import torch
from autotune.ops.activations import ACTIVATIONS, OTHER, activated, as_unary
from autotune.ops.compute import Compute
from autotune.ops.fields import FieldValues, fields_of, one_of
from autotune.ops.linear import calls
from autotune.recipe import Data, Recipe, call, const
from autotune.space.call import COMPUTE, DRAM, Call, TensorSpec, too_large
from autotune.space.inputs import Input, Output
from autotune.space.memory import Memory, interleaved, resolve, sharded
from autotune.space.params import Config, Value, defaults_of
from autotune.space.rewrite import Pattern, loose_pattern
from autotune.space.rounding import stored

DTYPES = tuple(TILE_BYTES)


@dataclass(frozen=True, eq=False)
class Linear:
    """The fields, with sizes in tiles and layouts resolved."""

    hw: Hardware
    m: int = 192
    k: int = 1280
    n: int = 1280
    batch: int = 1
    weight_batch: int = 1
    in_dtype: str = one_of(*DTYPES)
    weight_dtype: str = one_of("bfloat8_b", "bfloat16", "float32", "bfloat4_b")
    out_dtype: str = one_of(*DTYPES)
    in_memory: str = "dram"
    weight_memory: str = one_of("dram", "l1", "dram_sharded")
    out_memory: str = "dram"
    bias: bool = False
    bias_dtype: str = one_of(*DTYPES)
    gelu_before: bool = False
    activation: str = one_of("none", *ACTIVATIONS, OTHER)
    # How the model makes the call today. A config that departs from these is not drop-in.
    op: str = one_of("linear", "minimal_matmul")
    core_grid: str = "none"
    activation_fused: bool = True
    fidelity: str = one_of("HiFi2", "LoFi", "HiFi3", "HiFi4")
    fp32_acc: bool = True
    packer_acc: bool = True
    approx: bool = True
    recorded: Call | None = None  # that the fields are a view of

    @functools.cached_property
    def mt(self) -> int:
        return tiles(self.m)

    @functools.cached_property
    def kt(self) -> int:
        return tiles(self.k)

    @functools.cached_property
    def nt(self) -> int:
        return tiles(self.n)

    @functools.cached_property
    def out_batch(self) -> int:
        return max(self.batch, self.weight_batch)

    @functools.cached_property
    def source(self) -> Memory:
        """Where the model holds `x`."""
        return resolve(self.in_memory, self.batch * self.mt, self.kt, self.hw)

    @functools.cached_property
    def target(self) -> Memory:
        """Where the model's next op expects the result."""
        return resolve(self.out_memory, self.out_batch * self.mt, self.nt, self.hw)

    @property
    def in_shape(self) -> tuple[int, ...]:
        return 1, self.batch, self.m, self.k

    @property
    def out_shape(self) -> tuple[int, ...]:
        return 1, self.out_batch, self.m, self.n

    def rows(self, fuse_batch: bool) -> int:
        """The tile rows that one pass over the cores covers."""
        return self.mt * self.batch if fuse_batch else self.mt

    @functools.cached_property
    def compute(self) -> Compute:
        return Compute(self.fidelity, self.fp32_acc, self.approx, self.packer_acc).as_in(self.recorded)

    def default_compute(self, has_config: bool) -> Compute:
        """What ttnn 0.76 uses. A program config or a core grid lowers the fidelity."""
        if self.op == "minimal_matmul":
            return Compute("HiFi2", fp32_acc=True, packer_acc=True, approx=False)
        dtypes, wide = {self.in_dtype, self.weight_dtype}, self.out_dtype == "float32"
        if dtypes == {"float32"}:
            fidelity = "HiFi4"
        elif has_config or self.core_grid != "none" or dtypes <= {"bfloat8_b", "bfloat4_b"}:
            fidelity = "LoFi"
        else:
            fidelity = "HiFi2"
        return Compute(fidelity, fp32_acc=wide, packer_acc=not wide, approx=False)

    @property
    def unary(self) -> Recipe:
        """The activation, as a program config takes it."""
        if self.activation != OTHER:
            return as_unary(self.activation)
        if not self.recorded:
            raise UsageError(f"activation={OTHER} needs a recorded call, with none of its fields changed.")
        fused = self.recorded.members(self.names["config"]).get("fused_activation")
        return fused or as_unary(self.recorded.keywords[self.names["activation"]])

    @property
    def precision(self) -> dict[str, Value]:
        """The parameters that leave the model's compute config as it is."""
        return {
            "math_fidelity": self.fidelity,
            "fp32_dest_acc_en": self.fp32_acc,
            "packer_l1_acc": self.packer_acc,
        }

    @property
    def function(self) -> str:
        if self.op == "minimal_matmul":
            return calls.MINIMAL
        return "matmul" if self.weight_batch > 1 else "linear"

    def functions(self, has_config: bool) -> tuple[str, ...]:
        """Those that do the same. For batched weights and a sharded input, ttnn's two pick other configs."""
        differ = self.op == "minimal_matmul" or (
            self.weight_batch > 1 and self.source.sharded and not has_config
        )
        return (self.function,) if differ else ("linear", "matmul")

    @property
    def names(self) -> Mapping[str, str]:
        """What the function calls `x`, `w`, `bias`, `config` and `activation`."""
        return calls.NAMES[self.function]

    @property
    def call(self) -> Call:
        """The recorded call, or else the one that the fields make, without its configs and its activation."""
        if self.recorded:
            return self.recorded
        in_banks = self.weight_memory == "dram_sharded"
        weights = sharded("width", "dram") if in_banks else interleaved(self.weight_memory)
        source, target = self.source.recipe(self.hw.grid_x), self.target.recipe(self.hw.grid_x)
        tensors = {
            self.names["x"]: TensorSpec((self.batch, self.m, self.k), self.in_dtype, memory=source),
            self.names["w"]: TensorSpec(
                (self.weight_batch, self.k, self.n), self.weight_dtype, memory=weights
            ),
        }
        if self.bias:
            tensors[self.names["bias"]] = TensorSpec((1, self.n), self.bias_dtype)
        keywords: Data = {"memory_config": target, "dtype": const(self.out_dtype)}
        result = TensorSpec(self.out_shape, self.out_dtype, memory=target)
        return Call(self.function, tensors, keywords, (result,), (self.names["x"], self.names["w"]))


FIELDS = fields_of(Linear)
DEFAULTS = defaults_of(FIELDS)
_key = operator.itemgetter("hw", *FIELDS, "recorded_call")
_linear = functools.lru_cache(maxsize=256)(Linear)


def linear_of(fields: Config | FieldValues) -> Linear:
    """The problem that these fields and `hw` describe. Fields that are missing take their defaults."""
    values = vars(fields) if isinstance(fields, Config) else fields
    try:
        return _linear(*_key(values))
    except KeyError:
        return _linear(*_key({**DEFAULTS, "recorded_call": None, **values}))


def weight_dtypes(p: Config) -> tuple[str, ...] | None:
    """The values of the parameter `weight_dtype`, which exists only if `--set` gave it several."""
    own = linear_of(p).weight_dtype
    return (own, *(dtype for dtype in DTYPES if dtype != own)) if "weight_dtype" in p.tuned else None


def check(p: Config) -> str | None:
    """What is wrong with the fields, if anything."""
    op = linear_of(p)
    if fault := too_large((op.batch, op.m, op.k), (op.weight_batch, op.k, op.n), (op.out_batch, op.m, op.n)):
        return fault
    if not op.recorded and (fault := batch_fault(op)):
        return fault
    if op.core_grid != "none" and not op.hw.has_grid(*parse_grid(op.core_grid)):
        return f"core_grid={op.core_grid} does not fit the {op.hw.grid} grid."
    held = 0
    for field, layout, rows, columns, dtype in (
        (f"in_memory={op.in_memory}", op.source, op.batch * op.mt, op.kt, op.in_dtype),
        (f"out_memory={op.out_memory}", op.target, op.out_batch * op.mt, op.nt, op.out_dtype),
    ):
        if fault := layout.fault(field, rows, columns, op.hw):
            return fault
        held += layout.l1_bytes(rows, columns, dtype, op.hw)
    if held >= op.hw.l1_bytes:
        return f"the input and output take {held:,} bytes of each core's L1, which has {op.hw.l1_bytes:,}."
    return None


def batch_fault(op: Linear) -> str | None:
    """Why the fields alone make no call of these batches. A recorded call may have them all the same."""
    if op.batch != op.weight_batch and 1 not in (op.batch, op.weight_batch):
        return f"batch={op.batch} and weight_batch={op.weight_batch} must be equal, or one of them 1."
    if op.weight_batch > 1 and (op.bias or op.op == "minimal_matmul"):
        return "batched weights take no bias, and minimal_matmul does not take them."
    return None


def inputs(p: Config) -> dict[str, Input]:
    op = linear_of(p)
    batch = (1, op.weight_batch) if op.weight_batch > 1 else ()
    made = {
        "x": Input(torch.randn(op.in_shape) * 1.5, op.in_dtype, str(op.source), outliers=True),
        "w": Input(
            torch.randn(*batch, op.k, op.n) * op.k**-0.5,
            op.weight_dtype,
            "l1" if op.weight_memory == "l1" else "dram",
            unquantised="weight_dtype" in p.tuned,
        ),
    }
    return {**made, "bias": Input(torch.randn(1, 1, 1, op.n) * 0.1, op.bias_dtype)} if op.bias else made


def operand(x: torch.Tensor, op: Linear) -> torch.Tensor:
    """What the matmul multiplies: `x`, or its GELU as that is stored."""
    return stored(activated(x, "gelu"), op.in_dtype) if op.gelu_before else x


def reference(inputs: Config, p: Config) -> Output:
    op = linear_of(p)
    tensors = _as_arguments(inputs.replace(x=operand(inputs.x, op)), op)
    result = activated(calls.reference(op.call, tensors), op.activation)
    return Output(result, op.out_dtype, str(op.target))


def cancelling(inputs: Config, p: Config) -> dict[str, torch.Tensor]:
    op = linear_of(p)
    changed = calls.cancelling(op.call, _as_arguments(inputs, op))
    return {name: changed[argument] for name, argument in _arguments(op).items()}


def patterns(p: Config, baseline: Mapping[str, Recipe]) -> list[Pattern]:
    """The ways to write the call that the fields make with the baseline's keywords."""
    op = linear_of(p)
    made, names = op.call.patched(baseline), op.names
    config, target = made.members(names["config"]), made.keywords["memory_config"]
    defaults = {COMPUTE: op.default_compute(bool(config)).recipe}
    spellings: Data = {}
    if config and op.target.sharded and made.function != calls.MINIMAL:  # The config decides the shards.
        spellings["memory_config"] = [target, sharded(op.target.kind)]
    keyword_fuses = made.function == calls.MINIMAL or op.core_grid != "none"
    if op.activation != "none" and (op.core_grid != "none" or not config.get("fused_activation")):
        as_keyword = op.activation_fused == keyword_fuses
        spellings[names["activation"]] = [op.activation, op.unary] if as_keyword else [None]
    if op.bias:
        places = [DRAM, interleaved("l1")]
        if op.weight_memory == "dram_sharded":
            places.append(sharded("width", "dram"))
        spellings[names["bias"]] = [replace(made.tensors[names["bias"]], memory=place) for place in places]
    if op.core_grid != "none":
        x, y = parse_grid(op.core_grid)
        spellings["core_grid"] = [call("CoreGrid", x=x, y=y)]
        spellings[names["config"]] = [None]  # A baseline that has one is what ttnn made of the grid.
    found = loose_pattern(made, defaults, spellings)
    return [{**found, "function": function} for function in op.functions(bool(config))]


def _arguments(op: Linear) -> dict[str, str]:
    """The call's argument for each input."""
    return {name: op.names[name] for name in (("x", "w", "bias") if op.bias else ("x", "w"))}


def _as_arguments(inputs: Config, op: Linear) -> dict[str, torch.Tensor]:
    return {argument: getattr(inputs, name) for name, argument in _arguments(op).items()}


def miniature(m: int, n: int) -> dict[str, Value]:
    """Each output rounds on its own, so a corner of the result tells as much as all of it."""
    return {
        "m": min(m, 32),
        "n": min(n, 2048 // min(m, 32)),
        "batch": 1,
        "weight_batch": 1,
        "in_memory": "dram",
        "out_memory": "dram",
    }
