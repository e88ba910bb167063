import subprocess
import sys
import threading

import numpy as np
import pytest

from bigembed.errors import InputError
from bigembed.ingest import dictionary
from bigembed.ingest.importer import estimate_disk, import_graph
from bigembed.runtime.records import blobs_in
from tests.ingest.support import arcs_by_rank, assert_exact, bytes_of, source_of

ODD_NAMES = ["007", "-0", "+7", "NA", "é", "a\0", "a", "a\0\0", "9223372036854775808", "x" * 300, "1.0", "-"]
ID_KINDS = {
    "dense": lambda rng, n: list(range(n)),
    "gaps": lambda rng, n: rng.integers(0, 40 * n, n).tolist(),
    "sparse": lambda rng, n: rng.integers(0, 2**32, n).tolist(),
    "huge": lambda rng, n: [-(2**63), 2**63 - 1, -1, *rng.integers(-(2**63), 2**63, n).tolist()],
    "text": lambda rng, n: ODD_NAMES + [f"n{value:x}" for value in rng.integers(0, 2**20, n)],
    "urls": lambda rng, n: [f"https://{'abc'[i % 3]}.example/a/long/path/{i}" for i in range(n)],
    "mixed": lambda rng, n: ["007", -(2**63), 2**63 - 1, *range(-3, n)],
}


def random_case(seed, kind, lines):
    rng = np.random.default_rng(seed)
    names = ID_KINDS[kind](rng, int(rng.integers(2, lines + 3)))
    picks = (rng.random((2, lines)) ** rng.choice([1, 3, 12], (2, 1)) * len(names)).astype(int)
    if rng.random() < 0.3:
        picks = picks[:, picks[0].argsort()]
    sources, targets = ([names[pick] for pick in end] for end in picks)
    weights = None
    if seed % 2:
        weights = (rng.integers(0, 5, lines) * 10.0 ** rng.integers(-3, 3, lines)).astype(np.float32)
        weights[0] = 3
    sides = ["user", "item"] if seed % 3 == 0 else None
    options = {
        "directed": bool(seed // 2 % 2),
        "sides": sides,
        "lone": (names[-2:], names[:3] if sides else []),
        "min_weight": 0.3 if seed % 2 and rng.random() < 0.5 else None,
    }
    return (sources, targets, weights), options


@pytest.mark.parametrize("kind", ID_KINDS)
def test_small_graphs_equal_the_exact_answer(job, kind):
    for seed in range(12):
        edges, options = random_case(seed, kind, 1 + seed**2)
        graph = import_graph(job, source_of(*edges, parts=1 + seed % 3, batch=1 + seed, **options))
        assert_exact(graph, *edges, **options)


@pytest.mark.parametrize(("seed", "kind"), list(enumerate([*ID_KINDS, *ID_KINDS])))
def test_spilling_at_every_stage_changes_no_byte(job, request, seed, kind):
    edges, options = random_case(seed, kind, 8000)
    roomy = bytes_of(import_graph(job, source_of(*edges, **options)))
    request.getfixturevalue("cramped")
    graph = import_graph(job, source_of(*edges, parts=3, batch=700, **options))
    assert_exact(graph, *edges, **options)
    assert bytes_of(graph) == roomy
    assert {str(path) for path in job.manifest.data.iterdir()} == {blob.path for blob in blobs_in(graph)}


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("name", [int, "n{}".format])
def test_a_hub_and_a_repeated_line_larger_than_memory(job, cramped, weighted, name):
    sources = [name(5)] * 24_000
    targets = [name(leaf) for leaf in [*range(8000), *[7] * 16_000]]
    weights = np.full(len(sources), 0.1, np.float32) if weighted else None
    graph = import_graph(job, source_of(sources, targets, weights))
    assert_exact(graph, sources, targets, weights)
    assert graph.outgoing.longest_row == 8000


def test_the_order_of_weights_does_not_change_their_sum(job):
    weights = np.array([2.0**24, 1, *[2.0**-30] * 8, 1e-45], np.float32)
    for order in (weights, weights[::-1]):
        graph = import_graph(job, source_of([0] * len(order), [1] * len(order), order))
        assert arcs_by_rank(graph.outgoing)[0, 1] == 2**24 + 2


def test_text_that_is_all_integers_sorts_by_number(job):
    assert import_graph(job, source_of(["10", "-3"], ["9", "0"])).ids.text is None
    assert import_graph(job, source_of(["10"], ["09"])).ids.read().to_pylist() == ["09", "10"]


def test_min_weight_applies_to_sums_and_keeps_its_own_value(job):
    graph = import_graph(job, source_of([0, 1, 2, 4], [1, 0, 3, 5], [0.4, 0.4, 0.7, 0.6], min_weight=0.7))
    assert set(arcs_by_rank(graph.outgoing)) == {(0, 1), (1, 0), (2, 3), (3, 2)}
    assert (graph.nodes, graph.summary["isolated_nodes"]) == (6, 2)


def test_the_summary_has_the_description_and_the_summed_counts(job):
    source = source_of(list(range(10)), [0] * 10, parts=2, batch=2, description={"format": "text"})
    summary = import_graph(job, source).summary
    assert (summary["format"], summary["batches"], summary["skipped"]) == ("text", 6, [])


@pytest.mark.parametrize("name", [int, lambda value: value << 40, "n{}".format])
def test_columns_that_must_share_no_id(job, cramped, name):
    sources, targets = [name(2 * i) for i in range(1500)], [name(2 * i + 1) for i in range(1500)]
    lone = ([targets[0], name(9000)], [])
    graph = import_graph(job, source_of(sources, targets, lone=lone, shared_id_error="say which"))
    assert_exact(graph, sources, targets, lone=lone)
    targets[1000] = sources[3]
    with pytest.raises(InputError, match="say which"):
        import_graph(job, source_of(sources, targets, shared_id_error="say which"))


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (source_of([], []), "edges.tsv has no edges"),
        (source_of([], [], lone=([1], [])), "edges.tsv has no edges"),
        (source_of([1], [2], [0.0]), "edges.tsv has no edges.*zero"),
        (source_of([1], [2], [1.0], min_weight=1e300), "edges.tsv has no edges.*--min-weight"),
        (source_of([1, 2], [2, 1], [3e38, 3e38]), "Scale the weights"),
        (source_of([1, 1], [2, 3], [3e38, 3e38]), "Scale the weights"),
    ],
)
def test_refusals(job, source, message):
    with pytest.raises(InputError, match=message):
        import_graph(job, source)


