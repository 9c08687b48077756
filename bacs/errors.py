"""Failures that a user can mend. Each message names the cause and the cure."""

from collections.abc import Iterable
from difflib import get_close_matches


class BacsError(Exception):
    """What was asked for or supplied is wrong."""


class NotFoundError(BacsError):
    """A name or an id refers to nothing."""


class NotReadyError(BacsError):
    """The request is sound, but the site lacks the data or the model to answer it."""


def listing(names: Iterable[object], most: int = 8) -> str:
    """Join names for a message, cutting a long list short."""
    words = [str(name) for name in names]
    rest = f" and {len(words) - most} more" if len(words) > most else ""
    return ", ".join(words[:most]) + rest


def suggestion(wrong: str, valid: Iterable[str]) -> str:
    """A sentence that offers the nearest valid name, or else lists the choices."""
    by_lower = {name.lower(): name for name in valid}
    if nearest := get_close_matches(wrong.lower(), by_lower, n=1):
        return f"Did you mean {by_lower[nearest[0]]!r}?"
    return f"Choose from: {listing(by_lower.values(), 16)}." if by_lower else "There are none."
