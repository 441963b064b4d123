"""The model's hand-tuned table. Its fc2 differs from the space's own guess, so tests can tell them apart."""

import ttnn


def tuned_matmul_configs(grid, fp32_acc=False):
    return {
        "fc2": ttnn.MatmulMultiCoreReuseMultiCastProgramConfig(
            compute_with_storage_grid_size=(10, 6),
            in0_block_w=8,
            out_subblock_h=1,
            out_subblock_w=4,
            per_core_M=1,
            per_core_N=4,
            transpose_mcast=False,
            fused_activation=None,
        ),
        "qkv": ttnn.MatmulMultiCoreReuseMultiCast1DProgramConfig(
            compute_with_storage_grid_size=ttnn.CoreCoord(grid.x, grid.y),
            in0_block_w=10,
            out_subblock_h=2 if fp32_acc else 3,
            out_subblock_w=2,
            per_core_M=6,
            per_core_N=2,
            fuse_batch=True,
            fused_activation=None,
            mcast_in0=True,
        ),
    }
