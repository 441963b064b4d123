"""The model's softmax 64x256."""

from autotune import Call, TensorSpec
from autotune.ops import call_space
from autotune.recipe import call, const

# Called at block.py:15
space = call_space(
    Call(
        "softmax",
        {"input_tensor": TensorSpec((64, 256), "bfloat16")},
        {"dim": -1},
        outputs=(TensorSpec((64, 256), "bfloat16"),),
        positional=("input_tensor", "dim"),
        chosen={
            "compute_kernel_config": call(
                "WormholeComputeKernelConfig",
                math_fidelity=const("MathFidelity.HiFi4"),
                math_approx_mode=True,
                fp32_dest_acc_en=False,
                packer_l1_acc=False,
                dst_full_sync_en=False,
                throttle_level=const("ThrottleLevel.NO_THROTTLE"),
            ),
        },
    ),
    calls=1, arch="blackhole", grid="12x10",
    dispatch="worker",
)  # fmt: skip

# From `autotune discover`, which never overwrites this file once it is edited: 9f15d5bd 91812a8a
