"""Judging, drawing and tuning vectors. Everything here needs the `analysis` extra."""

import importlib.util

from bigembed.errors import BigembedError

if not all(importlib.util.find_spec(name) for name in ("sklearn", "matplotlib", "openTSNE")):
    raise BigembedError(
        "evaluate, plot and tune need scikit-learn, matplotlib and openTSNE. "
        'Install them with `pip install ".[analysis]"` in a clone of bigembed.'
    )
