"""The matrix methods from end to end, against dense SVDs."""

import numpy as np
import pytest

import bigembed
from bigembed import Factorization, GraRep, Hope, PpmiSvd
from bigembed.errors import OptionError, ResourceError
from tests.graphs import purity
from tests.methods import matrices
from tests.methods.matrices import embed, error, factors, planted
from tests.methods.support import tangle

GROUPS = 5
TWO_SIDED = {
    "factorization": (Factorization(passes=14), lambda matrix: matrix),
    "katz": (Hope(passes=10), matrices.katz),
    "common-neighbors": (Hope(similarity="common-neighbors", passes=8), lambda matrix: matrix @ matrix),
    "adamic-adar": (Hope(similarity="adamic-adar", passes=8), matrices.adamic_adar),
    "jaccard": (Hope(similarity="jaccard", passes=8), matrices.jaccard),
}
EVERY = {
    "factorization": Factorization(),
    "sgd": Factorization(solver="sgd"),
    "katz": Hope(),
    "ppr": Hope(similarity="ppr", alpha=0.3),
    "adamic-adar": Hope(similarity="adamic-adar"),
    "jaccard": Hope(similarity="jaccard"),
    "sampled jaccard": Hope(similarity="jaccard", matrix="sampled"),
    "grarep": GraRep(steps=3),
    "sampled grarep": GraRep(steps=3, matrix="sampled"),
    "ppmi": PpmiSvd(),
    "sampled ppmi": PpmiSvd(matrix="sampled"),
}


@pytest.mark.parametrize(("directed", "partitions"), [(False, None), (True, 4)])
@pytest.mark.parametrize("name", TWO_SIDED)
def test_scores_are_the_truncated_svd(name, directed, partitions):
    (method, dense), matrix = TWO_SIDED[name], planted(directed=directed)
    model = embed(matrix, method, dim=GROUPS * (1 + directed), partitions=partitions)
    sources, targets = factors(dense(matrix), GROUPS)
    assert error(model.vectors @ model.context.T, sources @ targets.T) < 0.01
    assert error(model.vectors[:, :GROUPS] @ model.vectors[:, :GROUPS].T, sources @ sources.T) < 0.01
    if directed:
        assert error(model.vectors[:, :GROUPS] @ model.vectors[:, GROUPS:].T, sources @ targets.T) < 0.01


@pytest.mark.parametrize("partitions", [None, 4])
def test_rooted_pagerank_at_full_rank(partitions):
    model = embed(tangle(), Hope(similarity="ppr", alpha=0.5), dim=24, partitions=partitions)
    assert error(model.vectors @ model.context.T, matrices.rooted_pagerank(tangle(), 0.5)) < 0.002


def unit_factors(matrix, step):
    """Without the isolated node."""
    sources = factors(matrices.k_step(matrix, step), GROUPS)[0][1:]
    return sources / np.linalg.norm(sources, axis=1, keepdims=True)


@pytest.mark.parametrize("partitions", [None, 4])
def test_grarep_joins_unit_factors(partitions):
    matrix = planted()
    vectors = embed(matrix, GraRep(steps=3, passes=12), dim=3 * GROUPS, partitions=partitions).vectors
    assert not vectors[0].any()
    for step, found in enumerate(np.split(vectors[1:], 3, axis=1), 1):
        expected = unit_factors(matrix, step)
        assert error(found @ found.T, expected @ expected.T) < 0.001


def test_grarep_samples_dense_steps_by_columns():
    matrix = planted(nodes=600)
    model = embed(matrix, GraRep(steps=3, passes=6), dim=3 * GROUPS, samples_per_node=500)
    assert model.info["settings"]["steps_sampled_by_columns"] == [2, 3]
    for step, found in enumerate(np.split(model.vectors[1:], 3, axis=1), 1):
        expected = unit_factors(matrix, step)
        assert error(found @ found.T, expected @ expected.T) < 0.1


@pytest.mark.parametrize(("samples", "tolerance"), [(None, 0.001), (5000, 0.1)])
@pytest.mark.parametrize("partitions", [None, 4])
def test_ppmi_svd(partitions, samples, tolerance):
    matrix = planted()
    model = embed(matrix, PpmiSvd(passes=8), dim=GROUPS, samples_per_node=samples, partitions=partitions)
    expected = factors(matrices.ppmi(matrix), GROUPS)[0]
    assert error(model.vectors @ model.vectors.T, expected @ expected.T) < tolerance
    assert model.info["settings"]["matrix"] == ("sampled" if samples else "exact")


