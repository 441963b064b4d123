"""An attention as named fields, and a config joined to them: its call, its share of L1 and its rewrite."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from autotune.hardware import TILE, TILE_BYTES, ceil_div, tiles
from autotune.lazy import torch, ttnn
from autotune.ops.attention import calls
from autotune.ops.attention.calls import CLASS, CORES_A_HEAD, DECODE
from autotune.ops.compute import Compute
from autotune.ops.fields import FieldValues, Problem, fields_of, one_of, problem_of
from autotune.ops.running import bound
from autotune.recipe import Data, Recipe, call
from autotune.space.call import COMPUTE, DRAM, GRID, Call, TensorSpec, too_large
from autotune.space.inputs import Input, Output
from autotune.space.memory import interleaved, memory, resolve
from autotune.space.params import Config, Value
from autotune.space.rewrite import Pattern, Rewrite, loose_pattern

DTYPES = ("bfloat16", "bfloat8_b", "bfloat4_b")
ARGUMENTS = {"q": calls.Q, "k": calls.K, "v": calls.V, "mask": "attn_mask"}
BFLOAT16 = TILE_BYTES["bfloat16"]
CHUNKING = ("q_chunk_size", "k_chunk_size", "exp_approx_mode")


@dataclass(eq=False)
class Attention(Problem):
    batch: int = 1
    heads: int = 8
    kv_heads: int = 0  # 0: as many as `heads`
    q_len: int = 256
    k_len: int = 0  # 0: as long as `q_len`
    head_dim: int = 64
    used_rows: int = 0  # of the queries, where the rest are padding
    used_dim: int = 0  # of a head's channels, where the rest are zeros
    scale: float = 0.0  # 0: one over the root of the used channels
    causal: bool = False
    window: int = 0  # ttnn's `sliding_window_size`
    mask: str = one_of("none", "1x1", "bx1", "1xh", "bxh")  # its first two dimensions: 1, batch or heads
    q_dtype: str = one_of(*DTYPES)
    k_dtype: str = one_of(*DTYPES)
    v_dtype: str = one_of(*DTYPES)
    mask_dtype: str = one_of(*DTYPES)
    q_memory: str = one_of("dram", "l1")
    k_memory: str = one_of("dram", "l1")
    v_memory: str = one_of("dram", "l1")
    out_memory: str = "dram"

    def __post_init__(self) -> None:
        self.kv_heads, self.k_len = self.kv_heads or self.heads, self.k_len or self.q_len
        self.used_rows, self.used_dim = self.used_rows or self.q_len, self.used_dim or self.head_dim
        self.scale = self.scale or max(self.used_dim, 1) ** -0.5
        self.dt = tiles(self.head_dim)
        self.q_shape = self.batch, self.heads, self.q_len, self.head_dim  # also the result's
        self.kv_shape = self.batch, self.kv_heads, self.k_len, self.head_dim
        masks = self.batch if "b" in self.mask else 1, self.heads if "h" in self.mask else 1
        self.mask_shape = *masks, self.q_len, self.k_len
        self.arguments = {name: ARGUMENTS[name] for name in ("qkv" if self.mask == "none" else ARGUMENTS)}
        self.qt = self.batch * self.heads * tiles(self.q_len)
        keys = self.batch * self.kv_heads * tiles(self.k_len)
        self.tensors = [  # where q, k, v and the result live, with their tile rows and dtypes
            (self.q_memory, self.qt, self.q_dtype),
            (self.k_memory, keys, self.k_dtype),
            (self.v_memory, keys, self.v_dtype),
            (self.out_memory, self.qt, self.q_dtype),
        ]

    def default_compute(self) -> Compute:
        return Compute("HiFi2", fp32_acc=False, packer_acc=False, approx=True)

    @functools.cached_property
    def held_bytes(self) -> int:
        """What the tensors take from each core's L1."""
        return sum(memory(at).l1_bytes(rows, self.dt, dtype, self.hw) for at, rows, dtype in self.tensors)

    @property
    def call(self) -> Call:
        """The recorded call, or else the one that the fields make, without its configs."""
        if self.recorded:
            return self.recorded
        specs = {
            "q": TensorSpec(self.q_shape, self.q_dtype, memory=interleaved(self.q_memory)),
            "k": TensorSpec(self.kv_shape, self.k_dtype, memory=interleaved(self.k_memory)),
            "v": TensorSpec(self.kv_shape, self.v_dtype, memory=interleaved(self.v_memory)),
            "mask": TensorSpec(self.mask_shape, self.mask_dtype),
        }
        written = resolve(self.out_memory, self.qt, self.dt, self.hw).recipe(self.hw.grid_x)
        keywords = {"is_causal": self.causal, "scale": self.scale, "memory_config": written}
        if self.window:
            keywords["sliding_window_size"] = self.window
        result = TensorSpec(self.q_shape, self.q_dtype, memory=written)
        return Call(calls.PREFILL, self.as_arguments(specs), keywords, (result,), (calls.Q, calls.K, calls.V))


