"""What a built-in hook counts as in a study's name and in a fingerprint."""

from __future__ import annotations

from collections.abc import Callable

from autotune.space.params import Function

ATTRIBUTE = "_autotune_tokens"
LAMBDA = "<lambda>"  # the first token of the hooks that were released as lambdas


def pinned(function: Function, *tokens: object, revision: int = 1) -> Function:
    """Make the function count as these tokens, whatever it is called and whatever it closes over.

    Tokens are plain values, and any functions of the user's that it calls. Raise `revision` when its
    results stop being comparable with earlier ones.
    """
    if revision > 1:
        tokens = (*tokens, revision)
    vars(function)[ATTRIBUTE] = (function.__code__, list(tokens))
    return function


def tokens_of(function: Callable[..., object]) -> list[object] | None:
    """A pinned function's tokens. A wrapper that merely copied its attributes has none."""
    code, tokens = vars(function).get(ATTRIBUTE, (None, None))
    return tokens if code == function.__code__ else None
