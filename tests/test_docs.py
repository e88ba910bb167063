"""The examples in the manual run, and its links lead somewhere."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("page", [page for page in PAGES if page.name != "tutorial.md"], ids=lambda page: page.name)
def test_examples_run(page, tmp_path):
    """`sh` and `python` blocks run as they stand. `console` blocks need the reader's own files or machines."""
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    variables = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    for language, interpreter in (("sh", ["sh", "-ec"]), ("python", [sys.executable, "-c"])):
        if code := "\n".join(examples(page, language)):
            done = subprocess.run([*interpreter, code], cwd=tmp_path, env=variables, capture_output=True, text=True)
            assert done.returncode == 0, done.stderr


def test_links_lead_to_files():
    links = [
        (page, link) for page in PAGES for link in re.findall(r"\]\(([^):#]+)(?:#[^)]*)?\)", page.read_text("utf-8"))
    ]
    assert links and not [link for page, link in links if not (page.parent / link).exists()]
