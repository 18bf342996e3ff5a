"""Holds a real process to a cap on its memory and CPU time."""

import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import psutil

MB = 1 << 20


@dataclass
class Spent:
    megabytes: float = 0  # the most by which resident memory grew
    seconds: float = 0  # of CPU time


def _use(process):
    family = [process, *process.children(recursive=True)]
    return sum(p.memory_info().rss for p in family) / MB, sum(sum(p.cpu_times()[:4]) for p in family)


@contextmanager
def capped(pid, megabytes=400, seconds=10):
    """Kills the process, and fails, once it and its children take more than this within the block."""
    process, spent, over = psutil.Process(pid), Spent(), threading.Event()
    memory_before, time_before = _use(process)

    def within_caps():
        return spent.megabytes <= megabytes and spent.seconds <= seconds

    def watch():
        while within_caps() and not over.wait(0.02):
            with suppress(psutil.NoSuchProcess):
                memory, time = _use(process)
                spent.megabytes, spent.seconds = (
                    max(spent.megabytes, memory - memory_before),
                    time - time_before,
                )
                if not within_caps():
                    process.kill()

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield spent
    finally:
        over.set()
        watcher.join()
        assert within_caps(), spent
