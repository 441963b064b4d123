# Written by ttnn-autotune. Change it with `autotune export`, not by hand.
"""Tuned ttnn configs. Their times are estimated, measured; each entry's provenance says which."""

import ttnn


def tuned_matmul_configs(grid, fp32_acc=True, base=None):
    """Program configs for ttnn.linear and ttnn.matmul, by kernel.

    `base` is the model's own table, as a dict or as a function like this one. What was never tuned
    falls through to it. The other functions here take the same arguments.
    """
    return _table("matmul", grid, fp32_acc, base)


def tuned_attention_configs(grid, fp32_acc=True, base=None):
    """Program configs for scaled dot-product attention, by kernel."""
    return _table("attention", grid, fp32_acc, base)


def tuned_layernorm_configs(grid, fp32_acc=True, base=None):
    """Program configs for ttnn.layer_norm, by kernel."""
    return _table("layernorm", grid, fp32_acc, base)


def tuned_compute_configs(grid, fp32_acc=True, base=None):
    """The compute config that each program config was checked with. Always pass the two together."""
    return _table("compute", grid, fp32_acc, base)


def tuned_kernel_configs(grid, fp32_acc=True, base=None):
    """Winners that need more than a program config, as plain data; `changes` says what."""
    return _table("kernel", grid, fp32_acc, base)


def build(data):
    """The ttnn objects that plain data stands for, such as a kernel config's `recipe`."""
    if isinstance(data, list):
        return [build(item) for item in data]
    if not isinstance(data, dict):
        return data
    if "ttnn" not in data:
        return {key: build(item) for key, item in data.items()}
    found = ttnn
    for name in data["ttnn"].split("."):
        found = getattr(found, name)
    return found(*build(data["args"]), **build(data["kwargs"])) if "args" in data else found


def _table(table, grid, fp32_acc, base):
    if not isinstance(grid, str):
        x, y = (grid.x, grid.y) if hasattr(grid, "x") else grid
    name = grid if isinstance(grid, str) else f"{x}x{y}"
    here = [entry for entry in ENTRIES if entry["grid"] == name and entry["fp32_acc"] in (None, fp32_acc)]
    if not here and base is None:
        tuned = sorted({entry["grid"] + _ACC[entry["fp32_acc"]] for entry in ENTRIES})
        raise KeyError(f"Nothing was tuned for {name}{_ACC[bool(fp32_acc)]}. Tuned: {', '.join(tuned)}.")
    found = dict(base(grid, fp32_acc=fp32_acc) if callable(base) else base or {})
    for entry in here:
        if table == "kernel" and entry["kernel"]:
            found[entry["name"]] = _copy(entry["kernel"])
        elif entry["drop_in"] and table in entry["drop_in"]["recipe"]:
            found[entry["name"]] = build(entry["drop_in"]["recipe"][table])
    return found


def _copy(data):
    if isinstance(data, dict):
        return {key: _copy(item) for key, item in data.items()}
    return [_copy(item) for item in data] if isinstance(data, list) else data


_ACC = {None: "", True: " with fp32_acc=True", False: " with fp32_acc=False"}

FORMAT = 1

