"""The model's scale 32x32."""

from autotune import Call, TensorSpec
from autotune.ops import call_space
from autotune.recipe import call, const

# Called at model.py:8
space = call_space(
    Call(
        "scale",
        {"x": TensorSpec((32, 32), "bfloat16")},
        {
            "factor": 1.1,
            "compute_kernel_config": call(
                "WormholeComputeKernelConfig",
                math_fidelity=const("MathFidelity.HiFi4"),
                math_approx_mode=False,
                fp32_dest_acc_en=False,
                packer_l1_acc=False,
                dst_full_sync_en=False,
            ),
        },
        outputs=(TensorSpec((32, 32), "bfloat16"),),
        positional=("x",),
    ),
    calls=1, arch="blackhole", grid="12x10",
    real_inputs={"x": "scale_32x32.safetensors"}, dispatch="worker", op="../ops.py:scale",
)  # fmt: skip

# From `autotune discover`, which never overwrites this file once it is edited: dde38c10 a7df45db
