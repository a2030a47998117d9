"""Child processes that do not outlive their parent, and a calmer garbage collector."""

import gc
import multiprocessing
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

_RESTART_SECONDS = 1.0
_GOODBYE_SECONDS = 10.0

# A child forked after OpenMP has run would hang or die.
spawning = multiprocessing.get_context("spawn")


def collect_seldom() -> None:
    """At Python's default pace, collecting takes most of the time spent on batches of rows."""
    gc.freeze()
    gc.set_threshold(200_000, 10, 10)


def when_orphaned(react: Callable[[], object]) -> None:
    """In a spawned child, calls `react` once the parent has died, even of `kill -9`."""
    if parent := multiprocessing.parent_process():

        def watch() -> None:
            parent.join()
            react()

        threading.Thread(target=watch, name="orphan", daemon=True).start()


@contextmanager
def kept_running(target: Callable[..., None], *args: Any) -> Iterator[None]:
    """Runs a function in a child process meanwhile, and starts it again if it dies."""
    over = threading.Event()

    def keep() -> None:
        while not over.is_set():
            child = spawning.Process(target=target, args=args)
            child.start()
            while not over.wait(_RESTART_SECONDS) and child.is_alive():
                pass
            child.terminate()
            child.join(_GOODBYE_SECONDS)
            child.kill()

    keeper = threading.Thread(target=keep, name="keeper")
    keeper.start()
    try:
        yield
    finally:
        over.set()
        keeper.join()
