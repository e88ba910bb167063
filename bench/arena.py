"""The graphs and contestants of a comparison, and a temporary folder for what they write."""

import gzip
import shutil
import sys
import sysconfig
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from bench.measure import Measurement, measure, median
from tools.planted import Planted

BIGEMBED = Path(sysconfig.get_path("scripts"), "bigembed")
CHECKOUT = {"PYTHONPATH": str(Path(__file__).resolve().parents[1])}
SMALL = Planted(nodes=500, edges=2000, groups=5)


@dataclass(frozen=True)
class Graph:
    name: str
    edges: Path
    labels: Path


@dataclass
class Arena:
    """Every contestant reads the same plain text file, after a run on a small graph to warm its caches."""

    folder: Path
    data: Path
    peers: Path | None
    recipe: Planted
    repeats: int
    options: Sequence[str]
    _warm: set[tuple[object, ...]] = field(default_factory=set)

    def real(self, name: str) -> Graph:
        graph = Graph(name, self.folder / f"{name}.tsv", self.data / name / "labels.tsv.gz")
        graph.edges.write_bytes(gzip.decompress((self.data / name / "edges.tsv.gz").read_bytes()))
        return graph

    def planted(self, text_ids: bool = False) -> Graph:
        return self.generated("planted-text" if text_ids else "planted", replace(self.recipe, text_ids=text_ids))

    def generated(self, name: str, recipe: Planted) -> Graph:
        graph = Graph(name, self.folder / f"{name}.tsv", self.folder / f"{name}-labels.tsv")
        if not graph.edges.exists():
            recipe.write_edges(graph.edges)
            recipe.write_labels(graph.labels)
        return graph

    def bigembed(self, verb: str, edges: Path, suffix: str, *options: object) -> tuple[Measurement, Path]:
        """Run `bigembed VERB`. Its output stays until the next run of any contestant."""
        return self._run([BIGEMBED, verb], edges, ["--json", *options, *self.options, "-o"], suffix)

    def peer(self, name: str, task: str, edges: Path, *options: object) -> tuple[Measurement, Path]:
        python = self.peers / name / "bin" / "python" if self.peers and name != "verse" else sys.executable
        return self._run([python, "-m", f"bench.peers.{name}", task], edges, [*options, "--out"], ".npy")

    def _run(self, program: list[object], edges: Path, options: list[object], suffix: str) -> tuple[Measurement, Path]:
        """The run with the median time. `options` ends with the flag that names the output."""
        outputs = self.folder / "outputs"
        out = outputs / f"out{suffix}"

        def once(source: Path) -> Measurement:
            shutil.rmtree(outputs, ignore_errors=True)
            outputs.mkdir()
            return measure([*program, source, *options, out], environment=CHECKOUT)

        if (kind := (*program, *options, suffix)) not in self._warm:
            self._warm.add(kind)
            once(self.generated("small", SMALL).edges)
        return median(once(edges) for _ in range(self.repeats)), out
