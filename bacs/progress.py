"""How long work tells of its progress, as a share from 0 to 1."""

from collections.abc import Callable

Progress = Callable[[float], None]


def no_progress(share: float) -> None:
    """For callers that show none."""
