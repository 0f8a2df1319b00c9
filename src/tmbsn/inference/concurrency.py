"""Work on several small pictures at once. One alone cannot keep many threads busy."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")


def map_ahead(work: Callable[[Item], Outcome], items: Iterable[Item], workers: int) -> Iterator[Outcome]:
    """`map` on so many threads. It takes `items` on the calling thread, and only as they are needed."""
    if workers == 1:
        yield from map(work, items)
        return
    with ThreadPoolExecutor(workers, "tmbsn-frames") as pool:
        running: deque[Future[Outcome]] = deque()
        for item in items:
            running.append(pool.submit(work, item))
            if len(running) > workers:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
