# Written by ttnn-autotune. Change it with `autotune export`, not by hand.
# Checksum of the functions: 27d00c647a45
"""Tuned ttnn configs. Their times are estimated, measured; each entry's provenance says which."""

import ttnn


def tuned(function):
    """A ttnn op that looks each call up, as in `conv2d = tuned(ttnn.conv2d)`.

    A call that was never tuned, or was tuned for another chip, passes through as it is.
    """
    return Lookup(ENTRIES, build).tuned(function)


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
    return build_with(ttnn, data)


def _table(table, grid, fp32_acc, base):
    if not isinstance(grid, str):
        x, y = (grid.x, grid.y) if hasattr(grid, "x") else grid
    name = grid if isinstance(grid, str) else f"{x}x{y}"
    here = [entry for entry in ENTRIES if entry["grid"] == name and entry["fp32_acc"] in (None, fp32_acc)]
    here.sort(key=lambda entry: entry["fp32_acc"] is not None)  # the entry for just this accumulation wins
    if not here and base is None:
        tuned = sorted({entry["grid"] + _ACC[entry["fp32_acc"]] for entry in ENTRIES})
        raise KeyError(f"Nothing was tuned for {name}{_ACC[bool(fp32_acc)]}. Tuned: {', '.join(tuned)}.")
    found = dict(base(grid, fp32_acc=fp32_acc) if callable(base) else base or {})
    for entry in here:
        if table == "kernel" and entry["kernel"]:
            guessed = entry["provenance"]["baseline_source"] == "inferred"
            if not (guessed and _is_baseline(entry, entry["kernel"])):
                found[entry["name"]] = _copy(entry["kernel"])
        elif entry["drop_in"] and table in entry["drop_in"]["recipe"]:
            # A baseline that nothing beat is no news to a model that has a config, and a guess is none at all.
            if _is_baseline(entry, entry["drop_in"]):
                if entry["name"] in found or entry["provenance"]["baseline_source"] == "inferred":
                    continue
            found[entry["name"]] = build(entry["drop_in"]["recipe"][table])
    return found


def _is_baseline(entry, choice):
    return all(choice[key] == entry["baseline"][key] for key in ("variant", "config"))


def _copy(data):
    if isinstance(data, dict):
        return {key: _copy(item) for key, item in data.items()}
    return [_copy(item) for item in data] if isinstance(data, list) else data


_ACC = {None: "", True: " with fp32_acc=True", False: " with fp32_acc=False"}

# These decide where a call runs and what else it returns, not what it computes.
UNKEYED = ("device", "queue_id", "cq_id", "return_output_dim", "return_weights_and_bias")
# These change with every token, as the values of a tensor do.
POSITIONS = ("cur_pos", "update_idx", "update_idxs", "update_index", "token_index", "batch_idx")
# What these members of a config hold unless they are set. Any other holds None, False or nothing.
_UNSET = {"exp_approx_mode": True, "max_k_splits": 1, "throttle_level": "no_throttle"}
# These members count only in decode and beside a global circular buffer, which no space's fields describe.
_IDLE = {"max_cores_per_head_batch", "num_global_cb_receivers"}
_PRINTED = ("CoreCoord", "CoreRangeSet", "MemoryConfig", "Shape", "Tile", "UnaryWithParam")
_SIMPLE = frozenset((type(None), bool, int, float, str))
_UNSIGNED = frozenset((*UNKEYED, *POSITIONS))
_members, _signers = {}, {}


class Lookup:
    """The drop-in configs of a table's entries, by call. `build` makes ttnn objects of plain data."""

    def __init__(self, entries, build):
        self._build = build
        self._records = {}
        for entry in sorted((entry for entry in entries if entry["drop_in"]), key=_precedence):
            for record in entry.get("call") or ():
                self._records.setdefault(record["key"]["function"], []).append((entry, record))

    @property
    def functions(self):
        return list(self._records)

    def find(self, key, chip):
        """The entry for a call's key and the keywords that it replaces, as plain data; or None."""
        for entry, record in self._records.get(key["function"], ()):
            if (entry["provenance"]["arch"], entry["grid"]) == chip and _is_for(record, key):
                return entry, patch_of(entry, record)
        return None

    def positional(self, function):
        """The names of a function's positional arguments."""
        return max((record["positional"] for _, record in self._records[function]), key=len)

    def tuned(self, function):
        name = getattr(function, "python_fully_qualified_name", "").removeprefix("ttnn.")
        if name not in self._records:
            return function
        positional, patches = self.positional(name), {}

        def call(*args, **kwargs):
            # `discover`, `apply` and `check` must see the model's own call.
            if len(args) > len(positional) or getattr(function, "intercepted", False):
                return function(*args, **kwargs)
            arguments = dict(zip(positional, args, strict=False), **kwargs)
            seen = signature_of(arguments)
            if (patch := patches.get(seen)) is None:
                found = self.find(key_of(name, arguments), chip_of(arguments))
                patch = {key: self._build(item) for key, item in found[1].items()} if found else {}
                patches[seen] = patch
            return call_with(function, positional, args, kwargs, patch)

        call.__name__, call.__doc__, call.__wrapped__ = name, function.__doc__, function
        return call