FIELDS = fields_of(Attention)


def attention_of(fields: Config | FieldValues) -> Attention:
    return problem_of(Attention, fields)


def check(p: Config) -> str | None:
    """What is wrong with the fields, if anything."""
    op = attention_of(p)
    if min(*op.q_shape, *op.kv_shape, op.used_rows, op.used_dim) < 1 or op.window < 0:
        return "sizes must be above 0."
    if fault := too_large(op.q_shape, op.kv_shape, (op.q_len, op.k_len)):
        return fault
    if op.head_dim % TILE:
        padded = f"head_dim={op.dt * TILE} and used_dim={op.head_dim}"
        return f"ttnn takes whole tiles: pad the heads, with {padded}."
    if op.used_rows > op.q_len or op.used_dim > op.head_dim:
        return "used_rows and used_dim cannot exceed q_len and head_dim."
    if op.heads % op.kv_heads:
        return f"heads={op.heads} must be a multiple of kv_heads={op.kv_heads}."
    if (op.causal or op.window) and (op.mask != "none" or op.q_len != op.k_len):
        return "causal or windowed attention takes no mask, and needs q_len equal to k_len."
    if not memory(op.out_memory).fits(op.hw):
        return f"out_memory={op.out_memory} needs more cores than the {op.hw.grid} grid has."
    if op.held_bytes >= op.hw.l1_bytes:
        return f"the tensors take {op.held_bytes:,} bytes of each core's L1, which has {op.hw.l1_bytes:,}."
    return None


def inputs(p: Config) -> dict[str, Input]:
    """Only V has outliers: in Q and K they make softmax one-hot, and right configs look wrong."""
    op = attention_of(p)
    q, k, v = (torch.randn(shape) for shape in (op.q_shape, op.kv_shape, op.kv_shape))
    # Scores of unit variance, whatever the scale.
    q *= op.used_dim**-0.5 / op.scale
    q[:, :, op.used_rows :] = 0
    for tensor in (q, k, v):
        tensor[..., op.used_dim :] = 0
    made = {
        "q": Input(q, op.q_dtype, op.q_memory),
        "k": Input(k, op.k_dtype, op.k_memory),
        "v": Input(v, op.v_dtype, op.v_memory, outliers=True),
    }
    if op.mask != "none":
        mask = calls.hiding_the_tail(torch.randn(op.mask_shape) * 0.5)
        made["mask"] = Input(mask, op.mask_dtype)
    return made


def patterns(p: Config, baseline: Mapping[str, Recipe]) -> list[Pattern]:
    """The ways to write the call that the fields make with the baseline's keywords."""
    op = attention_of(p)
    return [loose_pattern(op.call.patched(baseline), {"scale": op.head_dim**-0.5}, {})]


def reference(inputs: Config, p: Config) -> Output:
    op = attention_of(p)
    first_query = max(0, op.k_len - op.q_len)  # A miniature keeps all the keys and the last queries.
    result = calls.attended(op.call.patched({"chunk_start_idx": first_query}), op.as_arguments(vars(inputs)))
    return Output(result, op.q_dtype, op.out_memory, lambda out: out[:, :, : op.used_rows, : op.used_dim])


