import re
import shlex
import shutil
from pathlib import Path

import pyarrow.parquet as pq

from tests.analysis.support import run

ROOT = Path(__file__).parents[2]


def test_the_tutorial_runs_and_says_what_happens(tmp_path, monkeypatch, capsys):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    printed = {}
    for language, code in re.findall(r"```(\w+)\n(.*?)```", (ROOT / "docs/tutorial.md").read_text("utf-8"), re.DOTALL):
        if language == "python":
            exec(code, {})
            printed["python"] = capsys.readouterr().out
            continue
        for program, *words in map(shlex.split, code.splitlines()):
            assert program == "bigembed"
            printed.setdefault(words[0], run(capsys, *words))

    assert "77 nodes, 254 edges, undirected, weighted" in printed["embed"]
    assert re.search("MlleBaptistine|MmeMagloire", printed["neighbors"])
    assert re.search("Combeferre|Courfeyrac|Bossuet|Joly|Feuilly|Bahorel|Prouvaire", printed["neighbors"])
    assert float(re.search(r"AUC ([\d.]+)", printed["evaluate"])[1]) > 0.75
    assert printed["python"].startswith("(128,)") and printed["python"].endswith("True\n")
    assert all(Path(f"novel.{suffix}").stat().st_size for suffix in ("png", "html", "parquet"))
    met = {frozenset(line.split("\t")[:2]) for line in Path("examples/les-miserables.tsv").read_text().splitlines()}
    rows = pq.read_table("introductions.parquet").to_pylist()
    assert len(rows) == 5 * 77 and not met & {frozenset((row["id"], row["neighbor"])) for row in rows}
