"""Run a command and write what it used to a file: `launcher.py REPORT COMMAND...`.

Linux counts a parent's size towards its child's high-water mark, so the parent has to be this small.
"""

import json
import os
import signal
import sys
import time
from pathlib import Path

BLOCK = 512
RSS_UNIT = 1 if sys.platform == "darwin" else 1024


def main() -> None:
    report, *command = sys.argv[1:]
    began = time.perf_counter()
    child = os.posix_spawnp(command[0], command, os.environ)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the command gets Ctrl-C too, and we wait for it
    _, status, usage = os.wait4(child, 0)
    used = {
        "status": os.waitstatus_to_exitcode(status),
        "seconds": time.perf_counter() - began,
        "cpu_seconds": usage.ru_utime + usage.ru_stime,
        "peak_memory": usage.ru_maxrss * RSS_UNIT,
        "read": usage.ru_inblock * BLOCK,
        "written": usage.ru_oublock * BLOCK,
    }
    Path(report).write_text(json.dumps(used))


if __name__ == "__main__":
    main()
