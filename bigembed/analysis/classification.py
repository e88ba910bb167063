"""`evaluate classify`: how well a linear classifier reads labels from the vectors."""

from typing import Any

import numpy as np
import scipy.sparse
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score

from bigembed.analysis import LIBRARY_BYTES
from bigembed.analysis.features import centred_units, mean_vector, sample_size
from bigembed.analysis.labels import Labels, check_label_count, read_labels
from bigembed.api.analysis_options import ClassifyOptions
from bigembed.api.jobs import PathLike
from bigembed.api.model import Model, open_model
from bigembed.api.scanning import local_resources, scanning
from bigembed.errors import OptionError
from bigembed.runtime.task import Context
from bigembed.store.ids import Ids
from bigembed.store.model_store import Rows
from bigembed.store.selection import take_vectors
from bigembed.units import spans

_TOLERANCE = 1e-2  # liblinear's own default; scikit-learn's takes twice as long for the same labels
_BLOCK_SCORES = 2**19
_FIT_BYTES = 32  # that liblinear takes for each number it is given


def classify(model: Model | PathLike, labels: Any, **options: Any) -> dict[str, Any]:
    """Micro-F1 and Macro-F1 of one-vs-rest logistic regression, as fractions.

    `labels` is a file of ids and labels, a data frame, a mapping from an id to one label or several, or pairs.
    As in DeepWalk's protocol, each test node is given as many labels as it has. `options` are `train`,
    `repeats`, `protocol`, `sample`, `seed`, `side`, `label_column`, `encoding`, `memory` and `workers`.

    >>> import bigembed, networkx
    >>> model = bigembed.embed(networkx.barbell_graph(20, 0), dim=8, quiet=True)
    >>> bigembed.classify(model, {node: node < 20 for node in range(40)}, train=0.5)["micro_f1"]
    1.0
    """
    model, chosen = open_model(model), ClassifyOptions.take(options)
    with scanning(local_resources(options), LIBRARY_BYTES) as context:
        known = labels_to_classify(model.contents.ids, labels, chosen, model.dim, context.memory)
        scores = score_classes(context, model.contents.vectors, known, chosen)
    return scores | known.counts | {name: getattr(chosen, name) for name in ("train", "repeats", "protocol")}


def labels_to_classify(ids: Ids, labels: Any, options: ClassifyOptions, dim: int, memory: int) -> Labels:
    known = read_labels(ids, labels, options, sample_size(options.sample, dim, memory), memory)
    check_label_count(known)
    if not 2 <= (seen := int(options.train * len(known.ranks))) < len(known.ranks):
        raise OptionError(
            f"--train {options.train:g} of {len(known.ranks):,} labelled nodes leaves {seen:,} to learn from and "
            f"{len(known.ranks) - seen:,} to test on. Choose a share nearer to 0.5."
        )
    return known


def score_classes(context: Context, vectors: Rows, labels: Labels, options: ClassifyOptions) -> dict[str, Any]:
    if options.protocol == "unit":
        features, strength = centred_units(vectors, labels.ranks, mean_vector(context, vectors)), 10
    else:
        features, strength = take_vectors(vectors, labels.ranks), 1
    results = []
    for turn in range(options.repeats):
        order = np.random.default_rng(options.seed + turn).permutation(len(features))
        seen, unseen = np.split(order, [int(options.train * len(order))])
        planes = _fit(context, features[seen], labels.truth[seen].tocsc(), strength)
        truth = labels.truth[unseen]
        guesses = _guess(planes, features[unseen], np.diff(truth.indptr))
        results.append([f1_score(truth, guesses, average=kind, zero_division=0) for kind in ("micro", "macro")])
    (micro, macro), spread = np.mean(results, axis=0).tolist(), float(np.std(results, axis=0)[0])
    return {"micro_f1": micro, "macro_f1": macro, "micro_f1_std": spread}


def _fit(context: Context, features: np.ndarray, truth: scipy.sparse.csc_array, strength: float) -> np.ndarray:
    """A row of weights for each label, which ends in its intercept."""

    def plane(label: int) -> np.ndarray:
        has = truth[:, [label]].toarray().ravel()
        if has.all() or not has.any():
            return np.append(np.zeros(features.shape[1]), np.inf if has.any() else -np.inf)
        fitted = LogisticRegression(solver="liblinear", C=strength, tol=_TOLERANCE, random_state=0).fit(features, has)
        return np.append(fitted.coef_, fitted.intercept_)

    threads = max(1, min(context.threads, context.memory // (2 * _FIT_BYTES * features.size)))
    return np.array(context.map(plane, range(truth.shape[1]), threads))


def _guess(planes: np.ndarray, features: np.ndarray, counts: np.ndarray) -> scipy.sparse.csr_array:
    """The `counts` likeliest labels of each node."""
    columns = []
    for start, stop in spans(len(features), _BLOCK_SCORES // len(planes)):
        best = np.argsort(-(features[start:stop] @ planes[:, :-1].T + planes[:, -1]), axis=1)
        columns.append(best[np.arange(len(planes)) < counts[start:stop, None]])
    parts = np.ones(counts.sum(), bool), np.concatenate(columns), np.append(0, np.cumsum(counts))
    return scipy.sparse.csr_array(parts, shape=(len(features), len(planes)))
