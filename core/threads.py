"""The engine's one thread pool."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from typing import TypeVar

from .constants import CORES
from .feedback import Feedback

Task = TypeVar("Task")
Answer = TypeVar("Answer")

_MAX_NUMERICAL_THREADS = 8  # each of them holds large arrays, so this bounds the memory


@contextmanager
def threads(count: int = CORES, *, numerical: bool = False) -> Iterator[Executor]:
    """A pool whose waiting tasks are cancelled when the block ends, also by an error.

    Pass `numerical` for tasks that do linear algebra. The libraries' own threads are then turned
    off, because they would compete with ours and make rounding depend on the machine. So are
    their warnings about convergence.
    """
    with ExitStack() as stack:
        if numerical:
            from threadpoolctl import threadpool_limits

            count = min(count, _MAX_NUMERICAL_THREADS)
            stack.enter_context(threadpool_limits(1))
            stack.enter_context(warnings.catch_warnings(action="ignore"))
        pool = ThreadPoolExecutor(count)
        stack.callback(pool.shutdown, cancel_futures=True)
        yield pool


def in_threads(
    work: Callable[[Task], Answer],
    tasks: Sequence[Task],
    feedback: Feedback | None = None,
    *,
    numerical: bool = False,
) -> list[Answer]:
    """Do the tasks on all cores, report progress, and return the answers in order."""
    answers = []
    with threads(numerical=numerical) as pool:
        for answer in pool.map(work, tasks):
            answers.append(answer)
            if feedback:
                feedback.progress(len(answers) / len(tasks))
    return answers
