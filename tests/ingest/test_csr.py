import numpy as np
import pytest
import scipy.sparse

from bigembed.ingest.csr import Entries, build_csr
from bigembed.ingest.runs import ArcBuffer, merge, write_run
from bigembed.runtime.column import Column
from tests.ingest.support import arcs_of


@pytest.mark.parametrize("symmetric", [False, True])
@pytest.mark.parametrize("values", ["none", "counts", "given"])
def test_a_matrix_equals_scipys(job, cramped, symmetric, values):
    rng = np.random.default_rng(1)
    rows, columns = (rng.random((2, 15_000)) ** 4 * 900).astype(np.int32)
    weights = rng.integers(1, 9, len(rows)) / 4 if values == "given" else np.ones(len(rows))
    stored = (rows, columns.astype(np.int64), weights)[: 2 + (values == "given")]
    chunks = [Entries(*(Column.of(array[part]) for array in stored)) for part in (slice(0), slice(10), slice(10, None))]
    found = arcs_of(build_csr(job, 1000, chunks, symmetric=symmetric, weighted=values != "none"))
    wanted = scipy.sparse.coo_array((weights, (rows, columns)), (1000, 1000)).toarray()
    if symmetric:
        wanted = wanted + wanted.T - np.diag(wanted.diagonal())
    dense = scipy.sparse.coo_array((found[2], found[:2]), (1000, 1000)).toarray()
    np.testing.assert_array_equal(dense, wanted > 0 if values == "none" else wanted)


def test_no_entries_give_empty_rows(job):
    csr = build_csr(job, 3, [], symmetric=True, weighted=True)
    assert (csr.offsets.read().tolist(), csr.arcs, csr.longest_row) == ([0] * 4, 0, 0)


@pytest.mark.parametrize("index", [-1, 3, 2**32])
def test_an_index_outside_the_matrix_is_refused(job, index):
    ends = Column.of(np.array([0, index]))
    with pytest.raises(IndexError, match=str(index)):
        build_csr(job, 3, [Entries(ends, ends)], symmetric=False, weighted=False)


@pytest.mark.parametrize("bits", [1, 9, 33, 57, 62])
def test_runs_merge_to_any_range_of_keys_of_any_width(job, bits):
    rng = np.random.default_rng(bits)
    parts = [rng.integers(0, 2**bits, count) for count in (1, 3, 1024, 1025, 5000)]
    low, high = 2**bits // 3, 2**bits - 2**bits // 5

    def run_of(context, keys):
        buffer = ArcBuffer(len(keys), weighted=True)
        buffer.keys[:], buffer.weights[:] = keys, keys % 1000
        return write_run(context, *buffer.sort(len(keys)))

    def merged(context):
        runs = [run_of(context, keys) for keys in parts]
        context.memory = 2**14
        pieces = [(keys.copy(), weights.copy()) for keys, weights in merge(context, runs, low, high, True)]
        return [np.concatenate(arrays) for arrays in zip(*pieces, strict=True)]

    keys, weights = job.call("merge", merged)
    everything = np.sort(np.concatenate(parts))
    np.testing.assert_array_equal(keys, everything[(everything >= low) & (everything < high)])
    np.testing.assert_array_equal(weights, keys % 1000)
