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
    assert "1 duplicate, 1 self loop," in cli("import edges.tsv -o graph.zarr")[1]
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
    assert "1 node, 1 edge\n" in cli("update model.zarr more.tsv -o newer.zarr")[1]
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
        ("a b\n", "--frobnicate", "no option --frobnicate here. See `bigembed embed --help`"),
        ("a b\n", "--dimensions=8", "the nearest is --dim."),
        ("a b\n", "--directed more.txt", "'more.txt' is one word too many"),
        ("a b\n", "-o edges.txt/vectors.npy", "cannot write in"),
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
    assert "\\x1b[2J" in cli("import edges.csv -o other.zarr --weight size")[2]


def test_reports_say_what_a_file_holds(cli, tmp_path):
    write_edges(tmp_path / "edges.tsv", [("a", "b")])
    (tmp_path / "some.txt").write_text("a\n")
    cli("embed edges.tsv -o model.zarr --dim 3")
    exported = cli("export model.zarr -o some.npy --nodes some.txt")[1]
    assert exported == "wrote some.npy, with its ids in some.ids.txt: 1 vector of 3 dimensions\n"
    assert "no other node" in cli("neighbors model.zarr a --exclude-edges --k 2")[1]
    cli("neighbors model.zarr -o near.parquet")
    assert "a neighbour table" in cli("info near.parquet")[1]
    cli("walks edges.tsv -o walks.txt --walk-length 3")
    assert "20, with 40 steps" in cli("info walks.txt")[1]


def test_no_words_at_all_list_the_commands(capsys):
    with pytest.raises(SystemExit):
        main([])
    assert "neighbors" in capsys.readouterr().out


def test_lines_of_many_ids_get_a_note(cli, tmp_path):
    (tmp_path / "near.txt").write_text("a b c d\nb a c d\nc a b d\nd a b c\n")
    assert "--format adjlist" in cli("import near.txt -o near.zarr")[1]
    (tmp_path / "kinds.txt").write_text("a b friend\nb c foe\n")
    assert "adjlist" not in cli("import kinds.txt -o kinds.zarr")[1]


def test_standard_input_is_never_taken_for_the_same_job(tmp_path):
    text, words = "".join(f"{a} {b}\n" for a, b in planted(60)[0]), ["import", "-", "-o", tmp_path / "graph.zarr"]
    assert "60 nodes" in run(*words, input=text).stdout
    assert "--overwrite" in run(*words, input="a b\n").stderr


def test_help_imports_nothing_heavy():
    code = "import sys; from bigembed.cli.main import make_parser; make_parser(); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"numpy", "numba", "dask", "zarr", "pyarrow", "scipy"} & set(loaded)
