import json
import subprocess
import sys

import pytest

from bigembed.cli.main import main
from tests.graphs import planted, run, write_edges


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def call(line):
        return main(line.split()), *capsys.readouterr()

    return call


def test_a_whole_job(cli, tmp_path):
    write_edges(tmp_path / "edges.tsv", [("a", "b"), ("b", "a"), ("b", "c"), ("d", "d")])
    assert "1 duplicates, 1 self loops" in cli("import edges.tsv -o graph.zarr")[1]
    graph = json.loads(cli("info graph.zarr --json")[1])
    assert [graph[name] for name in ("nodes", "edges", "directed", "weighted", "finished")] == [
        4,
        3,
        False,
        False,
        True,
    ]
    assert "peak memory" in cli("embed graph.zarr -o model.zarr --dry-run")[1]
    code, summary, progress = cli("embed graph.zarr -o model.zarr --dim 3")
    assert code == 0 and "4 nodes, 3 edges" in summary and "loss" in progress and "\r" not in progress
    write_edges(tmp_path / "more.tsv", [("c", "e")])
    assert "1 nodes, 1 edges" in cli("update model.zarr more.tsv -o newer.zarr")[1]
    assert cli("export newer.zarr -o vectors.txt")[0] == 0
    assert (tmp_path / "vectors.txt").read_text().startswith("5 3\na ")


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("a b 1\nb c -1\n", "", "edges.txt, line 2"),
        ("# nothing\n", "", "no edges"),
        ("a b\n", "--dim many", "--dim"),
        ("a b\n", "--partitions 8", "square of a prime"),
        ("a b\n", "--memory 10MB", "Raise --memory"),
        ("a b\n", "--frobnicate", "--help"),
        ("a b\n", "missing.txt", "missing.txt"),
    ],
)
def test_mistakes_get_one_short_line_and_leave_nothing(cli, tmp_path, text, options, message):
    (tmp_path / "edges.txt").write_text(text)
    code, out, error = cli(f"embed --quiet -o vectors.parquet edges.txt {options}")
    assert code in (1, 2) and not out and message in error and error.count("\n") == 1
    assert [path.name for path in tmp_path.iterdir()] == ["edges.txt"]


def test_control_codes_in_ids_do_not_reach_the_terminal(cli, tmp_path):
    (tmp_path / "edges.csv").write_text("source,target,\x1b[2J\n1,2,3\n")
    assert "\x1b" not in cli("import edges.csv -o graph.zarr")[1]


def test_standard_input_is_never_taken_for_the_same_job(tmp_path):
    text, words = "".join(f"{a} {b}\n" for a, b in planted(60)[0]), ["import", "-", "-o", tmp_path / "graph.zarr"]
    assert "60 nodes" in run(*words, input=text).stdout
    assert "--overwrite" in run(*words, input="a b\n").stderr


def test_help_imports_nothing_heavy():
    code = "import sys; from bigembed.cli.main import make_parser; make_parser(); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"numpy", "numba", "dask", "zarr", "pyarrow", "scipy"} & set(loaded)
