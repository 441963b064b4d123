"""Runs matmuls on the simulator, in one process, and writes what it saw as JSON."""

import json
import sys
from dataclasses import replace

import torch
import ttnn

from autotune.device.worker.tensors import DeviceInputs
from autotune.hardware import hardware
from autotune.lookup import describe
from autotune.ops.linear import linear_of, linear_space, numerics, plan_of
from autotune.recipe import build
from autotune.space.comparing import Checker, differing
from autotune.space.declare import Baseline
from autotune.space.gates import Limits, Outcome, anchor_of, assess
from autotune.space.inputs import input_sets, references, tensors_of
from autotune.space.memory import Memory
from autotune.space.pool import Candidate
from autotune.space.task import Task

HW = hardware()


class Problem:
    """The first config that is judged is the baseline."""

    def __init__(self, device, settings=None, sets=("normal", "outlier", "cancelling"), **fields):
        self.device, self.task = device, Task(linear_space(**fields), HW, settings or {})
        space, problem = self.task.space, self.task.problem
        drawn = input_sets(space, problem, {})
        self.inputs = DeviceInputs(device, {name: drawn[name] for name in sets}, HW, 0)
        self.checker = Checker({name: references(space, problem, self.inputs.values(name)) for name in sets})
        self.limits, self.baseline = Limits(space.min_pcc, space.error_factor), None

    def config(self, variant, forced=None, **params):
        listed = self.task.complete(Baseline(variant, params))
        return Candidate(variant, {**listed.params, **(forced or {})})

    def call(self, candidate, inputs):
        return self.task.variant(candidate.variant).setup(self.device, inputs, self.task.config(candidate))()

    def raw(self, candidate, inputs, compute=True):
        """As the model would call it, with no reshard."""
        op, built = linear_of(self.task.problem), build(self.task.recipe(candidate))
        return ttnn.linear(
            inputs.x,
            inputs.w,
            bias=inputs.bias,
            program_config=built["matmul"],
            memory_config=op.target.build(self.device, op.out_shape),
            compute_kernel_config=built["compute"] if compute else None,
        )

    def judge(self, candidate, call=None):
        results, figures = {}, []
        for name in self.inputs.sets:
            self.inputs.load(name)
            output = (call or self.call)(candidate, self.inputs.given(name))
            results[name] = self.checker.meaningful(name, [ttnn.to_torch(output)])
            figures += self.checker.figures(name, results[name])
        status, reason = assess(Outcome(figures=figures, complete=True), self.limits, "exact")
        if self.baseline is None:
            self.baseline, self.checker.baseline = candidate, results
            self.limits = replace(self.limits, anchor=anchor_of(figures))
        return {
            "status": status,
            "reason": reason,
            "pcc": figures[0].pcc,
            "rel_l2": figures[0].rel_l2,
            "differing": {item.inputs: item.differing for item in figures},
            "same_key": self.key(candidate) == self.key(self.baseline),
            "right_layout": str(Memory.of(describe(output.memory_config()), HW.grid_x))
            == str(linear_of(self.task.problem).target),
            "changes": list(self.task.rewrite(candidate, self.baseline).sentences),
        }

    def key(self, candidate):
        return candidate.variant != "default" and numerics(
            plan_of(candidate.variant, self.task.config(candidate))
        )

    def cancelling_differences(self, first, second, seed):
        torch.manual_seed(seed)
        hooks, problem = self.task.space.hooks, self.task.problem
        drawn = hooks["inputs"](problem)
        tensors = tensors_of(drawn)
        tensors.x = tensors.x * torch.exp(2 * torch.randn(problem.k))
        changed = hooks["identity_inputs"](tensors, problem)
        inputs = {name: replace(item, tensor=changed[name].bfloat16()) for name, item in drawn.items()}
        loaded = DeviceInputs(self.device, {"normal": inputs}, HW, 0).given("normal")
        return differing(*(ttnn.to_torch(self.call(config, loaded)).float() for config in (first, second)))


