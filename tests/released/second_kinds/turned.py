from autotune import Call, TensorSpec
from autotune.ops import call_space
from autotune.recipe import call, compute_config

config = call(
    "MatmulMultiCoreReuseMultiCastProgramConfig",
    compute_with_storage_grid_size=call("CoreCoord", 2, 2), in0_block_w=1, out_subblock_h=1, out_subblock_w=1,
    out_block_h=1, out_block_w=1, per_core_M=1, per_core_N=1, transpose_mcast=False, fuse_batch=True,
)  # fmt: skip
compute = compute_config("HiFi4", fp32_acc=False, packer_acc=False, approx=False)
space = call_space(
    Call(
        "matmul",
        {"input_tensor_a": TensorSpec((64, 128)), "input_tensor_b": TensorSpec((64, 128))},
        {"transpose_b": True, "program_config": config, "compute_kernel_config": compute},
        outputs=(TensorSpec((64, 64)),),
        positional=("input_tensor_a", "input_tensor_b"),
    ),
    arch="blackhole", grid="12x10", dispatch="worker",
)  # fmt: skip
