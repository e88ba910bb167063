"""Score vectors, whichever tool made them.

    python -m bench.quality planted VECTORS LABELS
    python -m bench.quality classify VECTORS LABELS --referee SCRIPT
    python -m bench.quality split EDGES FOLDER --referee SCRIPT
    python -m bench.quality links VECTORS FOLDER --referee SCRIPT

`planted` reads only a sample of a model, Parquet or .npy file, so it works at any size. The others call a
referee: a script, independent of bigembed, that takes the same three words and prints a JSON object, with
`micro_f1` for `classify` and `auc` for `links`, in percent. Its `split` writes FOLDER/train.tsv.
"""

import argparse
import json
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import zarr
from pyarrow import csv
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize

SAMPLE = 40_000
TRAIN_SHARE = 0.1


@dataclass(frozen=True)
class Referee:
    script: Path

    def ask(self, task: str, first: Path, second: Path) -> dict[str, float]:
        return json.loads(subprocess.check_output([sys.executable, self.script, task, first, second]))

    def micro_f1(self, vectors: Path, labels: Path) -> float:
        return self.ask("classify", vectors, labels)["micro_f1"]

    def split(self, edges: Path, folder: Path) -> Path:
        """Hold some edges out, and return the file of the others."""
        self.ask("split", edges, folder)
        return folder / "train.tsv"

    def auc(self, vectors: Path, folder: Path) -> float:
        return self.ask("links", vectors, folder)["auc"]


def planted_accuracy(vectors: Path, labels: Path) -> float:
    """Percent of sampled nodes whose group a linear classifier finds, which here equals Micro-F1."""
    table = csv.read_csv(labels, csv.ReadOptions(column_names=["id", "group"]), csv.ParseOptions(delimiter="\t"))
    table = table.take(np.random.default_rng(0).choice(len(table), min(SAMPLE, len(table)), replace=False))
    rows = read_rows(vectors, table["id"].combine_chunks()).astype(np.float32)
    rows, groups = normalize(rows - rows.mean(axis=0)), table["group"].to_numpy()
    seen = int(TRAIN_SHARE * len(rows))
    classifier = LogisticRegression(C=10, max_iter=300).fit(rows[:seen], groups[:seen])
    return 100 * classifier.score(rows[seen:], groups[seen:])


def read_rows(vectors: Path, ids: pa.Array) -> np.ndarray:
    """The vectors of `ids`, in their order. In a model or a .npy file, row i must be node i."""
    if vectors.suffix == ".npy":
        return np.load(vectors, mmap_mode="r")[ids.to_numpy()]
    places, parts = [], []
    if vectors.suffix == ".parquet":
        for batch in pq.ParquetFile(vectors).iter_batches():
            place = pc.index_in(batch["id"].cast(ids.type), value_set=ids)
            places.append(place.drop_null().to_numpy())
            found = batch["vector"].filter(place.is_valid())
            parts.append(found.flatten().to_numpy().reshape(-1, found.type.list_size))
    else:
        array, wanted = zarr.open_array(vectors / "vectors", mode="r"), ids.to_numpy()
        chunk = wanted // array.chunks[0]
        for number in np.unique(chunk):
            places.append(np.flatnonzero(chunk == number))
            parts.append(np.asarray(array.oindex[wanted[places[-1]]]))
    order = np.concatenate(places).argsort()
    if len(order) != len(ids):
        sys.exit(f"{vectors} has vectors for {len(order)} of the {len(ids)} sampled nodes")
    return np.concatenate(parts)[order]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("task", choices=["planted", "classify", "split", "links"])
    parser.add_argument("paths", nargs=2, type=Path)
    parser.add_argument("--referee", type=Path)
    args = parser.parse_args()
    if args.task == "planted":
        print(json.dumps({"micro_f1": round(planted_accuracy(*args.paths), 2)}))
    elif args.referee:
        print(json.dumps(Referee(args.referee).ask(args.task, *args.paths)))
    else:
        parser.error(f"{args.task} needs --referee")


if __name__ == "__main__":
    main()
