"""The errors that commands report as one message, without a traceback."""

import difflib
from collections.abc import Iterable


class AutotuneError(Exception):
    """A run or a check failed. Commands exit with status 1."""

    exit_code = 1


class UsageError(AutotuneError):
    """The user's input is at fault. Commands exit with status 2."""

    exit_code = 2


# What comes of reading a config or a call that is in a form that we have not met.
UNREADABLE = (UsageError, ArithmeticError, AttributeError, LookupError, TypeError, ValueError)


class CodeChanged(AutotuneError):
    """A space's code was edited while its study ran. That is no verdict on a config or a card."""


def unknown(kind: str, name: object, known: Iterable[object]) -> UsageError:
    """The error for a misspelt name, with the nearest one that exists."""
    names = {str(item).lower(): str(item) for item in known}
    near = difflib.get_close_matches(str(name).lower(), names, n=1, cutoff=0.5)
    hint = f" Did you mean {names[near[0]]!r}?" if near else ""
    return UsageError(f"Unknown {kind} {name!r}.{hint} Known: {', '.join(names.values()) or 'none'}.")


class Interrupted(Exception):
    """The user asked the run to stop."""
