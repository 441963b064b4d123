"""The problem `activation(x @ w + bias)`: its fields, its call, its inputs and its reference."""

from __future__ import annotations

import functools
import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

from autotune.errors import UsageError
from autotune.hardware import TILE_BYTES, parse_grid, tiles
from autotune.lazy import torch
from autotune.ops.activations import ACTIVATIONS, OTHER, activated, as_unary
from autotune.ops.compute import Compute
from autotune.ops.fields import FieldValues, Problem, fields_of, one_of, problem_of
from autotune.recipe import Data, Recipe, call, const
from autotune.space.call import COMPUTE, DRAM, Call, TensorSpec, too_large
from autotune.space.inputs import Input, Output
from autotune.space.memory import Memory, interleaved, resolve, sharded
from autotune.space.op import Tensors
from autotune.space.params import Config, Value, defaults_of
from autotune.space.rewrite import Pattern, loose_pattern
from autotune.space.rounding import stored

DTYPES = tuple(TILE_BYTES)
MINIMAL = "experimental.minimal_matmul"
_LINEAR = {"x": "input_tensor_a", "w": "input_tensor_b", "bias": "bias"}
_LINEAR |= {"config": "program_config", "activation": "activation"}
_MINIMAL = {"x": "input_tensor", "w": "weight_tensor", "bias": "bias_tensor"}
_MINIMAL |= {"config": "config", "activation": "fused_activation"}
NAMES = {"linear": _LINEAR, "matmul": _LINEAR, MINIMAL: _MINIMAL}  # of each function's arguments


@dataclass(eq=False)
class Linear(Problem):
    """The fields, with sizes in tiles and layouts resolved."""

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

    def __post_init__(self) -> None:
        self.mt, self.kt, self.nt = tiles(self.m), tiles(self.k), tiles(self.n)
        self.out_batch = max(self.batch, self.weight_batch)
        self.in_shape = 1, self.batch, self.m, self.k
        self.out_shape = 1, self.out_batch, self.m, self.n
        self.minimal = self.op == "minimal_matmul"
        plain = "matmul" if self.weight_batch > 1 else "linear"
        self.function = MINIMAL if self.minimal else plain
        self.keyword_fuses = self.minimal or self.core_grid != "none"  # else `activation=` is a second op
        self.names = NAMES[self.function]
        self.arguments = {name: self.names[name] for name in (("x", "w", "bias") if self.bias else "xw")}

    @functools.cached_property
    def grid(self) -> tuple[int, int] | None:
        return None if self.core_grid == "none" else parse_grid(self.core_grid)

    @functools.cached_property
    def source(self) -> Memory:
        """Where the model holds `x`."""
        return resolve(self.in_memory, self.batch * self.mt, self.kt, self.hw)

    @functools.cached_property
    def target(self) -> Memory:
        """Where the model's next op expects the result."""
        return resolve(self.out_memory, self.out_batch * self.mt, self.nt, self.hw)

    def default_compute(self, has_config: bool = False) -> Compute:
        """What ttnn 0.76 uses. A program config or a core grid lowers the fidelity."""
        if self.minimal:
            return Compute("HiFi2", fp32_acc=True, packer_acc=True, approx=False)
        dtypes, wide = {self.in_dtype, self.weight_dtype}, self.out_dtype == "float32"
        lowered = has_config or self.grid or dtypes <= {"bfloat8_b", "bfloat4_b"}
        usual = "LoFi" if lowered else "HiFi2"
        fidelity = "HiFi4" if dtypes == {"float32"} else usual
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
        return {**self.compute.parameters, "packer_l1_acc": self.packer_acc}

    def functions(self, has_config: bool) -> tuple[str, ...]:
        """Those that do the same. For batched weights and a sharded input, ttnn's two pick other configs."""
        differ = self.minimal or (self.weight_batch > 1 and self.source.sharded and not has_config)
        return (self.function,) if differ else ("linear", "matmul")

    @property
    def call(self) -> Call:
        """The recorded call, or else the one that the fields make, without its configs and its activation."""
        if self.recorded:
            return self.recorded
        in_banks = self.weight_memory == "dram_sharded"
        weights = sharded("width", "dram") if in_banks else interleaved(self.weight_memory)
        source, target = self.source.recipe(self.hw.grid_x), self.target.recipe(self.hw.grid_x)
        specs = {
            "x": TensorSpec((self.batch, self.m, self.k), self.in_dtype, memory=source),
            "w": TensorSpec((self.weight_batch, self.k, self.n), self.weight_dtype, memory=weights),
            "bias": TensorSpec((1, self.n), self.bias_dtype),
        }
        keywords = {"memory_config": target, "dtype": const(self.out_dtype)}
        result = TensorSpec(self.out_shape, self.out_dtype, memory=target)
        positional = self.names["x"], self.names["w"]
        return Call(self.function, self.as_arguments(specs), keywords, (result,), positional)


