"""`attention_space`, the view of a prefill as its fields, and the knobs of any other attention.

Values come best guess first. `--set` also reaches those that the defaults leave out.
"""

from __future__ import annotations

import math
from typing import Any

from autotune.errors import UsageError
from autotune.hardware import TILE, Hardware, ceil_div, parse_grid, tiles
from autotune.lazy import torch
from autotune.ops import fields
from autotune.ops.attention import calls, problem
from autotune.ops.attention.calls import CLASS, CORES_A_HEAD, K, Q, V, decodes, most_keys
from autotune.ops.attention.problem import ARGUMENTS, FIELDS, attention_of, plan_of
from autotune.ops.compute import Compute, compute_parameters
from autotune.recipe import Data, Recipe, call
from autotune.space.call import COMPUTE, DRAM, GRID, Call, Untunable
from autotune.space.declare import Baseline, Space
from autotune.space.op import Knobs, Op, Params, View
from autotune.space.params import Config, Exhaustive, OnRequest

CHUNKS = (32, 64, 128, 256, 512)
MAX_CHUNK = 64  # tiles
SLACK = 2  # how many times the least share of the queries a core may be given
_STATED = ("heads", "q_len", "head_dim", "causal", "q_dtype", "q_memory", "out_memory", *Compute().fields)
_KNOBS = ("q_chunk_size", "k_chunk_size", "max_cores_per_head_batch")
_PREFILL_CODES = ("SDPAOperation", "ScaledDotProductAttention")
_KEYWORDS = ("is_causal", "scale", "sliding_window_size", "program_config", "memory_config", COMPUTE)


def attention_space(**options: Any) -> Space:
    """Scaled dot-product attention. Its baseline is ttnn's default until set, and its gate `accurate`.

    options: the fields in `docs/ops.md`, and the keywords of `Space`.

    >>> space = attention_space(heads=32, kv_heads=8, q_len=2048, head_dim=128, causal=True, calls=32)
    >>> list(space.variants)
    ['prefill', 'decode', 'default']
    """
    space = fields.op_space("an attention space", FIELDS, {"gate": "accurate", **options}, revision=1)
    space.hooks.update(inputs=problem.inputs, reference=problem.reference, miniature=problem.miniature)
    space.hooks.update(check=problem.check, patterns=problem.patterns)
    space.roofline(lambda p: attention_of(p).roofline())
    for variant in ("prefill", "decode", "default"):
        fields.declare_planned(space, variant, plan_of, _parameters(variant))
    return space


def _parameters(variant: str) -> Data:
    """With the other keywords of `Space.variant` that differ from variant to variant."""

    def fits(c: Config) -> bool:
        plan = plan_of(variant, c)
        return plan.op.held_bytes + plan.buffer_bytes() <= c.hw.l1_bytes

    compute = compute_parameters(lambda p: attention_of(p).compute)
    if variant == "default":
        return compute
    any_chunk = range(TILE, MAX_CHUNK * TILE + 1, TILE)
    rows = _decode_rows if variant == "decode" else _prefill_rows
    shared = {
        "grid_x": OnRequest(lambda hw: (hw.grid_x, min(hw.grid_x, 8)), lambda hw: range(hw.grid_x, 0, -1)),
        "grid_y": OnRequest(rows, lambda hw: range(hw.grid_y, 0, -1)),
        "exp_approx_mode": (False, True),
        **compute,
    }
    if variant == "prefill":
        return {
            "q_chunk_size": OnRequest(lambda p: chunk_sizes(attention_of(p).q_len), any_chunk),
            "k_chunk_size": OnRequest(lambda p: chunk_sizes(attention_of(p).k_len)[::-1], any_chunk),
            **shared,
            "where": fits,
        }
    return {
        # ttnn wants a power of two that divides the keys.
        "k_chunk_size": lambda p: Exhaustive(n for n in CHUNKS[::-1] if attention_of(p).k_len % n == 0),
        **shared,
        "fp32_dest_acc_en": OnRequest(_first_accumulation, compute["fp32_dest_acc_en"].allowed),
        "where": (_one_query, lambda p, grid_x, grid_y: grid_x * grid_y >= p.batch, fits),
        # One-tile chunks have given garbage, so they get a verdict early, beside their neighbour.
        "first": [{"k_chunk_size": 64}, {"k_chunk_size": 32}],
        "view": _as_first_row,
    }


