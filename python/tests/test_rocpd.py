"""The `rocpd` package, on databases that AMD's rocprofv3 wrote."""

import argparse
import csv
import gzip
import json
import os
import shutil
import socket
import sqlite3
import sys
from pathlib import Path

import pytest
import rocpd
import roctx
import wavetap
from rocpd import merge, output_config, package, pftrace, query, schema, summary, time_window

from tests.support import corpus, record, run

KERNELS = "SELECT name, start, end, pid FROM kernels"


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def tour():
    return str(corpus("rocprofv3-reference/system-trace/tour_results.db"))


@pytest.fixture
def ranks():
    return sorted(map(str, corpus("rocprofv3-reference/two-ranks").glob("*.db")))


def rows(connection, sql=KERNELS):
    return sorted(connection.execute(sql))


def stored(path, sql=KERNELS):
    """What AMD's own views give."""
    found = rows(sqlite3.connect(f"file:{path}?immutable=1", uri=True), sql)
    assert found
    return found


def sheet(path):
    with open(path, newline="") as file:
        return list(csv.DictReader(file))


def test_a_connection_shows_one_database_or_many(tour, ranks):
    with rocpd.connect(tour) as data:
        assert rows(data) == rows(rocpd.connect(data).cursor()) == stored(tour)
        assert (data.schema_version, data.supported_features) == ("3.0.0", [])
        assert rocpd.execute(data, "SELECT ? + 1", [1]).fetchall() == [(2,)]
        with pytest.raises(sqlite3.OperationalError, match="readonly"):
            data.execute("CREATE TABLE db0.mine (x)")
    both = sorted(stored(ranks[0]) + stored(ranks[1]))
    for inputs in (ranks, ranks[0].replace("rank0", "rank*")):
        data = rocpd.connect(inputs)
        assert rows(data) == both
        assert len(data.table_info["rocpd_kernel_dispatch"]) == 2
    Path("packed.db.gz").write_bytes(gzip.compress(Path(tour).read_bytes()))
    assert rows(rocpd.connect("packed.db.gz")) == stored(tour)


def test_a_capture_is_a_database_too(tmp_path):
    data = rocpd.connect(record(tmp_path, "import roctx; roctx.mark('here')"))
    assert rows(data, "SELECT json_extract(extdata, '$.message') FROM samples") == [("here",)]


def test_bad_inputs_are_value_errors():
    Path("notes.db").write_text("Not a database.")
    for bad, cause in [
        ([], "a list of paths"),
        (sqlite3.connect(":memory:"), "a list of paths"),
        ("absent.db", "absent.db: No such file"),
        ("notes.db", "notes.db: "),
    ]:
        with pytest.raises(ValueError, match=cause):
            rocpd.connect(bad)  # type: ignore[arg-type]


def test_records_have_amds_attributes(tour):
    data = rocpd.connect(tour)
    gpus = rocpd.read_agents(data, "WHERE type = 'GPU'")
    assert [(it.node_id, it.logical_node_id, it.gpu_index, it.name) for it in gpus] == stored(
        tour,
        "SELECT json_extract(extdata, '$.node_id'), json_extract(extdata, '$.logical_node_id'),"
        " json_extract(extdata, '$.gpu_index'), name FROM rocpd_info_agent WHERE type = 'GPU'",
    )
    ((node,), (process,)) = rocpd.read_nodes(data), rocpd.read_processes(data)
    assert (node.nid, node.system_release) == (process.nid, process.system_release)
    assert process.pid in [thread.tid for thread in rocpd.read_threads(data)]


def test_a_time_window_holds_for_queries_and_files(tour):
    kernels = sorted(stored(tour), key=lambda kernel: kernel[1])
    (_, start, end, _), data = kernels[1], rocpd.connect(tour)
    time_window.apply_time_window(data, start=start + 1, end=end - 1, inclusive=False)
    assert kernels[1] in rows(data)
    time_window.apply_time_window(data, start=start, end=end)
    assert rows(data) == [kernels[1]]
    assert rocpd.write_csv(data, output_path="out", output_file="one")
    assert [row["Start_Timestamp"] for row in sheet("out/one_kernel_trace.csv")] == [str(start)]
    for bad in [{"start": "soon"}, {"end_marker": "absent"}, {"start": 1, "start_marker": "x"}]:
        with pytest.raises(time_window.TimeWindowError):
            time_window.apply_time_window(data, **bad)  # type: ignore[arg-type]


def test_the_writers_take_a_config_or_parsed_flags(tour):
    data = rocpd.connect(tour)
    assert rocpd.write_otf2(data, output_config.output_config(output_path="out"), output_file="a")
    run("otf2-print", "--silent", *Path("out").glob("a*.otf2"))

    parser = argparse.ArgumentParser()
    readers = [module.add_args(parser) for module in (output_config, pftrace, time_window)]
    parsed = parser.parse_args(["-d", "out", "-o", "b", "--group-by-queue", "--start", "50%"])
    pftrace.execute(data, **{k: v for read in readers for k, v in read(data, parsed).items()})
    flags = ["-i", tour, "-d", "out", "-o", "c", "--group-by-queue", "--start", "50%"]
    run(sys.executable, "-m", "rocpd", "convert", "-f", "pftrace", *flags)
    assert Path("out/b_results.pftrace").read_bytes() == Path("out/c_results.pftrace").read_bytes()
    with pytest.raises(KeyError):
        output_config.output_config(colour="red", strict=True)


