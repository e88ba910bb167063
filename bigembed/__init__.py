"""One vector for each node of a graph, in or out of core.

>>> import bigembed
>>> model = bigembed.embed([("a", "b"), ("b", "c"), ("c", "a"), ("c", "d")], dim=8, quiet=True)
>>> model["a"].shape
(8,)
"""

import importlib
from typing import TYPE_CHECKING, Any

from bigembed.errors import BigembedError as BigembedError
from bigembed.errors import Stopped as Stopped
from bigembed.methods import METHODS
from bigembed.version import VERSION

if TYPE_CHECKING:
    from bigembed.analysis.classification import classify as classify
    from bigembed.analysis.clustering import cluster as cluster
    from bigembed.analysis.links import predict_links as predict_links
    from bigembed.analysis.plotting import plot as plot
    from bigembed.analysis.reconstruction import reconstruct as reconstruct
    from bigembed.analysis.tuning import tune as tune
    from bigembed.api.embedding import embed as embed
    from bigembed.api.encoding import encode as encode
    from bigembed.api.exporting import export as export
    from bigembed.api.importing import import_graph as import_graph
    from bigembed.api.importing import info as info
    from bigembed.api.model import Model as Model
    from bigembed.api.model import open as open
    from bigembed.api.planning import plan as plan
    from bigembed.api.search import neighbors as neighbors
    from bigembed.api.search import score as score
    from bigembed.api.updating import update as update
    from bigembed.api.walking import walks as walks
    from bigembed.methods.autoencoders import Gae as Gae
    from bigembed.methods.autoencoders import Gnae as Gnae
    from bigembed.methods.autoencoders import Vgae as Vgae
    from bigembed.methods.autoencoders import Vgnae as Vgnae
    from bigembed.methods.deepwalk import DeepWalk as DeepWalk
    from bigembed.methods.factorization import Factorization as Factorization
    from bigembed.methods.fverse import FVerse as FVerse
    from bigembed.methods.grarep import GraRep as GraRep
    from bigembed.methods.hope import Hope as Hope
    from bigembed.methods.line import Line as Line
    from bigembed.methods.node2vec import Node2Vec as Node2Vec
    from bigembed.methods.ppmi import Dngr as Dngr
    from bigembed.methods.ppmi import PpmiSvd as PpmiSvd
    from bigembed.methods.verse import Verse as Verse

__version__ = VERSION

# Imported on first use, so that `bigembed --help` need not wait for numba.
_HOMES = {
    "embed": "api.embedding",
    "plan": "api.planning",
    "export": "api.exporting",
    "import_graph": "api.importing",
    "info": "api.importing",
    "Model": "api.model",
    "open": "api.model",
    "walks": "api.walking",
    "update": "api.updating",
    "encode": "api.encoding",
    "neighbors": "api.search",
    "score": "api.search",
    "classify": "analysis.classification",
    "cluster": "analysis.clustering",
    "reconstruct": "analysis.reconstruction",
    "predict_links": "analysis.links",
    "plot": "analysis.plotting",
    "tune": "analysis.tuning",
}
globals().update({method.__name__: method for method in METHODS.values()})


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'bigembed' has no attribute {name!r}")
    return getattr(importlib.import_module(f"bigembed.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted([*globals(), *_HOMES])
