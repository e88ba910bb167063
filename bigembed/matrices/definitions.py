"""Matrices that are transformed entry by entry, so that no product with the graph can stand for them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class LogRatio:
    """max(0, ln(M / what independence would give)), where M = Σₕ weights[h] · Tʰ for the transition matrix T.

    GraRep takes every row to have the same share of the total. PPMI takes its true share (`by_rows`).
    """

    weights: tuple[float, ...]
    by_rows: bool

    @property
    def hops(self) -> int:
        return len(self.weights) - 1


@dataclass(frozen=True)
class Jaccard:
    """|out(i) ∩ in(j)| / |out(i) ∪ in(j)|."""

    hops: int = 2


Definition = LogRatio | Jaccard
# From entries, and a number for the row and the column of each, to the transformed entries.
Rule = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]


def k_steps(steps: int) -> LogRatio:
    return LogRatio((0.0,) * steps + (1.0,), by_rows=False)


def surfing(steps: int, alpha: float) -> LogRatio:
    """P₁ + … + P_steps, where Pₖ = α Pₖ₋₁ T + (1 − α) I."""
    return LogRatio(tuple(alpha**hop * ((hop > 0) + (1 - alpha) * (steps - hop)) for hop in range(steps + 1)), True)


def log_ratio(total: float, values: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """`rows` and `columns` are the sums that each value belongs to. The result takes the place of `values`."""
    tiny = np.finfo(np.float32).tiny
    values /= np.maximum(columns, tiny)
    values *= total / np.maximum(rows, total * tiny)
    return np.log(np.maximum(values, 1, out=values), out=values)


def jaccard(shared: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """`rows` and `columns` are degrees. An estimate of `shared` may exceed them."""
    shared = np.minimum(shared, np.minimum(rows, columns))
    return shared / np.maximum(rows + columns - shared, 1)
