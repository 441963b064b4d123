"""A small ViT block in plain ttnn, to try `discover` and `apply` on. It prints a digest of its output.

Like most ports, it has one program config written by hand and leaves the others to ttnn.
"""

import hashlib

import torch
import ttnn

TOKENS, WIDTH, HEADS, HIDDEN, LAYERS = 64, 128, 2, 256, 2
SHAPES = {"qkv": (WIDTH, 3 * WIDTH), "proj": (WIDTH, WIDTH), "fc1": (WIDTH, HIDDEN), "fc2": (HIDDEN, WIDTH)}

COMPUTE = ttnn.WormholeComputeKernelConfig(
    math_fidelity=ttnn.MathFidelity.HiFi2, math_approx_mode=False, fp32_dest_acc_en=True, packer_l1_acc=True
)
FC2 = ttnn.MatmulMultiCoreReuseMultiCastProgramConfig(
    compute_with_storage_grid_size=(1, 1), in0_block_w=4, out_subblock_h=1, out_subblock_w=1,
    per_core_M=TOKENS // 32, per_core_N=WIDTH // 32, transpose_mcast=False, fused_activation=None,
)  # fmt: skip


def upload(tensor: torch.Tensor, device: ttnn.Device, dtype: ttnn.DataType = ttnn.bfloat16) -> ttnn.Tensor:
    return ttnn.from_torch(tensor, dtype=dtype, layout=ttnn.TILE_LAYOUT, device=device)


def random_weights(device: ttnn.Device) -> dict[str, ttnn.Tensor]:
    weights = {}
    for name, (rows, columns) in SHAPES.items():
        weights[name] = upload(torch.randn(rows, columns) * rows**-0.5, device, ttnn.bfloat8_b)
        weights[f"{name}_bias"] = upload(torch.randn(1, columns) * 0.1, device)
    for name in ("norm1", "norm2"):
        weights[name] = upload(1 + torch.randn(1, WIDTH) * 0.1, device)
        weights[f"{name}_bias"] = upload(torch.randn(1, WIDTH) * 0.1, device)
    return weights


def block(x: ttnn.Tensor, w: dict[str, ttnn.Tensor]) -> ttnn.Tensor:
    y = ttnn.layer_norm(x, weight=w["norm1"], bias=w["norm1_bias"], epsilon=1e-6)
    qkv = ttnn.linear(y, w["qkv"], bias=w["qkv_bias"], compute_kernel_config=COMPUTE)
    q, k, v = ttnn.experimental.nlp_create_qkv_heads(qkv, num_heads=HEADS, transpose_k_heads=False)
    heads = ttnn.transformer.scaled_dot_product_attention(q, k, v, is_causal=False)
    x = x + ttnn.linear(ttnn.experimental.nlp_concat_heads(heads), w["proj"], bias=w["proj_bias"])

    y = ttnn.layer_norm(x, weight=w["norm2"], bias=w["norm2_bias"], epsilon=1e-6)
    y = ttnn.linear(y, w["fc1"], bias=w["fc1_bias"], activation="gelu", core_grid=ttnn.CoreGrid(x=2, y=1))
    return x + ttnn.linear(y, w["fc2"], bias=w["fc2_bias"], program_config=FC2, compute_kernel_config=COMPUTE)


def main() -> None:
    torch.manual_seed(0)
    device = ttnn.open_device(device_id=0)
    try:
        x = upload(torch.randn(1, 1, TOKENS, WIDTH), device)
        for _ in range(LAYERS):
            x = block(x, random_weights(device))
        output = ttnn.to_torch(x).float()
    finally:
        ttnn.close_device(device)
    print(f"output: std {output.std():.4f}, sha256 {hashlib.sha256(output.numpy().tobytes()).hexdigest()}")


if __name__ == "__main__":
    main()
