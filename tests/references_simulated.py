"""On the simulator: each call's error against our reference for it, which no device has a part in."""

import json
import operator
from dataclasses import replace

import torch
import ttnn

from autotune import Config
from autotune.model.intercept import Observer, spec_of
from autotune.ops import running
from autotune.ops.call_spaces import op_of
from autotune.space.call import tensors_in
from autotune.space.comparing import relative_error

device, observer, ROWS = ttnn.open_device(device_id=0), Observer(ttnn), ttnn.ROW_MAJOR_LAYOUT


def up(values, dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT, memory=None):
    return ttnn.from_torch(values, dtype, layout=layout, device=device, memory_config=memory)


def t(*shape, **how):
    return up(torch.randn(shape), **how)


def whole(values):
    return up(torch.tensor(values, dtype=torch.int32), ttnn.int32, ROWS)


def by_rows(width, cores=2, row=0, height=32):
    span = ttnn.CoreRangeSet({ttnn.CoreRange(ttnn.CoreCoord(0, row), ttnn.CoreCoord(cores - 1, row))})
    spec = ttnn.ShardSpec(span, (height, width), ttnn.ShardOrientation.ROW_MAJOR)
    return ttnn.MemoryConfig(ttnn.TensorMemoryLayout.HEIGHT_SHARDED, ttnn.BufferType.L1, spec)


def caches():
    pages, new = {"page_table": whole([[2, 0], [1, 3]])}, t(1, 2, 2, 32, memory=by_rows(32))
    yield "update_cache", (t(2, 2, 64, 32), t(1, 2, 32, 32), 37), {"batch_offset": 3}
    yield "experimental.paged_update_cache", (t(2, 2, 64, 32), new), {"update_idxs": [5, 40]}
    positions = {"update_idxs_tensor": whole([33, -1])}
    yield "experimental.paged_update_cache", (t(4, 2, 32, 32), new), pages | positions
    both = t(4, 2, 32, 32), new, t(4, 2, 32, 32), t(1, 2, 2, 32, memory=by_rows(32, row=1))
    yield "experimental.paged_fused_update_cache", both, pages | positions
    yield "experimental.paged_fill_cache", (t(4, 2, 32, 32), t(1, 2, 40, 32)), {**pages, "batch_idx": 1}


def softmaxes():
    yield "scale_mask_softmax", (t(2, 2, 32, 64), 0.5, t(2, 1, 32, 64)), {}
    yield "scale_mask_softmax_in_place", (t(2, 2, 64, 64), 0.5, t(2, 1, 64, 64)), {"is_causal_mask": True}
    yield "transformer.attention_softmax", (t(2, 2, 32, 64),), {"head_size": 4}
    mask = {"attention_mask": t(2, 1, 1, 64)}
    yield "transformer.attention_softmax_", (t(2, 2, 32, 64),), {"head_size": 4, **mask}
    for function, grid, mask in (
        ("scale_mask_softmax_in_place", (2, 1), t(1, 1, 2, 32, layout=ROWS)),
        ("scale_causal_mask_hw_dims_softmax_in_place", (2, 1), t(1, 1, 32, 64)),
    ):
        config = ttnn.SoftmaxShardedMultiCoreProgramConfig(
            compute_with_storage_grid_size=grid, subblock_w=2, block_h=1, block_w=2
        )
        yield function, (t(1, 2, 32, 64, memory=by_rows(64)), 0.5, mask), {"program_config": config}


def rotations():
    angles = t(1, 1, 64, 64), t(1, 1, 64, 64)
    yield "experimental.rotary_embedding", (t(1, 2, 40, 64), *angles), {}
    yield "experimental.rotary_embedding", (t(1, 1, 32, 64), *angles, 37), {}
    yield "experimental.rotary_embedding_hf", (t(1, 2, 64, 64), *angles), {}
    yield "experimental.rotary_embedding_llama", (t(1, 2, 64, 64), *angles, t(1, 1, 32, 32)), {}
    token, decoding = [t(1, 2, rows, 64, memory=by_rows(64)) for rows in (4, 1, 1)], {"is_decode_mode": True}
    turn = up(torch.randn(1, 1, 32, 32).repeat(1, 1, 2, 1), memory=by_rows(32))
    yield "experimental.rotary_embedding_llama", (*token, turn), decoding
    yield "experimental.rotary_embedding_hf", token, decoding


def others():
    affine = {"weight": t(1, 2, 1, 1), "bias": t(1, 2, 1, 1), "eps": 0.5}
    statistics = {"running_mean": t(1, 2, 1, 1), "running_var": up(torch.rand(1, 2, 1, 1))}
    yield "batch_norm", (t(2, 2, 32, 32),), affine | statistics
    yield "batch_norm", (t(2, 2, 32, 32),), {"training": True, **affine}
    yield "experimental.fast_reduce_nc", (t(1, 2, 20, 32),), {"dims": [1]}
    chunks = ttnn.SDPAProgramConfig(compute_with_storage_grid_size=(2, 1), q_chunk_size=32, k_chunk_size=32)
    config = {"program_config": chunks}
    yield "transformer.flash_mla_prefill", (t(1, 2, 64, 64), t(1, 1, 64, 64), 32), config
    joint = [t(1, 1, 32, 32) for _ in range(6)]
    yield "transformer.joint_scaled_dot_product_attention", joint, {"joint_strategy": "rear", **config}
    video = {"input_tensor": t(1, 2, 3, 3, 64, layout=ROWS), "weight_tensor": t(4 * 64, 32)}
    sizes = {"output_channels": 32, "kernel_size": (1, 2, 2), "padding": (0, 1, 0), "dtype": ttnn.bfloat16}
    blocks = ttnn.Conv3dConfig(C_in_block=32, compute_with_storage_grid_size=(2, 1))
    yield "experimental.conv3d", (), {**video, **sizes, "config": blocks}


for name, args, keywords in (*caches(), *softmaxes(), *rotations(), *others()):
    observer.intercept(print, [name]).close()  # reads its parameters
    arguments = observer.named(name, args, keywords)
    call = observer.call(name, arguments)
    values = {key: ttnn.to_torch(arguments[key]).double() for key in call.tensors}
    results = tensors_in(operator.attrgetter(name)(ttnn)(*args, **keywords))
    call = replace(call, outputs=tuple(map(spec_of, results)))
    for wanted, result in zip(
        running.reference(call, op_of(call), Config(**values), None), results, strict=True
    ):
        counts = wanted.tensor.isfinite()
        error = relative_error(wanted.tensor[counts], ttnn.to_torch(result).double()[counts])
        print("\nERROR", json.dumps([name, error, float(counts.float().mean())]), flush=True)
ttnn.close_device(device)
