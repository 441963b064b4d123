"""The model's linear 64x128x256."""

from autotune import Call, TensorSpec
from autotune.ops import linear_space, stands_for
from autotune.recipe import call, const

# Called at block.py:15
space = linear_space(
    m=64, k=128, n=256, in_dtype="bfloat16", weight_dtype="bfloat16", out_dtype="bfloat16",
    in_memory="dram", out_memory="dram", bias=True, fidelity="HiFi2", fp32_acc=False,
    packer_acc=True, approx=False,
    calls=1, arch="blackhole", grid="12x10",
    dispatch="worker",
)  # fmt: skip

space.baseline(
    "default", source="model",
    reshard=False, math_fidelity="HiFi2", fp32_dest_acc_en=False, packer_l1_acc=True,
    fuse_activation=False,
)  # fmt: skip

stands_for(
    space,
    Call(
        "linear",
        {
            "input_tensor_a": TensorSpec((64, 128), "bfloat16"),
            "input_tensor_b": TensorSpec((128, 256), "bfloat16"),
            "bias": TensorSpec((1, 256), "bfloat16"),
        },
        {},
        outputs=(TensorSpec((64, 256), "bfloat16"),),
        positional=("input_tensor_a", "input_tensor_b"),
        chosen={
            "compute_kernel_config": call(
                "WormholeComputeKernelConfig",
                math_fidelity=const("MathFidelity.HiFi2"),
                math_approx_mode=False,
                fp32_dest_acc_en=False,
                packer_l1_acc=True,
                dst_full_sync_en=False,
                throttle_level=const("ThrottleLevel.NO_THROTTLE"),
            ),
        },
    ),
)  # fmt: skip

# From `autotune discover`, which never overwrites this file once it is edited: 7e10dcba 843b0e89
