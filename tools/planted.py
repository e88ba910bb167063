"""Write a power-law graph with planted groups, of any size, in a fixed amount of memory.

    python -m tools.planted edges.tsv --nodes 1e6 --edges 1e7 --labels labels.tsv

The file has exactly the number of edges asked for: none repeats, in either direction, and none is a loop.
Ids are 0..n-1, shuffled, and each has an edge. The same options give the same bytes.

A node's rank fixes its group (rank mod groups), its tier (rank div groups) and how many edges it draws.
Degrees fall with rank, for a tail of exponent 2.5. Of any two nodes only one may draw the other, so it is
enough for each node to avoid its own repeats.
"""

import argparse
import os
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numba import int64, uint64

from bigembed.kernels.compile import inlined, kernel
from bigembed.units import spans

BLOCK_LINES = 500_000
TEXT_PREFIX = b"node-"
TRIES_INSIDE = 64  # after this many misses a group counts as full, and the edge goes outside
TAB, NEWLINE, ZERO = b"\t\n0"


@inlined
def _hash(value: int) -> Any:
    """62 well-mixed bits."""
    bits = uint64(value) * uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> uint64(30))) * uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> uint64(27))) * uint64(0x94D049BB133111EB)
    return int64((bits ^ (bits >> uint64(31))) >> uint64(2))


@inlined
def _shuffled(value: int, count: int, bits: int, key: int) -> int:
    """A permutation of range(count) with no table: permute `bits` bits until the result is in range."""
    mask, half = (1 << bits) - 1, (bits + 1) // 2
    while True:
        for shift in (0, 15, 30):
            value = ((value + (key >> shift)) * 0x2545F4914F6CDD1D) & mask
            value ^= value >> half
        if value < count:
            return value


@kernel
def _permute(values: np.ndarray, count: int, bits: int, key: int) -> None:
    for i in range(len(values)):
        values[i] = _shuffled(values[i], count, bits, key)


@inlined
def _may_draw(source: int, target: int, tiers: int) -> bool:
    """True in just one direction of a pair. `tiers` is the sum of the two tiers."""
    return (source < target) == (tiers & 1 == 0)


@kernel
def _draw_edges(
    sources: np.ndarray,
    degrees: np.ndarray,
    nodes: int,
    groups: int,
    inside: float,
    flat: float,
    counter: int,
    seen: np.ndarray,
    ends: np.ndarray,
) -> None:
    """Fill `ends` with pairs of ranks, in random order and direction. `seen` is a hash set's room."""
    low, high = flat ** (1 / 3), (1 + flat) ** (1 / 3)
    tiers = (nodes + groups - 1) // groups
    line = 0
    for i in range(len(sources)):
        source = sources[i]
        own_tier, own_group = source // groups, source % groups
        slots = 4
        while slots < 4 * degrees[i]:
            slots *= 2
        for slot in range(slots):
            seen[slot] = -1
        for _ in range(degrees[i]):
            counter += 1
            choice = _hash(counter)
            tries_inside = TRIES_INSIDE if (choice & 0xFFFFFF) < inside * 0x1000000 else 0
            while True:
                counter += 1
                draw = _hash(counter)
                root = low + (high - low) * (draw >> 30) * 2.0**-32
                tier = int((root * root * root - flat) * tiers)
                other_group = (draw & 0x3FFFFFFF) * (groups - 1) >> 30
                group = own_group if tries_inside > 0 else other_group + (other_group >= own_group)
                tries_inside -= 1
                tier ^= not _may_draw(source, tier * groups + group, own_tier + tier)
                target = tier * groups + group
                if target >= nodes or target == source or not _may_draw(source, target, own_tier + tier):
                    continue
                slot = _hash(target) & (slots - 1)
                while seen[slot] >= 0 and seen[slot] != target:
                    slot = (slot + 1) & (slots - 1)
                if seen[slot] < 0:
                    seen[slot] = target
                    break
            place, flip = (choice >> 32) * (line + 1) >> 30, choice >> 24 & 1
            ends[2 * line], ends[2 * line + 1] = ends[2 * place], ends[2 * place + 1]
            ends[2 * place + flip], ends[2 * place + 1 - flip] = source, target
            line += 1


@kernel
def _format_lines(values: np.ndarray, prefix: np.ndarray, prefixed_columns: int, text: np.ndarray) -> int:
    """Write two values a line, backwards from the end of `text`, and return where they begin."""
    at = len(text)
    for i in range(len(values) - 1, -1, -1):
        at -= 1
        text[uint64(at)] = NEWLINE if i & 1 else TAB
        value = uint64(values[i])
        while True:
            at -= 1
            text[uint64(at)] = uint64(ZERO) + value % uint64(10)
            value //= uint64(10)
            if value == 0:
                break
        if i & 1 < prefixed_columns:
            at -= len(prefix)
            for k in range(len(prefix)):
                text[at + k] = prefix[k]
    return at


