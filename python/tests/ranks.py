"""Made-up jobs, and Dask clusters on loopback to read them."""

import contextlib
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from distributed import Client, LocalCluster

LOOPBACK = "127.0.0.1"


def generate(capture: Path, ranks: int, steps: int, slow: int = 0) -> Path:
    """`crates/cli/examples/ranks.rs` says what is in it."""
    program = Path(shutil.which("wavetap") or "").parent / "examples" / "ranks"
    subprocess.run([program, capture, str(ranks), str(steps), str(slow)], check=True)
    return capture


@contextlib.contextmanager
def scheduler() -> Iterator[Client]:
    with (
        LocalCluster(
            n_workers=0,
            host=LOOPBACK,
            dashboard_address=f"{LOOPBACK}:0",
            scheduler_kwargs={"dashboard": False},
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


def address_of(client: Client) -> str:
    return str(client.scheduler_info()["address"])


@contextlib.contextmanager
def worker(client: Client, folder: Path) -> Iterator[tuple[subprocess.Popen[bytes], str]]:
    """A process of its own that works in `folder`, and its address. Nothing restarts it."""
    others = set(client.nthreads())
    command = [
        sys.executable,
        "-m",
        "distributed.cli.dask_worker",
        address_of(client),
    ]
    command += ["--no-nanny", "--nthreads=1", f"--host={LOOPBACK}", f"--local-directory={folder}"]
    command += ["--no-dashboard", f"--dashboard-address={LOOPBACK}:0"]
    with subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL) as process:
        try:
            client.wait_for_workers(len(others) + 1, timeout=120)
            [address] = set(client.nthreads()) - others
            yield process, address
        finally:
            process.kill()
