"""One job across three hosts made of network namespaces, with a worker's link cut in the middle of training.

    python -m bench.namespaces [--nodes 1e5] [--edges 1e6]

Needs root and iproute2. The hosts are joined to each other only, and are removed at the end. The worker that is cut
off keeps the shared file system, so it can go on writing. Dask's timeouts are the defaults.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import bigembed
from bench.processes import BIGEMBED, Processes, wait_until
from tools.planted import Planted, count

HOSTS = {"head": "10.0.0.1", "near": "10.0.0.2", "far": "10.0.0.3"}
OPTIONS = ["--deterministic", "--partitions", "9", "--memory", "1GiB"]


def namespace(host: str) -> str:
    return f"bigembed-{os.getpid()}-{host}"


def inside(host: str) -> list[str]:
    return ["ip", "netns", "exec", namespace(host)]


def ip(host: str, command: str) -> None:
    subprocess.run(["ip", "-n", namespace(host), *command.split()], check=True)


@contextmanager
def network() -> Iterator[None]:
    """The head has a switch, with a cable to each other host."""
    with ExitStack() as stack:
        for host, address in HOSTS.items():
            subprocess.run(["ip", "netns", "add", namespace(host)], check=True)
            stack.callback(subprocess.run, ["ip", "netns", "delete", namespace(host)], check=True)
            if host == "head":
                ip(host, "link add eth0 type bridge")
            else:
                ip("head", f"link add to-{host} type veth peer name eth0 netns {namespace(host)}")
                ip("head", f"link set to-{host} master eth0 up")
            ip(host, f"address add {address}/24 dev eth0")
            ip(host, "link set eth0 up")
            ip(host, "link set lo up")
        yield


def stage(out: Path) -> str:
    with suppress(bigembed.BigembedError):
        return (bigembed.info(out).get("progress") or {}).get("stage", "")
    return ""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--nodes", type=count, default="1e5")
    parser.add_argument("--edges", type=count, default="1e6")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name, network(), Processes(Path(name)) as processes:
        edges, local, remote = (Path(name, file) for file in ("edges.tsv", "local.zarr", "cluster.zarr"))
        Planted(args.nodes, args.edges).write_edges(edges)
        embed = [*BIGEMBED, "embed", edges, *OPTIONS]
        subprocess.run([*embed, "-o", local], check=True, capture_output=True)

        address = processes.scheduler(host=HOSTS["head"], inside=inside("head"))
        for host in ("near", "far"):
            processes.worker(host, host=HOSTS[host], inside=inside(host))
        processes.wait_for_workers("near", "far")
        began = time.monotonic()
        where = ["-o", remote, "--scheduler", address, "--checkpoint-every", "0s"]
        driver = processes.start("driver", [*inside("head"), *embed, *where])
        wait_until(lambda: stage(remote).startswith("train") or driver.poll() is not None, 3600)
        ip("head", "link set to-far down")
        cut = f"after {time.monotonic() - began:.1f} s, in the stage {stage(remote)!r}"
        status = driver.wait()
        print(processes.log("driver"))
        print(f"the link was cut {cut}; the job ended after {time.monotonic() - began:.1f} s with status {status}")
        noticed = "worker far" in processes.log("driver")
        same = not status and bigembed.open(remote).vectors.tobytes() == bigembed.open(local).vectors.tobytes()
        print(f"the driver named the lost worker: {noticed}\nsame bytes as the local run: {same}")
    sys.exit(not (noticed and same))


if __name__ == "__main__":
    main()
