//! `rocpd merge` and `rocpd package`.

use std::fs;

use wavetap_harness::corpus;
use wavetap_harness::readers::{self, listing};

use super::*;

const TOTALS: &str = "SELECT count(*), sum(duration) FROM kernels";

#[test]
fn a_merged_database_holds_all_and_can_be_merged_again() {
    let job = Job { ranks: 3, steps: 2 };
    let folder = folder_of(&job);
    succeed(&mut folder.wavetap("rocpd merge -i db/rank[01]_*.db -d . -o two"));
    succeed(&mut folder.wavetap("rocpd merge -i two.db db/rank2_results.db db/rank2_results.db"));
    let merged = "rocpd-output-data/merged.db";
    assert_eq!(readers::rows(&folder.join(merged), TOTALS)[0], kernel_totals(&job));
    assert_eq!(readers::texts(&folder.join(merged), "PRAGMA integrity_check"), ["ok"]);
    assert_eq!(query(&folder, merged, TOTALS)[0], kernel_totals(&job));
    for with_its_parts in [format!("{merged} db"), format!("two.db {merged} {CAPTURE}")] {
        assert_eq!(totals(&folder, &with_its_parts, "kernels"), kernel_totals(&job));
        assert_eq!(query(&folder, &with_its_parts, TOTALS)[0], kernel_totals(&job));
    }
    assert_fails(&mut folder.wavetap("rocpd merge -i two.db db"), 1, "that two.db holds too");
    assert_fails(
        &mut folder.wavetap("rocpd merge -i two.db -d . -o two.db"),
        1,
        "this is an input",
    );
}

#[test]
fn rocprofv3s_databases_merge_with_their_own_version_only() {
    let Some(corpus) = corpus() else { return };
    let (folder, ranks) =
        (folder_of(&Job { ranks: 1, steps: 1 }), corpus.join("rocprofv3-reference/two-ranks"));
    succeed(folder.wavetap("rocpd merge -d . -i").arg(&ranks));
    let count = |file: &std::path::Path| readers::rows(file, TOTALS)[0][1].as_u64().unwrap();
    let parts: u64 = listing(&ranks).iter().map(|name| count(&ranks.join(name))).sum();
    assert_eq!(count(&folder.join("merged.db")), parts);
    assert_fails(folder.wavetap("rocpd merge -i db").arg(&ranks), 1, "schema 3.0.0");
}

#[test]
fn a_package_keeps_databases_that_share_a_name() {
    let job = Job { ranks: 3, steps: 1 };
    let folder = Folder::new();
    job.write(&folder.join(CAPTURE));
    succeed(&mut folder.wavetap("convert run.wavetap -f rocpd -d it's%rank% -o out"));
    succeed(&mut folder.wavetap("rocpd package -i it's0 it's1 -c -d all"));
    succeed(&mut folder.wavetap("rocpd package -i it's2 all.rpdb --copy -d all.rpdb"));
    let files = ["2_out_results.db", "3_out_results.db", "index.yaml", "out_results.db"];
    assert_eq!(listing(&folder.join("all.rpdb")), files);

    succeed(&mut folder.wavetap("rocpd package -i it's*/*.db"));
    fs::rename(folder.join("all.rpdb"), folder.join("moved.rpdb")).unwrap();
    for input in ["moved.rpdb", "index.yaml"] {
        assert_eq!(totals(&folder, input, "kernels"), kernel_totals(&job));
    }
    assert_fails(&mut folder.wavetap("rocpd package -i run.wavetap/0.chunks"), 1, "0.chunks");
}

#[test]
fn packaging_again_adds_no_copy_and_hides_none() {
    let job = Job { ranks: 2, steps: 1 };
    let folder = folder_of(&job);
    for flags in ["-i db", "-i db -c", "-i db -c", "-i all.rpdb/rank0_results.db"] {
        let said = stdout(&succeed(&mut folder.wavetap(&format!("rocpd package -d all {flags}"))));
        assert_says(&said, "Listed 2 databases");
    }
    assert_eq!(listing(&folder.join("all.rpdb")).len(), 3);
    fs::rename(folder.join("all.rpdb/index.yaml"), folder.join("all.rpdb/INDEX.YAML")).unwrap();
    assert_eq!(totals(&folder, "all.rpdb/INDEX.YAML", "kernels"), kernel_totals(&job));
    succeed(folder.wavetap("rocpd merge -i all.rpdb -d out -o").arg(""));
    assert_eq!(listing(&folder.join("out")), ["merged.db"]);
}

#[test]
fn an_index_is_read_as_people_write_it() {
    let job = Job { ranks: 2, steps: 1 };
    let folder = folder_of(&job);
    let write = |files: &str| {
        let text = format!(
            "\u{feff}rocprofiler-sdk:\r\n  rocpd:\r\n    rocpd_package_version: 1.0\r\n    path: db\r\n    files: {files}\r\n"
        );
        fs::write(folder.join("mine.yml"), text).unwrap();
    };
    for files in ["'*.db'", "[rank0_results.db, rank1_*, rank0_results.db,]"] {
        write(files);
        assert_eq!(totals(&folder, "mine.yml", "kernels"), kernel_totals(&job));
    }
    for (files, cause) in [
        ("[rank0_results.db, gone.db]", "mine.yml: db/gone.db"),
        ("[]", "lists no files"),
        ("[", "line"),
    ] {
        write(files);
        assert_fails(&mut folder.wavetap("rocpd summary -i mine.yml"), 1, cause);
    }
}
