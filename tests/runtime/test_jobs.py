import json

import numpy as np
import pytest

from bigembed.errors import OptionError, ResourceError, StoreError
from bigembed.runtime.resources import Resources
from bigembed.runtime.session import job_folder, open_job
from bigembed.runtime.task import Task

RESOURCES = Resources(memory="1GiB", workers=2, quiet=True, checkpoint_every=0)


def write_range(context, size):
    return context.write(np.arange(size))


def fail(context):
    raise RuntimeError("lost")


def begin(out):
    with pytest.raises(RuntimeError), open_job(out, {"seed": 1}, RESOURCES) as job:
        job.call("first", write_range, 10)
        job.call("second", fail)
    return job_folder(out)


def test_finished_tasks_do_not_run_again_and_leftovers_go(tmp_path):
    folder = begin(tmp_path / "out")
    (folder / "data" / "dead.blob").write_bytes(b"x")
    with open_job(tmp_path / "out", {"seed": 1}, RESOURCES) as job:
        assert job.call("first", fail).read().tolist() == list(range(10))
        assert not (folder / "data" / "dead.blob").exists()
    assert not list(tmp_path.iterdir())


def test_a_step_keeps_only_the_files_of_its_result(job):
    kept = job.step("pick", lambda: job.run("write", [Task(write_range, size) for size in (5, 6, 7)])[1])
    assert [str(path) for path in job.manifest.data.iterdir()] == [kept.pieces[0].path]


def test_results_stay_in_memory_until_it_is_needed(job):
    job.reserve(0)
    column = job.call("write", write_range, 1000)
    assert not list(job.manifest.data.iterdir())
    job.reserve(job.memory)
    assert column.pieces[0].data is None and column.read().tolist() == list(range(1000))


@pytest.mark.parametrize("change", [None, "seed", "missing", "altered"])
def test_a_command_with_overwrite_resumes_only_itself(tmp_path, change):
    out, overwriting = tmp_path / "out", Resources(memory="1GiB", quiet=True, overwrite=True)
    folder = begin(out)
    with pytest.raises(RuntimeError), open_job(out, {"seed": 1}, overwriting) as job:
        assert len(job.call("first", write_range, 3)) == 3
        job.call("second", fail)
    (blob,) = (folder / "data").iterdir()
    if change == "missing":
        blob.unlink()
    if change == "altered":
        blob.write_bytes(bytes(24))
        with pytest.raises(StoreError, match="altered"), open_job(out, {"seed": 1}, overwriting) as job:
            job.call("first", fail).read()
    with open_job(out, {"seed": 1 + (change == "seed")}, overwriting) as job:
        assert len(job.call("first", write_range, 5)) == (5 if change else 3)


def test_other_settings_are_named(tmp_path):
    begin(tmp_path / "out")
    with (
        pytest.raises(OptionError, match="--seed was 1 and is now 2"),
        open_job(tmp_path / "out", {"seed": 2}, RESOURCES),
    ):
        pass


def test_a_second_job_on_one_output_is_refused(tmp_path):
    with open_job(tmp_path / "out", {}, RESOURCES) as job:
        with pytest.raises(StoreError, match="another process"), open_job(tmp_path / "out", {}, RESOURCES):
            pass
        assert len(job.call("write", write_range, 3)) == 3


def test_a_strangers_folder_is_left_alone(tmp_path):
    (tmp_path / "out.work").mkdir()
    (tmp_path / "out.work" / "data").write_text("mine")
    with pytest.raises(StoreError, match="did not make it"), open_job(tmp_path / "out", {}, RESOURCES):
        pass
    assert (tmp_path / "out.work" / "data").read_text() == "mine"


@pytest.mark.parametrize(("change", "message"), [({"format_version": 99}, "Upgrade"), ({"steps": {}}, "damaged")])
def test_a_newer_or_altered_checkpoint_is_refused(tmp_path, change, message):
    path = begin(tmp_path / "out") / "manifest.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(StoreError, match=message), open_job(tmp_path / "out", {"seed": 1}, RESOURCES):
        pass


def test_too_little_memory_gives_both_numbers(tmp_path):
    with (
        pytest.raises(ResourceError, match=r"352.0 MiB.*100.0 MiB"),
        open_job(tmp_path / "o", {}, Resources(memory="100MiB")),
    ):
        pass
    assert not list(tmp_path.iterdir())