def test_a_query_is_exported_from_the_connection(tour, capsys):
    data = rocpd.connect(tour)
    data.execute("CREATE TEMP VIEW mine AS SELECT '=<b>' AS text, 1.5 AS real, NULL AS absent")
    sql = "SELECT *, ? AS number FROM mine"

    def export(format):
        return Path(query.export_sqlite_query(data, sql, [7], format, "out/rows") or "")

    expected = {"text": "=<b>", "real": 1.5, "absent": None, "number": 7}
    assert json.loads(export("JSON").read_text()) == [expected]
    assert sheet(export("csv")) == [{"Text": "'=<b>", "Real": "1.5", "Absent": "", "Number": "7"}]
    assert "<td>=&lt;b&gt;</td>" in export("dashboard").read_text()
    assert query.export_sqlite_query(data, sql, [7]) is None
    assert "NULL" in capsys.readouterr().out
    assert query.export_sqlite_query(data, "SELECT 1 WHERE 0", (), "csv") is None
    with pytest.raises(ValueError, match="pdf format is not offered"):
        export("pdf")


def test_an_export_is_as_private_as_its_database_and_replaces_no_other_file(tour):
    private = Path(shutil.copy(tour, "private.db"))
    private.chmod(0o600)
    data = rocpd.connect(private)
    exported = Path(query.export_sqlite_query(data, "SELECT 1", (), "csv") or "")
    assert exported.stat().st_mode & 0o777 == 0o600
    exported.write_text("mine")
    with pytest.raises(wavetap.Error, match="did not write this file"):
        query.export_sqlite_query(data, "SELECT 1", (), "csv")
    assert exported.read_text() == "mine"


def test_summaries_count_every_kernel(tour):
    summary.generate_all_summaries(
        rocpd.connect(tour), format="csv", output_path="out", region_categories=["KERNEL", "HIP"]
    )
    assert sorted(os.listdir("out")) == ["files.csv", "hip_summary.csv", "kernels_summary.csv"]
    assert sum(int(row["Calls"]) for row in sheet("out/kernels_summary.csv")) == len(stored(tour))


def test_databases_are_merged_and_packaged(ranks):
    for name in ("all.db", "all.sqlite"):
        merge.merge_sqlite_dbs(ranks, f"out/{name}")
        assert stored(f"out/{name}") == sorted(stored(ranks[0]) + stored(ranks[1]))
    assert sorted(os.listdir("out")) == ["all.db", "all.sqlite"]
    with pytest.raises(ValueError, match="is an input"):
        merge.merge_sqlite_dbs([shutil.copy(ranks[0], "mine"), ranks[1]], "mine")
    package.execute(ranks, consolidate=True, output_path="job")
    copies = [os.path.abspath(f"job.rpdb/{os.path.basename(rank)}") for rank in ranks]
    assert package.flatten_rocpd_yaml_input_file(["job.rpdb"]) == copies


def test_the_schema_makes_a_database_that_connects():
    schema.RocpdSchema(uuid="ab-cd", guid="ab-cd").write_schema(sqlite3.connect("empty.db"))
    data = rocpd.connect("empty.db")
    assert (rows(data), data.schema_version) == ([], schema.VERSION)
    assert "rocpd_region_ab_cd" in data.table_info["rocpd_region"][0]
    with pytest.raises(ValueError, match="quote"):
        schema.RocpdSchema(guid='"')


def test_a_later_schema_is_made_by_its_version():
    schema.RocpdSchema(uuid="ab", version="3.1.0").write_schema(sqlite3.connect("later.db"))
    data = rocpd.connect("later.db")
    assert data.schema_version == "3.1.0"
    assert "rocpd_gpu_pc_sample_ab" in data.table_info["rocpd_gpu_pc_sample"][0]
    with pytest.raises(ValueError, match="Use one of 3.0.4, 3.0.5, 3.1.0"):
        schema.RocpdSchema(version="9.0.0")


def test_keys_and_versions(monkeypatch):
    monkeypatch.setenv("RANK", "3")
    expected = f"{socket.gethostname()}/mine_{os.getpid()}_3"
    assert rocpd.format_path("%hostname%/%tag%_%pid%_%rank%", "mine") == expected
    assert rocpd.version_info == roctx.version_info
    assert "{major}.{minor}.{patch}".format_map(rocpd.version_info) == rocpd.version_info["version"]


def test_main_exits_as_the_command_does():
    with pytest.raises(SystemExit) as ended:
        summary.main(["-i", "absent.db"])
    assert ended.value.code == 2
