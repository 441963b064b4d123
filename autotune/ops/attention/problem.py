"""An attention as named fields, and a config joined to them: its call, its L1, its time and its bits."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from autotune.hardware import CYCLES_PER_TILE_PRODUCT, TILE, TILE_BYTES, ceil_div, tiles
from autotune.lazy import torch, ttnn
from autotune.ops.attention import calls
from autotune.ops.attention.calls import CLASS, CORES_A_HEAD, DECODE
from autotune.ops.compute import Compute
from autotune.ops.fields import FieldValues, Problem, fields_of, one_of, problem_of
from autotune.ops.running import function_of
from autotune.recipe import Data, Recipe, build, call
from autotune.space.call import COMPUTE, DRAM, GRID, Call, TensorSpec, too_large
from autotune.space.inputs import Input, Output
from autotune.space.memory import interleaved, memory, resolve
from autotune.space.params import Config, Value
from autotune.space.rewrite import Pattern, Rewrite, loose_pattern
from autotune.space.rounding import multiplied, stored

DTYPES = ("bfloat16", "bfloat8_b", "bfloat4_b")
ARGUMENTS = {"q": calls.Q, "k": calls.K, "v": calls.V, "mask": "attn_mask"}
BFLOAT16 = TILE_BYTES["bfloat16"]
CHUNKING = ("q_chunk_size", "k_chunk_size", "exp_approx_mode")

# Cycles, set by hand. Only prefill from DRAM at head size 32 has been compared with timings on a card.
SCORE_TILE = 130  # softmax of one tile of scores
STEP = 900  # between two chunks of keys
ROW = 250  # for each tile row of queries in such a step: its running maximum and sum
READ_TILE = 420  # one core fetching a tile from DRAM
READ_TILE_L1 = 120
MASK_TILE = 800  # fetching a tile of the mask, or filling one that pads a chunk
EXACT_EXP_ROW = 150
FP32_SLOWDOWN = 1.3
MERGE = 1500  # in decode, joining two cores' partial results
APPROX_ERROR = 2**-9  # about what `exp_approx_mode` costs the factor that rescales earlier chunks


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
    ttnn_compute = Compute("HiFi2", fp32_acc=False, packer_acc=False, approx=True)

    def __post_init__(self) -> None:
        self.kv_heads, self.k_len = self.kv_heads or self.heads, self.k_len or self.q_len
        self.used_rows, self.used_dim = self.used_rows or self.q_len, self.used_dim or self.head_dim
        self.scale = self.scale or max(self.used_dim, 1) ** -0.5
        self.dt = tiles(self.head_dim)
        self.q_shape = self.batch, self.heads, self.q_len, self.head_dim  # also the result's
        self.kv_shape = self.batch, self.kv_heads, self.k_len, self.head_dim
        masks = self.batch if "b" in self.mask else 1, self.heads if "h" in self.mask else 1
        self.mask_shape = *masks, self.q_len, self.k_len
        mask_tiles = math.prod(masks) * tiles(self.q_len) * tiles(self.k_len)
        self.mask_bytes = 0 if self.mask == "none" else mask_tiles * TILE_BYTES[self.mask_dtype]
        self.arguments = {name: ARGUMENTS[name] for name in ("qkv" if self.mask == "none" else ARGUMENTS)}
        self.qt = self.batch * self.heads * tiles(self.q_len)
        self.held = {  # each input's shape, dtype and place
            "q": (self.q_shape, self.q_dtype, self.q_memory),
            "k": (self.kv_shape, self.k_dtype, self.k_memory),
            "v": (self.kv_shape, self.v_dtype, self.v_memory),
            "mask": (self.mask_shape, self.mask_dtype, "dram"),
        }
        # Where q, k, v and the result live, with their tile rows and dtypes.
        moved = [*(self.held[name] for name in "qkv"), (self.q_shape, self.q_dtype, self.out_memory)]
        self.tensors = [(at, math.prod(shape[:2]) * tiles(shape[2]), dtype) for shape, dtype, at in moved]

    @functools.cached_property
    def held_bytes(self) -> int:
        """What the tensors take from each core's L1."""
        return sum(memory(at).l1_bytes(rows, self.dt, dtype, self.hw) for at, rows, dtype in self.tensors)

    @property
    def call(self) -> Call:
        """The recorded call, or else the one that the fields make, without its configs."""
        if self.recorded:
            return self.recorded
        held = self.held.items()
        specs = {name: TensorSpec(shape, dtype, memory=interleaved(at)) for name, (shape, dtype, at) in held}
        written = resolve(self.out_memory, self.qt, self.dt, self.hw).recipe(self.hw.grid_x)
        keywords = {"is_causal": self.causal, "scale": self.scale, "memory_config": written}
        if self.window:
            keywords["sliding_window_size"] = self.window
        result = TensorSpec(self.q_shape, self.q_dtype, memory=written)
        return Call(calls.PREFILL, self.as_arguments(specs), keywords, (result,), (calls.Q, calls.K, calls.V))

    def share(self, q_chunk_size: int, cores: int) -> int:
        """The most chunks of queries that a core gets. Causal ones go in pairs, a short with a long."""
        chunks = ceil_div(self.q_len, q_chunk_size)
        unit = 2 if self.causal and chunks % 2 == 0 else 1
        return unit * ceil_div(self.batch * self.heads * chunks // unit, cores)

    def roofline(self) -> tuple[float, str]:
        """The least time at the model's own precision, with every core busy and each tensor read once."""
        hw, seen = self.hw, 0.5 if self.causal else 1
        if self.window:
            seen = min(self.window, self.k_len) / self.k_len
        products = self.qt * tiles(self.k_len) * seen * 2 * self.dt
        compute = products * CYCLES_PER_TILE_PRODUCT[self.compute.fidelity] / hw.cores / hw.clock_mhz
        traffic = _dram_bytes([(place, rows * self.dt, dtype) for place, rows, dtype in self.tensors])
        return max((compute, "compute"), ((traffic + self.mask_bytes) / hw.dram_bytes_per_us, "DRAM"))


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
    return op.l1_fault(op.held_bytes)


def inputs(p: Config) -> dict[str, Input]:
    """Only V has outliers: in Q and K they make softmax one-hot, and right configs look wrong."""
    op = attention_of(p)
    q, k, v = (torch.randn(shape) for shape in (op.q_shape, op.kv_shape, op.kv_shape))
    # Scores of unit variance, whatever the scale.
    q *= op.used_dim**-0.5 / op.scale
    q[:, :, op.used_rows :] = 0
    for tensor in (q, k, v):
        tensor[..., op.used_dim :] = 0
    drawn = {"q": q, "k": k, "v": v}
    if op.mask != "none":
        drawn["mask"] = calls.hiding_the_tail(torch.randn(op.mask_shape) * 0.5)
    return {name: Input(values, *op.held[name][1:], outliers=name == "v") for name, values in drawn.items()}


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

    def buffer_bytes(self) -> int:
        """ttnn's circular buffers; for decode, the largest of them."""
        op, fp32 = self.op, self.compute.fp32_acc
        height, width = self.q_chunk_size // TILE, self.k_chunk_size // TILE
        keys = 2 * width * op.dt * (TILE_BYTES[op.k_dtype] + TILE_BYTES[op.v_dtype])
        if self.variant == "decode":
            return keys + tiles(op.heads) * width * BFLOAT16
        queries = height * op.dt * TILE_BYTES[op.q_dtype] * min(2, op.share(self.q_chunk_size, self.cores))
        mask = 0
        if op.mask != "none":
            mask = 2 * height * width * TILE_BYTES[op.mask_dtype]
        elif fp32 and not op.causal and op.k_len % self.k_chunk_size:
            mask = 2 * height * width * TILE_BYTES["bfloat4_b"]
        sums = (height * width + 2 * height) * TILE_BYTES[self.compute.sum_dtype]
        results = height * op.dt * TILE_BYTES[op.q_dtype] if fp32 else 0
        return queries + keys + mask + sums + results + (2 * height * op.dt + 3 * height + 2) * BFLOAT16

    def recipe(self) -> Data:
        chunking = {name: getattr(self, name) for name in CHUNKING}
        config = call(CLASS, **{GRID: call("CoreCoord", self.grid_x, self.grid_y)}, **chunking)
        data = {"attention": None if self.variant == "default" else config, "compute": self.compute.recipe}
        decoding = {"op": f"ttnn.{DECODE}", "cur_pos": [self.op.k_len - 1] * self.op.batch}
        return {**data, **decoding} if self.variant == "decode" else data

    def keywords(self) -> Data:
        parts = self.recipe()
        return {"program_config": parts["attention"], COMPUTE: parts["compute"]}

    def edits(self) -> Rewrite:
        op, other_precision = self.op, self.compute != self.op.compute
        if self.variant != "decode":
            return Rewrite(other_precision=other_precision)
        rows = f"[1, {op.batch}, {op.heads}, {op.head_dim}]"
        notes = [f"turn the query into {rows} in DRAM (not timed)"]
        if "l1" in (op.k_memory, op.v_memory):
            notes.append("move K and V to DRAM (not timed)")
        result = f"{list(op.q_shape)} in {op.out_memory}"
        notes.append(f"turn the result from {rows} in DRAM into {result} (not timed)")
        return Rewrite(function=DECODE.rpartition(".")[2], notes=notes, other_precision=other_precision)

    def prefill(self, device: Any) -> Callable[..., Any]:
        """The op, as a function of q, k, v and `attn_mask`."""
        attend = self._bound(self.op.call)
        return lambda q, k, v, attn_mask=None: attend(q, k, v, attn_mask=attn_mask)

    def program(self, device: Any, inputs: Config) -> Callable[[], Any]:
        if self.variant == "decode":
            return self._decode(device, inputs.host)
        attend, mask = self.prefill(device), vars(inputs).get("mask")
        if mask is not None and self.op.k_len % TILE and not self.op.recorded:
            # ttnn attends to a last tile's padding unless the mask's own padding hides it.
            mask = ttnn.fill_implicit_tile_padding(mask, calls.HIDDEN)
        return lambda: attend(inputs.q, inputs.k, inputs.v, mask)

    def _decode(self, device: Any, host: Config) -> Callable[[], Any]:
        """The heads become the query's rows. Padding them to 32 logical heads would give wrong results."""
        op, upload = self.op, functools.partial(ttnn.from_torch, layout=ttnn.TILE_LAYOUT, device=device)
        held = (host.q[None, :, :, 0], op.q_dtype), (host.k, op.k_dtype), (host.v, op.v_dtype)
        q, k, v = (upload(tensor, dtype=getattr(ttnn, dtype)) for tensor, dtype in held)
        made = Call(DECODE, {}, {"is_causal": True, "scale": op.scale, "memory_config": DRAM})
        attend = self._bound(made.patched({"cur_pos": self.recipe()["cur_pos"]}))
        return lambda: attend(q, k, v)

    def _bound(self, made: Call) -> Callable[..., Any]:
        """The call with this config's keywords, as a function of its tensors."""
        return functools.partial(function_of(made), **build(dict(made.patched(self.keywords()).keywords)))

    def estimate(self) -> float:
        """Microseconds for a traced call."""
        op, hw, width = self.op, self.op.hw, self.k_chunk_size // TILE
        if self.variant == "decode":
            helpers = min(self.cores_a_head, self.k_chunks)
            height, items = tiles(op.heads), op.batch * op.kv_heads
            steps: float = items * self.k_chunks
            my_steps: float = ceil_div(items, self.cores) * ceil_div(self.k_chunks, helpers)
            places, ending = ["dram"] * 4, MERGE * (helpers - 1).bit_length()
        else:
            height, chunks = self.q_chunk_size // TILE, ceil_div(op.q_len, self.q_chunk_size)
            items, mine = op.batch * op.heads * chunks, op.share(self.q_chunk_size, self.cores)
            steps, my_steps = items * self._chunks_seen(), mine * self._chunks_seen()
            places, ending = [place for place, _, _ in op.tensors], 0
            if not op.causal:  # the cores of one head pass its keys along
                steps /= max(1, chunks / mine)

        products = 2 * op.dt * CYCLES_PER_TILE_PRODUCT[self.compute.fidelity]
        row = ROW if self.exp_approx_mode else ROW + EXACT_EXP_ROW
        computing: float = STEP + height * row + height * width * (products + SCORE_TILE)
        computing *= FP32_SLOWDOWN if self.compute.fp32_acc else 1

        real_width = tiles(op.k_len) / self.k_chunks
        a_step = [(places[1], real_width * op.dt, op.k_dtype), (places[2], real_width * op.dt, op.v_dtype)]
        an_item = [(places[index], height * op.dt, op.q_dtype) for index in (0, 3)]
        reading, masks, scaling = _cycles(a_step), 0, 0.0
        if op.mask != "none":
            reading += height * width * MASK_TILE
            masks = op.qt * tiles(op.k_len) * TILE_BYTES[op.mask_dtype]
            # ttnn first divides the whole mask by the scale, in an op of its own.
            scaling = hw.op_gap_us + 2 * op.mask_bytes / hw.dram_bytes_per_us
        on_core = my_steps * max(computing, reading) + min(computing, reading) + _cycles(an_item) + ending
        in_dram = masks + steps * _dram_bytes(a_step) + items * _dram_bytes(an_item)
        busy = ((on_core / hw.clock_mhz) ** 3 + (in_dram / hw.dram_bytes_per_us) ** 3) ** (1 / 3)
        return float(scaling + hw.op_gap_us + busy)

    def _chunks_seen(self) -> float:
        """The chunks of keys that a chunk of queries meets, on average."""
        op = self.op
        keys = (op.k_len + self.q_chunk_size) / 2 if op.causal else op.k_len
        if op.window:
            keys = min(keys, op.window + self.q_chunk_size)
        return min(self.k_chunks, keys / self.k_chunk_size + 0.5) if op.causal or op.window else self.k_chunks

    def numerics(self) -> Hashable:
        sharing = self.cores_a_head if self.variant == "decode" else 0
        return self.k_chunk_size, sharing, self.exp_approx_mode, self.compute.fidelity, self.compute.fp32_acc

    def emulate(self, inputs: Config) -> torch.Tensor:
        result = self.forecast(inputs.q, inputs.k, inputs.v, vars(inputs).get("mask"))
        return calls.as_returned(self.op.call, result)

    def forecast(
        self, q: torch.Tensor, k: torch.Tensor, v: torch.Tensor, mask: torch.Tensor | None = None
    ) -> torch.Tensor:
        """The result by heads, rounded about as the device would."""
        op, fidelity, held = self.op, self.compute.fidelity, self.compute.held
        k, v = (tensor.repeat_interleave(op.heads // op.kv_heads, 1) for tensor in (k, v))

        scores = held(multiplied(q, k.mT, fidelity, torch.matmul)) * op.scale + (0 if mask is None else mask)
        seen = calls.visible(op.call, op.k_len - q.shape[-2], q.shape[-2], op.k_len)
        scores = scores.masked_fill(~seen, -math.inf)
        decay_bias = 1 - APPROX_ERROR if self.exp_approx_mode else 1
        peak = torch.full_like(scores[..., :1], -1e30)
        total, result = torch.zeros_like(peak), torch.zeros_like(q)
        size = self.k_chunk_size
        for chunk, values in zip(scores.split(size, -1), v.split(size, -2), strict=True):
            higher = torch.maximum(peak, chunk.amax(-1, keepdim=True))
            weights = held(_fast_exp(chunk - higher))
            decay = stored((peak - higher).exp() * decay_bias, "bfloat16")
            total = held(total * decay + weights.sum(-1, keepdim=True))
            result = stored(result * decay + multiplied(weights, values, fidelity, torch.matmul), "bfloat16")
            peak = higher
        return stored(result / total, op.q_dtype)


def plan_of(variant: str, config: Config) -> Plan:
    op, given = attention_of(config.problem), vars(config)
    grid = given.get("grid_x", op.hw.grid_x), given.get("grid_y", op.hw.grid_y)
    chunking = {name: given[name] for name in CHUNKING if name in given}
    return Plan(variant, op, op.compute.chosen(given), *grid, **chunking)


def _cycles(reads: Sequence[tuple[str, float, str]]) -> float:
    return sum(count * (READ_TILE if place == "dram" else READ_TILE_L1) for place, count, _ in reads)


def _dram_bytes(reads: Sequence[tuple[str, float, str]]) -> float:
    return sum(count * TILE_BYTES[dtype] for place, count, dtype in reads if place == "dram")


def _fast_exp(x: torch.Tensor) -> torch.Tensor:
    """Straight lines between powers of two. Scores get this whatever `exp_approx_mode` says."""
    power = (x / math.log(2)).clamp(min=-200)
    return torch.exp2(power.floor()) * (1 + power - power.floor())
