"""Ops whose only knobs are their compute config, and whose rows in a profile say enough to call them."""

from __future__ import annotations

from dataclasses import replace

from autotune.ops import compute
from autotune.ops.profile_rows import as_call, keeping
from autotune.space.call import Call

# By op code: the function, its tensors, and the attributes that are keywords.
_ROWS = {
    "CloneOperation": ("clone", ("input",), ("dtype", "memory_config")),
    "FastReduceNCDeviceOperation": ("experimental.fast_reduce_nc", ("input",), ("dims", "memory_config")),
    "RotaryEmbeddingLlamaDeviceOperation": (
        "experimental.rotary_embedding_llama",
        ("input_tensor", "cos_cache", "sin_cache", "trans_mat"),
        ("is_decode_mode", "memory_config"),
    ),
}
_BY_CODE = {code.casefold(): row for code, row in _ROWS.items()}


def from_profile(row: Call) -> Call:
    function, tensors, keywords = _BY_CODE[row.function.casefold()]
    found = as_call(row, function, tensors)
    dims = {"dims": [row.keywords["dim"]]} if "dim" in row.keywords else {}
    return keeping(replace(found, keywords={**found.keywords, **dims}, positional=tensors), *keywords)


OP = replace(
    compute.OP,
    functions=tuple(row[0] for row in _ROWS.values()),
    op_codes=tuple(_ROWS),
    from_profile=from_profile,
)
