"""Judging, drawing and tuning vectors. Everything here needs the `analysis` extra."""

import importlib.util

from bigembed.errors import BigembedError
from bigembed.units import MIB

LIBRARY_BYTES = 96 * MIB  # what these libraries keep resident, which comes out of the budget

if not all(importlib.util.find_spec(name) for name in ("sklearn", "matplotlib", "openTSNE")):
    raise BigembedError(
        "evaluate, plot and tune need scikit-learn, matplotlib and openTSNE. "
        'Install them with `pip install ".[analysis]"` in a clone of bigembed.'
    )
