//! What must not get out of a trace.

use std::fs;
use std::os::unix::fs::MetadataExt;

use serde_json::Value;

use super::shell;
use crate::support::*;

#[test]
fn secrets_reach_no_output() {
    let folder = Folder::new();
    let script = r#"GPU_QUEUE=amqp://me:hunter2@host "$0" record -qt markers -f rocpd,json -o run.wavetap \
            "$flood" 1 'https://host/x?sig=hunter2' hf_hunter2AbCdEfGhIjKlMnOpQr --user me:hunter2 \
            --api-keys hunter2 --secrets hunter2 --pass hunter2 --jwt hunter2 '--password=a hunter2'
        wavetap report run.wavetap; wavetap info --json run.wavetap > info.json"#;
    succeed(&mut shell(&folder, script));
    assert_eq!(folder.trace().processes[0].command[2..4], ["https://host/x?***", "***"]);
    for name in ["run_results.db", "run_results.json", "report.html", "info.json"] {
        let bytes = fs::read(folder.join(name)).unwrap();
        assert!(!String::from_utf8_lossy(&bytes).contains("hunter2"), "{name}");
    }
}

#[test]
fn copies_of_a_database_are_as_private_as_it_is() {
    for (change, mode) in [
        ("true", 0o644),
        ("chmod 600 in/a_results.db", 0o600),
        ("chmod 640 in/a_results.db", 0o640),
        ("chmod 700 in", 0o600),
        ("chmod 700 .", 0o644),
    ] {
        let folder = Folder::new();
        let script = format!(
            r#"for name in a b; do wavetap rocprofv3 --marker-trace -d in -o $name -- "$flood" 1; done
            {change}
            wavetap rocpd merge -i in -d .
            wavetap rocpd package -i in -c -d all
            wavetap rocpd query -i in -d . --format csv --query 'SELECT * FROM processes'"#
        );
        succeed(&mut shell(&folder, &script));
        for name in ["merged.db", "all.rpdb/a_results.db", "out.csv"] {
            let found = fs::metadata(folder.join(name)).unwrap().mode() & 0o777;
            assert_eq!(found, mode, "{name} after {change}");
        }
    }
}

#[test]
fn a_name_steers_no_terminal_in_any_format() {
    let (folder, name) = (Folder::new(), "a\x1b]0;b\x07\u{9b}2J\x7f\rc");
    fs::write(folder.join("names"), format!("{name}\0")).unwrap();
    let names = fs::File::open(folder.join("names")).unwrap();
    succeed(folder.record("-t markers", life_program("names")).stdin(names));
    let sql = r#""SELECT extdata ->> 'message' AS name FROM regions""#;
    let queries = ["text", "csv", "json", "html", "md"].map(|it| format!("query -f {it} . {sql}"));
    let others = ["summary .", "analyze ."];
    let others = others.into_iter().flat_map(|line| [line.into(), format!("{line} --json")]);
    for line in queries.into_iter().chain(others) {
        let said = stdout(&succeed(&mut shell(&folder, &format!("wavetap {line}"))));
        assert!(!said.contains(|c: char| c.is_control() && c != '\n'), "{line}: {said:?}");
    }
    let rows = succeed(&mut shell(&folder, &format!("wavetap query --json . {sql}"))).stdout;
    assert_eq!(serde_json::from_slice::<Value>(&rows).unwrap()[0]["name"], name);
}
