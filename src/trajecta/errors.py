"""The error that reaches users as a message and exit status 2, with no traceback."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches


class UserError(ValueError):
    """A mistake that the user can put right. The message names the cause and the way out."""


def unknown_name(kind: str, name: str, known: Iterable[str]) -> UserError:
    """The error for a name that is not among `known`, suggesting the near match."""
    choices = sorted(known)
    near = get_close_matches(name, choices, n=1)
    if near:
        return UserError(f"Unknown {kind} {name!r}. Did you mean {near[0]!r}?")
    return UserError(f"Unknown {kind} {name!r}. Choose from: {', '.join(choices) or 'none'}.")


def first_few(names: Sequence[str], most: int = 5) -> str:
    """For a message: "a, b, c, d, e and 12 more"."""
    return ", ".join(names[:most]) + f" and {len(names) - most:,} more" * (len(names) > most)
