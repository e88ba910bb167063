"""One file for each method. A class here that has a `name` is a method: nothing else needs to list it."""

import importlib
import pkgutil

from bigembed.methods.base import METHODS as METHODS

for _file in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_file.name}")
