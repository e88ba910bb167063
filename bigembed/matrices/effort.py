"""How much work a matrix gets, from its size alone. Small ones get more, since it costs a second or so."""

import math

from bigembed.engine.recipe import Shape, padded

ROUGH, FINE = 0.3, 1e-3  # the errors at which a series stops: while the subspace is found, and at the end
_SPARE_COLUMNS = 8
_LEAST_PASSES, _MOST_PASSES = 8, 64
_SMALL_JOB_ITEMS = 5e9
_PRODUCT_OVERHEAD_ITEMS = 2e7

_MOST_EXACT_NODES = 2**14  # a dense matrix of 1 GiB
_MOST_EXACT_ITEMS = 3e11
_SMALL_GRAPH_PAIRS = 1.2e8
_LEAST_SAMPLES, _MOST_SAMPLES = 100, 15_000


def table_width(nodes: int, rank: int) -> int:
    return padded(min(rank, nodes) + _SPARE_COLUMNS)


def product_items(nodes: int, entries: int, width: int) -> float:
    """The cost of a product, in numbers added up."""
    return (entries + 32 * nodes) * width + _PRODUCT_OVERHEAD_ITEMS


def affordable(items: float, least: int = _LEAST_PASSES, most: int = _MOST_PASSES) -> int:
    """How often to repeat something of this cost."""
    return max(least, min(most, int(_SMALL_JOB_ITEMS / items)))


def tolerances(nodes: int, entries: int, rank: int, products: tuple[int, int], passes: int | None) -> list[float]:
    """One for each pass of an SVD. `products` are those of a rough pass and of a fine one."""
    width = table_width(nodes, rank)
    rough, fine = (count * product_items(nodes, entries, width) for count in products)
    # Random columns that outnumber the rows span everything at once. Later passes only mend rounding.
    passes = passes or (4 if width >= nodes + _SPARE_COLUMNS else affordable(rough))
    careful = min(passes, affordable(fine, max(2, passes - _LEAST_PASSES + 2), passes))
    return [ROUGH] * (passes - careful) + [FINE] * careful


def series_terms(ratio: float, tolerance: float) -> int:
    """After so many terms, what is left of a geometric series is `tolerance` of it."""
    return max(1, math.ceil(math.log(tolerance) / math.log(ratio))) if ratio else 1


def exact_is_affordable(shape: Shape, hops: int) -> bool:
    return shape.nodes <= _MOST_EXACT_NODES and shape.nodes * shape.arcs * hops <= _MOST_EXACT_ITEMS


def samples_per_node(nodes: int, shares: int) -> int:
    """Pairs a node for a sampled matrix that gets one of so many shares of the effort."""
    return max(math.ceil(_LEAST_SAMPLES / shares), min(_MOST_SAMPLES, int(_SMALL_GRAPH_PAIRS / min(shares, 3) / nodes)))
