"""Set up an environment, then run ruff, mypy and pytest. Further arguments go to pytest.

python3 tools/check.py
"""

import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
ENVIRONMENT = ROOT / ".venv-check"


def main() -> int:
    if not ENVIRONMENT.exists():
        venv.create(ENVIRONMENT, with_pip=True)
    python = ENVIRONMENT / ("Scripts" if os.name == "nt" else "bin") / "python"
    steps = (
        ["pip", "install", "--quiet", "--editable", ".[test]"],
        ["ruff", "check", "."],
        ["ruff", "format", "--check", "."],
        ["mypy"],
        ["pytest", "-q", "-n", "auto", "--maxprocesses", "4", "--dist", "loadfile", *sys.argv[1:]],
    )
    # The tests start many processes, and each would compile its imports again.
    variables = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    for step in steps:
        print("+", *step, flush=True)
        if code := subprocess.call([python, "-m", *step], cwd=ROOT, env=variables):
            return code
    return 0


if __name__ == "__main__":
    sys.exit(main())