def miniature(p: Config) -> dict[str, Value]:
    """Each query rounds on its own, so the last few of a few heads tell as much as all of them."""
    op = attention_of(p)
    rows = min(op.used_rows, TILE)
    heads = min(op.heads, max(1, 16 // rows))
    queries = {"batch": 1, "heads": heads, "q_len": rows, "used_rows": rows}
    return {**queries, "kv_heads": heads, "k_len": op.k_len}


@dataclass(frozen=True)
class Plan:
    """The defaults are what ttnn takes when it is given no program config."""

    variant: str
    op: Attention
    compute: Compute
    grid_x: int
    grid_y: int
    q_chunk_size: int = TILE
    k_chunk_size: int = TILE
    exp_approx_mode: bool = True

    @property
    def cores(self) -> int:
        return self.grid_x * self.grid_y

    @property
    def k_chunks(self) -> int:
        return ceil_div(self.op.k_len, self.k_chunk_size)

    @property
    def cores_a_head(self) -> int:
        """How many cores share one head's keys in decode."""
        return max(1, min(self.cores // (self.op.batch * self.op.kv_heads), CORES_A_HEAD))


def plan_of(variant: str, config: Config) -> Plan:
    op, given = attention_of(config.problem), vars(config)
    grid = given.get("grid_x", op.hw.grid_x), given.get("grid_y", op.hw.grid_y)
    chunking = {name: given[name] for name in CHUNKING if name in given}
    return Plan(variant, op, op.compute.chosen(given), *grid, **chunking)


def share(op: Attention, q_chunk_size: int, cores: int) -> int:
    """The most chunks of queries that a core gets. Causal ones go in pairs, a short with a long."""
    chunks = ceil_div(op.q_len, q_chunk_size)
    unit = 2 if op.causal and chunks % 2 == 0 else 1
    return unit * ceil_div(op.batch * op.heads * chunks // unit, cores)


def buffer_bytes(plan: Plan) -> int:
    """ttnn's circular buffers; for decode, the largest of them."""
    op, fp32 = plan.op, plan.compute.fp32_acc
    height, width = plan.q_chunk_size // TILE, plan.k_chunk_size // TILE
    keys = 2 * width * op.dt * (TILE_BYTES[op.k_dtype] + TILE_BYTES[op.v_dtype])
    if plan.variant == "decode":
        return keys + tiles(op.heads) * width * BFLOAT16
    queries = height * op.dt * TILE_BYTES[op.q_dtype] * min(2, share(op, plan.q_chunk_size, plan.cores))
    mask = 0
    if op.mask != "none":
        mask = 2 * height * width * TILE_BYTES[op.mask_dtype]
    elif fp32 and not op.causal and op.k_len % plan.k_chunk_size:
        mask = 2 * height * width * TILE_BYTES["bfloat4_b"]
    sums = (height * width + 2 * height) * TILE_BYTES[plan.compute.sum_dtype]
    results = height * op.dt * TILE_BYTES[op.q_dtype] if fp32 else 0
    return queries + keys + mask + sums + results + (2 * height * op.dt + 3 * height + 2) * BFLOAT16


def fits(plan: Plan) -> bool:
    return plan.op.held_bytes + buffer_bytes(plan) <= plan.op.hw.l1_bytes


def recipe(plan: Plan) -> Data:
    chunking = {name: getattr(plan, name) for name in CHUNKING}
    config = call(CLASS, **{GRID: call("CoreCoord", plan.grid_x, plan.grid_y)}, **chunking)
    data: Data = {"attention": None if plan.variant == "default" else config, "compute": plan.compute.recipe}
    if plan.variant == "decode":
        data.update(op=f"ttnn.{DECODE}", cur_pos=[plan.op.k_len - 1] * plan.op.batch)
    return data


def keywords(plan: Plan) -> Data:
    """Those to set in the model's call."""
    parts = recipe(plan)
    return {"program_config": parts["attention"], COMPUTE: parts["compute"]}


def edits(plan: Plan) -> Rewrite:
    """The config's rewrite, but for its keywords."""
    op, other_precision = plan.op, plan.compute != plan.op.compute
    if plan.variant != "decode":
        return Rewrite(other_precision=other_precision)
    rows = f"[1, {op.batch}, {op.heads}, {op.head_dim}]"
    notes = [f"turn the query into {rows} in DRAM (not timed)"]
    if "l1" in (op.k_memory, op.v_memory):
        notes.append("move K and V to DRAM (not timed)")
    result = f"{list(op.q_shape)} in {op.out_memory}"
    notes.append(f"turn the result from {rows} in DRAM into {result} (not timed)")
    return Rewrite(function=DECODE.rpartition(".")[2], notes=notes, other_precision=other_precision)


def prefill(plan: Plan, device: Any) -> Callable[..., Any]:
    """The op, as a function of q, k, v and `attn_mask`."""
    attend = bound(plan.op.call.patched(keywords(plan)))
    return lambda q, k, v, attn_mask=None: attend(q, k, v, attn_mask=attn_mask)


def decode(plan: Plan, device: Any, host: Config) -> Callable[[], Any]:
    """The heads become the query's rows. Padding them to 32 logical heads would give wrong results."""
    op = plan.op
    q, k, v = (
        ttnn.from_torch(tensor, dtype=getattr(ttnn, dtype), layout=ttnn.TILE_LAYOUT, device=device)
        for tensor, dtype in ((host.q[None, :, :, 0], op.q_dtype), (host.k, op.k_dtype), (host.v, op.v_dtype))
    )
    call = Call(DECODE, {}, {"is_causal": True, "scale": op.scale, "memory_config": DRAM})
    attend = bound(call.patched({**keywords(plan), "cur_pos": recipe(plan)["cur_pos"]}))
    return lambda: attend(q, k, v)
