"""The model's kernels."""

from hamer._cmm import CmmPrefetch, CmmWeight, cmm_linear, gelu  # noqa: F401
