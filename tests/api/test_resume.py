import errno
import io
import itertools
import json
import random
import signal
import subprocess
import sys
import time

import numpy as np
import pytest

import bigembed
from bigembed.errors import InputError, ResourceError
from bigembed.runtime import manifest
from bigembed.runtime.blob import Blob
from tests.graphs import command, planted, run, shrink_memory, write_edges

EXACT = {"dim": 16, "samples_per_node": 30, "deterministic": True, "quiet": True}


class Killed(BaseException):
    pass


def contents(path):
    files = sorted(path.rglob("*")) if path.is_dir() else [path]
    return {str(file.relative_to(path)): file.read_bytes() for file in files if file.is_file()}


@pytest.fixture
def edges(tmp_path):
    return write_edges(tmp_path / "edges.tsv", [(f"n{a}", f"n{b}", 1 + a % 3) for a, b in planted(120, degree=6)[0]])


@pytest.mark.parametrize("memory", [None, 7000])
def test_dying_at_every_commit_changes_no_byte(tmp_path, edges, monkeypatch, memory):
    """Each attempt does one more step and dies just before its commit; the next dies just after it."""
    monkeypatch.setattr("bigembed.system.sync", lambda path: None)
    if memory:
        shrink_memory(monkeypatch, memory)
    options = EXACT | {"start": "spectral", "smooth": 1, "alpha": 0.3, "directed": True, "samples_per_node": 8}
    expected = bigembed.embed(edges, tmp_path / "calm.zarr", **options)
    assert expected.info["settings"]["partitions"] == (4 if memory else 1)
    write_json, lives = manifest.write_json, []

    def dying(path, content):
        if lives and lives.pop() == "write":
            write_json(path, content)
        if not lives:
            raise Killed

    monkeypatch.setattr(manifest, "write_json", dying)
    for attempt in itertools.count():
        lives[:] = ["write" if attempt % 2 else "lose"]
        try:
            bigembed.embed(edges, tmp_path / "rough.zarr", **options, checkpoint_every=0, workers=1 + attempt // 2 % 3)
            break
        except Killed:
            assert attempt < 2000 and not (tmp_path / "rough.zarr").exists()
    assert attempt > 60
    assert contents(tmp_path / "rough.zarr") == contents(tmp_path / "calm.zarr")
    assert not (tmp_path / "rough.zarr.work").exists()


@pytest.mark.parametrize("name", ["out.zarr", "out.npy"])
def test_dying_while_the_output_is_put_in_place_loses_nothing(tmp_path, edges, monkeypatch, name):
    expected, rename = bigembed.embed(edges, **EXACT).vectors, type(tmp_path).rename
    for survived in range(3):
        out, calls = tmp_path / str(survived) / name, itertools.count()

        def dying(path, target, survived=survived, calls=calls):
            moved = rename(path, target)
            if next(calls) == survived:
                raise Killed
            return moved

        with monkeypatch.context() as patched:
            patched.setattr(type(tmp_path), "rename", dying)
            try:
                bigembed.embed(edges, out, **EXACT)
            except Killed:
                assert out.with_name(name + ".work").exists()
        assert np.array_equal(bigembed.embed(edges, out, **EXACT).vectors, expected)
        assert not out.with_name(name + ".work").exists()


def test_where_training_is_cut_changes_no_byte(tmp_path, edges, monkeypatch):
    """With more chunks than the loss curve has points, as in any large job."""
    monkeypatch.setattr("bigembed.system.sync", lambda path: None)
    monkeypatch.setattr("bigembed.engine.state._LEAST_CHUNKS", 300)
    bigembed.embed(edges, tmp_path / "whole.parquet", **EXACT)
    bigembed.embed(edges, tmp_path / "cut.parquet", **EXACT, checkpoint_every=0)
    assert contents(tmp_path / "cut.parquet") == contents(tmp_path / "whole.parquet")


def test_a_full_disk_is_explained_and_the_job_goes_on(tmp_path, edges, monkeypatch):
    expected, save, calls = bigembed.embed(edges, **EXACT).vectors, Blob.save, itertools.count()

    def filling(blob, data):
        if next(calls) > 10:
            raise OSError(errno.ENOSPC, "No space left on device")
        save(blob, data)

    options = EXACT | {"checkpoint_every": 0, "work_dir": tmp_path / "other disk"}
    with monkeypatch.context() as patched, pytest.raises(ResourceError, match="disk is full"):
        patched.setattr(Blob, "save", filling)
        bigembed.embed(edges, tmp_path / "out.zarr", **options)
    assert list((tmp_path / "other disk").rglob("*.blob"))
    model = bigembed.embed(edges, tmp_path / "out.zarr", **options)
    assert model.run["resumed"] and np.array_equal(model.vectors, expected)
    assert not list((tmp_path / "other disk").iterdir())


def test_a_job_that_was_refused_its_memory_goes_on_with_more(tmp_path, edges, monkeypatch):
    with monkeypatch.context() as patched, pytest.raises(ResourceError, match="Raise --memory"):
        shrink_memory(patched, 2000)
        bigembed.embed(edges, tmp_path / "out.zarr", **EXACT, partitions=1)
    assert bigembed.embed(edges, tmp_path / "out.zarr", **EXACT, partitions=1).run["resumed"]


def test_a_hub_too_large_to_smooth_is_refused_before_training(monkeypatch):
    shrink_memory(monkeypatch, 8000)
    star = [(0, leaf) for leaf in range(1, 1000)]
    monkeypatch.setattr("bigembed.engine.descent.train", lambda *args: 1 / 0)
    with pytest.raises(ResourceError, match="999 neighbours"):
        bigembed.embed(star + [edge[::-1] for edge in star], **EXACT, directed=True, start="random")


def test_a_resumed_job_notices_other_standard_input(tmp_path, monkeypatch):
    def embed(text):
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(text)))
        return bigembed.embed("-", tmp_path / "out.zarr", **EXACT)

    with monkeypatch.context() as patched, pytest.raises(ZeroDivisionError):
        patched.setattr("bigembed.engine.descent.train", lambda *args: 1 / 0)
        embed(b"1 2\n2 3\n")
    with pytest.raises(InputError, match="not what this job read before"):
        embed(b"1 2\n2 4\n")
    assert embed(b"1 2\n2 3\n").run["resumed"]