def _as_first_row(result: torch.Tensor, config: Config) -> torch.Tensor:
    """Decode's `[1, batch, heads, head_dim]` as row 0 of each head."""
    return torch.nn.functional.pad(result[0, :, :, None], (0, 0, 0, config.q_len - 1))


def _first_accumulation(p: Config, math_fidelity: str) -> bool:
    return attention_of(p).compute.accumulations(math_fidelity)[0]


def chunk_sizes(length: int) -> list[int]:
    """Powers of two, and the sizes that split the length evenly or pad it by at most an eighth."""
    total = tiles(length)
    even = {ceil_div(total, count) for count in range(1, total + 1)}
    sizes = {size for size in even if -total % size <= total / 8 and (size <= 16 or total % size == 0)}
    sizes |= {1 << power for power in range(6) if 1 << power <= total}
    return [size * TILE for size in sorted(sizes) if size <= MAX_CHUNK]


def _prefill_rows(p: Config, q_chunk_size: int, grid_x: int) -> list[int]:
    """The whole height, and for each share that is near the least, the fewest rows that give it."""
    op = attention_of(p)
    fewest = {op.share(q_chunk_size, grid_x * rows): rows for rows in range(op.hw.grid_y, 0, -1)}
    least = op.share(q_chunk_size, op.hw.cores)
    return [op.hw.grid_y, *(rows for size, rows in fewest.items() if size <= SLACK * least)]


def _one_query(p: Config) -> bool:
    op = attention_of(p)
    return op.used_rows == 1 and not (op.causal or op.window) and op.mask == "none"


