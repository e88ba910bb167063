"""Factorisation or HOPE with Katz through SciPy, in memory and in float32: the baseline of `bench.matrix`.

python -m bench.svds EDGES factorization|katz OUT.npy
"""

import sys

import numpy as np
from pyarrow import csv
from scipy.sparse import csr_array
from scipy.sparse.linalg import LinearOperator, eigsh, svds

DIM = 128
KATZ_TERMS = 10  # as bigembed takes, for an error of 0.001
TOLERANCE = 0.1  # far looser than SciPy's default, since a randomised SVD is not exact either


def read_graph(path: str) -> csr_array:
    table = csv.read_csv(path, csv.ReadOptions(column_names=["u", "v"]), csv.ParseOptions(delimiter="\t"))
    ends = np.array([column.to_numpy() for column in table.columns], np.int32)
    matrix = csr_array((np.ones(ends.size, np.float32), (ends.ravel(), ends[::-1].ravel())))
    matrix.data[:] = 1
    return matrix


def katz(matrix: csr_array) -> LinearOperator:
    decayed = matrix * np.float32(0.5 / eigsh(matrix, 1, tol=1e-3, which="LA", return_eigenvectors=False)[0])

    def times(rows: np.ndarray) -> np.ndarray:
        total = decayed @ rows
        for _ in range(KATZ_TERMS - 1):
            total = decayed @ (rows + total)
        return total

    return LinearOperator(matrix.shape, times, rmatvec=times, matmat=times, rmatmat=times, dtype=np.float32)


def main() -> None:
    edges, name, out = sys.argv[1:]
    matrix = read_graph(edges)
    left, values, _ = svds(katz(matrix) if name == "katz" else matrix, DIM, tol=TOLERANCE, return_singular_vectors="u")
    np.save(out, left * np.sqrt(values))


if __name__ == "__main__":
    main()
