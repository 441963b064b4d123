"""Ops for the fake card that mind where their tensors live. `test_placement.py` appends this to its ttnn."""

# ruff: noqa: F821

state.read_from = {}  # where the last operand of each width lay, for any op but `first`
state.slow, state.other_program, state.other_bits, state.crowding = set(), set(), set(), {}


def _run(x, memory):
    """By the tensor's width, `state` makes it slower, another program or wrong in L1, or need room there."""
    width, in_l1 = x.shape[-1], [place == L1_MEMORY_CONFIG for place in (x._memory, memory)]
    if state.l1_bytes + 2048 * (len(_in_l1) + in_l1[1]) + state.crowding.get(width, 0) > L1_BYTES:
        raise RuntimeError(CLASH)
    if state.graph is not None and in_l1[0] and width in state.other_program:
        state.graph.append({"node_type": "function_start", "params": {"name": "SecondDeviceOperation"}})
    us = 10 + sum(in_l1) * (20 if width in state.slow else -2)
    step = 2 if in_l1[0] and width in state.other_bits else 1
    return launch(lambda data=x.data: data + step, x, us=us, memory=memory)


@Operation
def first(input_tensor, *, memory_config=None):
    return _run(input_tensor, memory_config or DRAM_MEMORY_CONFIG)


@Operation
def then(input_tensor, *, memory_config=None):
    """Its result lives where its input does, unless it is told."""
    state.read_from[input_tensor.shape[-1]] = input_tensor._memory.buffer_type.name
    return _run(input_tensor, memory_config or input_tensor._memory)


@Operation
def spreading(input_tensor):
    state.read_from[input_tensor.shape[-1]] = input_tensor._memory.buffer_type.name
    return _run(input_tensor, input_tensor._memory)


@Operation
def generic_op(io_tensors, program_descriptor):
    (x,) = io_tensors
    state.read_from[x.shape[-1]] = x._memory.buffer_type.name
    return launch(lambda: x.data, x, us=10)


@Operation
def to_memory_config(tensor, memory_config):
    return launch(lambda: tensor.data, tensor, us=5, memory=memory_config)


@Operation
def view(input_tensor):
    alias = Tensor(input_tensor.data, memory=input_tensor._memory)
    alias._address = input_tensor._address
    return alias