def _precedence(entry):
    """Of several entries for one call, those that a card has timed come first, and then the fastest."""
    return entry["provenance"]["latency_source"] == "estimated", entry["drop_in"].get("latency_us") or 0


def _is_for(record, key):
    """A recorded call has one key. A call that a space describes by fields can be written in several ways."""
    if "accepted" in record:
        return not misfits(record["accepted"], plain(key["arguments"]))
    return record["key"] == key


def misfits(accepted, arguments):
    """The arguments that have none of their accepted values. One that has no such values must be unset."""
    others = [name for name, value in arguments.items() if value and name not in accepted]
    unfit = [
        name for name, values in accepted.items() if not any(_fits(arguments.get(name), v) for v in values)
    ]
    return others + unfit


def _fits(value, wanted):
    if isinstance(wanted, float) and isinstance(value, (int, float)):  # ttnn holds it in float32.
        return abs(value - wanted) <= 1e-6 * abs(wanted)
    if not (isinstance(value, dict) and isinstance(wanted, dict)):
        return value == wanted
    if "shape" in wanted:
        return "shape" in value and _is_such_a_tensor(value, wanted)
    return all(_member(value, name) == _member(wanted, name) for name in {*value, *wanted} - _IDLE)


def _member(config, name):
    return config.get(name, _UNSET.get(name)) or None


def _is_such_a_tensor(tensor, wanted):
    """Leading dimensions count by their product. A shape or shards that are not given stand for any."""
    rank, shape = len(wanted["shape"]), [1] * len(wanted["shape"]) + tensor["shape"]
    while len(shape) > rank > 0:
        shape[:2] = [shape[0] * shape[1]]
    ours, theirs = wanted["memory"], tensor["memory"]
    if isinstance(ours, list) and isinstance(theirs, list) and None in (ours[-1], theirs[-1]):
        ours, theirs = ours[:-1], theirs[:-1]
    same_format = all(tensor[name] == wanted[name] for name in ("dtype", "layout"))
    return same_format and ours == theirs and (not rank or shape == wanted["shape"])


def plain(described):
    """What `describe` gives, in one spelling: a constant is its name, and a config a dict of its members."""
    if isinstance(described, list):
        return [plain(item) for item in described]
    if not isinstance(described, dict):
        return described
    if "ttnn" not in described:
        return {name: plain(item) for name, item in described.items()}
    kind, args, members = described["ttnn"], plain(described.get("args")), plain(described.get("kwargs"))
    if args is None:
        return kind.rpartition(".")[2].lower()
    if kind == "CoreRangeSet":
        spans = [(range(left, right + 1), range(top, bottom + 1)) for (left, top), (right, bottom) in args[0]]
        return " ".join(sorted(f"{x}-{y}" for columns, rows in spans for x in columns for y in rows))
    if kind == "UnaryWithParam" and not any(args[1:]):
        return args[:1]
    return args or (members if "math_fidelity" in members else {"class": kind, **members})


def patch_of(entry, record):
    """The keywords that an entry replaces. A record says how a named family's recipe becomes keywords."""
    recipe = entry["drop_in"]["recipe"]
    if recipe == entry["baseline"]["recipe"]:
        return {}
    if "keywords" in recipe:
        return recipe["keywords"]
    return {**{name: recipe.get(part) for name, part in record["from_recipe"].items()}, **record["fixed"]}


def build_with(ttnn, data):
    """The objects of this ttnn that plain data stands for."""
    if isinstance(data, list):
        return [build_with(ttnn, item) for item in data]
    if not isinstance(data, dict):
        return data
    if "ttnn" not in data:
        return {key: build_with(ttnn, item) for key, item in data.items()}
    found = ttnn
    for name in data["ttnn"].split("."):
        found = getattr(found, name)
    if "args" not in data:
        return found
    return found(*build_with(ttnn, data["args"]), **build_with(ttnn, data["kwargs"]))


