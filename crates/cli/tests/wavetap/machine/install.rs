use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;

use serde_json::{Value, json};
use wavetap_harness::{readers, testing_dir};

use crate::support::*;

/// With the prefix `rocm`.
fn installed() -> Folder {
    let folder = Folder::new();
    let output = succeed(&mut folder.wavetap("install --prefix rocm"));
    assert_says(&stdout(&output), &format!("export PATH={}:", folder.join("rocm/bin").display()));
    folder
}

fn compile(folder: &Folder, compiler: &str, name: &str, library: &str) -> PathBuf {
    let mut command = folder.command(compiler);
    command.arg(testing_dir().join(format!("workloads/installed/{name}.c")));
    command.args(["-Wall", "-Wextra", "-Werror", "-pthread", "-Irocm/include", "-Lrocm/lib"]);
    succeed(command.args(["-Wl,-rpath,$ORIGIN/rocm/lib", library, "-o", name]));
    folder.join(name)
}

#[test]
fn a_program_built_on_its_roctx_runs_alone_and_is_recorded() {
    for (compiler, library) in [("gcc", "-lrocprofiler-sdk-roctx"), ("g++", "-lroctx64")] {
        let folder = installed();
        let program = compile(&folder, compiler, "annotated", library);
        succeed(&mut folder.command(&program));
        let needs = stdout(&succeed(folder.command("readelf").arg("-d").arg(&program)));
        assert_says(&needs, "[librocprofiler-sdk-roctx.so.1]");

        let mut record = folder.command(folder.join("rocm/bin/wavetap"));
        succeed(
            record.args(["record", "--strict", "-t", "markers", "-o", CAPTURE, "--"]).arg(&program),
        );
        assert_eq!(
            folder.trace().marker_names(),
            ["outer", "inner", "mark", "first", "second", "thread"]
        );
    }
}

#[test]
fn its_rocpd_library_gives_a_schema_that_sqlite_loads() {
    let folder = installed();
    let program = compile(&folder, "g++", "schema", "-lrocprofiler-sdk-rocpd");
    let schema =
        |arguments: &[&str]| stdout(&folder.command(&program).args(arguments).output().unwrap());
    let (database, sql) = (folder.join("made.db"), schema(&["0a-1b", "0a-1b"]));
    let check = "INSERT INTO rocpd_string_0a_1b (string) VALUES ('x');
        SELECT guid, (SELECT count(*) FROM top_kernels), (SELECT * FROM pragma_foreign_keys) FROM rocpd_string;";
    assert_eq!(
        readers::rows(&database, &format!("PRAGMA synchronous = OFF; {sql}{check}")),
        json!([["0a-1b", 0, 1]])
    );
    assert_eq!(schema(&["a\"; DROP", "b"]), "ROCPD_STATUS_ERROR_INVALID_ARGUMENT\n");

    fs::write(folder.join("marker_views.sql"), "-- mine{{uuid}}").unwrap();
    assert_says(&schema(&["a", "b", "."]), "-- mine_a");
    assert!(!schema(&["a", "b"]).contains("-- mine"));
    let later = folder.join("rocm/share/rocprofiler-sdk-rocpd/versions/3.1.0");
    assert_says(&schema(&["a", "b", later.to_str().unwrap()]), "rocpd_gpu_pc_sample_a");
    fs::rename(folder.join("rocm/share/rocprofiler-sdk-rocpd"), folder.join("moved")).unwrap();
    assert_eq!(schema(&["a", "b"]), "ROCPD_STATUS_ERROR_SQL_SCHEMA_NOT_FOUND\n");
    succeed(folder.command(&program).args(["a", "b"]).env("ROCPD_SCHEMA_PATH", "absent:moved"));
}

#[test]
fn cmake_finds_both_packages_after_a_move() {
    let folder = installed();
    fs::rename(folder.join("rocm"), folder.join("moved")).unwrap();
    let mut configure = folder.command("cmake");
    configure.arg(testing_dir().join("workloads/installed")).args(["-B", "build"]);
    succeed(configure.env("CMAKE_PREFIX_PATH", folder.join("moved")));
    succeed(folder.command("cmake").args(["--build", "build"]));
    succeed(&mut folder.command(folder.join("build/annotated")));
    succeed(folder.command(folder.join("build/schema")).args(["a", "b"]));
}

