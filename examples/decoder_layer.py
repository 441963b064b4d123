"""A small Llama-style layer with random weights: a prefill, then two tokens of paged decode.

It prints a digest of each result.

    autotune discover --device sim --out found -- python examples/decoder_layer.py

Given the name of an exported table's module, it installs that:

    python examples/decoder_layer.py tuned_configs
"""

from __future__ import annotations

import hashlib
import importlib
import sys

import torch
import ttnn

PROMPT, WIDTH, HEADS, KV_HEADS, HEAD, PAGE, PAGES = 64, 128, 4, 2, 32, 64, 4
COMPUTE = ttnn.WormholeComputeKernelConfig(math_fidelity=ttnn.MathFidelity.HiFi2, packer_l1_acc=True)

if sys.argv[1:]:
    importlib.import_module(sys.argv[1]).install()

linear, rms_norm = ttnn.linear, ttnn.rms_norm
rotate = ttnn.experimental.rotary_embedding_llama
fill_cache = ttnn.experimental.paged_fill_cache
update_cache = ttnn.experimental.paged_update_cache
attend = ttnn.transformer.scaled_dot_product_attention
attend_to_pages = ttnn.transformer.paged_scaled_dot_product_attention_decode


def row_of_cores(
    layout: ttnn.TensorMemoryLayout, buffer: ttnn.BufferType, cores: int, shard: tuple[int, int]
) -> ttnn.MemoryConfig:
    row = ttnn.CoreRangeSet({ttnn.CoreRange(ttnn.CoreCoord(0, 0), ttnn.CoreCoord(cores - 1, 0))})
    return ttnn.MemoryConfig(layout, buffer, ttnn.ShardSpec(row, shard, ttnn.ShardOrientation.ROW_MAJOR))


class Layer:
    def __init__(self, device: ttnn.Device) -> None:
        self.device = device
        self.gain = self.upload(1 + 0.1 * torch.randn(1, WIDTH))
        self.qkv = self.upload(
            torch.randn(WIDTH, (HEADS + 2 * KV_HEADS) * HEAD) * WIDTH**-0.5, ttnn.bfloat8_b
        )
        # Decode reads weights fastest from DRAM shards, and prefill makes do with the same ones.
        banks = row_of_cores(ttnn.TensorMemoryLayout.WIDTH_SHARDED, ttnn.BufferType.DRAM, 4, (WIDTH, 32))
        self.out = self.upload(torch.randn(WIDTH, WIDTH) * WIDTH**-0.5, ttnn.bfloat8_b, banks)
        self.caches = [self.upload(torch.zeros(PAGES, KV_HEADS, PAGE, HEAD)) for _ in "kv"]
        self.pages = self.integers([[2, 0, 3, 1]])
        self.quarter_turn = self.upload(
            torch.kron(torch.eye(16), torch.tensor([[0.0, 1], [-1, 0]]))[None, None]
        )

    def upload(
        self,
        values: torch.Tensor,
        dtype: ttnn.DataType = ttnn.bfloat16,
        memory: ttnn.MemoryConfig | None = None,
    ) -> ttnn.Tensor:
        return ttnn.from_torch(
            values, dtype, layout=ttnn.TILE_LAYOUT, device=self.device, memory_config=memory
        )

    def integers(self, values: list[int] | list[list[int]]) -> ttnn.Tensor:
        return ttnn.from_torch(torch.tensor(values, dtype=torch.int32), ttnn.int32, device=self.device)

    def prefill(self, x: ttnn.Tensor) -> ttnn.Tensor:
        q, k, v = ttnn.experimental.nlp_create_qkv_heads(
            self.project(x), num_heads=HEADS, num_kv_heads=KV_HEADS, transpose_k_heads=False
        )
        angles = torch.outer(torch.arange(PROMPT), 100.0 ** -(torch.arange(HEAD) // 2 / 16))[None, None]
        cos, sin = self.upload(angles.cos()), self.upload(angles.sin())
        q, k = (rotate(item, cos, sin, self.quarter_turn, is_decode_mode=False) for item in (q, k))
        for cache, item in zip(self.caches, (k, v), strict=True):
            fill_cache(cache, item, self.pages, batch_idx=0)
        return self.finish(x, ttnn.experimental.nlp_concat_heads(attend(q, k, v, is_causal=True)))

    def decode(self, x: ttnn.Tensor, position: int) -> ttnn.Tensor:
        """Its tokens are not rotated, which keeps the example short."""
        positions = self.integers([position])
        q, k, v = ttnn.experimental.nlp_create_qkv_heads_decode(
            ttnn.to_memory_config(self.project(x), ttnn.L1_MEMORY_CONFIG),
            num_heads=HEADS,
            num_kv_heads=KV_HEADS,
            memory_config=ttnn.L1_HEIGHT_SHARDED_MEMORY_CONFIG,
        )
        for cache, item in zip(self.caches, (k, v), strict=True):
            update_cache(cache, item, update_idxs_tensor=positions, page_table=self.pages)
        config = ttnn.SDPAProgramConfig(
            compute_with_storage_grid_size=(4, 1), q_chunk_size=0, k_chunk_size=64
        )
        heads = attend_to_pages(
            q,
            *self.caches,
            page_table_tensor=self.pages,
            cur_pos_tensor=positions,
            program_config=config,
            memory_config=ttnn.DRAM_MEMORY_CONFIG,
        )
        return self.finish(x, ttnn.reshape(heads, (1, 1, 1, WIDTH)))

    def project(self, x: ttnn.Tensor) -> ttnn.Tensor:
        return linear(rms_norm(x, weight=self.gain, epsilon=1e-5), self.qkv, compute_kernel_config=COMPUTE)

    def finish(self, x: ttnn.Tensor, heads: ttnn.Tensor) -> ttnn.Tensor:
        config = ttnn.MatmulMultiCoreReuseMultiCastProgramConfig(
            compute_with_storage_grid_size=(4, 2),
            in0_block_w=2,
            out_subblock_h=1,
            out_subblock_w=1,
            per_core_M=1,
            per_core_N=1,
            transpose_mcast=False,
            fused_activation=None,
        )
        return x + linear(heads, self.out, program_config=config, compute_kernel_config=COMPUTE)


def show(step: str, result: ttnn.Tensor) -> None:
    output = ttnn.to_torch(result).float()
    digest = hashlib.sha256(output.numpy().tobytes()).hexdigest()
    print(f"output {step}: std {output.std():.4f}, sha256 {digest}")


def main() -> None:
    torch.manual_seed(0)
    device = ttnn.open_device(device_id=0)
    try:
        layer = Layer(device)
        show("prefill", layer.prefill(layer.upload(torch.randn(1, 1, PROMPT, WIDTH))))
        for position in (PROMPT, PROMPT + 1):
            show(str(position), layer.decode(layer.upload(torch.randn(1, 1, 1, WIDTH)), position))
    finally:
        ttnn.close_device(device)


if __name__ == "__main__":
    main()
