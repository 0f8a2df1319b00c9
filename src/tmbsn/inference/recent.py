"""A cache of arrays that is bounded by their size."""

from collections import OrderedDict
from collections.abc import Callable, Hashable

import numpy as np


class RecentArrays:
    """The arrays that were last asked for, up to `max_bytes`, and always the very last."""

    def __init__(self, max_bytes: int) -> None:
        self._max_bytes = max_bytes
        self._arrays: OrderedDict[Hashable, np.ndarray] = OrderedDict()
        self._bytes = 0

    def get(self, key: Hashable, make: Callable[[], np.ndarray]) -> np.ndarray:
        if key not in self._arrays:
            self._arrays[key] = make()
            self._bytes += self._arrays[key].nbytes
        self._arrays.move_to_end(key)
        while self._bytes > self._max_bytes and len(self._arrays) > 1:
            _, oldest = self._arrays.popitem(last=False)
            self._bytes -= oldest.nbytes
        return self._arrays[key]
