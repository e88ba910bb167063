"""The best few of a stream of scores, in one heap for each query."""

import numpy as np

from bigembed.kernels.compile import inlined, tight

_RUN = 64  # scores that are tested together: nearly every run holds nothing good enough


@inlined
def _is_listed(values: np.ndarray, low: int, stop: int, value: int) -> bool:
    high = stop
    while low < high:
        middle = (low + high) >> 1
        if values[middle] < value:
            low = middle + 1
        else:
            high = middle
    return low < stop and values[low] == value


@inlined
def _is_worse(score: float, rank: int, other_score: float, other_rank: int) -> bool:
    return score < other_score or (score == other_score and rank > other_rank)


@inlined
def _replace_worst(scores: np.ndarray, ranks: np.ndarray, score: float, rank: int) -> None:
    at = 0
    while 2 * at + 1 < len(scores):
        child = 2 * at + 1
        if child + 1 < len(scores) and _is_worse(scores[child + 1], ranks[child + 1], scores[child], ranks[child]):
            child += 1
        if not _is_worse(scores[child], ranks[child], score, rank):
            break
        scores[at], ranks[at] = scores[child], ranks[child]
        at = child
    scores[at], ranks[at] = score, rank


@tight
def keep_best(
    products: np.ndarray,
    scales: np.ndarray,
    first_rank: int,
    barred_offsets: np.ndarray,
    barred: np.ndarray,
    offsets: np.ndarray,
    scores: np.ndarray,
    ranks: np.ndarray,
) -> None:
    """Offer `products[q, j] * scales[j]` to the heap of query `q`, unless rank `first_rank + j` is barred to it.

    Heaps are not empty, and start at minus infinity. Ranks must come in ascending order: the lower wins a tie.
    """
    for query in range(len(products)):
        own_scores, own_ranks = scores[offsets[query] : offsets[query + 1]], ranks[offsets[query] : offsets[query + 1]]
        for start in range(0, len(scales), _RUN):
            run, run_scales = products[query][start : start + _RUN], scales[start : start + _RUN]
            worst, better = own_scores[0], False
            for j in range(len(run)):
                better |= run[j] * run_scales[j] > worst
            if not better:
                continue
            for j in range(len(run)):
                score, rank = run[j] * run_scales[j], first_rank + start + j
                if score > own_scores[0] and not _is_listed(
                    barred, barred_offsets[query], barred_offsets[query + 1], rank
                ):
                    _replace_worst(own_scores, own_ranks, score, rank)
