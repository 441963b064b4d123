"""all-MiniLM-L6-v2 in ttnn, with its real weights, on sequences of 32 seeded token ids.

    python benchmarks/ports/minilm.py SEED...

Like a first port, it computes at the highest fidelity and leaves the program configs to ttnn.
The embedding lookup is on the host. It prints the PCC of each result against the same model in torch.
"""

import sys
from typing import Any

import torch
import ttnn
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch.nn import functional

TOKENS, WIDTH, HEADS, LAYERS, EPSILON = 32, 384, 12, 6, 1e-12
START, END, WORDS = 101, 102, (2000, 12000)
COMPUTE = ttnn.WormholeComputeKernelConfig(
    math_fidelity=ttnn.MathFidelity.HiFi4, math_approx_mode=False, fp32_dest_acc_en=True, packer_l1_acc=True
)
PARTS = {
    "proj": "attention.output.dense",
    "norm1": "attention.output.LayerNorm",
    "fc1": "intermediate.dense",
    "fc2": "output.dense",
    "norm2": "output.LayerNorm",
}
Layer = dict[str, tuple[Any, Any]]


def layer_of(weights: dict[str, torch.Tensor], index: int) -> Layer:
    def pair(*names: str) -> tuple[Any, Any]:
        weight, bias = (
            torch.cat([weights[f"encoder.layer.{index}.{name}.{kind}"] for name in names])
            for kind in ("weight", "bias")
        )
        return weight, bias

    fused = pair(*(f"attention.self.{name}" for name in ("query", "key", "value")))
    return {"qkv": fused, **{short: pair(name) for short, name in PARTS.items()}}


def embedded(weights: dict[str, torch.Tensor], seed: int) -> torch.Tensor:
    ids = torch.randint(*WORDS, (TOKENS,), generator=torch.Generator().manual_seed(seed))
    ids[0], ids[-1] = START, END
    table = {
        name: weights[f"embeddings.{name}_embeddings.weight"] for name in ("word", "position", "token_type")
    }
    x = table["word"][ids] + table["position"][:TOKENS] + table["token_type"][0]
    scale, shift = weights["embeddings.LayerNorm.weight"], weights["embeddings.LayerNorm.bias"]
    return functional.layer_norm(x, (WIDTH,), scale, shift, EPSILON)


def in_torch(x: torch.Tensor, layer: Layer) -> torch.Tensor:
    q, k, v = functional.linear(x, *layer["qkv"]).reshape(TOKENS, 3, HEADS, -1).permute(1, 2, 0, 3)
    heads = functional.scaled_dot_product_attention(q, k, v).transpose(0, 1).reshape(TOKENS, WIDTH)
    x = functional.layer_norm(
        x + functional.linear(heads, *layer["proj"]), (WIDTH,), *layer["norm1"], EPSILON
    )
    y = functional.linear(functional.gelu(functional.linear(x, *layer["fc1"])), *layer["fc2"])
    return functional.layer_norm(x + y, (WIDTH,), *layer["norm2"], EPSILON)


def in_ttnn(x: Any, layer: Layer) -> Any:
    def linear(x: Any, name: str) -> Any:
        return ttnn.linear(x, layer[name][0], bias=layer[name][1], compute_kernel_config=COMPUTE)

    def norm(x: Any, name: str) -> Any:
        weight, bias = layer[name]
        return ttnn.layer_norm(x, weight=weight, bias=bias, epsilon=EPSILON, compute_kernel_config=COMPUTE)

    q, k, v = ttnn.experimental.nlp_create_qkv_heads(
        linear(x, "qkv"), num_heads=HEADS, transpose_k_heads=False
    )
    heads = ttnn.transformer.scaled_dot_product_attention(
        q, k, v, is_causal=False, compute_kernel_config=COMPUTE
    )
    x = norm(ttnn.add(x, linear(ttnn.experimental.nlp_concat_heads(heads), "proj")), "norm1")
    return norm(ttnn.add(x, linear(ttnn.gelu(linear(x, "fc1")), "fc2")), "norm2")


def main() -> None:
    weights = load_file(hf_hub_download("sentence-transformers/all-MiniLM-L6-v2", "model.safetensors"))
    layers = [layer_of(weights, index) for index in range(LAYERS)]
    device = ttnn.open_device(device_id=0)

    def upload(tensor: torch.Tensor) -> Any:
        return ttnn.from_torch(tensor.bfloat16().contiguous(), layout=ttnn.TILE_LAYOUT, device=device)

    try:
        held = [
            {
                name: (upload(w.T if w.ndim == 2 else w[None]), upload(b[None]))
                for name, (w, b) in layer.items()
            }
            for layer in layers
        ]
        for seed in map(int, sys.argv[1:]):
            wanted = embedded(weights, seed)
            x = upload(wanted[None, None])
            for on_host, on_device in zip(layers, held, strict=True):
                wanted, x = in_torch(wanted, on_host), in_ttnn(x, on_device)
            both = torch.stack([ttnn.to_torch(x).float().flatten(), wanted.flatten()])
            print(f"PCC against torch: {torch.corrcoef(both)[0, 1]:.6f}")
    finally:
        ttnn.close_device(device)


if __name__ == "__main__":
    main()
