"""A job of 256 ranks gives the same answers here, from DuckDB, and from a Dask cluster."""

import contextlib
import json
import os
import resource
import shutil
import signal
import socket
import subprocess
import time

import duckdb
import pytest
import wavetap
from distributed import WorkerPlugin
from wavetap import _core, cluster

from tests.ranks import LOOPBACK, address_of, generate, scheduler, worker

RANKS, STEPS, SLOW = 256, 5, 171
COMMAND = shutil.which("wavetap") or ""


def run(*words, status=0, **options):
    options.update(capture_output=True, text=True, timeout=300)
    done = subprocess.run([COMMAND, *words], check=False, **options)
    assert done.returncode == status, done.stderr
    return done


def true_totals():
    """The count and time of the kernels. Each step's all-reduce ends on all ranks at once."""
    return RANKS * STEPS * 22, RANKS * STEPS * (20 * 150_000 + 2 * 400_000)


def totals(summary):
    return tuple(sum(row[key] for row in summary["kernels"]) for key in ("count", "total_ns"))


def from_duckdb(data_set, columns, rest=""):
    query = f"SELECT {columns} FROM read_parquet(?) {rest}"
    return duckdb.execute(query, [f"{data_set}/kernels/*/*.parquet"]).fetchone()


def assert_is_whole(data_set):
    count, nanos = true_totals()
    columns = "count(*), sum(duration_ns), count(DISTINCT kernel_id), count(DISTINCT rank)"
    assert from_duckdb(data_set, columns) == (count, nanos, count, RANKS)
    slowest = "WHERE name LIKE 'layer%' GROUP BY rank ORDER BY sum(duration_ns) DESC LIMIT 1"
    assert from_duckdb(data_set, "rank", slowest) == (SLOW,)


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder): path.read_bytes() for path in files}


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    return generate(tmp_path_factory.mktemp("job") / "job.wavetap", RANKS, STEPS, SLOW)


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with scheduler() as client, worker(client, tmp_path_factory.mktemp("worker")):
        yield client


@pytest.fixture
def flag(client):
    return f"--scheduler={address_of(client)}"


@pytest.fixture
def small(tmp_path, monkeypatch):
    """By a relative path, which means nothing to a worker."""
    monkeypatch.chdir(tmp_path)
    return generate(tmp_path / "small.wavetap", 16, STEPS).name


class Doom(WorkerPlugin):
    """Kills its worker as it begins a task from number `first` on, or as that writes a file."""

    def __init__(self, first, how):
        self.first, self.how = first, how

    def transition(self, key, start, finish, **_):
        if finish != "executing" or int(key.rpartition("-")[2]) < self.first:
            return
        if self.how == signal.SIGKILL:
            os.kill(os.getpid(), signal.SIGKILL)
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))


def doom(first, how, dask_worker):
    dask_worker.plugins["doom"] = Doom(first, how)


@contextlib.contextmanager
def killed_midway(client, folder, first, how):
    """A job has a task to open each rank, and then one to read each. A second worker dies in
    one from number `first` on. Nothing else gives it this signal."""
    with worker(client, folder) as (process, address):
        client.run(doom, first, how, workers=[address])
        yield
        assert process.wait(timeout=10) == -how


def test_alone_the_totals_are_true_and_the_slow_rank_is_named(job, tmp_path):
    trace = wavetap.open(job)
    assert {process["pid"] for process in trace.info()["processes"]} == {1}
    assert totals(trace.summary()) == true_totals()
    analysis = trace.analyze()
    titles = [f"Rank {SLOW} holds the others back.", "The GPU waits for communication."]
    assert [it["title"] for it in analysis["findings"]] == titles
    assert [rank["wait_ns"] == 0 for rank in analysis["ranks"]] == [n == SLOW for n in range(RANKS)]
    assert {rank["collective_count"] for rank in analysis["ranks"]} == {2 * STEPS}
    assert_is_whole(*trace.convert("parquet", directory=tmp_path))


def test_a_cluster_prints_the_same(job, flag):
    assert run("summary", job, flag).stdout == run("summary", job).stdout


def test_an_analysis_survives_a_killed_worker(job, client, tmp_path):
    with killed_midway(client, tmp_path, RANKS + 64, signal.SIGKILL):
        analysis = cluster.analyze(client, job)
    assert analysis == wavetap.open(job).analyze()