def call_with(function, positional, args, kwargs, patch):
    if not patch:
        return function(*args, **kwargs)
    kwargs = {**kwargs, **patch}
    args = [kwargs.pop(name, value) for name, value in zip(positional, args, strict=False)]
    return function(*args, **kwargs)


def key_of(function, arguments):
    """A call as plain data, equal for equal calls in any process."""
    return keyed(function, {name: describe(value) for name, value in arguments.items()})


def keyed(function, described):
    kept = {
        name: "any" if name in POSITIONS else value
        for name, value in described.items()
        if value is not None and name not in UNKEYED
    }
    return {"function": function, "arguments": kept}


def signature_of(arguments):
    """Quicker than the key, and different wherever the key or the chip is."""
    parts = [chip_of(arguments), *arguments]
    for name, value in arguments.items():
        if name in _UNSIGNED:
            parts.append(value is None)
        elif (kind := type(value)) in _SIMPLE:
            parts.append(value)
        else:
            parts.append(_signers.get(kind, _signature)(value))
    return tuple(parts)


def device_of(arguments):
    for value in arguments.values():
        if is_tensor(value) and (device := value.device()) is not None:
            return device
    return arguments.get("device")


def chip_of(arguments):
    """The arch and the grid that a call runs on."""
    device = device_of(arguments)
    if device is None:
        return "", ""
    grid = device.compute_with_storage_grid_size()
    return _word(device.arch()), f"{grid.x}x{grid.y}"


def is_tensor(value):
    return type(value).__name__ == "Tensor" and hasattr(value, "padded_shape")


def describe(value):
    """An argument as plain data. Apart from tensors, `build` makes it again."""
    kind = type(value)
    if hasattr(kind, "__members__"):
        return {"ttnn": f"{kind.__qualname__}.{value.name}"}
    if value is None or isinstance(value, (bool, int, str)):
        return value
    if isinstance(value, float):
        return float(value)
    if isinstance(value, (list, tuple)):
        return [describe(item) for item in value]
    if is_tensor(value):
        return _describe_tensor(value)
    if (
        kind.__name__ == "MemoryConfig"
        and not value.is_sharded()
        and value.buffer_type.name in ("DRAM", "L1")
    ):
        return {"ttnn": f"{value.buffer_type.name}_MEMORY_CONFIG"}
    if (args := _constructor_arguments(value)) is not None:
        return {"ttnn": kind.__name__, "args": describe(args), "kwargs": {}}
    if (names := _member_names(value)) is not None:
        members = {name: describe(getattr(value, name)) for name in names}
        kwargs = {name: item for name, item in members.items() if item is not None}
        return {"ttnn": kind.__name__, "args": [], "kwargs": kwargs}
    return {"unreadable": kind.__name__}


