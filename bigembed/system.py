"""Every call that only some operating systems have. Elsewhere each one does nothing, or less."""

import contextlib
import ctypes
import mmap
import os
import sys
from pathlib import Path

LINUX = sys.platform == "linux"
_M_MMAP_THRESHOLD = -3


def memory_limit() -> int:
    """The machine's memory, or its container's or batch job's if that is less."""
    import psutil

    limits = [psutil.virtual_memory().total]
    if LINUX:
        for line in Path("/proc/self/cgroup").read_text().splitlines():
            _, controllers, group = line.split(":", 2)
            if controllers in ("", "memory"):
                name = "memory.limit_in_bytes" if controllers else "memory.max"
                # A limit on any enclosing group binds too.
                for level in (Path(group), *Path(group).parents):
                    with contextlib.suppress(OSError, ValueError):
                        limits.append(int(Path(f"/sys/fs/cgroup/{controllers}{level}/{name}").read_text()))
    return min(limits)


def anonymous_map(size: int) -> mmap.mmap:
    """Zeroed private memory that returns to the system when dropped, on huge pages where there are any."""
    if sys.platform == "win32":
        return mmap.mmap(-1, size)
    memory = mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE)
    if hasattr(mmap, "MADV_HUGEPAGE"):
        with contextlib.suppress(OSError):
            memory.madvise(mmap.MADV_HUGEPAGE)
    return memory


def read_ahead(path: str) -> None:
    """Have the system fetch a file in the background."""
    if hasattr(os, "posix_fadvise"):
        with contextlib.suppress(OSError), Path(path).open("rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_WILLNEED)


def sync(path: str | Path) -> None:
    """Make a file, or a folder's list of names, survive a power cut."""
    if sys.platform == "win32" and Path(path).is_dir():
        return
    descriptor = os.open(path, os.O_RDWR if sys.platform == "win32" else os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def release_freed_memory() -> None:
    """Allocators keep what was freed, and it would count against the budget of the next task."""
    if "pyarrow" in sys.modules:
        sys.modules["pyarrow"].default_memory_pool().release_unused()
    if LINUX and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)


def return_large_blocks_at_once() -> None:
    """Without this, glibc keeps freed blocks of up to 32 MiB in an arena for each thread."""
    if LINUX and (tune := getattr(ctypes.CDLL(None), "mallopt", None)):
        tune(_M_MMAP_THRESHOLD, 4 * 2**20)
