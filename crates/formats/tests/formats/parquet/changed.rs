//! Data sets that were saved again, damaged or mixed up with other files.

use proptest::prelude::*;
use proptest::sample::Index;

use super::*;

/// Why a data set can't be read, or what reading it warns of.
fn complaint(path: &Path) -> String {
    let read = open(&[path]).and_then(|trace| contents(&trace).map(|_| trace.catalog().missing()));
    read.map_or_else(|error| error.to_string(), |missing| missing.join(" "))
}

#[track_caller]
fn assert_complains(path: &Path, words: &str) {
    let said = complaint(path);
    assert!(said.contains(words), "{said}");
}

#[test]
fn tables_that_other_programs_saved_again_hold_the_same() {
    const SCRIPT: &str = r#"
import pandas, polars, pyarrow.parquet, shutil
def with_duckdb(table, to):
    query = f"FROM {table.name} ORDER BY hash(COLUMNS('^(start_ns|process_id)$')) DESC"
    duckdb.sql(f"COPY ({query}) TO '{to}' (FORMAT parquet, PARTITION_BY rank)")
def with_pandas(table, to):
    frame = pandas.read_parquet(table)
    frame[frame.columns[::-1]].assign(mine=1.5).to_parquet(to, partition_cols=["rank"])
def with_pyarrow(table, to):
    rows = pyarrow.parquet.read_table(table)
    pyarrow.parquet.write_to_dataset(rows, to, ["rank"], compression="none", data_page_version="2.0")
def with_polars(table, to):
    polars.read_parquet(table).write_parquet(to, partition_by="rank")
for save in [with_duckdb, with_pandas, with_pyarrow, with_polars]:
    copy = root.with_name(save.__name__)
    copy.mkdir()
    shutil.copy(root / "_wavetap.json", copy)
    for table in root.glob("[a-z]*"):
        save(table, copy / table.name)
"#;
    let written = Written::of(&sample());
    python(&written.root, SCRIPT);
    for program in ["duckdb", "pandas", "pyarrow", "polars"] {
        println!("{program}");
        assert_holds(&written.root.with_file_name(format!("with_{program}")), &sample());
    }
}

#[test]
fn changes_that_matter_are_named() {
    const SCRIPT: &str = r#"
import shutil
def change(name, query, options=""):
    copy = shutil.copytree(root, root.with_name(name))
    file = copy / "kernels/rank=-1/0-0.parquet"
    duckdb.sql(f"COPY ({query}) TO '{file}' (FORMAT parquet {options})")
change("floats", "SELECT * REPLACE (start_ns::DOUBLE AS start_ns, device::UTINYINT AS device) FROM kernels")
change("bare", "SELECT * EXCLUDE (name, duration_ns, call_id, recorded_range) FROM kernels")
change("filtered", "FROM kernels WHERE false")
change("rounded", "SELECT * REPLACE (1e17::DOUBLE AS end_ns) FROM kernels")
change("stamps", "SELECT * REPLACE (make_timestamp(start_ns) AS start_ns) FROM kernels")
change("text", "SELECT * REPLACE ('first' AS device) FROM kernels")
change("unlinked", "SELECT * REPLACE (77 AS symbol_id) FROM kernels")
change("foreign", "SELECT 1 AS price")
for codec in ["zstd", "gzip", "lz4"]:
    change(codec, "FROM kernels", f", COMPRESSION {codec}")
"#;
    let written = Written::of(&tour());
    python(&written.root, SCRIPT);
    let changed = |name| written.root.with_file_name(name);
    for name in ["floats", "bare", "zstd", "gzip"] {
        assert_holds(&changed(name), &tour());
    }
    for (name, words) in [
        ("filtered", "Process 400 had 1 kernels, and"),
        ("rounded", "0-0.parquet: a row's end_ns is missing, rounded or not valid"),
        ("stamps", "start_ns has another type"),
        ("text", "a row's device is"),
        ("unlinked", "a row's symbol_id is"),
        ("foreign", "this has no column process_id, so it is not a file of kernels"),
        ("lz4", "Save it with snappy, zstd or gzip"),
    ] {
        assert_complains(&changed(name), words);
    }
}

#[test]
fn what_is_lost_or_is_no_data_set_is_named() {
    let Written { root, folder } = Written::of(&tour());
    let (calls, lone) =
        (root.join("calls/rank=-1/0-0.parquet"), folder.path().join("lone.parquet"));
    fs::rename(&calls, &lone).unwrap();
    assert_complains(&root, "Process 400 had 4 calls, and");
    assert_complains(&lone, "this Parquet file is not in a data set");
    let whole = fs::read(lone).unwrap();
    for length in [0, 4, whole.len() - 1] {
        fs::write(&calls, &whole[..length]).unwrap();
        assert_complains(&root, "0-0.parquet: this can't be read as a table");
    }
    fs::write(root.join("_wavetap.json"), r#"{"version": 2}"#).unwrap();
    assert_complains(&root, "this data set is of version 2");
    fs::remove_file(root.join("_wavetap.json")).unwrap();
    assert_complains(&root, "_wavetap.json: the data set's version can't be read");
}

#[test]
fn a_damaged_byte_is_noticed_in_the_pages_and_survived_in_the_footer() {
    let written = Written::of(&tour());
    let file = written.root.join("kernels/rank=-1/0-0.parquet");
    let whole = fs::read(&file).unwrap();
    let footer = u32::from_le_bytes(whole[whole.len() - 8..][..4].try_into().unwrap());
    proptest!(crate::seeded(300), |(at: Index, flip in 1u8..)| {
        let (mut bytes, at) = (whole.clone(), at.index(whole.len()));
        bytes[at] ^= flip;
        fs::write(&file, bytes).unwrap();
        let said = complaint(&written.root);
        let is_in_pages = at < whole.len() - 8 - footer as usize;
        prop_assert!(!is_in_pages || said.contains("its checksum fails"), "{said}");
        prop_assert!(!said.contains("contradicts itself"), "{said}");
    });
}

#[test]
fn rows_that_another_program_repeated_count_once() {
    const SCRIPT: &str = r#"
import pyarrow, pyarrow.parquet
file = next(root.glob("kernels/*/*.parquet"))
rows = pyarrow.parquet.ParquetFile(file).read()
pyarrow.parquet.write_table(pyarrow.concat_tables([rows, rows]), file)
"#;
    let written = Written::of(&sample());
    python(&written.root, SCRIPT);
    assert_complains(&written.root, "that repeat another record");
}
