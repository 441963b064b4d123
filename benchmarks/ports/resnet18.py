"""timm's resnet18.a1_in1k in ttnn, with its real weights, on seeded synthetic images of 64x64.

    python benchmarks/ports/resnet18.py SEED...

Like a first port, it computes at the highest fidelity and leaves the program configs to ttnn. The batch
norms are folded into the convolutions. It prints the PCC of each result against the same model in torch.
"""

import sys
from typing import Any

import torch
import ttnn
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch.nn import functional

SIDE, EPSILON = 64, 1e-5
COMPUTE = ttnn.WormholeComputeKernelConfig(
    math_fidelity=ttnn.MathFidelity.HiFi4, math_approx_mode=False, fp32_dest_acc_en=True, packer_l1_acc=True
)
Weights = dict[str, torch.Tensor]


class Convolution:
    def __init__(self, weights: Weights, name: str, norm: str, stride: int, relu: bool) -> None:
        scale = weights[f"{norm}.weight"] / (weights[f"{norm}.running_var"] + EPSILON).sqrt()
        self.weight = weights[f"{name}.weight"] * scale[:, None, None, None]
        self.bias = weights[f"{norm}.bias"] - weights[f"{norm}.running_mean"] * scale
        self.stride, self.relu = stride, relu
        self.held = [
            ttnn.from_torch(item.bfloat16()) for item in (self.weight, self.bias.reshape(1, 1, 1, -1))
        ]

    def in_torch(self, x: torch.Tensor) -> torch.Tensor:
        y = functional.conv2d(x, self.weight, self.bias, self.stride, self.weight.shape[-1] // 2)
        return y.relu() if self.relu else y

    def in_ttnn(self, x: Any, side: int, device: Any) -> Any:
        outputs, inputs, window, _ = self.weight.shape
        activation = ttnn.UnaryWithParam(ttnn.UnaryOpType.RELU) if self.relu else None
        y, self.held = ttnn.conv2d(
            input_tensor=x,
            weight_tensor=self.held[0],
            bias_tensor=self.held[1],
            device=device,
            in_channels=inputs,
            out_channels=outputs,
            batch_size=1,
            input_height=side,
            input_width=side,
            kernel_size=(window, window),
            stride=(self.stride, self.stride),
            padding=(window // 2, window // 2),
            conv_config=ttnn.Conv2dConfig(weights_dtype=ttnn.bfloat16, activation=activation),
            compute_config=COMPUTE,
            memory_config=ttnn.DRAM_MEMORY_CONFIG,
            slice_config=ttnn.Conv2dL1FullSliceConfig,
            return_weights_and_bias=True,
        )
        return y


class Block:
    def __init__(self, weights: Weights, name: str) -> None:
        self.stride = 2 if f"{name}.downsample.0.weight" in weights else 1
        self.first = Convolution(weights, f"{name}.conv1", f"{name}.bn1", self.stride, relu=True)
        self.second = Convolution(weights, f"{name}.conv2", f"{name}.bn2", 1, relu=False)
        self.shortcut = None
        if self.stride > 1:
            self.shortcut = Convolution(
                weights, f"{name}.downsample.0", f"{name}.downsample.1", 2, relu=False
            )

    def in_torch(self, x: torch.Tensor) -> torch.Tensor:
        y = self.second.in_torch(self.first.in_torch(x))
        return (y + (self.shortcut.in_torch(x) if self.shortcut else x)).relu()

    def in_ttnn(self, x: Any, side: int, device: Any) -> Any:
        y = self.second.in_ttnn(self.first.in_ttnn(x, side, device), side // self.stride, device)
        return ttnn.relu(ttnn.add(y, self.shortcut.in_ttnn(x, side, device) if self.shortcut else x))


def image(seed: int) -> torch.Tensor:
    """Noise at every scale, as a photograph has."""
    generator = torch.Generator().manual_seed(seed)
    layers = [torch.randn(1, 3, side, side, generator=generator) for side in (2, 4, 8, 16, 32)]
    return (
        torch.stack([functional.interpolate(layer, SIDE, mode="bilinear") for layer in layers]).sum(0) * 0.6
    )


def main() -> None:
    weights = load_file(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors"))
    stem = Convolution(weights, "conv1", "bn1", 2, relu=True)
    blocks = [Block(weights, f"layer{stage}.{index}") for stage in range(1, 5) for index in range(2)]
    device = ttnn.open_device(device_id=0, l1_small_size=32768)

    def upload(tensor: torch.Tensor) -> Any:
        return ttnn.from_torch(tensor.bfloat16().contiguous(), layout=ttnn.TILE_LAYOUT, device=device)

    try:
        head, bias = upload(weights["fc.weight"].T), upload(weights["fc.bias"][None])
        for seed in map(int, sys.argv[1:]):
            wanted = functional.max_pool2d(stem.in_torch(image(seed)), 3, 2, 1)
            x = stem.in_ttnn(upload(image(seed).permute(0, 2, 3, 1).reshape(1, 1, -1, 3)), SIDE, device)
            x = ttnn.max_pool2d(x, 1, SIDE // 2, SIDE // 2, 64, [3, 3], [2, 2], [1, 1], [1, 1])
            x = ttnn.to_layout(ttnn.to_memory_config(x, ttnn.DRAM_MEMORY_CONFIG), ttnn.TILE_LAYOUT)
            for block in blocks:
                wanted, x = block.in_torch(wanted), block.in_ttnn(x, wanted.shape[-1], device)
            wanted = functional.linear(wanted.mean((2, 3)), weights["fc.weight"], weights["fc.bias"])
            x = ttnn.linear(ttnn.mean(x, dim=2, keepdim=True), head, bias=bias, compute_kernel_config=COMPUTE)
            both = torch.stack([ttnn.to_torch(x).float().flatten(), wanted.flatten()])
            print(f"PCC against torch: {torch.corrcoef(both)[0, 1]:.6f}")
    finally:
        ttnn.close_device(device)


if __name__ == "__main__":
    main()
