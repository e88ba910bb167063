"""Late nodes: `update` against a full retrain.

python -m bench.update FOLDER    # with edges.tsv.gz and labels.tsv.gz, and integer ids
"""

import argparse
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression

import bigembed
from bench.measure import measure

LATE_SHARE = 0.05
FITTED_NODES = 12_000


def unit(rows: np.ndarray) -> np.ndarray:
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def labeller(model: "bigembed.Model", truth: pd.DataFrame, late: np.ndarray) -> Callable[["bigembed.Model"], float]:
    """Fit on old nodes of `model`. The result gives Micro-F1 on the late nodes of any model in that space."""
    old = truth[~truth.index.isin(late) & truth.index.astype(str).isin(model.ids)].sample(frac=1, random_state=0)
    old, tested = old[:FITTED_NODES], truth[truth.index.isin(late)]
    rows = unit(model[old.index])
    fits = [LogisticRegression(C=10, tol=1e-3).fit(rows, old[label]) for label in truth]

    def score(other: "bigembed.Model") -> float:
        rows = unit(other[tested.index])
        places = (-np.column_stack([fit.decision_function(rows) for fit in fits])).argsort(1).argsort(1)
        guessed = places < tested.to_numpy().sum(1, keepdims=True)
        return 100 * (guessed & tested.to_numpy()).sum() / guessed.sum()

    return score


def cosine(old: "bigembed.Model", new: "bigembed.Model") -> float:
    return float(np.median((unit(old.vectors) * unit(new[old.ids])).sum(1)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    edges = pd.read_csv(folder / "edges.tsv.gz", sep="\t", header=None).to_numpy()[:, :2]
    labels = pd.read_csv(folder / "labels.tsv.gz", sep="\t", header=None)
    truth = pd.crosstab(labels[0], labels[1]) > 0
    arrival = np.random.default_rng(0).random(edges.max() + 1)
    wave = np.ceil((arrival - (1 - LATE_SHARE)).clip(0) / LATE_SHARE * 10).astype(int)  # 0 for old nodes
    edge_wave, late = wave[edges].max(axis=1), np.flatnonzero(wave)

    with tempfile.TemporaryDirectory() as scratch:
        paths = {name: Path(scratch, name) for name in ("all.tsv", "new.tsv", "old.zarr", "full.zarr", "updated.zarr")}
        np.savetxt(paths["all.tsv"], edges, "%d", "\t")
        np.savetxt(paths["new.tsv"], edges[edge_wave > 0], "%d", "\t")
        old = chained = bigembed.embed(edges[edge_wave == 0], paths["old.zarr"], quiet=True)
        for number in range(1, 11):
            chained = bigembed.update(chained, edges[edge_wave == number], quiet=True)
        began = time.perf_counter()
        full = bigembed.embed(paths["all.tsv"], paths["full.zarr"], quiet=True)
        between = time.perf_counter()
        updated = bigembed.update(old, paths["new.tsv"], paths["updated.zarr"], quiet=True)
        seconds = between - began, time.perf_counter() - between
        warm = bigembed.embed(paths["all.tsv"], init=old, quiet=True)

        score = labeller(old, truth, late)
        print(f"retrain      Micro-F1 {labeller(full, truth, late)(full):.1f}")
        for name, model in (("update", updated), ("ten updates", chained), ("--init", warm)):
            print(f"{name:<12} Micro-F1 {score(model):.1f}, median cosine of old vectors {cosine(old, model):.3f}")
        print(f"in Python: retrain {seconds[0]:.2f} s, update {seconds[1]:.2f} s ({seconds[1] / seconds[0]:.2f} of it)")
        print(f"stages of the update: {updated.run['seconds']}")
        command = [sys.executable, "-m", "bigembed"]
        retraining = measure([*command, "embed", paths["all.tsv"], "-o", Path(scratch, "a.zarr")]).seconds
        updating = measure(
            [*command, "update", paths["old.zarr"], paths["new.tsv"], "-o", Path(scratch, "b.zarr")]
        ).seconds
        print(f"whole process: retrain {retraining:.2f} s, update {updating:.2f} s ({updating / retraining:.2f} of it)")


if __name__ == "__main__":
    main()
