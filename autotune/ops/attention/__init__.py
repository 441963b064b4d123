"""Scaled dot-product attention. `docs/attention.md` describes the fields, variants and parameters."""

from autotune.ops.attention.choices import baseline_from, plain_config
from autotune.ops.attention.problem import attention_of
from autotune.ops.attention.space import attention_space

__all__ = ["attention_of", "attention_space", "baseline_from", "plain_config"]
