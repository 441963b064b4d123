"""Finds the entry that was tuned for a ttnn call. `apply` imports this, and each exported table holds a copy.

So it imports only the standard library and has no annotations. It keys on values, since ttnn's configs hash
by identity.
"""

# These decide where a call runs and what else it returns, not what it computes.
UNKEYED = ("device", "queue_id", "cq_id", "return_output_dim", "return_weights_and_bias")
# These change with every token, as the values of a tensor do.
POSITIONS = ("cur_pos", "update_idx", "update_idxs", "update_index", "token_index", "batch_idx")
# What these members of a config hold unless they are set. Any other holds None, False or nothing.
_UNSET = {
    "exp_approx_mode": True,
    "math_approx_mode": True,
    "max_cores_per_head_batch": 16,
    "max_k_splits": 1,
    "num_workers_per_dram_bank": 1,
    "throttle_level": "no_throttle",
}
# What these functions take for an argument that is left out. `_AS_INPUT` is the first tensor's own.
_AS_INPUT = object()
_DRAM = {"memory_config": "dram_memory_config"}
_NORMS = ("layer_norm", "rms_norm")
_MATMUL = {"transpose_a": False, "transpose_b": False, "dtype": _AS_INPUT, **_DRAM}
_CONV = {"stride": [1, 1], "padding": [0, 0], "dilation": [1, 1], "groups": 1}
DEFAULTS = {
    **dict.fromkeys(("linear", "matmul"), _MATMUL),
    **{name: {"epsilon": 1e-12, "memory_config": _AS_INPUT} for name in _NORMS},
    **{name: {"dim": -1, "numeric_stable": True} for name in ("softmax", "softmax_in_place")},
    **{name: {"keepdim": False, "scalar": 1.0} for name in ("sum", "mean", "max", "min", "std", "var")},
    "experimental.minimal_matmul": {"fuse_swiglu": False, "dtype": _AS_INPUT, "memory_config": _AS_INPUT},
    "experimental.rotary_embedding_llama": {"is_decode_mode": False},
    "transformer.scaled_dot_product_attention": {"is_causal": True, **_DRAM},
    "transformer.scaled_dot_product_attention_decode": {"is_causal": True, **_DRAM},
    "transformer.paged_scaled_dot_product_attention_decode": {"is_causal": True, **_DRAM},
    "scale_mask_softmax": {"is_causal_mask": False, "numeric_stable": True},
    "scale_mask_softmax_in_place": {"is_causal_mask": False, "numeric_stable": False},
    "group_norm": {"epsilon": 1e-12, "inplace": True, "use_welford": False},
    "conv1d": {"stride": 1, "padding": 0, "dilation": 1, "groups": 1},
    "conv2d": _CONV,
    "conv_transpose2d": {**_CONV, "output_padding": [0, 0], "mirror_kernel": True},
}
# The functions that make each row of their result from that row alone: the tensors that hold the rows, and
# those that all rows share.
_ROW_BY_ROW = {
    **dict.fromkeys(("linear", "matmul"), (["input_tensor_a"], ["input_tensor_b", "bias"])),
    **dict.fromkeys(_NORMS, (["input_tensor", "residual_input_tensor"], ["weight", "bias"])),
    "experimental.minimal_matmul": (["input_tensor"], ["weight_tensor", "bias_tensor"]),
}
MOST_DIFFERENCES = 3  # with more, an entry is for some other call and not worth naming
_IDLE = "num_global_cb_receivers"  # counts only beside a global circular buffer, which no entry is for
_EFFECTS = ("fused_activation", "inplace", "untilize_out")
_PRINTED = ("CoreCoord", "CoreRangeSet", "Shape", "Tile", "UnaryWithParam")
_SIMPLE = frozenset((type(None), bool, int, float, str))
_UNSIGNED = frozenset((*UNKEYED, *POSITIONS))
_members, _signers = {}, {}


