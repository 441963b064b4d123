"""The model's kernels."""

from hamer._addln import add_layernorm, addln_constants  # noqa: F401
from hamer._cmm import CmmPrefetch, CmmWeight, cmm_linear, gelu  # noqa: F401
from hamer._head import hattn2, hgemv  # noqa: F401

KB = 16  # tiles of K in a block of the prefetching matmul
PAIRS = 3  # of blocks that the GELU prefetches
