"""The examples in the manual run, and its links lead somewhere."""

import csv
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

import bigembed
from bigembed.cli.main import main
from tests.graphs import planted

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


@pytest.fixture(scope="module")
def readers_files(tmp_path_factory):
    """The files that the manual supposes its reader to have."""
    folder, (edges, groups) = tmp_path_factory.mktemp("reader"), planted(120, 3)
    names = np.array(["alice", "bob", *(f"n{node}" for node in range(2, 120))])
    edges, features = names[edges].tolist(), np.eye(3)[groups].tolist()
    files = {
        "edges.tsv": edges,
        "edges.csv": edges,
        "january.tsv": edges[::2],
        "february.tsv": edges[1::2],
        "pairs.csv": edges[:5],
        "scores.tsv": [(*edge, 0.5) for edge in edges],
        "labels.tsv": [("node", "label"), *zip(names, groups, strict=True)],
        "members.csv": [("id", "x", "y", "z"), *((name, *row) for name, row in zip(names, features, strict=True))],
        "newcomers.csv": [("id", "x", "y", "z"), ("zoe", 1, 0, 0)],
        "shop.csv": [("user", "item"), *((user, f"item-{item}") for user, item in edges)],
    }
    for name, rows in files.items():
        with (folder / name).open("w", newline="") as file:
            csv.writer(file, delimiter="," if name.endswith(".csv") else "\t").writerows(rows)
    bigembed.embed(folder / "edges.tsv", folder / "model.zarr", quiet=True)
    bigembed.embed(folder / "shop.csv", folder / "shop.zarr", bipartite=True, quiet=True)
    shutil.copytree(ROOT / "examples", folder / "examples")
    return folder


@pytest.mark.parametrize(
    ("page", "language"),
    [
        pytest.param(page, language, id=f"{page.name}-{language}")
        for page in PAGES
        for language in ("sh", "python")
        if examples(page, language) and page.name != "tutorial.md"  # which has a test of its own
    ],
)
def test_examples_run(page, language, readers_files, tmp_path, monkeypatch):
    """`bash` blocks are left out: they install things, or need a cluster or a benchmark's data."""
    code = "\n".join(examples(page, language))
    writes_model = re.search(r'(-o |, ")model.zarr', code)
    unwanted = shutil.ignore_patterns(*["model.zarr"] * bool(writes_model))
    monkeypatch.chdir(shutil.copytree(readers_files, tmp_path / "reader", ignore=unwanted))
    if language == "python":
        exec(code, {})
        return
    for line in code.splitlines():
        words = shlex.split(line, comments=True)
        if words[:1] == ["bigembed"]:
            assert main(words[1:]) == 0, line
        else:
            subprocess.run(line, shell=True, check=True)


def test_links_lead_to_files():
    links = [
        (page, link) for page in PAGES for link in re.findall(r"\]\(([^):#]+)(?:#[^)]*)?\)", page.read_text("utf-8"))
    ]
    assert links and not [link for page, link in links if not (page.parent / link).exists()]
