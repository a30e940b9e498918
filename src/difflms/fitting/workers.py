"""Goes through jobs, each an iterator that yields the fraction it has done."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait

Progress = Callable[[float], None] | None
# Below this many cells, threads cost more than they save.
THREAD_CELLS = 200_000
POLL_SECONDS = 0.1


def work(jobs: Sequence[Iterator[float]], cells: int, progress: Progress = None) -> None:
    """Two at a time if they are long. An interruption stops each at its next step."""
    if len(jobs) == 1 or cells < THREAD_CELLS:
        for i, job in enumerate(jobs):
            for fraction in job:
                if progress:
                    progress((i + fraction) / len(jobs))
        return
    done, stopped = [0.0] * len(jobs), threading.Event()

    def finish(i: int) -> None:
        for fraction in jobs[i]:
            done[i] = fraction
            if stopped.is_set():
                return

    with ThreadPoolExecutor(2) as pool:
        futures = [pool.submit(finish, i) for i in range(len(jobs))]
        try:
            while wait(futures, POLL_SECONDS).not_done:
                if progress:
                    progress(sum(done) / len(jobs))
            for future in futures:
                future.result()
        finally:
            stopped.set()
            pool.shutdown(cancel_futures=True)
