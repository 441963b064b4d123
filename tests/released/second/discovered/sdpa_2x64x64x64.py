"""The model's sdpa 2x64x64x64."""

from autotune import Call, TensorSpec
from autotune.ops import attention_space, stands_for
from autotune.recipe import call, const

# Called at block.py:16
space = attention_space(
    heads=2, q_len=64, k_len=64, head_dim=64, causal=True, q_dtype="bfloat16", q_memory="dram",
    out_memory="dram",
    calls=1, arch="blackhole", grid="12x10",
    dispatch="worker",
)  # fmt: skip

space.baseline(
    "default", source="model",
    math_fidelity="default", fp32_dest_acc_en=False,
)  # fmt: skip

stands_for(
    space,
    Call(
        "transformer.scaled_dot_product_attention",
        {
            "input_tensor_q": TensorSpec((1, 2, 64, 64), "bfloat16"),
            "input_tensor_k": TensorSpec((1, 2, 64, 64), "bfloat16"),
            "input_tensor_v": TensorSpec((1, 2, 64, 64), "bfloat16"),
        },
        {},
        outputs=(TensorSpec((1, 2, 64, 64), "bfloat16"),),
        positional=("input_tensor_q", "input_tensor_k", "input_tensor_v"),
        chosen={
            "compute_kernel_config": call(
                "WormholeComputeKernelConfig",
                math_fidelity=const("MathFidelity.HiFi2"),
                math_approx_mode=True,
                fp32_dest_acc_en=False,
                packer_l1_acc=False,
                dst_full_sync_en=False,
                throttle_level=const("ThrottleLevel.NO_THROTTLE"),
            ),
        },
    ),
)  # fmt: skip

# From `autotune discover`, which never overwrites this file once it is edited: 28304bec a086c747