def test_a_data_set_survives_a_worker_killed_as_it_writes(job, client, tmp_path):
    with killed_midway(client, tmp_path, RANKS + 64, signal.SIGXFSZ):
        [data_set] = cluster.convert(client, job, format="parquet", directory=tmp_path / "out")
    assert_is_whole(data_set)
    assert not list((tmp_path / "out").rglob(".*"))


def test_files_that_a_killed_worker_began_are_whole_and_alone(small, client, flag, tmp_path):
    convert = ["convert", small, "-f", "csv,pftrace", "-d", "./out"]
    printed, written = run(*convert).stdout, contents(tmp_path / "out")
    shutil.rmtree("out")
    (tmp_path / "elsewhere").mkdir()
    with killed_midway(client, tmp_path / "elsewhere", 16, signal.SIGXFSZ):
        assert run(*convert, flag).stdout == printed
    assert contents(tmp_path / "out") == written


def test_windows_and_bad_ranks_are_treated_as_they_are_here(small, client):
    os.remove(f"{small}/3.chunks")
    os.truncate(f"{small}/9.chunks", 100)
    with pytest.warns(wavetap.TraceWarning):
        summary = cluster.summary(client, small, start="50%", truncate=True)
    alone = run("summary", os.path.abspath(small), "--start=50%", "-T", "--json")
    assert summary == json.loads(alone.stdout)
    assert 0 < totals(summary)[0] < 14 * STEPS * 22
    assert "9.chunks are damaged" in summary["missing"][0]
    assert summary["missing"][-1] == "Of 16 ranks, these were never seen: 3, 9."


def test_a_folder_that_workers_do_not_share_is_an_error(small, client):
    own = "/proc/self/cwd"  # Each process finds its own working folder there.
    with pytest.raises(wavetap.Error, match=f"the worker at tcp://.*: it can't see {own}/{small}"):
        cluster.summary(client, f"{own}/{small}")
    with pytest.raises(wavetap.Error, match="can't be seen from here"):
        cluster.convert(client, small, format="csv", directory=f"{own}/out")


def claim_version(version):
    wavetap.__version__ = version


def test_another_version_is_refused(small, client):
    client.run(claim_version, "0.0.1")
    try:
        with pytest.raises(wavetap.Error, match=r"the worker at tcp://.* has wavetap 0\.0\.1"):
            cluster.summary(client, small)
    finally:
        client.run(claim_version, wavetap.__version__)
    with pytest.raises(wavetap.Error, match=r"the job is from 0\.0\.1"):
        _core.Task().perform(b"\x050.0.1")


def test_a_scheduler_that_is_unreachable_or_has_no_workers_is_an_error(small, monkeypatch):
    with socket.socket() as closed:
        closed.bind((LOOPBACK, 0))
        address = f"tcp://{LOOPBACK}:{closed.getsockname()[1]}"
    said = run("analyze", small, "--scheduler", address, status=2).stderr
    assert said.startswith(f"wavetap: error: can't reach a Dask scheduler at '{address}'")
    said = run("analyze", small, "--scheduler", address, status=2, env={"PATH": "."}).stderr
    assert "pip install 'wavetap[dask]'" in said

    monkeypatch.setattr(cluster, "NO_WORKER_SECONDS", 0.1)
    with scheduler() as idle, pytest.raises(wavetap.Error, match="has no workers"):
        cluster.summary(idle, small)


@pytest.mark.parametrize("is_remote", [False, True])
def test_ctrl_c_stops_the_work_and_leaves_no_part_of_a_file(flag, tmp_path, is_remote):
    long, out = generate(tmp_path / "long.wavetap", 2, 10_000), tmp_path / "out"
    words = [COMMAND, "convert", str(long), "-f", "rocpd", "-d", str(out)] + [flag] * is_remote
    with subprocess.Popen(words, stderr=subprocess.PIPE, start_new_session=True) as process:
        while not any(out.glob(".wavetap-*")):
            assert process.poll() is None
            time.sleep(0.01)
        os.killpg(process.pid, signal.SIGINT)
        said = process.communicate(timeout=60)[1]
    assert process.returncode == -signal.SIGINT
    assert said.endswith(b"interrupted\n")
    assert not list(out.iterdir())
