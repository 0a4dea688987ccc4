//! Full disks, odd names, stray writes, rivals and secrets.

use std::fs::{self, File};
use std::os::unix::fs::{MetadataExt, PermissionsExt};

use wavetap_harness::amd::{Sim, Stack};
use wavetap_harness::readers::{self, listing};

use crate::support::*;

/// Runs a shell script as the root of a mount namespace of its own, with wavetap as `$0`.
fn with_own_mounts(folder: &Folder, script: &str, program: &str) -> std::process::Output {
    succeed(
        folder
            .command("unshare")
            .args(["-rm", "sh", "-ec", script, WAVETAP])
            .arg(life_program(program)),
    )
}

fn assert_cut_short(folder: &Folder, output: &std::process::Output, cause: &str) {
    assert_says(&stdout(output), "\"end\":");
    assert_says(
        &stderr(output),
        &format!("could not be written, and lacks the rest of the run: {cause}"),
    );
    let trace = folder.trace();
    assert!(trace.count("step") > 1000);
    assert_says(&trace.missing.join("\n"), "has no end");
}

#[test]
fn a_full_disk_costs_only_the_rest_of_the_capture() {
    let folder = Folder::new();
    let script = r#"mkdir small; mount -t tmpfs -o size=256k none small
        "$0" record -qt markers -o small/run.wavetap "$1" 5000000; cp -r small/run.wavetap ."#;
    assert_cut_short(&folder, &with_own_mounts(&folder, script, "flood"), "No space left");
}

#[test]
fn a_file_size_limit_costs_only_the_rest_of_the_capture() {
    let folder = Folder::new();
    // The library is larger than the limit, so it has to have been unpacked before.
    let script = r#""$0" record -qt markers -o first true; ulimit -f 512; "$0" record -qt markers -o run.wavetap "$1" 5000000"#;
    let output =
        succeed(folder.command("sh").args(["-ec", script, WAVETAP]).arg(life_program("flood")));
    assert_cut_short(&folder, &output, "File too large");
}

#[test]
fn a_folder_that_is_removed_is_put_back() {
    let folder = Folder::new();
    let script = r#""$0" child; rm -r run.wavetap; "$0" child"#;
    succeed(
        folder.record("-t markers --strict", "sh").args(["-c", script]).arg(life_program("family")),
    );
    assert_eq!(folder.trace().count("child"), 2);
}

#[test]
fn nothing_is_put_in_dev_shm() {
    let folder = Folder::new();
    let script = r#"mount -t tmpfs -o ro,size=4k none /dev/shm; "$0" record -qt markers --strict -o run.wavetap "$1" fork"#;
    with_own_mounts(&folder, script, "family");
    assert_eq!(folder.trace().count("load"), 80_000);
}

#[test]
fn any_name_comes_back_the_same_from_every_format() {
    let (folder, long) = (Folder::new(), "0123456789".repeat(10_000));
    let given: [&[u8]; 8] = [
        b"it's \"quoted\"",
        b"a,b;c",
        b"line\nbreak\r\n",
        b"\x01\x1b[2J\t",
        b"bad \xff\xfe",
        b"",
        long.as_bytes(),
        b"'); DROP TABLE x; --",
    ];
    fs::write(folder.join("names"), given.map(|name| [name, b"\0"].concat()).concat()).unwrap();
    succeed(
        folder
            .record("-t markers", life_program("names"))
            .stdin(File::open(folder.join("names")).unwrap()),
    );
    succeed(&mut folder.wavetap("convert run.wavetap -f csv rocpd --raw-text"));

    let expected = given.map(String::from_utf8_lossy);
    assert_eq!(folder.trace().marker_names(), expected);
    let rows = readers::csv(&folder.join("run_marker_api_trace.csv"));
    assert_eq!(
        rows.iter().map(|row| row["Function"].as_str().unwrap()).collect::<Vec<_>>(),
        expected
    );
    let query = "SELECT extdata ->> 'message' FROM regions_and_samples ORDER BY start";
    assert_eq!(readers::texts(&folder.join("run_results.db"), query), expected);
    let summary = folder.json("summary run.wavetap");
    assert!(expected.iter().all(|name| {
        summary["markers"].as_array().unwrap().iter().any(|row| row["name"] == **name)
    }));
    assert!(!stdout(&succeed(&mut folder.wavetap("summary run.wavetap"))).contains('\x1b'));
}

