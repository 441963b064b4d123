"""A tiny MLP in plain ttnn, to try `optimize` on. Its layers were left on one core.

autotune optimize --out tuned_configs.py --device sim --allow-unmeasured --trials 3 -- python examples/mlp.py
"""

import torch
import ttnn

TOKENS, WIDTH, LAYERS = 64, 128, 3
COMPUTE = ttnn.WormholeComputeKernelConfig(math_fidelity=ttnn.MathFidelity.HiFi4, fp32_dest_acc_en=True)


def main() -> None:
    torch.manual_seed(0)
    device = ttnn.open_device(device_id=0)
    try:
        tensors = [torch.randn(TOKENS, WIDTH), *torch.randn(LAYERS, WIDTH, WIDTH) * WIDTH**-0.5]
        x, *weights = (
            ttnn.from_torch(item.bfloat16(), layout=ttnn.TILE_LAYOUT).to(device) for item in tensors
        )
        one_core = ttnn.CoreGrid(x=1, y=1)
        for weight in weights:
            x = ttnn.linear(x, weight, activation="relu", core_grid=one_core, compute_kernel_config=COMPUTE)
        print(f"mean output: {ttnn.to_torch(x).float().mean():.6f}")
    finally:
        ttnn.close_device(device)


if __name__ == "__main__":
    main()
