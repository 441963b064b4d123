"""A small ResNet bottleneck with random weights, run twice. It prints a digest of each result.

    autotune discover --device sim --out found -- python examples/resnet_bottleneck.py

Given the name of an exported table's module, it installs that:

    python examples/resnet_bottleneck.py tuned_configs
"""

from __future__ import annotations

import hashlib
import importlib
import sys

import torch
import ttnn

SIDE, WIDE, NARROW = 16, 64, 32
COMPUTE = ttnn.WormholeComputeKernelConfig(math_fidelity=ttnn.MathFidelity.HiFi2, math_approx_mode=False)

if sys.argv[1:]:
    importlib.import_module(sys.argv[1]).install()


class Convolution:
    """Its first call prepares the weights, and later calls reuse them."""

    def __init__(self, inputs: int, outputs: int, window: int, stride: int = 1, **config: object) -> None:
        self.inputs, self.outputs, self.window, self.stride = inputs, outputs, window, stride
        weight = torch.randn(outputs, inputs, window, window) * (inputs * window**2) ** -0.5
        self.weight, self.bias = ttnn.from_torch(weight), ttnn.from_torch(torch.randn(1, 1, 1, outputs) * 0.1)
        self.config = ttnn.Conv2dConfig(
            weights_dtype=ttnn.bfloat8_b, shard_layout=ttnn.TensorMemoryLayout.HEIGHT_SHARDED, **config
        )

    def __call__(self, x: ttnn.Tensor, side: int) -> tuple[ttnn.Tensor, int]:
        x, (side, _), (self.weight, self.bias) = ttnn.conv2d(
            input_tensor=x,
            weight_tensor=self.weight,
            bias_tensor=self.bias,
            device=x.device(),
            in_channels=self.inputs,
            out_channels=self.outputs,
            batch_size=1,
            input_height=side,
            input_width=side,
            kernel_size=(self.window, self.window),
            stride=(self.stride, self.stride),
            padding=(self.window // 2, self.window // 2),
            conv_config=self.config,
            compute_config=COMPUTE,
            slice_config=ttnn.Conv2dL1FullSliceConfig,
            return_output_dim=True,
            return_weights_and_bias=True,
        )
        return x, side


class Bottleneck:
    def __init__(self) -> None:
        relu = ttnn.UnaryWithParam(ttnn.UnaryOpType.RELU)
        self.reduce = Convolution(WIDE, NARROW, 1, activation=relu)
        self.spatial = Convolution(NARROW, NARROW, 3, 2, activation=relu, deallocate_activation=True)
        self.expand = Convolution(NARROW, WIDE, 1, deallocate_activation=True)
        self.shortcut = Convolution(WIDE, WIDE, 1, 2)

    def __call__(self, x: ttnn.Tensor) -> ttnn.Tensor:
        y, _ = self.expand(*self.spatial(*self.reduce(x, SIDE)))
        shortcut, _ = self.shortcut(x, SIDE)
        return ttnn.relu(ttnn.add(y, ttnn.to_memory_config(shortcut, y.memory_config())))


def main() -> None:
    torch.manual_seed(0)
    device = ttnn.open_device(device_id=0, l1_small_size=16384)
    try:
        model = Bottleneck()
        for inference in range(2):
            image = torch.randn(1, 1, SIDE * SIDE, WIDE)
            x = ttnn.from_torch(image, dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT, device=device)
            output = ttnn.to_torch(model(x)).float()
            digest = hashlib.sha256(output.numpy().tobytes()).hexdigest()
            print(f"output {inference}: std {output.std():.4f}, sha256 {digest}")
    finally:
        ttnn.close_device(device)


if __name__ == "__main__":
    main()
