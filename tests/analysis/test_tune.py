import networkx as nx
import pytest

import bigembed
from bigembed.analysis import tuning
from bigembed.errors import InputError, OptionError, Stopped
from tests.analysis.support import QUICK, arcs_of, run, write_rows


@pytest.fixture
def fits(monkeypatch):
    """The method and the number of arcs of each trial."""
    seen, real = [], tuning.fit_tables

    def fit(job, machine, graph, method, options):
        seen.append((method, graph.outgoing.arcs))
        return real(job, machine, graph, method, options)

    monkeypatch.setattr(tuning, "fit_tables", fit)
    return seen


def test_trials_hold_edges_out_and_the_model_has_them_all(fits):
    # Edges join two hidden sides, so neighbours are unlike each other: that takes a second table.
    network = nx.bipartite.random_graph(60, 60, 0.3, seed=0)
    model = bigembed.tune(network, smooth=0, **QUICK)
    trials = model.info["trials"]
    assert len({method for method, _ in fits}) == len(trials) == 16
    assert all(arcs < 0.9 * 2 * len(network.edges) for _, arcs in fits)
    assert len(arcs_of(model.contents.graph.outgoing)) == 2 * len(network.edges)
    assert trials[0]["auc"] == max(trial["auc"] for trial in trials) > 0.7 > trials[-1]["auc"]
    assert (model.info["settings"]["similarity"], model.info["settings"]["order"]) == (trials[0]["similarity"], 2)


def test_it_resumes_after_the_last_finished_trial(network, labels, tmp_path, fits, monkeypatch, capsys):
    edges, out, counted = write_rows(tmp_path / "edges.tsv", network.edges), tmp_path / "best.zarr", tuning.fit_tables

    def stop_at_the_third(*args):
        if len(fits) == 2:
            raise Stopped
        return counted(*args)

    monkeypatch.setattr(tuning, "fit_tables", stop_at_the_third)
    with pytest.raises(Stopped):
        bigembed.tune(edges, out, labels, similarity="ppr", order=1, **QUICK)
    monkeypatch.setattr(tuning, "fit_tables", counted)
    words = ["tune", edges, "-o", out, "--labels", labels, "--similarity", "ppr", "--order", 1]
    words += ["--dim", 16, "--samples-per-node", 200]
    report = run(capsys, *words, "--json")
    assert report["resumed"] and [method.alpha for method, _ in fits] == [0.85, 0.45, 0.65, 0.95]
    assert report["trials"][0]["micro_f1"] > 0.95 and report["settings"]["alpha"] == report["trials"][0]["alpha"]
    again = run(capsys, *words)
    assert "chosen" in again and "finished already" in again and len(fits) == 4
    with pytest.raises(OptionError, match="labels changed"):
        bigembed.tune(edges, out, {1: "a", 2: "b"}, similarity="ppr", order=1, **QUICK)


def test_what_cannot_work_is_refused_before_any_trial(network, fits):
    with pytest.raises(OptionError, match="not of deepwalk"):
        bigembed.tune(network, method="deepwalk")
    with pytest.raises(InputError, match="is a node"):
        bigembed.tune(network, labels={"x": 1, "y": 2}, **QUICK)
    assert not fits
