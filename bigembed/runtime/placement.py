"""Which worker gets which task. Pure, so that a simulation can place tasks as a job does."""

from collections.abc import Hashable, Mapping
from typing import TypeVar

W = TypeVar("W", bound=Hashable)


def place(waiting: Mapping[int, Mapping[W, int]], loads: Mapping[W, int], slots: Mapping[W, int]) -> dict[int, W]:
    """Workers for as many of the waiting tasks as fit, the least loaded first.

    Each task comes with the bytes of its input that each worker wrote, and may still have in its page cache. That
    decides between equally loaded workers only: an idle worker costs more than a read.
    """
    left, load = dict(waiting), dict(loads)
    placed: dict[int, W] = {}
    while left and (free := [worker for worker in slots if load[worker] < slots[worker]]):
        least = min(load[worker] for worker in free)
        takers = dict.fromkeys(worker for worker in free if load[worker] == least)
        offers = [(size, number, worker) for number, held in left.items() for worker, size in held.items()]
        pairs = [(number, worker) for _, number, worker in sorted(offers, key=lambda offer: -offer[0])]
        while takers and left:
            for number, worker in pairs:
                if number in left and worker in takers:
                    placed[number] = worker
                    load[worker] += 1
                    del left[number], takers[worker]
            pairs = list(zip(left, takers, strict=False))
    return placed