class Lookup:
    """The entries that have a drop-in, by call. `positional` names each function's leading arguments."""

    def __init__(self, entries):
        self.patterns, self.positional = {}, {}
        for entry in sorted((entry for entry in entries if entry["drop_in"]), key=_precedence):
            for pattern in entry["patterns"]:
                name = pattern["function"]
                self.patterns.setdefault(name, []).append((entry, _with_narrow_weights(pattern, entry)))
                self.positional[name] = max(self.positional.get(name, ()), pattern["positional"], key=len)

    def find(self, key, chip, guessing=False):
        """The entry for a call's key, or None. With `guessing`, also one whose baseline is a guess."""
        arguments, guesses = meaning(key), []
        for entry, pattern in self.patterns.get(key["function"], ()):
            if (entry["provenance"]["arch"], entry["grid"]) == chip:
                unfit = misfits(pattern, arguments)
                if not unfit:
                    return entry
                if guessing and all(_may_be_the_guess(pattern, name, arguments.get(name)) for name in unfit):
                    guesses.append(entry)
        return next(iter(guesses), None)

    def miss(self, key, chip):
        """The nearest entry to a call that has none, and what differs."""
        arguments, near, here = meaning(key), [], " ".join(chip).strip()
        for entry, pattern in self.patterns.get(key["function"], ()):
            tuned_on = f"{entry['provenance']['arch']} {entry['grid']}"
            found = [] if tuned_on == here else [f"{tuned_on}, not {here}"]
            found += [difference(pattern, name, arguments.get(name)) for name in misfits(pattern, arguments)]
            if len(found) <= MOST_DIFFERENCES:
                near.append((len(found), f"{entry['name']} is for {'; '.join(found)}"))
        return min(near)[1] if near else "no entry is for this call"


def _with_narrow_weights(pattern, entry):
    """A config that was proved with a narrowed weight is for no call whose weight was left as it is."""
    arguments = dict(pattern["arguments"])
    for name, dtype in entry["drop_in"]["rewrite"].get("narrowed", {}).items():
        arguments[name] = [{**weight, "dtype": dtype} for weight in arguments[name]]
    return {**pattern, "arguments": arguments}


def _precedence(entry):
    """Of several entries for one call, those that a card has timed come first, and then the fastest."""
    return entry["provenance"]["latency_source"] == "estimated", entry["drop_in"].get("latency_us") or 0


def meaning(key):
    """A call's arguments as `plain` spells them, equal for calls that ttnn computes in the same way."""
    arguments = plain(key["arguments"])
    tensors = {name: item for name, item in arguments.items() if isinstance(item, dict) and "shape" in item}
    by_row, shared = _ROW_BY_ROW.get(key["function"], ([None], []))
    first = tensors.get(by_row[0], {})
    own = {"dtype": first.get("dtype"), "memory_config": first.get("memory")}
    for name, default in DEFAULTS.get(key["function"], {}).items():
        if arguments.get(name) == (own[name] if default is _AS_INPUT else default):
            arguments.pop(name, None)
    if first and tensors.keys() <= {*by_row, *shared}:
        in_tiles = _only_tiles_count(key["function"], arguments, first)
        for name, tensor in tensors.items():
            shape = tensor["shape"]
            while len(shape) > 2 and shape[0] == 1:
                del shape[0]
            if in_tiles and name in by_row and len(shape) > 1:
                shape[-2] += -shape[-2] % 32
    configs = {name for name, item in arguments.items() if isinstance(item, dict)} - tensors.keys()
    return {name: _set_members(item) if name in configs else item for name, item in arguments.items()}


def _only_tiles_count(function, arguments, first):
    """Whether a call runs the same program, and gives the same rows, for any number that fills its tiles.

    The rows that pad a tile reach no others, whatever they hold. Padded columns would be summed.
    """
    bias = arguments.get("bias") or arguments.get("bias_tensor") or {"shape": []}
    has_bias_rows = not function.endswith("norm") and bias["shape"][-2:-1] not in ([], [1])
    whole_columns = first["layout"] == "tile" and len(first["shape"]) > 1 and first["shape"][-1] % 32 == 0
    return whole_columns and not has_bias_rows and not arguments.get("transpose_a")


def misfits(pattern, arguments):
    """The names of the arguments, as `meaning` gives them, that keep a call from matching the pattern."""
    names = {**arguments, **pattern["arguments"]}
    return [name for name in names if not fits(pattern, name, arguments.get(name))]


def fits(pattern, name, value):
    if name not in pattern["arguments"]:
        return value is None or (pattern["loose"] and not value)
    return any(_is_like(value, wanted, pattern["loose"]) for wanted in pattern["arguments"][name])


def difference(pattern, name, value):
    """How an argument misses a pattern, in words."""
    wanted = pattern["arguments"].get(name, [None])[0]
    have_members = isinstance(wanted, dict) and isinstance(value, dict)
    if not have_members or ("shape" in wanted) != ("shape" in value):
        return f"{name}={_brief(wanted)}, not {_brief(value)}"
    members = [key for key in {**wanted, **value} if wanted.get(key) != value.get(key)]
    telling = [key for key in members if not fits(pattern, name, {**wanted, key: value.get(key)})] or members
    return ", ".join(
        f"{name}.{key}={_brief(wanted.get(key))}, not {_brief(value.get(key))}" for key in telling[:2]
    )


