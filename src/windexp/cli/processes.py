"""Sharing independent pieces of work among processes, of which any may die."""

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from contextlib import ExitStack
from multiprocessing import get_context
from typing import Any

from windexp.cli.process import prepare_process
from windexp.errors import WindexpError

SETTING = "WINDEXP_PROCESSES"
PIECES_A_PROCESS = 4  # with fewer, a process spends most of its time on importing libraries
MAX_PROCESSES = 8  # each takes some hundred MB, and all write to one store

_work: Callable[[Any], Any]  # of a worker, which keeps it from one piece to the next


def process_count(pieces: int) -> int:
    if not (asked := os.environ.get(SETTING)):
        return max(1, min(os.process_cpu_count() or 1, pieces // PIECES_A_PROCESS, MAX_PROCESSES))
    if not asked.isdecimal() or int(asked) < 1:
        raise WindexpError(f"{SETTING} is {asked!r}. Set it to a whole number from 1 up, or unset it.")
    return min(int(asked), pieces)


def in_processes[Piece, Result](
    work: Callable[[Piece], Result], pieces: Sequence[Piece], processes: int
) -> Iterator[tuple[Piece, Result | None]]:
    """Each piece with its result as it finishes, or with None if its process died."""
    waiting = deque(pieces)
    running: dict[Future[Result], tuple[Piece, ProcessPoolExecutor]] = {}
    with ExitStack() as stack:

        def start_next(pool: ProcessPoolExecutor | None) -> None:
            if not waiting:
                return
            # A pool for each process, as one death breaks a whole pool. OpenMP and SQLite do not survive a fork.
            pool = pool or stack.enter_context(
                ProcessPoolExecutor(
                    1, get_context("spawn"), _prepare_worker, (work, max(1, (os.process_cpu_count() or 1) // processes))
                )
            )
            piece = waiting.popleft()
            try:
                running[pool.submit(_do, piece)] = piece, pool
            except BrokenProcessPool:  # it died between two pieces
                waiting.appendleft(piece)
                start_next(None)

        for _ in range(processes):
            start_next(None)
        while running:
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                piece, pool = running.pop(future)
                died = isinstance(future.exception(), BrokenProcessPool)
                result = None if died else future.result()
                start_next(None if died else pool)
                yield piece, result


def _prepare_worker(work: Callable[[Any], Any], threads: int) -> None:
    global _work
    _work = work
    os.environ.setdefault("OMP_NUM_THREADS", str(threads))
    prepare_process()


def _do(piece: Any) -> Any:
    return _work(piece)