def test_default_passes_find_a_spectrum_with_no_gap():
    matrix = planted()
    found = np.square(embed(matrix, Factorization(), dim=40).vectors).sum(axis=0)
    np.testing.assert_allclose(found, np.linalg.svd(matrix, compute_uv=False)[:40], rtol=1e-3)


@pytest.mark.parametrize("partitions", [None, 4])
def test_sgd_fits_the_weights(partitions):
    matrix = tangle()
    model = embed(
        matrix, Factorization(solver="sgd"), dim=32, samples_per_node=400, learning_rate=0.5, partitions=partitions
    )
    assert error(model.vectors[3:] @ model.context.T, matrix[3:]) < 0.05


def test_sgd_finds_groups():
    model = embed(planted(), Factorization(solver="sgd"), dim=8, samples_per_node=500)
    assert purity(model.vectors[1:], np.arange(1, len(model)) % GROUPS) > 0.97


@pytest.mark.parametrize("name", EVERY)
def test_odd_graphs_give_finite_vectors(name):
    for edges, directed in [([(0, 0)], False), ([(0, 1)], True), ([(0, 1), (2, 3), (2, 4), (2, 5)], False)]:
        vectors = bigembed.embed(edges, method=EVERY[name], directed=directed, dim=21, quiet=True).vectors
        assert vectors.shape == (np.max(edges) + 1, 21)
        assert np.isfinite(vectors).all()


@pytest.mark.parametrize("scale", [1e-25, 1, 1e25])
def test_a_dimension_above_the_rank_gives_zeros(scale):
    matrix = scale * np.kron([[0, 1], [1, 0]], np.ones((40, 40)))
    model = embed(matrix, Factorization(passes=6), dim=16)
    assert not model.vectors[:, 2:].any()
    assert error(model.vectors.astype(float) @ model.context.T, matrix) < 1e-5


def test_katz_without_cycles():
    matrix = np.triu(np.ones((9, 9)), 1)
    model = embed(matrix, Hope(beta=3.0), dim=18)
    assert error(model.vectors @ model.context.T, matrices.katz(matrix, 3.0)) < 1e-4


def test_smoothing_only_when_asked_for():
    plain, smoothed = (embed(planted(), Factorization(passes=4), dim=8, smooth=times) for times in (None, 2))
    assert np.linalg.norm(plain.vectors, axis=1).std() > 0.1
    np.testing.assert_allclose(np.linalg.norm(smoothed.vectors, axis=1), 1, atol=1e-4)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "hope", "beta": 0.5}, "spectral radius is"),
        ({"method": "hope", "alpha": 0.5}, "--alpha does not apply to --similarity katz"),
        ({"method": "hope", "matrix": "sampled"}, "--matrix does not apply to --similarity katz"),
        ({"method": "factorization", "learning_rate": 0.1}, "--learning-rate does not apply to --solver svd"),
        ({"method": "ppmi-svd", "matrix": "exact", "samples_per_node": 9}, "does not apply to --matrix exact"),
        ({"method": "grarep", "steps": 5, "dim": 4}, "--steps 5 cannot share --dim 4"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(OptionError, match=message):
        embed(tangle(), **options)


def test_an_svd_too_wide_for_the_budget_is_refused():
    with pytest.raises(ResourceError, match="an SVD of rank 4,096 needs"):
        bigembed.embed([(0, leaf) for leaf in range(5000)], method="factorization", dim=4096, memory="1GiB", quiet=True)


@pytest.mark.parametrize(
    "method",
    [
        Hope(similarity="adamic-adar", passes=3),
        GraRep(steps=2, passes=3),
        PpmiSvd(matrix="sampled", passes=3),
        Factorization(solver="sgd"),
    ],
    ids=lambda method: method.name,
)
def test_stops_and_threads_change_no_byte(method, tmp_path, monkeypatch):
    options = {"dim": 8, "deterministic": True, "partitions": 4}
    options |= {"samples_per_node": 150} if isinstance(method, PpmiSvd | Factorization) else {}
    expected = embed(planted(), method, workers=1, **options).vectors
    model, stops = matrices.embed_with_stops(
        monkeypatch, planted(), method, out=tmp_path / "m.zarr", workers=2, **options
    )
    assert stops >= 2
    np.testing.assert_array_equal(model.vectors, expected)