ENTRIES = [
    {
        'name': 'fc2',
        'grid': '12x10',
        'fp32_acc': True,
        'drop_in': {
            'variant': 'mcast2d',
            'config': {
                'fuse_batch': True,
                'transpose_mcast': False,
                'grid_x': 10,
                'grid_y': 6,
                'per_core_M': 1,
                'per_core_N': 4,
                'shard_in': False,
                'out_block_w': 4,
                'out_block_h': 1,
                'in0_block_w': 16,
                'fp32_dest_acc_en': True,
                'packer_l1_acc': True,
                'fuse_activation': False,
                'out_subblock_w': 4,
                'out_subblock_h': 1,
                'math_fidelity': 'HiFi2',
            },
            'recipe': {
                'matmul': {
                    'ttnn': 'MatmulMultiCoreReuseMultiCastProgramConfig',
                    'args': [],
                    'kwargs': {
                        'compute_with_storage_grid_size': {'ttnn': 'CoreCoord', 'args': [10, 6], 'kwargs': {}},
                        'in0_block_w': 16,
                        'out_subblock_h': 1,
                        'out_subblock_w': 4,
                        'per_core_M': 1,
                        'per_core_N': 4,
                        'out_block_h': 1,
                        'out_block_w': 4,
                        'fuse_batch': True,
                        'transpose_mcast': False,
                        'fused_activation': None,
                    },
                },
                'compute': {
                    'ttnn': 'WormholeComputeKernelConfig',
                    'args': [],
                    'kwargs': {
                        'math_fidelity': {'ttnn': 'MathFidelity.HiFi2'},
                        'math_approx_mode': True,
                        'fp32_dest_acc_en': True,
                        'packer_l1_acc': True,
                    },
                },
            },
            'changes': [],
            'trial': 0,
            'latency_source': 'estimated',
            'latency_us': 56.4989,
            'baseline_us': 56.4989,
            'speedup': 1.0,
            'speedup_low': None,
            'speedup_high': None,
            'pcc': 0.9999938,
            'rel_l2': 0.004518912,
            'bit_identical': True,
        },
        'kernel': None,
        'baseline': {
            'variant': 'mcast2d',
            'config': {
                'fuse_batch': True,
                'transpose_mcast': False,
                'grid_x': 10,
                'grid_y': 6,
                'per_core_M': 1,
                'per_core_N': 4,
                'shard_in': False,
                'out_block_w': 4,
                'out_block_h': 1,
                'in0_block_w': 16,
                'fp32_dest_acc_en': True,
                'packer_l1_acc': True,
                'fuse_activation': False,
                'out_subblock_w': 4,
                'out_subblock_h': 1,
                'math_fidelity': 'HiFi2',
            },
            'recipe': {
                'matmul': {
                    'ttnn': 'MatmulMultiCoreReuseMultiCastProgramConfig',
                    'args': [],
                    'kwargs': {
                        'compute_with_storage_grid_size': {'ttnn': 'CoreCoord', 'args': [10, 6], 'kwargs': {}},
                        'in0_block_w': 16,
                        'out_subblock_h': 1,
                        'out_subblock_w': 4,
                        'per_core_M': 1,
                        'per_core_N': 4,
                        'out_block_h': 1,
                        'out_block_w': 4,
                        'fuse_batch': True,
                        'transpose_mcast': False,
                        'fused_activation': None,
                    },
                },
                'compute': {
                    'ttnn': 'WormholeComputeKernelConfig',
                    'args': [],
                    'kwargs': {
                        'math_fidelity': {'ttnn': 'MathFidelity.HiFi2'},
                        'math_approx_mode': True,
                        'fp32_dest_acc_en': True,
                        'packer_l1_acc': True,
                    },
                },
            },
        },
        'provenance': {
            'study': 'fc2-estimate-86e8431dcc4d',
            'space': 'fc2',
            'device': 'estimate',
            'latency_source': 'estimated',
            'checked_on': 'emulation',
            'arch': 'blackhole',
            'dispatch': None,
            'ttnn_version': None,
            'ttnn_build': None,
            'baseline_source': 'inferred',
            'inferred': [],
            'gate': 'exact',
            'min_pcc': 0.999,
            'error_factor': 2.0,
            'anchor': {
                'out': {
                    'rel_l2': 0.004518912496272443,
                    'max_error': 0.007036912382755446,
                },
            },
            'problem': {
                'm': 192,
                'k': 5120,
                'n': 1280,
                'batch': 1,
                'weight_batch': 1,
                'in_dtype': 'bfloat16',
                'weight_dtype': 'bfloat8_b',
                'out_dtype': 'bfloat16',
                'in_memory': 'l1',
                'weight_memory': 'dram',
                'out_memory': 'block',
                'bias': True,
                'bias_dtype': 'bfloat16',
                'gelu_before': True,
                'activation': 'none',
                'op': 'linear',
                'core_grid': 'none',
                'activation_fused': True,
                'fidelity': 'HiFi2',
                'fp32_acc': True,
                'packer_acc': True,
                'approx': True,
            },
            'finals': False,
            'setup': {
                'space': 'fc2',
                'set': {},
                'inputs': {},
                'reserve_l1': 0,
                'modules': [],
            },
        },
    },
    {
        'name': 'layer_norm_64x128',
        'grid': '12x10',
        'fp32_acc': None,
        'drop_in': {
            'variant': 'default',
            'config': {'math_fidelity': 'default', 'fp32_dest_acc_en': True},
            'recipe': {'layernorm': None, 'compute': None},
            'changes': [],
            'trial': 0,
            'latency_source': 'estimated',
            'latency_us': 5.344444,
            'baseline_us': 5.344444,
            'speedup': 1.0,
            'speedup_low': None,
            'speedup_high': None,
            'pcc': 0.9999983,
            'rel_l2': 0.002291944,
            'bit_identical': True,
        },
        'kernel': None,
        'baseline': {
            'variant': 'default',
            'config': {'math_fidelity': 'default', 'fp32_dest_acc_en': True},
            'recipe': {'layernorm': None, 'compute': None},
        },
        'provenance': {
            'study': 'layer_norm_64x128-estimate-14f8c6f5c6c8',
            'space': 'layer_norm_64x128',
            'device': 'estimate',
            'latency_source': 'estimated',
            'checked_on': 'emulation',
            'arch': 'blackhole',
            'dispatch': None,
            'ttnn_version': None,
            'ttnn_build': None,
            'baseline_source': 'model',
            'inferred': [],
            'gate': 'accurate',
            'min_pcc': 0.999,
            'error_factor': 2.0,
            'anchor': {
                'out': {
                    'rel_l2': 0.0022919435761403002,
                    'max_error': 0.004557119985538108,
                },
            },
            'problem': {
                'op': 'layer_norm',
                'batch': 1,
                'rows': 64,
                'width': 128,
                'eps': 1e-06,
                'weight': True,
                'bias': True,
                'residual': False,
                'keep_sum': False,
                'inplace': False,
                'in_dtype': 'bfloat16',
                'residual_dtype': 'same',
                'weight_dtype': 'bfloat16',
                'in_memory': 'dram',
                'out_memory': 'same',
                'weight_memory': 'dram',
                'weight_layout': 'tile',
                'fidelity': 'default',
                'fp32_acc': False,
                'packer_acc': False,
                'approx': True,
            },
            'finals': False,
            'setup': {
                'space': 'discovered/layer_norm_64x128.py',
                'set': {},
                'inputs': {},
                'reserve_l1': 0,
                'modules': [],
            },
        },
    },
    {
        'name': 'linear_64x128x256',
        'grid': '12x10',
        'fp32_acc': False,
        'drop_in': {
            'variant': 'default',
            'config': {
                'reshard': False,
                'fp32_dest_acc_en': False,
                'packer_l1_acc': True,
                'fuse_activation': True,
                'math_fidelity': 'LoFi',
            },
            'recipe': {
                'matmul': None,
                'compute': {
                    'ttnn': 'WormholeComputeKernelConfig',
                    'args': [],
                    'kwargs': {
                        'math_fidelity': {'ttnn': 'MathFidelity.LoFi'},
                        'math_approx_mode': False,
                        'fp32_dest_acc_en': False,
                        'packer_l1_acc': True,
                    },
                },
                'core_grid': {'ttnn': 'CoreGrid', 'args': [], 'kwargs': {'x': 2, 'y': 1}},
                'activation': {
                    'ttnn': 'UnaryWithParam',
                    'args': [{'ttnn': 'UnaryOpType.GELU'}, 0.0],
                    'kwargs': {},
                },
            },
            'changes': [],
            'trial': 0,
            'latency_source': 'estimated',
            'latency_us': 6.539139,
            'baseline_us': 6.539139,
            'speedup': 1.0,
            'speedup_low': None,
            'speedup_high': None,
            'pcc': 0.9998715,
            'rel_l2': 0.01945486,
            'bit_identical': True,
        },
        'kernel': None,
        'baseline': {
            'variant': 'default',
            'config': {
                'reshard': False,
                'fp32_dest_acc_en': False,
                'packer_l1_acc': True,
                'fuse_activation': True,
                'math_fidelity': 'LoFi',
            },
            'recipe': {
                'matmul': None,
                'compute': {
                    'ttnn': 'WormholeComputeKernelConfig',
                    'args': [],
                    'kwargs': {
                        'math_fidelity': {'ttnn': 'MathFidelity.LoFi'},
                        'math_approx_mode': False,
                        'fp32_dest_acc_en': False,
                        'packer_l1_acc': True,
                    },
                },
                'core_grid': {'ttnn': 'CoreGrid', 'args': [], 'kwargs': {'x': 2, 'y': 1}},
                'activation': {
                    'ttnn': 'UnaryWithParam',
                    'args': [{'ttnn': 'UnaryOpType.GELU'}, 0.0],
                    'kwargs': {},
                },
            },
        },
        'provenance': {
            'study': 'linear_64x128x256-estimate-0840ab04f052',
            'space': 'linear_64x128x256',
            'device': 'estimate',
            'latency_source': 'estimated',
            'checked_on': 'emulation',
            'arch': 'blackhole',
            'dispatch': None,
            'ttnn_version': None,
            'ttnn_build': None,
            'baseline_source': 'model',
            'inferred': [],
            'gate': 'exact',
            'min_pcc': 0.999,
            'error_factor': 2.0,
            'anchor': {
                'out': {
                    'rel_l2': 0.019454862993012415,
                    'max_error': 0.020430203244776044,
                },
            },
            'problem': {
                'm': 64,
                'k': 128,
                'n': 256,
                'batch': 1,
                'weight_batch': 1,
                'in_dtype': 'bfloat16',
                'weight_dtype': 'bfloat8_b',
                'out_dtype': 'bfloat16',
                'in_memory': 'dram',
                'weight_memory': 'dram',
                'out_memory': 'dram',
                'bias': True,
                'bias_dtype': 'bfloat16',
                'gelu_before': False,
                'activation': 'gelu',
                'op': 'linear',
                'core_grid': '2x1',
                'activation_fused': True,
                'fidelity': 'LoFi',
                'fp32_acc': False,
                'packer_acc': True,
                'approx': False,
            },
            'finals': False,
            'setup': {
                'space': 'discovered/linear_64x128x256.py',
                'set': {},
                'inputs': {},
                'reserve_l1': 0,
                'modules': [],
            },
        },
    },
    {
        'name': 'linear_64x256x128',
        'grid': '12x10',
        'fp32_acc': True,
        'drop_in': {
            'variant': 'mcast2d',
            'config': {
                'fuse_batch': True,
                'transpose_mcast': True,
                'grid_x': 2,
                'grid_y': 4,
                'per_core_M': 1,
                'per_core_N': 1,
                'shard_in': False,
                'out_block_w': 1,
                'out_block_h': 1,
                'in0_block_w': 4,
                'fp32_dest_acc_en': True,
                'packer_l1_acc': True,
                'fuse_activation': False,
                'out_subblock_w': 1,
                'out_subblock_h': 1,
                'math_fidelity': 'HiFi2',
            },
            'recipe': {
                'matmul': {
                    'ttnn': 'MatmulMultiCoreReuseMultiCastProgramConfig',
                    'args': [],
                    'kwargs': {
                        'compute_with_storage_grid_size': {'ttnn': 'CoreCoord', 'args': [2, 4], 'kwargs': {}},
                        'in0_block_w': 4,
                        'out_subblock_h': 1,
                        'out_subblock_w': 1,
                        'per_core_M': 1,
                        'per_core_N': 1,
                        'out_block_h': 1,
                        'out_block_w': 1,
                        'fuse_batch': True,
                        'transpose_mcast': True,
                        'fused_activation': None,
                    },
                },
                'compute': {
                    'ttnn': 'WormholeComputeKernelConfig',
                    'args': [],
                    'kwargs': {
                        'math_fidelity': {'ttnn': 'MathFidelity.HiFi2'},
                        'math_approx_mode': False,
                        'fp32_dest_acc_en': True,
                        'packer_l1_acc': True,
                    },
                },
            },
            'changes': [],
            'trial': 1,
            'latency_source': 'estimated',
            'latency_us': 3.86844,
            'baseline_us': 5.596677,
            'speedup': 1.446753,
            'speedup_low': None,
            'speedup_high': None,
            'pcc': 0.999994,
            'rel_l2': 0.004449294,
            'bit_identical': True,
        },
        'kernel': None,
        'baseline': {
            'variant': 'mcast2d',
            'config': {
                'fuse_batch': True,
                'transpose_mcast': False,
                'grid_x': 1,
                'grid_y': 1,
                'per_core_M': 2,
                'per_core_N': 4,
                'shard_in': False,
                'out_block_w': 4,
                'out_block_h': 2,
                'in0_block_w': 4,
                'fp32_dest_acc_en': True,
                'packer_l1_acc': True,
                'fuse_activation': False,
                'out_subblock_w': 1,
                'out_subblock_h': 1,
                'math_fidelity': 'HiFi2',
            },
            'recipe': {
                'matmul': {
                    'ttnn': 'MatmulMultiCoreReuseMultiCastProgramConfig',
                    'args': [],
                    'kwargs': {
                        'compute_with_storage_grid_size': {'ttnn': 'CoreCoord', 'args': [1, 1], 'kwargs': {}},
                        'in0_block_w': 4,
                        'out_subblock_h': 1,
                        'out_subblock_w': 1,
                        'per_core_M': 2,
                        'per_core_N': 4,
                        'out_block_h': 2,
                        'out_block_w': 4,
                        'fuse_batch': True,
                        'transpose_mcast': False,
                        'fused_activation': None,
                    },
                },
                'compute': {
                    'ttnn': 'WormholeComputeKernelConfig',
                    'args': [],
                    'kwargs': {
                        'math_fidelity': {'ttnn': 'MathFidelity.HiFi2'},
                        'math_approx_mode': False,
                        'fp32_dest_acc_en': True,
                        'packer_l1_acc': True,
                    },
                },
            },
        },
        'provenance': {
            'study': 'linear_64x256x128-estimate-8b50f1b7050a',
            'space': 'linear_64x256x128',
            'device': 'estimate',
            'latency_source': 'estimated',
            'checked_on': 'emulation',
            'arch': 'blackhole',
            'dispatch': None,
            'ttnn_version': None,
            'ttnn_build': None,
            'baseline_source': 'model',
            'inferred': [],
            'gate': 'exact',
            'min_pcc': 0.999,
            'error_factor': 2.0,
            'anchor': {
                'out': {
                    'rel_l2': 0.004449294160785141,
                    'max_error': 0.0068657735334276835,
                },
            },
            'problem': {
                'm': 64,
                'k': 256,
                'n': 128,
                'batch': 1,
                'weight_batch': 1,
                'in_dtype': 'bfloat16',
                'weight_dtype': 'bfloat8_b',
                'out_dtype': 'bfloat16',
                'in_memory': 'dram',
                'weight_memory': 'dram',
                'out_memory': 'dram',
                'bias': True,
                'bias_dtype': 'bfloat16',
                'gelu_before': False,
                'activation': 'none',
                'op': 'linear',
                'core_grid': 'none',
                'activation_fused': True,
                'fidelity': 'HiFi2',
                'fp32_acc': True,
                'packer_acc': True,
                'approx': False,
            },
            'finals': False,
            'setup': {
                'space': 'discovered/linear_64x256x128.py',
                'set': {},
                'inputs': {},
                'reserve_l1': 0,
                'modules': [],
            },
        },
    },
    {
        'name': 'own',
        'grid': '12x10',
        'fp32_acc': True,
        'drop_in': {
            'variant': 'tuned',
            'config': {'us': 30},
            'recipe': {
                'matmul': {'ttnn': 'Program', 'args': [], 'kwargs': {'us': 30}},
                'compute': {
                    'ttnn': 'WormholeComputeKernelConfig',
                    'args': [],
                    'kwargs': {
                        'math_fidelity': {'ttnn': 'MathFidelity.HiFi2'},
                        'math_approx_mode': True,
                        'fp32_dest_acc_en': True,
                        'packer_l1_acc': True,
                    },
                },
            },
            'changes': [],
            'trial': 2,
            'latency_source': 'measured',
            'latency_us': 30.0,
            'baseline_us': 100.0,
            'speedup': 3.333333,
            'speedup_low': 3.333333,
            'speedup_high': 3.333333,
            'pcc': 0.9999985,
            'rel_l2': 0.001745523,
            'bit_identical': True,
        },
        'kernel': None,
        'baseline': {
            'variant': 'tuned',
            'config': {'us': 100},
            'recipe': {
                'matmul': {'ttnn': 'Program', 'args': [], 'kwargs': {'us': 100}},
                'compute': {
                    'ttnn': 'WormholeComputeKernelConfig',
                    'args': [],
                    'kwargs': {
                        'math_fidelity': {'ttnn': 'MathFidelity.HiFi2'},
                        'math_approx_mode': True,
                        'fp32_dest_acc_en': True,
                        'packer_l1_acc': True,
                    },
                },
            },
        },
        'provenance': {
            'study': 'own-card-ddded84dcee6',
            'space': 'own',
            'device': 'card',
            'latency_source': 'measured',
            'checked_on': 'card',
            'arch': 'blackhole',
            'dispatch': 'worker',
            'ttnn_version': '0.0.fake',
            'ttnn_build': '77532fd2',
            'baseline_source': 'declared',
            'inferred': [],
            'gate': 'exact',
            'min_pcc': 0.999,
            'error_factor': 2.0,
            'anchor': {
                'out': {
                    'rel_l2': 0.0017455228405108627,
                    'max_error': 0.003074400491904079,
                },
            },
            'problem': {},
            'finals': True,
            'setup': {
                'space': 'own.py',
                'set': {},
                'inputs': {},
                'reserve_l1': 0,
                'modules': [],
            },
        },
    },
    {
        'name': 'sdpa_2x64x64x64',
        'grid': '12x10',
        'fp32_acc': None,
        'drop_in': {
            'variant': 'default',
            'config': {'math_fidelity': 'default', 'fp32_dest_acc_en': False},
            'recipe': {'attention': None, 'compute': None},
            'changes': [],
            'trial': 0,
            'latency_source': 'estimated',
            'latency_us': 6.876364,
            'baseline_us': 6.876364,
            'speedup': 1.0,
            'speedup_low': None,
            'speedup_high': None,
            'pcc': 0.9995475,
            'rel_l2': 0.03656383,
            'bit_identical': True,
        },
        'kernel': None,
        'baseline': {
            'variant': 'default',
            'config': {'math_fidelity': 'default', 'fp32_dest_acc_en': False},
            'recipe': {'attention': None, 'compute': None},
        },
        'provenance': {
            'study': 'sdpa_2x64x64x64-estimate-2f319bfdb04d',
            'space': 'sdpa_2x64x64x64',
            'device': 'estimate',
            'latency_source': 'estimated',
            'checked_on': 'emulation',
            'arch': 'blackhole',
            'dispatch': None,
            'ttnn_version': None,
            'ttnn_build': None,
            'baseline_source': 'model',
            'inferred': [],
            'gate': 'accurate',
            'min_pcc': 0.999,
            'error_factor': 2.0,
            'anchor': {
                'out': {'rel_l2': 0.036563830251429, 'max_error': 0.04048319760038993},
            },
            'problem': {
                'batch': 1,
                'heads': 2,
                'kv_heads': 0,
                'q_len': 64,
                'k_len': 64,
                'head_dim': 64,
                'used_rows': 0,
                'used_dim': 0,
                'scale': 0.0,
                'causal': False,
                'window': 0,
                'mask': 'none',
                'q_dtype': 'bfloat16',
                'k_dtype': 'bfloat16',
                'v_dtype': 'bfloat16',
                'mask_dtype': 'bfloat16',
                'q_memory': 'dram',
                'k_memory': 'dram',
                'v_memory': 'dram',
                'out_memory': 'dram',
                'fidelity': 'default',
                'fp32_acc': False,
                'packer_acc': False,
                'approx': True,
            },
            'finals': False,
            'setup': {
                'space': 'discovered/sdpa_2x64x64x64.py',
                'set': {},
                'inputs': {},
                'reserve_l1': 0,
                'modules': [],
            },
        },
    },
]
