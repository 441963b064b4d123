"""The model's layer_norm 64x128."""

from autotune import Call, TensorSpec
from autotune.ops import layernorm_space, stands_for
from autotune.recipe import call, const

# Called at block.py:14
space = layernorm_space(
    op="layer_norm", rows=64, width=128, eps=1e-12, weight=True, bias=True, in_dtype="bfloat16",
    in_memory="dram",
    calls=1, arch="blackhole", grid="12x10",
    dispatch="worker",
)  # fmt: skip

space.baseline(
    "default", source="model",
    math_fidelity="default", fp32_dest_acc_en=True,
)  # fmt: skip

stands_for(
    space,
    Call(
        "layer_norm",
        {
            "input_tensor": TensorSpec((64, 128), "bfloat16"),
            "weight": TensorSpec((1, 128), "bfloat16"),
            "bias": TensorSpec((1, 128), "bfloat16"),
        },
        {},
        outputs=(TensorSpec((64, 128), "bfloat16"),),
        positional=("input_tensor",),
        chosen={
            "compute_kernel_config": call(
                "WormholeComputeKernelConfig",
                math_fidelity=const("MathFidelity.HiFi4"),
                math_approx_mode=False,
                fp32_dest_acc_en=True,
                packer_l1_acc=False,
                dst_full_sync_en=False,
                throttle_level=const("ThrottleLevel.NO_THROTTLE"),
            ),
        },
    ),
)  # fmt: skip

# From `autotune discover`, which never overwrites this file once it is edited: 6229ef4f b58a3040