def test_the_first_bad_part_is_reported_even_if_a_later_one_fails_sooner(job):
    source, failed = source_of([1, 2], [2, 3], parts=2), threading.Event()

    def first(memory, resume):
        failed.wait(5)
        raise InputError("line 1")

    def second(memory, resume):
        failed.set()
        raise InputError("line 2")

    source.parts[0].read, source.parts[1].read = first, second
    with pytest.raises(InputError, match="line 1"):
        import_graph(job, source)


def test_too_many_nodes_are_refused(job, monkeypatch):
    monkeypatch.setattr(dictionary, "MOST_NODES", 3)
    with pytest.raises(InputError, match=r"4 nodes.*at most 3"):
        import_graph(job, source_of([0, 1], [2, 3]))


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("directed", [False, True])
def test_the_disk_estimate_covers_the_peak(job, monkeypatch, weighted, directed):
    sizes, record = [], job.manifest.record
    monkeypatch.setattr(job.manifest, "hold", lambda blob: False)
    monkeypatch.setattr(job.manifest, "record", lambda *args: (record(*args), sizes.append(job.manifest.stored_bytes)))
    ends = np.random.default_rng(0).integers(0, 30_000, (2, 300_000))
    import_graph(job, source_of(*ends, np.ones(300_000) if weighted else None, directed=directed))
    assert max(sizes) < estimate_disk(300_000, weighted, directed) < 4 * max(sizes)


def test_integer_ids_need_no_heavy_library():
    program = """
import sys
import numpy as np
from bigembed.ingest.importer import import_graph
from bigembed.runtime.session import Resources, open_job
from tests.ingest.support import source_of
with open_job(None, {}, Resources(quiet=True)) as job:
    import_graph(job, source_of(np.array([1, 2]), np.array([2, 5])))
print({"pyarrow.compute", "scipy.sparse", "pandas"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "set()"