def _brief(value):
    if not isinstance(value, dict):
        return value
    return value.get("class") or value.get("math_fidelity") or "a tensor"


def _may_be_the_guess(pattern, name, config):
    """Any config may be, unless it changes what the call computes or writes to."""
    if name not in pattern["guessed"]:
        return False
    guess = pattern["arguments"].get(name, [None])[0]
    return all(((config or {}).get(key) or None) == ((guess or {}).get(key) or None) for key in _EFFECTS)


def _is_like(value, wanted, loose):
    if isinstance(wanted, float) and isinstance(value, (int, float)):  # ttnn holds it in float32.
        return value == wanted or abs(value - wanted) <= 1e-6 * abs(wanted)
    if not (isinstance(value, dict) and isinstance(wanted, dict)):
        return value == wanted
    if "shape" in wanted:
        return "shape" in value and _is_such_a_tensor(value, wanted) if loose else value == wanted
    return _set_members(value) == _set_members(wanted)


def _set_members(config):
    return {name: value for name, value in config.items() if not is_unset(name, value)}


def is_unset(name, value):
    """Whether a config's member, as `plain` spells it, holds what it would if it were left out."""
    return value is None or name == _IDLE or (value == _UNSET[name] if name in _UNSET else not value)


def _is_such_a_tensor(tensor, wanted):
    """Leading dimensions count by their product. A shape or shards that are not given stand for any."""
    sizes = [1, *wanted["shape"]] if len(wanted["shape"]) == 2 else wanted["shape"]  # A batch is no rows.
    rank, shape = len(sizes), [1] * len(sizes) + tensor["shape"]
    while len(shape) > rank > 0:
        shape[:2] = [shape[0] * shape[1]]
    ours, theirs = wanted["memory"], tensor["memory"]
    if isinstance(ours, list) and isinstance(theirs, list) and None in (ours[-1], theirs[-1]):
        ours, theirs = ours[:-1], theirs[:-1]
    same_format = all(tensor[name] == wanted[name] for name in ("dtype", "layout"))
    return same_format and ours == theirs and (not rank or shape == sizes)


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
        return _cores(args[0])
    if kind == "UnaryWithParam" and not any(args[1:]):
        return args[:1]
    return args or (members if "math_fidelity" in members else {"class": kind, **members})


def _cores(ranges):
    """The same words for the same cores, however they are split into ranges."""
    spans = [(range(left, right + 1), range(top, bottom + 1)) for (left, top), (right, bottom) in ranges]
    cores = sorted({(x, y) for columns, rows in spans for x in columns for y in rows})
    columns, rows = ([core[axis] for core in cores] or [0] for axis in (0, 1))
    box = [(x, y) for x in range(min(columns), max(columns) + 1) for y in range(min(rows), max(rows) + 1)]
    lacking = "".join(f" -{x},{y}" for x, y in box if (x, y) not in cores)
    as_box = f"{min(columns)},{min(rows)} to {max(columns)},{max(rows)}{lacking}"
    return min(as_box, " ".join(f"{x},{y}" for x, y in cores), key=len)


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
    is_interleaved = kind.__name__ == "MemoryConfig" and not value.is_sharded()
    if is_interleaved and value.buffer_type.name in ("DRAM", "L1"):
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
        is_config = "Config" in kind.__name__ or kind.__name__ == "CoreGrid"
        is_config = is_config or hasattr(value, "math_fidelity")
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
    if kind.__name__ == "MemoryConfig":
        return _sign_memory
    if kind.__name__ in _PRINTED:
        return repr
    if hasattr(kind, "__members__"):
        return lambda constant: constant._name_
    if (names := _member_names(value)) is not None:
        return repr if names and all(f"{name}=" in repr(value) for name in names) else _sign_config
    return lambda other: repr(describe(other))


def _sign_items(items):
    if _SIMPLE.issuperset(map(type, items)):
        return tuple(items)
    return tuple([item if type(item) in _SIMPLE else _signature(item) for item in items])


def _sign_config(config):
    return type(config).__name__, _sign_items([getattr(config, name) for name in _member_names(config)])


def _sign_memory(memory):
    return repr(memory) if memory.is_sharded() else memory.buffer_type._name_


def _sign_tensor(tensor):
    tile, memory = tensor.tile, tensor.device() is not None and _sign_memory(tensor.memory_config())
    shape, padded = tensor.shape, tensor.padded_shape
    shapes = repr(shape), padded == shape or repr(padded), *tile.tile_shape, tile.transpose_of_faces
    return shapes, tensor.dtype._name_, tensor.layout._name_, memory


def _word(constant):
    """`bfloat16` for `ttnn.DataType.BFLOAT16`."""
    return constant._name_.lower()
