"""This process's share of the machine, and its place among the workers that `torchrun` starts."""

import math
import os
from pathlib import Path
from typing import NamedTuple

CGROUP_LIMIT = Path("/sys/fs/cgroup/cpu.max")


class Worker(NamedTuple):
    """`rank` of `total` in all, and `local_rank` of `local_total` on this machine."""

    rank: int
    total: int
    local_rank: int
    local_total: int


def worker() -> Worker:
    if "TORCHELASTIC_RUN_ID" not in os.environ:  # other programs give RANK other meanings
        return Worker(0, 1, 0, 1)
    return Worker(*(int(os.environ[name]) for name in ("RANK", "WORLD_SIZE", "LOCAL_RANK", "LOCAL_WORLD_SIZE")))


def usable_cpus() -> int:
    """How many CPUs this process may keep busy, given its affinity, its container's quota and its fellow workers."""
    count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    quota, period = CGROUP_LIMIT.read_text().split() if CGROUP_LIMIT.exists() else ("max", "1")
    if quota != "max":
        count = min(count, math.ceil(int(quota) / int(period)))
    return max(1, count // worker().local_total)
