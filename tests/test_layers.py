"""Imports point one way, late ones included."""

import ast
from pathlib import Path

import bigembed

LAYERS = [
    *("version", "errors", "units", "settings", "system"),
    *("runtime", "kernels", "store", "readers", "ingest", "engine", "matrices", "neural"),
    *("methods", "output", "api", "analysis", "__init__", "cli", "__main__"),
]
ROOT = Path(bigembed.__file__).parent


def imports():
    for path in ROOT.rglob("*.py"):
        layer = path.relative_to(ROOT).parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Import):
                yield from ((path, layer, alias.name.split(".")) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield from ((path, layer, [*node.module.split("."), alias.name]) for alias in node.names)


def test_no_layer_imports_a_higher_one():
    upward = [
        (path.name, name)
        for path, layer, name in imports()
        if name[0] == "bigembed" and LAYERS.index([*name, "__init__"][1]) > LAYERS.index(layer)
    ]
    assert not upward


def test_kernels_know_only_arrays_and_methods_no_dask():
    for path, layer, name in imports():
        assert not (layer == "kernels" and name[0] == "bigembed" and name[1] != "kernels"), path
        assert not (name[0] in ("dask", "distributed") and layer not in ("runtime", "readers", "api")), path
