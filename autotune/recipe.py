"""ttnn objects as plain data, so that what a variant runs is what is stored.

A variant's recipe is a dict. The keys in `TABLES` hold program configs for the exported tables of
those names, `compute` holds the compute config, and any other key is carried along as it is.

>>> source(call("CoreCoord", 10, y=const("Some.Name")))
'ttnn.CoreCoord(10, y=ttnn.Some.Name)'
"""

import keyword
import re
import textwrap
from typing import Any

from autotune.lazy import ttnn
from autotune.lookup import build_with

__all__ = ["build", "call", "compute_config", "const"]

TABLES = ("matmul", "attention", "layernorm")
PASSED_BY_TABLE = frozenset((*TABLES, "keywords"))  # the keys of a recipe that an exported table hands over
Data = dict[str, Any]
Recipe = Any  # a number, a string, a list, or a ttnn object as this module describes it


def const(name: str) -> Data:
    """`ttnn.NAME`."""
    return {"ttnn": name}


def call(name: str, /, *args: object, **kwargs: object) -> Data:
    """`ttnn.NAME(*args, **kwargs)`."""
    return {"ttnn": name, "args": list(args), "kwargs": kwargs}


def word(constant: Recipe) -> Any:
    """The last part of a constant's name. Anything else stays as it is.

    >>> word(const("MathFidelity.LoFi")), word(4)
    ('LoFi', 4)
    """
    is_constant = isinstance(constant, dict) and list(constant) == ["ttnn"]
    return constant["ttnn"].rpartition(".")[2] if is_constant else constant


def compute_config(fidelity: str, *, fp32_acc: bool, packer_acc: bool, approx: bool) -> Data:
    """A compute config. ttnn has one class for all chips, whatever its name says."""
    flags = {"math_approx_mode": approx, "fp32_dest_acc_en": fp32_acc, "packer_l1_acc": packer_acc}
    return call("WormholeComputeKernelConfig", math_fidelity=const(f"MathFidelity.{fidelity}"), **flags)


def build(data: object) -> Any:
    """The real object."""
    return build_with(ttnn, data)


def source(data: object) -> str:
    """Python code for the object, for people to read; long calls and dicts take a line an item."""
    if isinstance(data, list):
        return f"[{', '.join(map(source, data))}]"
    if not isinstance(data, dict):
        return repr(data)
    if "ttnn" not in data:
        start, end = "{", "}"
        parts = [f"{key!r}: {source(item)}" for key, item in data.items()]
    elif "args" in data:
        start, end = f"ttnn.{data['ttnn']}(", ")"
        parts = [source(item) for item in data["args"]]
        parts += [f"{key}={source(item)}" for key, item in data["kwargs"].items()]
    else:
        return f"ttnn.{data['ttnn']}"
    if sum(map(len, parts)) < 60:
        return f"{start}{', '.join(parts)}{end}"
    return "\n".join([start, *(textwrap.indent(f"{part},", "    ") for part in parts), end])


def as_code(recipe: Data) -> str:
    """The whole recipe as assignments.

    >>> print(as_code({"kernel": {"kb": 16, "dtype": const("bfloat16")}, "2 words": None}))
    kernel = {'kb': 16, 'dtype': ttnn.bfloat16}
    _2_words = None
    """
    names = {**{table: f"{table}_program_config" for table in TABLES}, "compute": "compute_kernel_config"}
    for key in recipe:
        name = re.sub(r"\W|^(?=\d)|^$", "_", str(key), flags=re.ASCII)
        names.setdefault(key, f"{name}_" if keyword.iskeyword(name) else name)
    return "\n".join(f"{name} = {source(recipe[key])}" for key, name in names.items() if key in recipe)
