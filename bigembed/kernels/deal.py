"""The shuffle between a node's rank (its place in id order) and its index (its row in the CSR).

Ranks are dealt like cards: each hand of consecutive ranks gives one to every pile, in a pseudo-random order
of its own, and the piles laid end to end are the indices. So any range of indices is a balanced sample of the
nodes, a range of ranks is one short run in each pile, and no table with an entry for each node is needed.
The last, incomplete hand keeps its ranks as indices.
"""

import numpy as np

from bigembed.kernels.compile import inlined, tight

_MOST_PILE_BITS = 9
_LEAST_HAND_BITS = 5


def pile_bits(nodes: int) -> int:
    """There are `2 ** pile_bits` piles."""
    return min(_MOST_PILE_BITS, max(nodes.bit_length() // 2, nodes.bit_length() - 1 - _LEAST_HAND_BITS))


@inlined
def _hand_order(hand: int) -> tuple[int, int]:
    """An odd factor and an offset: together they permute the numbers below any power of two."""
    mixed = np.uint64(hand + 1) * np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ (mixed >> np.uint64(31))) * np.uint64(0xBF58476D1CE4E5B9)
    return np.int64(mixed >> np.uint64(52)) | 1, np.int64(mixed >> np.uint64(40))  # type: ignore[return-value]


@inlined
def index_of(rank: int, nodes: int, bits: int) -> int:
    hands, hand, mask = nodes >> bits, rank >> bits, (1 << bits) - 1
    factor, offset = _hand_order(hand)
    return (((rank & mask) * factor + offset) & mask) * hands + hand if hand < hands else rank


@inlined
def rank_of(index: int, nodes: int, bits: int) -> int:
    hands, mask = nodes >> bits, (1 << bits) - 1
    if index >= hands << bits:
        return index
    pile, hand = divmod(index, hands)
    factor, offset = _hand_order(hand)
    inverse = factor * (2 - factor * factor) & mask  # Newton's steps double the correct bits: 3, 6, 12
    inverse = inverse * (2 - factor * inverse)
    return (hand << bits) + ((pile - offset) * inverse & mask)


@tight
def _convert(values: np.ndarray, nodes: int, bits: int, to_index: bool) -> None:
    for i in range(len(values)):
        values[i] = index_of(values[i], nodes, bits) if to_index else rank_of(values[i], nodes, bits)


def to_indices(ranks: np.ndarray, nodes: int) -> np.ndarray:
    values = np.array(ranks, np.int64, order="C")
    _convert(values.reshape(-1), nodes, pile_bits(nodes), True)
    return values


def to_ranks(indices: np.ndarray, nodes: int) -> np.ndarray:
    values = np.array(indices, np.int64, order="C")
    _convert(values.reshape(-1), nodes, pile_bits(nodes), False)
    return values
