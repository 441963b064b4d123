"""The MANO head's GEMV and attention. Unsuitable cores raise, where the real kernels might hang."""

import ttnn

L1 = ttnn.L1_MEMORY_CONFIG


def hgemv(x, weight, bias, *, ln_eps, out_dtype, out_heads, cores, attn=None):
    """The query by head; with `attn=(k, v, scale, cores)`, the context too."""
    assert x.dtype == bias.dtype == ttnn.float32 and weight.per_core_n == 1 and weight.kb * 32 == x.shape[-1]
    assert len(_members(cores, x.device())) >= weight.grid_x
    product = ttnn.matmul(ttnn.layer_norm(x, epsilon=ln_eps), weight.tensor, compute_kernel_config=_exact(x))
    flat = ttnn.typecast(ttnn.add(product, bias), out_dtype)
    q, _, _ = ttnn.experimental.nlp_create_qkv_heads(
        flat, num_heads=out_heads, num_kv_heads=0, transpose_k_heads=False, memory_config=L1
    )
    if attn is None:
        return q
    k, v, scale, attention_cores = attn
    assert not _members(cores, x.device()) & _members(attention_cores, x.device())
    return q, hattn2(q, k, v, scale, cores=attention_cores)


def hattn2(q, k, v, scale, *, cores):
    assert len(_members(cores, q.device())) == q.shape[1]
    config = ttnn.SDPAProgramConfig(
        compute_with_storage_grid_size=q.device().compute_with_storage_grid_size(),
        q_chunk_size=32,
        k_chunk_size=k.shape[2],
        exp_approx_mode=False,
    )
    return ttnn.transformer.scaled_dot_product_attention(
        q,
        k,
        v,
        is_causal=False,
        scale=scale,
        program_config=config,
        memory_config=L1,
        compute_kernel_config=_exact(q),
    )


def _members(cores, device):
    grid = device.compute_with_storage_grid_size()
    found = {(core.x, core.y) for core in ttnn.corerange_to_cores(cores)}
    assert all(x < grid.x and y < grid.y for x, y in found)
    return found


def _exact(tensor):
    return ttnn.init_device_compute_kernel_config(
        tensor.device().arch(),
        math_fidelity=ttnn.MathFidelity.HiFi4,
        fp32_dest_acc_en=True,
        math_approx_mode=False,
    )
