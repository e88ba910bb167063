import importlib.util

import numpy as np
import pytest

import bigembed
from bigembed import Dngr
from bigembed.errors import BigembedError, OptionError, ResourceError
from bigembed.neural import dngr_outer
from tests.graphs import purity
from tests.methods.matrices import embed, embed_with_stops, planted

torch = pytest.importorskip("torch")


def test_sparse_steps_match_dense_ones():
    random = np.random.default_rng(0)
    dense = np.array([[0, 2, 0, 1], [0, 0, 0, 0], [3, 1, 0, 0]], np.float32)
    batch = dngr_outer.Batch(dense[dense > 0], np.array([1, 3, 0, 1], np.int32), np.array([0, 2, 2, 4]))
    weights, signal = random.standard_normal((4, 5), np.float32), random.standard_normal((3, 5), np.float32)
    np.testing.assert_allclose(batch.times(torch.from_numpy(weights)), dense @ weights, rtol=1e-5)

    moved, squares = torch.tensor(weights), torch.ones(4)
    batch.descend(moved, squares, torch.from_numpy(signal), 0.5)
    expected = 1 + np.square(dense).T @ np.square(signal).mean(axis=1)
    np.testing.assert_allclose(moved, weights - 0.5 * dense.T @ signal / np.sqrt(expected)[:, None], rtol=1e-5)

    drawn, filled = batch.draw(12, random)
    assert filled.tolist() == [True, False, True]
    assert [np.bincount(drawn[row], minlength=4).tolist() for row in (0, 2)] == [[0, 8, 0, 4], [9, 3, 0, 0]]


def test_masking_drops_its_share():
    batch = dngr_outer.Batch(np.ones(20_000, np.float32), np.arange(20_000), np.array([0, 5000, 20_000]))
    kept = batch.masked(0.2, np.random.default_rng(0))
    np.testing.assert_allclose(np.diff(kept.offsets), [4000, 12_000], rtol=0.03)
    assert kept.columns[kept.offsets[1] - 1] < 5000 <= kept.columns[kept.offsets[1]]


@pytest.mark.parametrize(("layers", "samples", "partitions"), [("24,12", None, None), ("none", 600, 4)])
def test_codes_tell_the_groups(layers, samples, partitions):
    model = embed(planted(), Dngr(layers=layers, epochs=30), dim=5, samples_per_node=samples, partitions=partitions)
    assert purity(model.vectors[1:], np.arange(1, len(model)) % 5) > 0.98
    settings, losses = model.info["settings"], [loss for _, loss in model.description["losses"]]
    assert settings["matrix"] == ("sampled" if samples else "exact")
    assert settings["layers"] == ([5] if samples else [24, 12, 5])
    assert losses[-1] < losses[0] - 0.3


def test_odd_graphs_give_finite_vectors():
    for edges, directed in [([(0, 0)], False), ([(0, 1)], True), ([(0, 1), (2, 3), (2, 4)], False)]:
        model = bigembed.embed(edges, method=Dngr(layers=[], epochs=3), directed=directed, dim=9, quiet=True)
        assert np.isfinite(model.vectors).all()


def test_stops_and_threads_change_no_byte(tmp_path, monkeypatch):
    method, options = Dngr(steps=2, epochs=2), {"dim": 4, "deterministic": True}
    expected = embed(planted(), method, workers=1, **options).vectors
    options |= {"out": tmp_path / "m.zarr", "workers": 2, "checkpoint_every": 0.001}
    model, stops = embed_with_stops(monkeypatch, planted(), method, **options)
    assert stops >= 2
    np.testing.assert_array_equal(model.vectors, expected)


def test_refusals(monkeypatch):
    with pytest.raises(OptionError, match="--layers: cannot read '64,x'"):
        Dngr(layers="64,x")
    with pytest.raises(ResourceError, match="a first layer of 8,192 units for 9,000 nodes"):
        bigembed.embed([(0, leaf) for leaf in range(9000)], method=Dngr(layers=8192), memory="1GiB", quiet=True)
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    with pytest.raises(BigembedError, match=r"pip install .*\[neural\]"):
        embed(planted(), Dngr())
