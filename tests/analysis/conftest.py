import pytest

import bigembed
from bigembed.store import adjacency
from tests.analysis.support import QUICK, communities, shoppers, write_rows


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch):
    """So that rows straddle pieces, as they do in a large graph."""
    monkeypatch.setattr(adjacency, "PIECE", 97)


@pytest.fixture(scope="session")
def network():
    return communities()


@pytest.fixture(scope="session")
def model(network, tmp_path_factory):
    return bigembed.embed(network, tmp_path_factory.mktemp("model") / "model.zarr", **QUICK)


@pytest.fixture(scope="session")
def labels(tmp_path_factory):
    rows = [("id", "label"), *((node, f"group {node // 50}") for node in range(200))]
    return write_rows(tmp_path_factory.mktemp("labels") / "labels.csv", rows, ",")


@pytest.fixture(scope="session")
def shop(tmp_path_factory):
    edges = write_rows(tmp_path_factory.mktemp("shop") / "edges.tsv", [("user", "item"), *shoppers()])
    return bigembed.embed(edges, edges.with_name("shop.zarr"), bipartite=True, **QUICK)