FIELDS = fields_of(Linear)
DEFAULTS = defaults_of(FIELDS)


def linear_of(fields: Config | FieldValues) -> Linear:
    return problem_of(Linear, fields)


def sizes_of(recorded: Call) -> dict[str, int]:
    """As the fields have them, after any transposes."""
    x, w = (recorded.tensor(NAMES[recorded.function][name]).shape for name in "xw")
    *batch, m, k = (1, 1, *x)
    *weight_batch, rows, n = w if len(w) > 1 else (*w, 1)  # A vector is one column.
    if recorded.keywords.get("transpose_a"):
        m, k = k, m
    if recorded.keywords.get("transpose_b"):
        n = rows
    return {"batch": math.prod(batch), "weight_batch": math.prod(weight_batch), "m": m, "k": k, "n": n}


def check(p: Config) -> str | None:
    """What is wrong with the fields, if anything."""
    op = linear_of(p)
    if fault := too_large((op.batch, op.m, op.k), (op.weight_batch, op.k, op.n), (op.out_batch, op.m, op.n)):
        return fault
    if not op.recorded and (fault := batch_fault(op)):
        return fault
    if op.grid and not op.hw.has_grid(*op.grid):
        return f"core_grid={op.core_grid} does not fit the {op.hw.grid} grid."
    held = 0
    for field, layout, rows, columns, dtype in (
        (f"in_memory={op.in_memory}", op.source, op.batch * op.mt, op.kt, op.in_dtype),
        (f"out_memory={op.out_memory}", op.target, op.out_batch * op.mt, op.nt, op.out_dtype),
    ):
        if fault := layout.fault(field, rows, columns, op.hw):
            return fault
        held += layout.l1_bytes(rows, columns, dtype, op.hw)
    return op.l1_fault(held)


def batch_fault(op: Linear) -> str | None:
    """Why the fields alone make no call of these batches. A recorded call may have them all the same."""
    if op.batch != op.weight_batch and 1 not in (op.batch, op.weight_batch):
        return f"batch={op.batch} and weight_batch={op.weight_batch} must be equal, or one of them 1."
    if op.weight_batch > 1 and (op.bias or op.minimal):
        return "batched weights take no bias, and minimal_matmul does not take them."
    return None


def inputs(p: Config) -> dict[str, Input]:
    op = linear_of(p)
    batch = (1, op.weight_batch) if op.weight_batch > 1 else ()
    x, w = torch.randn(op.in_shape) * 1.5, torch.randn(*batch, op.k, op.n) * op.k**-0.5
    weight_memory = "l1" if op.weight_memory == "l1" else "dram"
    made = {
        "x": Input(x, op.in_dtype, str(op.source), outliers=True),
        "w": Input(w, op.weight_dtype, weight_memory, unquantised="weight_dtype" in p.tuned),
    }
    return {**made, "bias": Input(torch.randn(1, 1, 1, op.n) * 0.1, op.bias_dtype)} if op.bias else made