def _decode_rows(p: Config, k_chunk_size: int, grid_x: int) -> list[int]:
    """The whole height, and the fewest rows that share each head's chunks among two or more cores."""
    op = attention_of(p)
    counts = range(min(op.k_len // k_chunk_size, CORES_A_HEAD), 1, -1)
    needed = (ceil_div(op.batch * op.kv_heads * count, grid_x) for count in counts)
    return [op.hw.grid_y, *(rows for rows in needed if rows < op.hw.grid_y)]


def baseline_from(config: Data | None, values: fields.FieldValues, hw: Hardware) -> Baseline:
    """As that of a matmul, for the fields of `attention_space`."""
    compute = attention_of({**values, "hw": hw}).compute.parameters
    if config is None:
        return Baseline("default", compute, "model")
    if config["class"] != CLASS:
        raise UsageError(f"No variant uses {config['class']}.")
    kinds = {"q_chunk_size": int, "k_chunk_size": int, GRID: tuple, "exp_approx_mode": bool}
    params = fields.members_of(config, kinds, {"exp_approx_mode": True})
    x, y = map(int, params.pop(GRID))
    if any(size < TILE or size % TILE for size in (params["q_chunk_size"], params["k_chunk_size"])):
        raise UsageError(f"The chunks of the {CLASS} are not whole tiles.")
    if min(x, y) < 1 or not hw.has_grid(x, y):
        raise UsageError(f"The grid of the {CLASS}, {x}x{y}, does not fit {hw.grid}.")
    return Baseline("prefill", {**params, "grid_x": x, "grid_y": y, **compute}, "model")


def view(recorded: Call, hw: Hardware) -> View:
    if recorded.function != calls.PREFILL:
        raise Untunable("it is no plain prefill")
    inputs, given = fields.tiled_inputs(recorded, ARGUMENTS), recorded.keywords
    q, k, v = map(recorded.tensor, (Q, K, V))
    (batch, heads, q_len, head_dim), (_, kv_heads, k_len, _) = q.shape, k.shape
    # ttnn works its default out in float32, which can end a bit away from ours.
    scale = fields.float32(given.get("scale", 1 / fields.float32(math.sqrt(head_dim))))
    if not scale > 0 or not k.shape == v.shape == (batch, kv_heads, k_len, head_dim):
        raise Untunable("no field holds its scale or the shapes of its keys and values")
    sizes = {"batch": batch, "heads": heads, "q_len": q_len, "k_len": k_len, "head_dim": head_dim}
    read: Data = {
        **sizes,
        "kv_heads": 0 if kv_heads == heads else kv_heads,
        "scale": 0.0 if scale == fields.float32(head_dim**-0.5) else scale,
        "causal": bool(given.get("is_causal", True)),
        "window": given.get("sliding_window_size", 0),
        "out_memory": fields.result_memory(recorded, DRAM, hw),
        **(Compute.of(recorded.compute).fields if COMPUTE in given else {}),
    }
    for name, tensor in zip("qkv", (q, k, v), strict=True):
        read |= {f"{name}_dtype": tensor.dtype, f"{name}_memory": str(tensor.place())}
    whole = recorded.sets_only(*_KEYWORDS)
    if mask := recorded.tensors.get("attn_mask"):
        spread = (letter if size > 1 else "1" for letter, size in zip("bh", mask.shape, strict=False))
        read |= {"mask": "x".join(spread), "mask_dtype": mask.dtype}
        # The fields stand for a mask whose padding hides its keys, which the model's may fail to do.
        hides = k_len % TILE == 0 or mask.padding <= calls.HIDDEN / 2
        whole &= hides and (mask.shape[2:], mask.memory) == ((q_len, k_len), DRAM)
    read = fields.stated(FIELDS, read, always=_STATED)
    baseline = baseline_from(fields.config_data(given.get("program_config")), read, hw)
    return View(attention_space, read, baseline, inputs, whole=whole)


def knobs(recorded: Call, hw: Hardware) -> Knobs:
    own = recorded.members("program_config")
    grids = [tuple(own[GRID]["args"])] if own else []
    if "sub_core_grids" not in own:
        grids += [(hw.grid_x, hw.grid_y), (min(hw.grid_x, 8), min(hw.grid_y, 8)), (min(hw.grid_x, 8), 4)]
    found: Data = {"grid": [f"{x}x{y}" for x, y in grids if hw.has_grid(x, y)]}
    if decodes(recorded):
        # 0 lets the kernel size its chunks by the position.
        chunks = [own.get("k_chunk_size", 0), 0, *_chunks(most_keys(recorded))]
        cores = [own.get("max_cores_per_head_batch", CORES_A_HEAD), CORES_A_HEAD, 8, 4, 32]
        return {**found, "k_chunk_size": chunks, "max_cores_per_head_batch": cores}
    lengths = {"q_chunk_size": recorded.tensors[Q].shape[2], "k_chunk_size": most_keys(recorded)}
    for name, length in lengths.items():
        today, sizes = own.get(name, TILE), _chunks(length)
        # A chunk must divide every start, and ttnn cannot check a tensor's.
        if calls.START in recorded.tensors:
            sizes = [size for size in sizes if today % size == 0]
        found[name] = [today, *sizes]
    return found


def patch(recorded: Call, params: Params) -> dict[str, Recipe]:
    members = {"q_chunk_size": 0, **recorded.members("program_config")}
    members[GRID] = call("CoreCoord", *parse_grid(params["grid"]))
    members |= {name: params[name] for name in _KNOBS if name in params}
    return {"program_config": call(CLASS, **members)}


def summing(recorded: Call, params: Params) -> tuple[int, int] | None:
    """The size of the chunks of keys, and how many cores share those of one head."""
    config = recorded.members("program_config")
    if "grid" in params:
        config = patch(recorded, params)["program_config"]["kwargs"]
    if not config:
        return None
    chunk = config["k_chunk_size"]
    if not decodes(recorded):
        return chunk, 1
    heads = recorded.tensors[Q].shape[-3] * recorded.tensors[K].shape[-3]
    most = config.get("max_cores_per_head_batch", CORES_A_HEAD)
    cores = min(math.prod(config[GRID]["args"]) // heads, most)
    return chunk, max(1, min(cores, ceil_div(most_keys(recorded), chunk or TILE)))


def _chunks(length: int) -> list[int]:
    return [size for size in CHUNKS if size == TILE or ceil_div(size, TILE) < 2 * tiles(length)]


OP = Op(
    (calls.PREFILL, calls.DECODE, calls.PAGED, calls.CHUNKED, calls.JOINT, *calls.LATENT),
    knobs,
    patch,
    calls.reference,
    view=view,
    numerics=summing,
    inputs=calls.inputs,
    identity_inputs=calls.at_the_end,
    activations=(V, Q, K),
    launch=calls.launch,
    summary=calls.summary,
    op_codes=(*_PREFILL_CODES, "SdpaDecodeDeviceOperation", "ScaledDotProductAttentionDecode"),
    from_profile=calls.from_profile,
)
