"""Running independent fits side by side."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache
from typing import TypeVar

from joblib import Parallel, delayed
from threadpoolctl import ThreadpoolController

T = TypeVar("T")

Progress = Callable[[float], None]


def no_progress(share: float) -> None:
    """For callers that show none."""


@dataclass(frozen=True)
class Workers:
    count: int = 1
    progress: Progress = no_progress

    def run(self, tasks: Iterable[Callable[[], T]]) -> list[T]:
        """The tasks' results, in order. joblib's active backend decides where they run."""
        tasks = list(tasks)
        results: list[T] = []
        parallel = Parallel(self.count if len(tasks) > 1 else 1, return_as="generator")
        for result in parallel(delayed(_on_one_thread)(task) for task in tasks):
            results.append(result)
            self.progress(len(results) / len(tasks))
        return results

    def part(self, start: float, end: float) -> "Workers":
        """The same workers, for a stage that takes up part of the progress bar."""
        return Workers(self.count, lambda share: self.progress(start + share * (end - start)))


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController()


def _on_one_thread(task: Callable[[], T]) -> T:
    # Threads change the order of sums. With one, a seed gives the same model on any number of workers.
    with _blas().limit(limits=1):
        return task()
