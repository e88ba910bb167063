"""How every kernel is compiled."""

import atexit
import shutil
import tempfile
from collections.abc import Callable
from typing import Any

import numba

# Reordering sums and fusing multiplies is allowed. Assuming finite numbers is not: divergence must show.
_OPTIONS = {"nogil": True, "error_model": "numpy", "fastmath": {"contract", "reassoc", "arcp", "nsz"}}


def kernel(function: Callable[..., Any], **options: Any) -> Any:
    """Compile on first use, without the GIL, and cache on disk."""
    try:
        return numba.njit(cache=True, **_OPTIONS, **options)(function)
    except RuntimeError:  # neither the package's folder nor the user's cache can be written
        numba.config.CACHE_DIR = tempfile.mkdtemp(prefix="bigembed-kernels-")
        atexit.register(shutil.rmtree, numba.config.CACHE_DIR, ignore_errors=True)
        return numba.njit(cache=True, **_OPTIONS, **options)(function)


def tight(function: Callable[..., Any]) -> Any:
    """A kernel that neither allocates nor returns arrays, and so needs no reference counts.

    numba's are atomic, and threads that share an array would fight over its count at every use.
    """
    return kernel(function, _nrt=False)


def inlined(function: Callable[..., Any]) -> Any:
    """A helper of kernels, which LLVM pastes into each caller. It is tight too."""
    no_wrappers = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return numba.njit(forceinline=True, _nrt=False, **no_wrappers, **_OPTIONS)(function)
