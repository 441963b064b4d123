"""Layer norm and RMS norm. `docs/layernorm.md` describes the fields, variants and parameters."""

from autotune.ops.layernorm.choices import baseline_from, plain_config
from autotune.ops.layernorm.problem import norm_of
from autotune.ops.layernorm.space import layernorm_space

__all__ = ["baseline_from", "layernorm_space", "norm_of", "plain_config"]