#[test]
fn names_stay_right_across_many_dictionaries() {
    let folder = Folder::new();
    succeed(
        folder.record("-qt markers --strict", life_program("flood")).args(["350000", "unique"]),
    );
    assert!(
        folder
            .trace()
            .marker_names()
            .into_iter()
            .eq((0..350_000).map(|number| format!("request {number}")))
    );
}

#[test]
fn a_ring_that_is_written_over_gives_its_intact_parts_and_a_message() {
    for seed in ["1", "2", "3"] {
        let folder = Folder::new();
        let output =
            succeed(folder.record("-t markers -f csv rocpd", life_program("scribble")).arg(seed));
        assert_says(&stderr(&output), "wrote over wavetap's memory");
        let trace = folder.trace();
        assert!(
            trace.count("before") >= 1 && trace.count("during") > 1000,
            "{}",
            trace.count("during")
        );
    }
}

#[test]
fn another_user_of_hips_tracer_is_named_and_works() {
    let (folder, sim) = (Folder::new(), Sim::new());
    let output = succeed(sim.apply(&mut folder.record("", Stack::current().program("rival"))));
    assert_eq!(stdout(&output), "2\n");
    assert_says(
        &stderr(&output),
        "Another profiler (rival) took HIP's tracer callback, so HIP calls are missing after",
    );
    let tied = folder
        .trace()
        .kernels
        .iter()
        .map(|kernel| kernel.origin.correlation.is_some())
        .collect::<Vec<_>>();
    assert_eq!(tied, [true, false, false]);
}

#[test]
fn no_secret_is_stored() {
    let folder = Folder::new();
    let mut record = folder.record("-t markers -f rocpd", life_program("family"));
    succeed(record.args(["child", "--api-key", "hunter2"]).envs([
        ("HF_TOKEN", "hunter2"),
        ("MINE", "hunter2"),
        ("HIP_VISIBLE_DEVICES", "1"),
    ]));
    let info = folder.json("info run.wavetap");
    assert_eq!(info["processes"][0]["environment"]["HIP_VISIBLE_DEVICES"], "1");
    assert_eq!(info["processes"][0]["command"][3], "***");
    assert!(!info.to_string().contains("hunter2"));
    assert!(
        !fs::read(folder.join("run_results.db"))
            .unwrap()
            .windows(7)
            .any(|bytes| bytes == b"hunter2")
    );
}

#[test]
fn the_library_is_unpacked_where_only_its_user_can_write() {
    let folder = Folder::new();
    let record = || {
        folder
            .record("--force", "true")
            .env("WAVETAP_CACHE", folder.join("cache"))
            .output()
            .unwrap()
    };
    assert!(record().status.success());
    let files =
        listing(&folder.join("cache")).into_iter().map(|name| folder.join("cache").join(name));
    assert!(
        files
            .chain([folder.join("cache")])
            .all(|path| path.metadata().unwrap().mode() & 0o077 == 0)
    );
    fs::set_permissions(folder.join("cache"), fs::Permissions::from_mode(0o777)).unwrap();
    assert_says(&stderr(&record()), "other users can write to it");
}

#[test]
fn a_process_of_another_user_is_not_recorded() {
    if !wavetap_harness::is_root() {
        return;
    }
    let folder = Folder::new();
    let script =
        "import ctypes, os; roctx = ctypes.CDLL(None); os.setuid(65534); roctx.roctxMarkA(b'a')";
    let output = succeed(folder.record("-t markers", "python3").args(["-c", script]));
    assert_says(&stderr(&output), "run as different users");
    assert!(folder.trace().processes.is_empty());
}