@pytest.fixture(scope="module")
def long_job(tmp_path_factory):
    """The words of a job of a few seconds, and its result."""
    folder = tmp_path_factory.mktemp("long")
    words = ["embed", write_edges(folder / "edges.tsv", planted(6000)[0]), "--deterministic", "--partitions", 4]
    words += ["--samples-per-node", 5000, "--dim", 32, "--checkpoint-every", "0.1s", "--memory", "1GiB"]
    assert run(*words, "-o", folder / "calm.parquet").returncode == 0
    return words, (folder / "calm.parquet").read_bytes()


def start_until_progress(words, out):
    """Gives the process once it has committed something new, or has ended."""
    path = out.with_name(out.name + ".work") / "manifest.json"

    def steps():
        try:
            return json.loads(path.read_text())["steps"].keys()
        except FileNotFoundError:
            return {}.keys()

    before, process = (
        steps(),
        subprocess.Popen(command(*words, "-o", out), stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True),
    )
    while process.poll() is None and steps() == before:
        time.sleep(0.005)
    return process


def test_sigkill_at_random_moments_changes_no_byte(tmp_path, long_job):
    (words, expected), out, moments, kills = long_job, tmp_path / "out.parquet", random.Random(0), 0
    for workers in (1, 2, 3, 2, 1, 2):
        process = start_until_progress([*words, "--workers", workers], out)
        time.sleep(moments.uniform(0, 0.35))
        kills += process.poll() is None
        process.kill()
        process.communicate()
    assert run(*words, "--memory", "2GiB", "-o", out).returncode == 0
    assert kills >= 2 and out.read_bytes() == expected
    assert [path.name for path in tmp_path.iterdir()] == ["out.parquet"]


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such signals")
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_with_75_and_the_same_command_goes_on(tmp_path, long_job, number):
    (words, expected), out = long_job, tmp_path / "out.parquet"
    process = start_until_progress(words, out)
    process.send_signal(number)
    assert "run the same command" in process.communicate()[1] and process.returncode == 75
    assert bigembed.info(out)["finished"] is False
    assert "resumed" in run(*words, "-o", out).stdout and out.read_bytes() == expected
    again = run(*words, "-o", out)
    assert again.returncode == 0 and "finished already" in again.stdout
