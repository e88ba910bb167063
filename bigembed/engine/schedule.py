"""Which partitions train together.

The q² partitions are the points of a q × q grid, q prime. A state is a line of it, y = ax + b mod q or a
vertical, so any two partitions share exactly one state. The q parallel lines of a class share no partition,
so they can train at once.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bigembed.errors import OptionError
from bigembed.kernels.buckets import Routes
from bigembed.units import ceil_div

MOST_SIDE = 101


def sides() -> Iterator[int]:
    """1, and then the primes."""
    return (q for q in range(1, MOST_SIDE + 1) if all(q % d for d in range(2, math.isqrt(q) + 1)))


def side_for(partitions: int) -> int:
    allowed = [q * q for q in sides()]
    if partitions not in allowed:
        nearest = sorted(sorted(allowed, key=lambda count: abs(count - partitions))[:2])
        raise OptionError(
            f"--partitions must be 1 or the square of a prime, up to {allowed[-1]}, not {partitions}. "
            f"Try {nearest[0]} or {nearest[1]}."
        )
    return math.isqrt(partitions)


@dataclass(frozen=True)
class Schedule:
    nodes: int
    side: int

    @property
    def span(self) -> int:
        """Rows of a partition. The last ones may have fewer, or none."""
        return ceil_div(self.nodes, self.side**2)

    @property
    def bits(self) -> int:
        return max(1, (self.span * self.side - 1).bit_length())

    @property
    def pair_bytes(self) -> int:
        return ceil_div(2 * self.bits, 8)

    @property
    def class_count(self) -> int:
        return self.side + 1 if self.side > 1 else 1

    def rows(self, partition: int) -> tuple[int, int]:
        return min(self.nodes, partition * self.span), min(self.nodes, (partition + 1) * self.span)

    @cached_property
    def classes(self) -> np.ndarray:
        """The partitions, ascending, of each state of each class."""
        q = self.side
        slope, offset, x = np.ogrid[:q, :q, :q]
        verticals = np.arange(q * q).reshape(1, q, q)
        return np.concatenate([x * q + (slope * x + offset) % q, verticals])[: self.class_count]

    def routes(self) -> Routes:
        q, count = self.side, self.class_count
        state_of, slot_of = np.empty((2, count, q * q), np.int32)
        each_class = np.arange(count)[:, None, None]
        state_of[each_class, self.classes] = np.arange(count * q).reshape(count, q, 1)
        slot_of[each_class, self.classes] = np.arange(q)
        x, y = np.divmod(np.arange(q * q), q)
        point = (x * 2 * q + y).astype(np.int32)
        class_of = np.zeros(2 * point[-1] + 1, np.int32)
        for number, states in enumerate(self.classes):
            class_of[point[-1] + point[states][:, :, None] - point[states][:, None, :]] = number
        return Routes(q, self.span, self.bits, point, class_of, state_of, slot_of)