def operand(x: torch.Tensor, op: Linear) -> torch.Tensor:
    """What the matmul multiplies: `x`, or its GELU as that is stored."""
    return stored(activated(x, "gelu"), op.in_dtype) if op.gelu_before else x


def reference(inputs: Config, p: Config) -> Output:
    op = linear_of(p)
    tensors = op.as_arguments({**vars(inputs), "x": operand(inputs.x, op)})
    return Output(activated(product(op.call, tensors), op.activation), op.out_dtype, str(op.target))


def product(recorded: Call, tensors: Tensors) -> torch.Tensor | None:
    """The result of any matmul's call."""
    names = NAMES[recorded.function]
    if recorded.keywords.get("fuse_swiglu"):
        return None
    x, w = _operands(recorded, tensors)
    fused = recorded.members(names["config"]).get("fused_activation")
    result = x @ w + tensors.get(names["bias"], 0)
    return activated(activated(result, fused), recorded.keywords.get(names["activation"]))


def identity_inputs(inputs: Config, p: Config) -> Tensors:
    op = linear_of(p)
    changed = cancelling(op.call, op.as_arguments(vars(inputs)))
    return {name: changed[argument] for name, argument in op.arguments.items()}


def cancelling(recorded: Call, tensors: Tensors) -> Tensors:
    """`[x, x] @ [w; -w]` is zero but for rounding, so any change in the order of the sum shows."""
    names, half = NAMES[recorded.function], sizes_of(recorded)["k"] // 2
    changed = {name: tensors[name].clone() for name in (names["x"], names["w"])}
    x, w = _operands(recorded, changed)
    w = w if w.dim() > 1 else w[:, None]
    x[..., half : 2 * half] = x[..., :half]
    w[..., half : 2 * half, :] = -w[..., :half, :]
    w[..., 2 * half :, :] = 0
    bias = {names["bias"]: torch.zeros_like(tensors[names["bias"]])} if names["bias"] in tensors else {}
    return {**changed, **bias}


def _operands(recorded: Call, tensors: Tensors) -> tuple[torch.Tensor, torch.Tensor]:
    (x, w), given = (tensors[NAMES[recorded.function][role]] for role in "xw"), recorded.keywords
    return x.mT if given.get("transpose_a") else x, w.mT if given.get("transpose_b") else w


def patterns(p: Config, baseline: Mapping[str, Recipe]) -> list[Pattern]:
    """The ways to write the call that the fields make with the baseline's keywords."""
    op = linear_of(p)
    made, names = op.call.patched(baseline), op.names
    config, target = made.members(names["config"]), made.keywords["memory_config"]
    defaults = {COMPUTE: op.default_compute(bool(config)).recipe}
    spellings: Data = {}
    if config and op.target.sharded and made.function != MINIMAL:  # The config decides the shards.
        spellings["memory_config"] = [target, sharded(op.target.kind)]
    if op.activation != "none" and (op.grid or not config.get("fused_activation")):
        as_keyword = op.activation_fused == op.keyword_fuses
        spellings[names["activation"]] = [op.activation, op.unary] if as_keyword else [None]
    if op.bias:
        in_banks = [sharded("width", "dram")] if op.weight_memory == "dram_sharded" else []
        places = [DRAM, interleaved("l1"), *in_banks]
        spellings[names["bias"]] = [replace(made.tensors[names["bias"]], memory=place) for place in places]
    if op.grid:
        spellings["core_grid"] = [call("CoreGrid", x=op.grid[0], y=op.grid[1])]
        spellings[names["config"]] = [None]  # A baseline that has one is what ttnn made of the grid.
    found = loose_pattern(made, defaults, spellings)
    return [{**found, "function": function} for function in op.functions(bool(config))]


def miniature(m: int, n: int) -> dict[str, Value]:
    """Each output rounds on its own, so a corner of the result tells as much as all of it."""
    corner = {"m": min(m, 32), "n": min(n, 2048 // min(m, 32))}
    return {**corner, "batch": 1, "weight_batch": 1, "in_memory": "dram", "out_memory": "dram"}
