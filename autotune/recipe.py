"""ttnn objects as plain data, so that what a variant runs is exactly what is stored and exported.

A variant's recipe is a dict. The keys in `TABLES` hold program configs for the exported tables of
those names, `compute` holds the compute config, and any other key is carried along as it is.

>>> source(call("CoreCoord", 10, y=const("Some.Name")))
'ttnn.CoreCoord(10, y=ttnn.Some.Name)'
"""

from __future__ import annotations

import functools
from typing import Any

from autotune.lazy import ttnn

__all__ = ["build", "call", "compute_config", "const"]

TABLES = ("matmul", "attention", "layernorm")
Data = dict[str, Any]


def const(name: str) -> Data:
    """`ttnn.NAME`."""
    return {"ttnn": name}


def call(name: str, /, *args: Any, **kwargs: Any) -> Data:
    """`ttnn.NAME(*args, **kwargs)`."""
    return {"ttnn": name, "args": list(args), "kwargs": kwargs}


def compute_config(fidelity: str, *, fp32_acc: bool, packer_acc: bool, approx: bool) -> Data:
    """A compute config. ttnn has one class for all chips, whatever its name says."""
    return call(
        "WormholeComputeKernelConfig",
        math_fidelity=const(f"MathFidelity.{fidelity}"),
        math_approx_mode=approx,
        fp32_dest_acc_en=fp32_acc,
        packer_l1_acc=packer_acc,
    )


def build(data: Any) -> Any:
    """The real object."""
    if isinstance(data, list):
        return [build(item) for item in data]
    if not isinstance(data, dict):
        return data
    if "ttnn" not in data:
        return {key: build(item) for key, item in data.items()}
    found = functools.reduce(getattr, data["ttnn"].split("."), ttnn)
    return found(*build(data["args"]), **build(data["kwargs"])) if "args" in data else found


def source(data: Any, indent: str = "") -> str:
    """Python code for the object, for people to read; long calls take a line an argument."""
    if not (isinstance(data, dict) and "ttnn" in data):
        return f"[{', '.join(map(source, data))}]" if isinstance(data, list) else repr(data)
    if "args" not in data:
        return f"ttnn.{data['ttnn']}"
    inner = indent + "    "
    parts = [source(item, inner) for item in data["args"]]
    parts += [f"{key}={source(item, inner)}" for key, item in data["kwargs"].items()]
    if sum(map(len, parts)) < 60:
        return f"ttnn.{data['ttnn']}({', '.join(parts)})"
    return f"ttnn.{data['ttnn']}(\n" + "".join(f"{inner}{part},\n" for part in parts) + f"{indent})"


def as_code(recipe: Data) -> str:
    """The recipe's configs as assignments."""
    names = {**{table: f"{table}_program_config" for table in TABLES}, "compute": "compute_kernel_config"}
    return "\n".join(f"{name} = {source(recipe[key])}" for key, name in names.items() if key in recipe)
