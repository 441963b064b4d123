"""The ops. A file or a folder holds all there is to know about one. Those in folders have named fields."""

from typing import TYPE_CHECKING

from autotune.lazy import lazy_exports

if TYPE_CHECKING:
    from autotune.ops.attention import attention_space as attention_space
    from autotune.ops.call_spaces import call_space as call_space
    from autotune.ops.call_spaces import stands_for as stands_for
    from autotune.ops.layernorm import layernorm_space as layernorm_space
    from autotune.ops.linear import linear_space as linear_space
else:
    __getattr__, __all__ = lazy_exports(__name__, __file__)
