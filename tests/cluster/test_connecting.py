import socket
import subprocess

import dask.config
import pytest

from bench.processes import Processes
from bigembed.cli.main import main
from bigembed.errors import OptionError, ResourceError
from bigembed.runtime.resources import Resources
from bigembed.runtime.session import open_job
from bigembed.runtime.task import Task


@pytest.fixture
def refusal(tmp_path, capsys):
    (tmp_path / "edges.tsv").write_text("1\t2\n2\t3\n")

    def run(scheduler):
        with dask.config.set({"distributed.comm.timeouts.connect": "300ms"}):
            command = ["embed", tmp_path / "edges.tsv", "-o", tmp_path / "out.zarr", "--scheduler", scheduler]
            assert main([str(word) for word in command])
        (line,) = capsys.readouterr().err.splitlines()
        assert [path.name for path in tmp_path.iterdir()] == ["edges.tsv"]
        return line

    return run


def test_a_scheduler_that_is_not_there_gets_one_line(refusal, tmp_path):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        place = f"127.0.0.1:{reserved.getsockname()[1]}"
        assert f"cannot reach the scheduler at tcp://{place}" in refusal(f"tcp://{place}")
        assert "distributed.comm.tls" in refusal(f"tls://{place}")
        assert "like tcp://host:8786" in refusal(f"http://{place}")
    assert "no scheduler file appeared" in refusal(tmp_path / "scheduler.json")
    assert "is not a scheduler file" in refusal(tmp_path / "edges.tsv")


def test_only_one_connected_client_will_do():
    for options, cause in (({"client": "x"}, "not a str"), ({"client": "x", "scheduler": "y"}, "not both")):
        with pytest.raises(OptionError, match=cause), open_job(None, {}, Resources(**options)):
            pass


def test_tls_comes_from_dasks_settings_and_losing_the_scheduler_keeps_the_work(tmp_path):
    key, certificate = str(tmp_path / "key.pem"), str(tmp_path / "certificate.pem")
    request = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=test", "-days", "1"]
    subprocess.run([*request, "-keyout", key, "-out", certificate], check=True, capture_output=True)
    tls = ["--protocol", "tls", "--tls-ca-file", certificate, "--tls-cert", certificate, "--tls-key", key]
    settings = {"ca-file": certificate, "client.cert": certificate, "client.key": key}
    settings = {f"distributed.comm.tls.{name}": value for name, value in settings.items()}
    with Processes(tmp_path / "cluster") as processes, dask.config.set(settings):
        assert processes.scheduler(*tls).startswith("tls://127.0.0.1")
        processes.worker("secure", *tls)
        processes.wait_for_workers("secure")
        resources = Resources(scheduler=str(processes.file), quiet=True)
        with pytest.raises(ResourceError, match="lost the scheduler"), open_job(tmp_path / "out", {}, resources) as job:
            assert job.call("first", lambda context: 42) == 42
            processes.kill("scheduler")
            job.run("second", [Task(lambda context: 0)])
    with open_job(tmp_path / "out", {}, Resources(quiet=True)) as job:
        assert job.call("first", lambda context: 0) == 42