def variants(device):
    fine = {"weight_dtype": "bfloat16", "fidelity": "HiFi4"}
    p = Problem(device, m=64, k=256, n=128, bias=True, activation="relu", out_memory="block", **fine)
    wide = p.config("mcast2d", in0_block_w=2, per_core_N=2, grid_x=4, grid_y=2)
    seen = {
        "mcast2d": p.judge(p.config("mcast2d", in0_block_w=2)),
        "mcast1d_in0": p.judge(p.config("mcast1d_in0", in0_block_w=2, shard_in=True, fuse_activation=False)),
        "mcast1d_in1": p.judge(p.config("mcast1d_in1", in0_block_w=2)),
        "minimal": p.judge(p.config("minimal", K_block_size=2, grid_x=4, grid_y=2)),
        "default": p.judge(p.config("default")),
        "other split": p.judge(wide),
        "other split, as the model calls it": p.judge(wide, p.raw),
    }
    p = Problem(device, m=1, k=100, n=500, bias=True, activation="silu")
    seen["dram_sharded"] = p.judge(p.config("dram_sharded", in0_cores=2))
    p = Problem(device, m=64, k=64, n=64, batch=2, weight_batch=2, out_dtype="bfloat8_b")
    seen["reuse"] = p.judge(p.config("reuse"))
    return seen


def traps(device):
    """They need a deep sum, but only one tile of results."""
    tuned = {"weight_dtype": ["bfloat8_b", "bfloat4_b"]}
    p = Problem(device, sets=("normal",), m=32, k=5120, n=32, bias=True)
    sixteen, twenty = (p.config("mcast2d", in0_block_w=depth) for depth in (16, 20))
    seen = {
        "baseline": p.judge(sixteen),
        "in0_block_w": p.judge(twenty),
        "seeds": [p.cancelling_differences(sixteen, twenty, seed) for seed in range(10)],
        "LoFi": p.judge(p.config("mcast2d", in0_block_w=16, math_fidelity="LoFi")),
        "bfloat16 sums": p.judge(
            p.config("mcast2d", in0_block_w=16, fp32_dest_acc_en=False, packer_l1_acc=False)
        ),
        "no compute config": p.judge(sixteen, lambda *given: p.raw(*given, compute=False)),
    }
    p = Problem(device, tuned, sets=("normal",), m=32, k=5120, n=32, bias=True)
    seen["bfloat8_b"] = p.judge(p.config("mcast2d", in0_block_w=16))
    seen["bfloat4_b"] = p.judge(p.config("mcast2d", in0_block_w=16, weight_dtype="bfloat4_b"))
    return seen


def unsound(device):
    """Two kinds of config that ttnn accepts and we do not offer."""
    p = Problem(device, sets=("normal",), m=64, k=32, n=64)
    narrow = {"per_core_N": 1, "out_block_w": 1, "out_subblock_w": 1}
    seen = {"narrow": p.judge(p.config("mcast1d_in1", narrow))}
    p.inputs.load("normal")
    inputs = p.inputs.given("normal")
    place = ttnn.from_torch(torch.zeros(64, 64), ttnn.bfloat16, layout=ttnn.TILE_LAYOUT, device=device)
    neighbour = ttnn.from_torch(torch.ones(256, 256), ttnn.bfloat16, layout=ttnn.TILE_LAYOUT, device=device)
    address = place.buffer_address()
    del place
    output = p.call(p.config("mcast2d", {"per_core_M": 8, "out_block_h": 8}), inputs)
    assert output.buffer_address() == address
    seen["overwritten"] = int((ttnn.to_torch(neighbour) != 1).sum())
    return seen


if __name__ == "__main__":
    opened = ttnn.open_device(device_id=0)
    found = {part.__name__: part(opened) for part in (unsound, variants, traps)}
    ttnn.close_device(opened)
    with open(sys.argv[1], "w") as file:
        json.dump(found, file)
