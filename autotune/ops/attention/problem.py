"""The problem `softmax(q @ k.T * scale + mask) @ v`: its fields, call, inputs and reference."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from dataclasses import dataclass

from autotune.hardware import FIDELITIES, TILE, Hardware, tiles
from autotune.lazy import torch
from autotune.ops.attention import calls
from autotune.ops.compute import Compute
from autotune.ops.fields import FieldValues, fields_of, one_of, values_of
from autotune.recipe import Recipe
from autotune.space.call import DRAM, Call, TensorSpec, too_large
from autotune.space.inputs import Input, Output
from autotune.space.memory import interleaved, memory, resolve
from autotune.space.params import Config, Value
from autotune.space.pattern import Pattern, loose_pattern

DTYPES = ("bfloat16", "bfloat8_b", "bfloat4_b")
ARGUMENTS = {"q": calls.Q, "k": calls.K, "v": calls.V, "mask": "attn_mask"}
DEFAULT_COMPUTE = Compute("HiFi2", fp32_acc=False, packer_acc=False, approx=True)


@dataclass(frozen=True, eq=False)
class Attention:
    """The fields. `attention_of` resolves each 0."""

    hw: Hardware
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
    fidelity: str = one_of("default", *FIDELITIES)
    fp32_acc: bool = False
    packer_acc: bool = False
    approx: bool = True
    recorded: Call | None = None  # that the fields are a view of

    @functools.cached_property
    def compute(self) -> Compute:
        given = Compute(self.fidelity, self.fp32_acc, self.approx, self.packer_acc)
        return given.or_default(DEFAULT_COMPUTE).as_in(self.recorded)

    @property
    def dt(self) -> int:
        return tiles(self.head_dim)

    @property
    def first_query(self) -> int:
        """Its position among the keys. A miniature keeps all the keys and the last queries."""
        return max(0, self.k_len - self.q_len)

    @property
    def q_shape(self) -> tuple[int, ...]:
        """Also the result's."""
        return self.batch, self.heads, self.q_len, self.head_dim

    @property
    def kv_shape(self) -> tuple[int, ...]:
        return self.batch, self.kv_heads, self.k_len, self.head_dim

    @property
    def mask_shape(self) -> tuple[int, ...]:
        return (
            self.batch if "b" in self.mask else 1,
            self.heads if "h" in self.mask else 1,
            self.q_len,
            self.k_len,
        )

    @functools.cached_property
    def tensors(self) -> list[tuple[str, int, str]]:
        """Where q, k, v and the result live, with their tile rows and dtypes."""
        queries, keys = (
            self.batch * self.heads * tiles(self.q_len),
            self.batch * self.kv_heads * tiles(self.k_len),
        )
        return [
            (self.q_memory, queries, self.q_dtype),
            (self.k_memory, keys, self.k_dtype),
            (self.v_memory, keys, self.v_dtype),
            (self.out_memory, queries, self.q_dtype),
        ]

    @functools.cached_property
    def held_bytes(self) -> int:
        """What those take from each core's L1."""
        return sum(memory(at).l1_bytes(rows, self.dt, dtype, self.hw) for at, rows, dtype in self.tensors)

    @property
    def call(self) -> Call:
        """The recorded call, or else the one that the fields make, without its configs."""
        if self.recorded:
            return self.recorded
        tensors = {
            calls.Q: TensorSpec(self.q_shape, self.q_dtype, memory=interleaved(self.q_memory)),
            calls.K: TensorSpec(self.kv_shape, self.k_dtype, memory=interleaved(self.k_memory)),
            calls.V: TensorSpec(self.kv_shape, self.v_dtype, memory=interleaved(self.v_memory)),
        }
        if self.mask != "none":
            tensors["attn_mask"] = TensorSpec(self.mask_shape, self.mask_dtype)
        rows = self.batch * self.heads * tiles(self.q_len)
        written = resolve(self.out_memory, rows, self.dt, self.hw).recipe(self.hw.grid_x)
        keywords = {"is_causal": self.causal, "scale": self.scale, "memory_config": written}
        if self.window:
            keywords["sliding_window_size"] = self.window
        result = TensorSpec(self.q_shape, self.q_dtype, memory=written)
        return Call(calls.PREFILL, tensors, keywords, (result,), (calls.Q, calls.K, calls.V))


FIELDS = fields_of(Attention)
_attention = functools.lru_cache(maxsize=256)(Attention)


def attention_of(fields: Config | FieldValues) -> Attention:
    """The problem that these fields and `hw` describe. Fields that are missing take their defaults."""
    values = values_of(FIELDS, fields)
    for name, whole in (
        ("kv_heads", "heads"),
        ("k_len", "q_len"),
        ("used_rows", "q_len"),
        ("used_dim", "head_dim"),
    ):
        values[name] = values[name] or values[whole]
    values["scale"] = values["scale"] or max(values["used_dim"], 1) ** -0.5
    given = vars(fields) if isinstance(fields, Config) else fields
    return _attention(given["hw"], **values, recorded=given.get("recorded_call"))


def check(p: Config) -> str | None:
    """What is wrong with the fields, if anything."""
    op = attention_of(p)
    if min(*op.q_shape, *op.kv_shape, op.used_rows, op.used_dim) < 1 or op.window < 0:
        return "sizes must be above 0."
    if fault := too_large(op.q_shape, op.kv_shape, (op.q_len, op.k_len)):
        return fault
    if op.head_dim % TILE:
        return (
            f"ttnn takes whole tiles: pad the heads, with head_dim={op.dt * TILE} and used_dim={op.head_dim}."
        )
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
    defaults = {"is_causal": True, "scale": op.head_dim**-0.5, "memory_config": DRAM}
    return [loose_pattern(op.call.patched(baseline), defaults, {})]


def reference(inputs: Config, p: Config) -> Output:
    op = attention_of(p)
    tensors = {ARGUMENTS[name]: tensor for name, tensor in vars(inputs).items() if name in ARGUMENTS}
    result = calls.attended(op.call.patched({"chunk_start_idx": op.first_query}), tensors)
    return Output(result, op.q_dtype, op.out_memory, lambda out: out[:, :, : op.used_rows, : op.used_dim])


def miniature(p: Config) -> dict[str, Value]:
    """Each query rounds on its own, so the last few of a few heads tell as much as all of them."""
    op = attention_of(p)
    rows = min(op.used_rows, TILE)
    heads = min(op.heads, max(1, 16 // rows))
    return {
        "batch": 1,
        "heads": heads,
        "kv_heads": heads,
        "q_len": rows,
        "used_rows": rows,
        "k_len": op.k_len,
    }
