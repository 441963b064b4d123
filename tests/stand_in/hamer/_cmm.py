"""GELU and the prefetching matmul. Mismatched arguments raise, where the real kernels might hang."""

import ttnn


class CmmWeight:
    def __init__(self, weight, device, grid_x, per_core_n, kb, dtype):
        k, n = weight.shape
        assert n == grid_x * per_core_n * 32 and k % (kb * 32) == 0
        self.grid_x, self.per_core_n, self.kb = grid_x, per_core_n, kb
        self.tensor = ttnn.from_torch(weight, dtype=dtype, layout=ttnn.TILE_LAYOUT, device=device)


class CmmPrefetch:
    def __init__(self, device, grid_x, grid_y, weight, pairs):
        assert pairs > 0 and grid_x == weight.grid_x
        self.grid, self.weight, self.filled = (grid_x, grid_y), weight, False


def gelu(x, *, memory_config, prefetch=None):
    if prefetch:
        prefetch.filled = True
    return ttnn.gelu(x, memory_config=memory_config)


def cmm_linear(x, weight, bias, memory_config, *, kb, defines, prefetch):
    grid = memory_config.shard_spec.grid.bounding_box().grid_size()
    assert kb == weight.kb and grid.x == weight.grid_x
    assert defines[0::2] == ("CMM_FLUSH", "CMM_DRAM0") and defines[1].startswith("CMM_LA=")
    if prefetch:
        assert prefetch.filled and prefetch.weight is weight and prefetch.grid == (grid.x, grid.y)
        prefetch.filled = False
    program_config = ttnn.MatmulMultiCoreReuseMultiCastProgramConfig(
        compute_with_storage_grid_size=grid,
        in0_block_w=kb,
        out_subblock_h=1,
        out_subblock_w=1,
        per_core_M=memory_config.shard_spec.shape[0] // 32,
        per_core_N=weight.per_core_n,
        transpose_mcast=False,
    )
    compute = ttnn.init_device_compute_kernel_config(
        x.device().arch(), math_fidelity=ttnn.MathFidelity.HiFi2, fp32_dest_acc_en=True, packer_l1_acc=True
    )
    return ttnn.linear(
        x,
        weight.tensor,
        bias=bias,
        program_config=program_config,
        memory_config=memory_config,
        compute_kernel_config=compute,
    )