@dataclass(frozen=True)
class Planted:
    """A graph's recipe: `Planted(nodes=1000, edges=5000, groups=10).write_edges(path)`."""

    nodes: int
    edges: int
    groups: int = 100
    inside: float = 0.7
    seed: int = 0
    text_ids: bool = False

    def __post_init__(self) -> None:
        if not 2 <= self.groups <= self.nodes // 8:
            raise ValueError(f"{self.groups} groups: ask for at least 2, with 8 or more nodes in each")
        if not 0 <= self.inside <= 1:
            raise ValueError(f"the share inside a group must be from 0 to 1, not {self.inside}")
        most = self.nodes * (self.nodes // 16)
        if not self.nodes <= self.edges <= most:
            raise ValueError(f"{self.nodes} nodes take from {self.nodes} to {most} edges, not {self.edges}")

    def write_edges(self, path: Path, threads: int | None = None) -> None:
        flat = self._flatness()

        def block(start: int, stop: int) -> np.ndarray:
            sources = self._ranks(start, stop)
            degrees = self._degrees(sources, flat)
            ends = np.empty(2 * degrees.sum(), np.int64)
            seen = np.empty(8 * degrees.max(), np.int64)
            counter = self._key(2, start)
            _draw_edges(sources, degrees, self.nodes, self.groups, float(self.inside), flat, counter, seen, ends)
            return self._lines(self._ids(ends), id_columns=2)

        _write_blocks(path, block, spans(self.nodes, BLOCK_LINES * self.nodes // self.edges), threads)

    def write_labels(self, path: Path, sample: int | None = None) -> None:
        """Write `id TAB group` for every node, or for a uniform sample of them."""

        def block(start: int, stop: int) -> np.ndarray:
            ranks = self._ranks(start, stop)
            groups = ranks % self.groups
            return self._lines(np.column_stack([self._ids(ranks), groups]).ravel(), id_columns=1)

        _write_blocks(path, block, spans(min(sample or self.nodes, self.nodes), BLOCK_LINES), threads=1)

    def _key(self, *purpose: int) -> int:
        return int(np.random.default_rng([self.seed, *purpose]).integers(2**62))

    def _ranks(self, start: int, stop: int) -> np.ndarray:
        """Nodes take turns in an order that tells nothing of their ids or groups."""
        ranks = np.arange(start, stop, dtype=np.int64)
        _permute(ranks, self.nodes, (self.nodes - 1).bit_length(), self._key(0))
        return ranks

    def _ids(self, ranks: np.ndarray) -> np.ndarray:
        """Turn ranks into ids, in place."""
        _permute(ranks, self.nodes, (self.nodes - 1).bit_length(), self._key(1))
        return ranks

    def _degrees(self, ranks: np.ndarray, flat: float) -> np.ndarray:
        """How many edges each node draws: one, and its share of the rest. They sum to `edges` exactly."""
        low, high = np.cbrt([flat, 1 + flat])
        shares = (np.cbrt(np.stack([ranks, ranks + 1]) / self.nodes + flat) - low) / (high - low)
        before, after = np.rint(shares * (self.edges - self.nodes)).astype(np.int64)
        return 1 + after - before

    def _flatness(self) -> float:
        """The share of ranks over which the power law levels off, so that a hub fits in its group."""
        flat = self.groups / self.nodes
        while flat < 1 and self._degrees(np.zeros(1), flat)[0] > self.nodes / self.groups / 4:
            flat *= 1.5
        return flat

    def _lines(self, values: np.ndarray, id_columns: int) -> np.ndarray:
        prefix = np.frombuffer(TEXT_PREFIX, np.uint8)
        text = np.empty(len(values) * (len(prefix) + len(str(self.nodes)) + 1), np.uint8)
        return text[_format_lines(values, prefix, id_columns * self.text_ids, text) :]


def _write_blocks(
    path: Path, block: Callable[[int, int], np.ndarray], ranges: list[tuple[int, int]], threads: int | None
) -> None:
    """Make blocks on threads and write them in order. The file gets its name only when it is whole."""
    threads = threads or min(8, os.cpu_count() or 1)
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f"{path.name}.{os.getpid()}.partial")
    pending: deque[Future[np.ndarray]] = deque()
    try:
        with ThreadPoolExecutor(threads) as pool, partial.open("wb") as file:
            for start, stop in ranges:
                pending.append(pool.submit(block, start, stop))
                if len(pending) > 2 * threads:
                    file.write(pending.popleft().result().data)
            for future in pending:
                file.write(future.result().data)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def count(text: str) -> int:
    """A whole number, also written like 2.5e6."""
    return int(float(text))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("path", type=Path, help="the edge file to write")
    parser.add_argument("--nodes", type=count, required=True)
    parser.add_argument("--edges", type=count, required=True)
    parser.add_argument("--groups", type=count, default=Planted.groups)
    parser.add_argument("--inside", type=float, default=Planted.inside, help="share of edges inside a group")
    parser.add_argument("--seed", type=int, default=Planted.seed)
    parser.add_argument("--text-ids", action="store_true", help="write node-7 in place of 7")
    parser.add_argument("--labels", type=Path, help="also write each node's group to this file")
    parser.add_argument("--label-sample", type=count, help="label only this many nodes")
    args = parser.parse_args()
    for path in (args.path, args.labels):
        if path and path.exists():
            parser.error(f"{path} exists: remove it or choose another name")
    try:
        graph = Planted(args.nodes, args.edges, args.groups, args.inside, args.seed, args.text_ids)
    except ValueError as error:
        parser.error(str(error))
    graph.write_edges(args.path)
    if args.labels:
        graph.write_labels(args.labels, args.label_sample)


if __name__ == "__main__":
    main()