def _describe_tensor(tensor):
    shape, layout, tile = list(tensor.shape), _word(tensor.layout), tensor.tile
    sides = zip(shape[::-1], list(tensor.padded_shape)[::-1], strict=False)
    if list(tile.tile_shape) != [32, 32] or tile.transpose_of_faces:
        layout = f"{layout} of {list(tile.tile_shape)}{', transposed' * tile.transpose_of_faces}"
    elif layout == "tile" and any((side + 31) // 32 != (padded + 31) // 32 for side, padded in sides):
        layout = f"tile, padded to {list(tensor.padded_shape)}"
    memory = None if tensor.device() is None else describe(tensor.memory_config())
    return {"shape": shape, "dtype": _word(tensor.dtype), "layout": layout, "memory": memory}


def _constructor_arguments(value):
    """For the classes that take no keywords."""
    match type(value).__name__:
        case "CoreCoord":
            return [value.x, value.y]
        case "CoreRange":
            return [value.start, value.end]
        case "CoreRangeSet":
            return [list(value.ranges())]
        case "ShardSpec":
            return [value.grid, list(value.shape), value.orientation]
        case "NdShardSpec":
            return [value.shard_shape, value.grid, value.orientation, value.shard_distribution_strategy]
        case "MemoryConfig" if "created_with_nd_shard_spec=1" in repr(value):
            return [value.buffer_type, value.nd_shard_spec]
        case "MemoryConfig":
            return [value.memory_layout, value.buffer_type, value.shard_spec]
        case "Shape":
            return [list(value)]
        case "Tile":
            return [list(value.tile_shape), bool(value.transpose_of_faces)]
        case "UnaryWithParam":  # It shows its parameters only in its text.
            numbers = repr(value).partition("[")[2].partition("]")[0].split(",")
            return [value.op_type, *(float(number) for number in numbers if number.strip())]
    return None


def _member_names(value):
    """The keywords that make a config, or None if this is no config."""
    kind = type(value)
    if kind not in _members:
        is_config = (
            "Config" in kind.__name__ or kind.__name__ == "CoreGrid" or hasattr(value, "math_fidelity")
        )
        names = [name for name, item in vars(kind).items() if isinstance(item, property)]
        _members[kind] = [name for name in names if name != "num_cores"] if is_config else None
    names = _members[kind]
    return names if names is None else names or list(getattr(value, "__dict__", ()))


def _signature(value):
    kind = type(value)
    if kind not in _signers:
        _signers[kind] = _signer(value)
    return _signers[kind](value)


def _signer(value):
    """The quickest function that tells values of this type apart."""
    kind = type(value)
    if isinstance(value, (list, tuple)):
        return _sign_items
    if is_tensor(value):
        return _sign_tensor
    if kind.__name__ in _PRINTED:
        return repr
    if hasattr(kind, "__members__"):
        return lambda constant: constant._name_
    if (names := _member_names(value)) is not None:
        return repr if names and all(f"{name}=" in repr(value) for name in names) else _sign_config
    return lambda other: repr(describe(other))


def _sign_items(items):
    return tuple([item if type(item) in _SIMPLE else _signature(item) for item in items])


def _sign_config(config):
    return type(config).__name__, _sign_items([getattr(config, name) for name in _member_names(config)])


def _sign_tensor(tensor):
    tile, memory = tensor.tile, tensor.device() is not None and repr(tensor.memory_config())
    shape, padded = tensor.shape, tensor.padded_shape
    shapes = repr(shape), padded == shape or repr(padded), *tile.tile_shape, tile.transpose_of_faces
    return shapes, tensor.dtype, tensor.layout, memory


def _word(constant):
    """`bfloat16` for `ttnn.DataType.BFLOAT16`."""
    return (getattr(constant, "_name_", None) or str(constant).rpartition(".")[2]).lower()


FORMAT = 2

CHECKED = {
    'table': 'tuned_configs.py',
    'command': 'python model.py',
    'device': 'card',
    'gate': 'exact',
    'min_pcc': None,
    'verdict': 'passed',
    'reason': '',
    'outputs': 1,
    'elements': 1024,
    'differing': 0,
    'pcc': 1.0,
    'rel_l2': 0.0,
    'runs': 10,
    'changed_calls': 1,
    'used': ['scale_32x32'],
    'unused': [
        'layer_norm_64x128',
        'linear_64x128x256',
        'own',
        'sdpa_2x64x64x64',
        'softmax_64x256',
    ],
    'time': {
        'before_us': 160.0,
        'after_us': 80.0,
        'saving_us': 80.0,
        'saving_low_us': 80.0,
        'saving_high_us': 80.0,
        'pairs': 2,
    },
    'predicted_us': 80.0,
    'predicted_source': 'measured',
    'culprits': [
        {
            'entries': ['scale_32x32'],
            'fault': 'differs',
            'reason': '1,024 of 1,024 elements have other bits (PCC 0.999887, relative error 7.96 at model.py:8)',
        },
    ],
    'pruned': ['scale_32x32'],
    'notes': [],
    'checked_at': '2026-12-31T02:01:10.332472',
    'passed': True,
    'guilty': ['scale_32x32'],
}

ENTRIES = [
    {
        'name': 'layer_norm_64x128',
        'grid': '12x10',
        'fp32_acc': None,
        'call': [
            {
                'key': {
                    'function': 'layer_norm',
                    'arguments': {
                        'input_tensor': {
                            'shape': [64, 128],
                            'dtype': 'bfloat16',
                            'layout': 'tile',
                            'memory': {'ttnn': 'DRAM_MEMORY_CONFIG'},
                        },
                        'weight': {
                            'shape': [1, 128],
                            'dtype': 'bfloat16',
                            'layout': 'tile',
                            'memory': {'ttnn': 'DRAM_MEMORY_CONFIG'},
                        },
                        'bias': {
                            'shape': [1, 128],
                            'dtype': 'bfloat16',
                            'layout': 'tile',
                            'memory': {'ttnn': 'DRAM_MEMORY_CONFIG'},
                        },
                    },
                },
                'positional': ['input_tensor'],
                'from_recipe': {
                    'program_config': 'layernorm',
                    'compute_kernel_config': 'compute',
                },
                'fixed': {},
            },
        ],
        'drop_in': {
            'variant': 'default',
            'config': {'math_fidelity': 'default', 'fp32_dest_acc_en': True},
            'recipe': {'layernorm': None, 'compute': None},
            'latency_us': 5.344444,
            'baseline_us': 5.344444,
            'speedup': 1.0,
            'speedup_low': None,
            'speedup_high': None,
            'changes': [],
            'unlisted': [],
            'trial': 0,
            'latency_source': 'estimated',
            'pcc': 0.9999983,
            'rel_l2': 0.002034752,
            'bit_identical': True,
        },
        'kernel': None,
        'baseline': {
            'variant': 'default',
            'config': {'math_fidelity': 'default', 'fp32_dest_acc_en': True},
            'recipe': {'layernorm': None, 'compute': None},
        },
        'provenance': {
            'gate': 'exact',
            'min_pcc': 0.999,
            'error_factor': 2.0,
            'study': 'layer_norm_64x128-sim-2351697dfb80',
            'space': 'layer_norm_64x128',
            'device': 'sim',
            'latency_source': 'estimated',
            'checked_on': 'sim',
            'arch': 'blackhole',
            'dispatch': 'worker',
            'ttnn_version': '0.76.0',
            'ttnn_build': '743b06b7',
            'baseline_source': 'model',
            'inferred': [],
            'anchor': {
                'out': {
                    'rel_l2': 0.0020347523714688833,
                    'max_error': 0.0035402398164123233,
                },
            },
            'problem': {
                'op': 'layer_norm',
                'batch': 1,
                'rows': 64,
                'width': 128,
                'eps': 1e-12,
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
                'l1_bytes': 1461376,
                'modules': [],
            },
            'board': None,
            'code': {
                'sharded': '7ba608a60618eb7d',
                'interleaved': 'eeab69e3bdc98895',
                'default': 'be9d95458548f277',
            },
            'repairing': False,
            'calls': 1,
            'checks': [
                'layout',
                'accuracy',
                'identity',
                'trace',
                'soak',
                'padding',
                'intact',
                'activations',
                'untraced_soak',
            ],
            'soaked_calls': 0,
            'model_min_pcc': None,
        },
    },
    {
        'name': 'linear_64x128x256',
        'grid': '12x10',
        'fp32_acc': False,
        'call': [
            {
                'key': {
                    'function': 'linear',
                    'arguments': {
                        'input_tensor_a': {
                            'shape': [64, 128],
                            'dtype': 'bfloat16',
                            'layout': 'tile',
                            'memory': {'ttnn': 'DRAM_MEMORY_CONFIG'},
                        },
                        'input_tensor_b': {
                            'shape': [128, 256],
                            'dtype': 'bfloat16',
                            'layout': 'tile',
                            'memory': {'ttnn': 'DRAM_MEMORY_CONFIG'},
                        },
                        'bias': {
                            'shape': [1, 256],
                            'dtype': 'bfloat16',
                            'layout': 'tile',
                            'memory': {'ttnn': 'DRAM_MEMORY_CONFIG'},
                        },
                    },
                },
                'positional': ['input_tensor_a', 'input_tensor_b'],
                'from_recipe': {'program_config': 'matmul', 'compute_kernel_config': 'compute'},
                'fixed': {},
            },
        ],
        'drop_in': {
            'variant': 'mcast2d',
            'config': {
                'fuse_batch': True,
                'transpose_mcast': False,
                'grid_x': 8,
                'grid_y': 1,
                'per_core_M': 2,
                'per_core_N': 1,
                'shard_in': False,
                'out_block_w': 1,
                'out_block_h': 2,
                'in0_block_w': 1,
                'fp32_dest_acc_en': False,
                'packer_l1_acc': True,
                'fuse_activation': False,
                'out_subblock_w': 1,
                'out_subblock_h': 2,
                'math_fidelity': 'HiFi2',
            },
            'recipe': {
                'matmul': {
                    'ttnn': 'MatmulMultiCoreReuseMultiCastProgramConfig',
                    'args': [],
                    'kwargs': {
                        'compute_with_storage_grid_size': {'ttnn': 'CoreCoord', 'args': [8, 1], 'kwargs': {}},
                        'in0_block_w': 1,
                        'out_subblock_h': 2,
                        'out_subblock_w': 1,
                        'per_core_M': 2,
                        'per_core_N': 1,
                        'out_block_h': 2,
                        'out_block_w': 1,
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
                        'fp32_dest_acc_en': False,
                        'packer_l1_acc': True,
                    },
                },
            },
            'latency_us': 4.972159,
            'baseline_us': 5.124009,
            'speedup': 1.03054,
            'speedup_low': None,
            'speedup_high': None,
            'changes': [],
            'unlisted': [],
            'trial': 1,
            'latency_source': 'estimated',
            'pcc': 0.9999858,
            'rel_l2': 0.005550949,
            'bit_identical': True,
        },
        'kernel': None,
        'baseline': {
            'variant': 'default',
            'config': {
                'reshard': False,
                'fp32_dest_acc_en': False,
                'packer_l1_acc': True,
                'fuse_activation': False,
                'math_fidelity': 'HiFi2',
            },
            'recipe': {
                'matmul': None,
                'compute': {
                    'ttnn': 'WormholeComputeKernelConfig',
                    'args': [],
                    'kwargs': {
                        'math_fidelity': {'ttnn': 'MathFidelity.HiFi2'},
                        'math_approx_mode': False,
                        'fp32_dest_acc_en': False,
                        'packer_l1_acc': True,
                    },
                },
            },
        },
        'provenance': {
            'gate': 'exact',
            'min_pcc': 0.999,
            'error_factor': 2.0,
            'study': 'linear_64x128x256-sim-8a1d291d8f68',
            'space': 'linear_64x128x256',
            'device': 'sim',
            'latency_source': 'estimated',
            'checked_on': 'sim',
            'arch': 'blackhole',
            'dispatch': 'worker',
            'ttnn_version': '0.76.0',
            'ttnn_build': '743b06b7',
            'baseline_source': 'model',
            'inferred': [],
            'anchor': {
                'out': {
                    'rel_l2': 0.005550948848986073,
                    'max_error': 0.009100917513459655,
                },
            },
            'problem': {
                'm': 64,
                'k': 128,
                'n': 256,
                'batch': 1,
                'weight_batch': 1,
                'in_dtype': 'bfloat16',
                'weight_dtype': 'bfloat16',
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
                'l1_bytes': 1461376,
                'modules': [],
            },
            'board': None,
            'code': {
                'mcast2d': '382648e3eab65a23',
                'mcast1d_in0': '8558a39ff8928ac8',
                'mcast1d_in1': '5e550b4d49c0beea',
                'dram_sharded': 'e2e63961570efabd',
                'reuse': '01f9b69ddd571adf',
                'minimal': 'ad1fe192d0a0ce42',
                'default': '9fb7f066d3b5a778',
            },
            'repairing': False,
            'calls': 1,
            'checks': [
                'layout',
                'accuracy',
                'identity',
                'trace',
                'soak',
                'padding',
                'intact',
                'activations',
                'untraced_soak',
            ],
            'soaked_calls': 0,
            'model_min_pcc': None,
        },
    },
    {
        'name': 'own',
        'grid': '12x10',
        'fp32_acc': True,
        'call': None,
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
            'latency_us': 30.0,
            'baseline_us': 100.0,
            'speedup': 3.333333,
            'speedup_low': 3.333333,
            'speedup_high': 3.333333,
            'changes': [],
            'unlisted': [],
            'trial': 2,
            'latency_source': 'measured',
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
            'gate': 'exact',
            'min_pcc': 0.999,
            'error_factor': 2.0,
            'study': 'own-card-d1214d395c62',
            'space': 'own',
            'device': 'card',
            'latency_source': 'measured',
            'checked_on': 'card',
            'arch': 'blackhole',
            'dispatch': 'worker',
            'ttnn_version': '0.0.fake',
            'ttnn_build': 'c7f856d4',
            'baseline_source': 'declared',
            'inferred': [],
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
                'l1_bytes': 1461376,
                'modules': [],
            },
            'board': 'host:0',
            'code': {'tuned': '65fe7f6ade38132e'},
            'repairing': False,
            'calls': 10,
            'checks': [
                'layout',
                'accuracy',
                'identity',
                'trace',
                'soak',
                'padding',
                'intact',
                'activations',
                'untraced_soak',
            ],
            'soaked_calls': 16,
            'model_min_pcc': None,
        },
    },
    {
        'name': 'scale_32x32',
        'grid': '12x10',
        'fp32_acc': None,
        'call': [
            {
                'key': {
                    'function': 'scale',
                    'arguments': {
                        'x': {
                            'shape': [32, 32],
                            'dtype': 'bfloat16',
                            'layout': 'tile',
                            'memory': {'ttnn': 'DRAM_MEMORY_CONFIG'},
                        },
                        'factor': 1.1,
                        'compute_kernel_config': {
                            'ttnn': 'WormholeComputeKernelConfig',
                            'args': [],
                            'kwargs': {
                                'math_fidelity': {'ttnn': 'MathFidelity.HiFi4'},
                                'math_approx_mode': False,
                                'fp32_dest_acc_en': False,
                                'packer_l1_acc': False,
                                'dst_full_sync_en': False,
                            },
                        },
                    },
                },
                'positional': ['x'],
            },
        ],
        'drop_in': {
            'variant': 'patched',
            'config': {
                'math_fidelity': 'HiFi4',
                'fp32_dest_acc_en': False,
                'math_approx_mode': False,
                'packer_l1_acc': False,
                'dst_full_sync_en': False,
                'cores': 2,
            },
            'recipe': {
                'keywords': {
                    'compute_kernel_config': {
                        'ttnn': 'WormholeComputeKernelConfig',
                        'args': [],
                        'kwargs': {
                            'math_fidelity': {'ttnn': 'MathFidelity.HiFi4'},
                            'math_approx_mode': False,
                            'fp32_dest_acc_en': False,
                            'packer_l1_acc': False,
                            'dst_full_sync_en': False,
                        },
                    },
                    'cores': 2,
                },
            },
            'latency_us': 80.0,
            'baseline_us': 160.0,
            'speedup': 2.0,
            'speedup_low': 2.0,
            'speedup_high': 2.0,
            'changes': [],
            'unlisted': [],
            'trial': 3,
            'latency_source': 'measured',
            'pcc': 0.9999987,
            'rel_l2': 0.001658768,
            'bit_identical': True,
        },
        'kernel': None,
        'baseline': {'variant': 'model', 'config': {}, 'recipe': {'keywords': {}}},
        'provenance': {
            'gate': 'exact',
            'min_pcc': 0.999,
            'error_factor': 2.0,
            'study': 'scale_32x32-card-44e68e40fc54',
            'space': 'scale_32x32',
            'device': 'card',
            'latency_source': 'measured',
            'checked_on': 'card',
            'arch': 'blackhole',
            'dispatch': 'worker',
            'ttnn_version': '0.0.fake',
            'ttnn_build': 'c7f856d4',
            'baseline_source': 'model',
            'inferred': [],
            'anchor': {
                'out': {
                    'rel_l2': 0.0016587680823927826,
                    'max_error': 0.0027758501040942205,
                },
            },
            'problem': {'function': 'scale', 'call': '229261fcf6f2'},
            'finals': True,
            'setup': {
                'space': 'tuned_configs_spaces/scale_32x32.py',
                'set': {},
                'inputs': {'x': 'tuned_configs_spaces/scale_32x32.safetensors'},
                'reserve_l1': 0,
                'l1_bytes': 1461376,
                'modules': [],
            },
            'board': 'host:0',
            'code': {'model': '5ff9facb8c3aab8b', 'patched': '81e16013c8786aeb'},
            'repairing': False,
            'calls': 1,
            'checks': [
                'layout',
                'accuracy',
                'identity',
                'trace',
                'soak',
                'padding',
                'intact',
                'activations',
                'untraced_soak',
            ],
            'soaked_calls': 16,
            'model_min_pcc': None,
        },
    },
    {
        'name': 'sdpa_2x64x64x64',
        'grid': '12x10',
        'fp32_acc': None,
        'call': [
            {
                'key': {
                    'function': 'transformer.scaled_dot_product_attention',
                    'arguments': {
                        'input_tensor_q': {
                            'shape': [1, 2, 64, 64],
                            'dtype': 'bfloat16',
                            'layout': 'tile',
                            'memory': {'ttnn': 'DRAM_MEMORY_CONFIG'},
                        },
                        'input_tensor_k': {
                            'shape': [1, 2, 64, 64],
                            'dtype': 'bfloat16',
                            'layout': 'tile',
                            'memory': {'ttnn': 'DRAM_MEMORY_CONFIG'},
                        },
                        'input_tensor_v': {
                            'shape': [1, 2, 64, 64],
                            'dtype': 'bfloat16',
                            'layout': 'tile',
                            'memory': {'ttnn': 'DRAM_MEMORY_CONFIG'},
                        },
                    },
                },
                'positional': ['input_tensor_q', 'input_tensor_k', 'input_tensor_v'],
                'from_recipe': {
                    'program_config': 'attention',
                    'compute_kernel_config': 'compute',
                },
                'fixed': {},
            },
        ],
        'drop_in': {
            'variant': 'prefill',
            'config': {
                'q_chunk_size': 64,
                'k_chunk_size': 32,
                'grid_x': 12,
                'grid_y': 10,
                'exp_approx_mode': True,
                'math_fidelity': 'default',
                'fp32_dest_acc_en': False,
            },
            'recipe': {
                'attention': {
                    'ttnn': 'SDPAProgramConfig',
                    'args': [],
                    'kwargs': {
                        'compute_with_storage_grid_size': {'ttnn': 'CoreCoord', 'args': [12, 10], 'kwargs': {}},
                        'q_chunk_size': 64,
                        'k_chunk_size': 32,
                        'exp_approx_mode': True,
                    },
                },
                'compute': None,
            },
            'latency_us': 8.671888,
            'baseline_us': 9.365284,
            'speedup': 1.079959,
            'speedup_low': None,
            'speedup_high': None,
            'changes': [],
            'unlisted': [],
            'trial': 1,
            'latency_source': 'estimated',
            'pcc': 0.9998351,
            'rel_l2': 0.02129537,
            'bit_identical': True,
        },
        'kernel': None,
        'baseline': {
            'variant': 'default',
            'config': {'math_fidelity': 'default', 'fp32_dest_acc_en': False},
            'recipe': {'attention': None, 'compute': None},
        },
        'provenance': {
            'gate': 'exact',
            'min_pcc': 0.999,
            'error_factor': 2.0,
            'study': 'sdpa_2x64x64x64-sim-e43566d6918f',
            'space': 'sdpa_2x64x64x64',
            'device': 'sim',
            'latency_source': 'estimated',
            'checked_on': 'sim',
            'arch': 'blackhole',
            'dispatch': 'worker',
            'ttnn_version': '0.76.0',
            'ttnn_build': '743b06b7',
            'baseline_source': 'model',
            'inferred': [],
            'anchor': {
                'out': {
                    'rel_l2': 0.02129537212201555,
                    'max_error': 0.02843823257059795,
                },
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
                'causal': True,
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
                'l1_bytes': 1461376,
                'modules': [],
            },
            'board': None,
            'code': {
                'prefill': '3d47a6d560af0694',
                'decode': '7bf1469eeda11570',
                'default': 'ee22c4ce413fa880',
            },
            'repairing': False,
            'calls': 1,
            'checks': [
                'layout',
                'accuracy',
                'identity',
                'trace',
                'soak',
                'padding',
                'intact',
                'activations',
                'untraced_soak',
            ],
            'soaked_calls': 0,
            'model_min_pcc': None,
        },
    },
    {
        'name': 'softmax_64x256',
        'grid': '12x10',
        'fp32_acc': None,
        'call': [
            {
                'key': {
                    'function': 'softmax',
                    'arguments': {
                        'input_tensor': {
                            'shape': [64, 256],
                            'dtype': 'bfloat16',
                            'layout': 'tile',
                            'memory': {'ttnn': 'DRAM_MEMORY_CONFIG'},
                        },
                        'dim': -1,
                    },
                },
                'positional': ['input_tensor', 'dim'],
            },
        ],
        'drop_in': {
            'variant': 'model',
            'config': {},
            'recipe': {'keywords': {}},
            'latency_us': None,
            'baseline_us': None,
            'speedup': None,
            'speedup_low': None,
            'speedup_high': None,
            'changes': [],
            'unlisted': [],
            'trial': 0,
            'latency_source': 'estimated',
            'pcc': 0.9997669,
            'rel_l2': 0.02817097,
            'bit_identical': True,
        },
        'kernel': None,
        'baseline': {'variant': 'model', 'config': {}, 'recipe': {'keywords': {}}},
        'provenance': {
            'gate': 'exact',
            'min_pcc': 0.999,
            'error_factor': 2.0,
            'study': 'softmax_64x256-sim-14fa9e64ea2c',
            'space': 'softmax_64x256',
            'device': 'sim',
            'latency_source': 'estimated',
            'checked_on': 'sim',
            'arch': 'blackhole',
            'dispatch': 'worker',
            'ttnn_version': '0.76.0',
            'ttnn_build': '743b06b7',
            'baseline_source': 'model',
            'inferred': [],
            'anchor': {
                'out': {
                    'rel_l2': 0.028170969294184833,
                    'max_error': 0.03615422864137972,
                },
            },
            'problem': {'function': 'softmax', 'call': 'c8e2e9f3e30a'},
            'finals': False,
            'setup': {
                'space': 'discovered/softmax_64x256.py',
                'set': {},
                'inputs': {},
                'reserve_l1': 0,
                'l1_bytes': 1461376,
                'modules': [],
            },
            'board': None,
            'code': {'model': 'd3df6e76ded778f1', 'patched': 'd3df6e76ded778f1'},
            'repairing': False,
            'calls': 1,
            'checks': [
                'layout',
                'accuracy',
                'identity',
                'trace',
                'soak',
                'padding',
                'intact',
                'activations',
                'untraced_soak',
            ],
            'soaked_calls': 0,
            'model_min_pcc': None,
        },
    },
]

# Whatever you add below this line is kept.
