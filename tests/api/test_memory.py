import json
import sys

import pytest

from bench.measure import measure
from tests.graphs import command, run
from tools.planted import Planted


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak from Linux's accounting")
@pytest.mark.parametrize(("memory", "partitioned"), [("360MiB", True), ("4GiB", False)])
def test_the_predicted_peaks_bound_the_measured_ones(tmp_path, memory, partitioned):
    """In 360 MiB, the 40 MiB for arrays hold neither the CSR nor the table."""
    Planted(500_000, 6_000_000).write_edges(tmp_path / "edges.tsv")
    words = ["embed", tmp_path / "edges.tsv", "-o", tmp_path / "out" / "model.zarr", "--memory", memory]
    words += ["--samples-per-node", 10, "--smooth", 1, "--workers", 2]
    plan = json.loads(run(*words, "--dry-run", "--json").stdout)
    measured = measure(command(*words), watch=[tmp_path / "out"])
    assert (plan["partitions"] > 1) == partitioned
    assert plan["peak_memory"] / 2 < measured.peak_memory <= plan["peak_memory"] <= plan["memory"]
    assert measured.peak_disk <= plan["peak_disk"]