#[test]
fn every_command_has_its_page_and_its_completions() {
    let folder = installed();
    let page = |name: &str| {
        let mut man = folder.command("man");
        let output = succeed(man.args(["--warnings", "-M", "rocm/share/man", name]));
        assert_eq!(stderr(&output), "", "{name}");
        stdout(&output)
    };
    assert_says(&page("wavetap-install"), "--prefix");
    assert_says(&page("rocprofv3-avail-list"), "--agent");
    let help = stdout(&succeed(&mut folder.wavetap("--help")));
    let commands = help.lines().skip_while(|line| *line != "Commands:").skip(1);
    for command in
        commands.map_while(|line| line.split_whitespace().next()).filter(|name| *name != "help")
    {
        assert!(
            folder.join(format!("rocm/share/man/man1/wavetap-{command}.1")).is_file(),
            "{command}"
        );
    }
    let names = readers::listing(&folder.join("rocm/bin"));
    for name in names.into_iter().filter(|name| folder.join("rocm/bin").join(name).is_file()) {
        assert_says(
            &stdout(&succeed(folder.command(folder.join("rocm/bin").join(&name)).arg("--help"))),
            &name,
        );
        assert!(folder.join(format!("rocm/share/man/man1/{name}.1")).is_file(), "{name}");
        succeed(
            folder
                .command("bash")
                .arg("-n")
                .arg(format!("rocm/share/bash-completion/completions/{name}")),
        );
        assert!(folder.join(format!("rocm/share/zsh/site-functions/_{name}")).is_file());
        assert!(folder.join(format!("rocm/share/fish/vendor_completions.d/{name}.fish")).is_file());
    }

    const COMPLETE: &str = r#"
        . "rocm/share/bash-completion/completions/$1"
        COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
        $(complete -p "$1" | sed 's/.*-F \([^ ]*\).*/\1/') "$1" "${@: -1}" "${@: -2:1}"
        echo "${COMPREPLY[@]}""#;
    for (typed, offered) in [
        ("wavetap rec", "record\n"),
        ("wavetap doctor --ti", "--timeout\n"),
        ("wavetap rocprofv3-avail list --ag", "--agent\n"),
        ("rocprofv3-avail list --ag", "--agent\n"),
    ] {
        let output =
            succeed(folder.command("bash").args(["-c", COMPLETE, "-"]).args(typed.split(' ')));
        assert_eq!(stdout(&output), offered, "{typed}");
    }
}

#[test]
fn other_peoples_files_are_kept_unless_it_is_forced() {
    let folder = Folder::new();
    fs::create_dir_all(folder.join("rocm/bin")).unwrap();
    fs::write(folder.join("theirs"), "AMD's").unwrap();
    fs::write(folder.join("rocm/bin/rocprofv3"), "AMD's").unwrap();
    symlink("../../theirs", folder.join("rocm/bin/wavetap")).unwrap();

    let refusal = folder.wavetap("install --prefix rocm").output().unwrap();
    assert_eq!(refusal.status.code(), Some(2));
    assert_says(&stderr(&refusal), "\n  bin/wavetap\n  bin/rocprofv3\nNothing was written");
    assert_eq!(readers::listing(&folder.join("rocm")), ["bin"]);

    succeed(&mut folder.wavetap("install --prefix rocm --force"));
    assert_eq!(fs::read_link(folder.join("rocm/bin/rocprofv3")).unwrap(), PathBuf::from("wavetap"));
    assert_eq!(fs::read(folder.join("theirs")).unwrap(), b"AMD's");
    let refusal = folder.wavetap("install --force --prefix theirs").output().unwrap();
    assert_says(&stderr(&refusal), "theirs: bin/wavetap can't be read: Not a directory");
}

#[test]
fn an_earlier_version_is_replaced_and_a_changed_file_is_not() {
    let folder = installed();
    let mut again = folder.command(folder.join("rocm/bin/wavetap"));
    again.args(["install", "--prefix", "rocm"]).env("PATH", folder.join("rocm/bin"));
    let said = stdout(&succeed(&mut again));
    assert!(said.contains("is up to date") && !said.contains("export PATH"), "{said}");

    // An earlier version had another header, and files that this one lacks.
    let path = folder.join("rocm/share/wavetap/installed.json");
    let mut receipt: Value = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
    let (header, old) = ("include/roctracer/roctx.h", "include/rocprofiler-sdk-rocpd/sql.h");
    for name in [header, "dropped", "edited", "../outside"] {
        fs::copy(folder.join("rocm").join(old), folder.join("rocm").join(name)).unwrap();
        receipt[name] = receipt[old].clone();
    }
    fs::write(&path, receipt.to_string()).unwrap();
    fs::write(folder.join("rocm/edited"), "mine").unwrap();
    assert_says(&stdout(&succeed(&mut again)), "Installed 1 ");
    let are_there =
        ["rocm/dropped", "rocm/edited", "outside"].map(|name| folder.join(name).exists());
    assert_eq!(are_there, [false, true, true]);

    fs::write(folder.join("rocm").join(header), "mine").unwrap();
    assert_says(
        &stderr(&again.output().unwrap()),
        "have been changed:\n  include/roctracer/roctx.h\n",
    );
}
