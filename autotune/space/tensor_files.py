"""Reads real activations from `.pt`, `.npy` and safetensors files, never running pickled code."""

from __future__ import annotations

import math
import pickle
from collections.abc import Sequence
from pathlib import Path

from autotune.errors import UsageError, unknown
from autotune.lazy import torch

SUFFIXES = (".pt", ".pth", ".npy", ".safetensors")


def split_key(reference: str) -> tuple[Path, str | None]:
    """`FILE` or `FILE:KEY` as its parts."""
    file, _, key = reference.rpartition(":")
    if file and not Path(reference).exists() and file.lower().endswith(SUFFIXES):
        return Path(file), key
    return Path(reference), None


def load_tensor(reference: str, name: str, shape: Sequence[int]) -> torch.Tensor:
    """The tensor for the input `name`. Of several in a file, `KEY` or else `name` picks one."""
    path, key = split_key(reference)
    found = _read(path)
    if isinstance(found, dict):
        if not key:
            key = next(iter(found)) if len(found) == 1 else name
        if key not in found:
            raise unknown(f"tensor in {path}:", key, found)
        found = found[key]
    if not isinstance(found, torch.Tensor):
        raise UsageError(f"{path} holds a {type(found).__name__}, not a tensor.")
    # Leading dimensions may be folded differently, but a transposed tensor is another tensor.
    if found.numel() != math.prod(shape) or tuple(found.shape[-1:]) != tuple(shape[-1:]):
        raise UsageError(f"{path} has shape {list(found.shape)}, but the input {name!r} is {list(shape)}.")
    if found.isnan().any():
        raise UsageError(f"{path} holds NaN values.")
    return found.detach().reshape(tuple(shape))


def _read(path: Path) -> object:
    import numpy as np
    from safetensors.torch import load_file

    suffix = path.suffix.lower()
    if suffix not in SUFFIXES:
        raise UsageError(f"Cannot read {path}: inputs come from {', '.join(SUFFIXES)} files.")
    try:
        if suffix == ".npy":
            array = np.load(path, allow_pickle=False)
            return torch.from_numpy(np.ascontiguousarray(array, array.dtype.newbyteorder("=")))
        if suffix == ".safetensors":
            return load_file(path)
        return torch.load(path, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError:
        raise UsageError(
            f"{path} is not plain tensors, and pickled code is never run. Save only the tensor."
        ) from None
    except Exception as error:
        reason = str(error).partition("\n")[0] or "it is cut short"
        raise UsageError(f"Cannot read {path}: {reason}") from error
