//! `wavetap query` and `rocpd query`.

use std::fs;

use serde_json::{Value, json};
use wavetap_harness::readers::{self, listing};

use super::*;

const TOTALS: &str = "SELECT count(*), sum(duration) FROM kernels";

#[test]
fn more_databases_than_sqlite_can_attach_are_read_with_no_copy() {
    let job = Job { ranks: 256, steps: 1 };
    let folder = folder_of(&job);
    let (before, temporary) = (listing(folder.path()), Folder::new());
    let mut command = folder.command("sh");
    // Too few descriptors to hold them all open, and no room for a file the size of two.
    command.args(["-c", r#"ulimit -n 64; ulimit -f 1000; exec "$@""#, "sh", WAVETAP]);
    command.args(["rocpd", "query", "-i", "db", "--query", TOTALS]).env("TMPDIR", temporary.path());
    let words: Vec<_> = stdout(&succeed(&mut command))
        .lines()
        .nth(1)
        .unwrap()
        .split_whitespace()
        .map(|n| n.parse::<u64>().unwrap())
        .collect();
    assert_eq!(json!(words), kernel_totals(&job));
    let join = "SELECT count(*), sum(kernels.duration) FROM kernels JOIN regions \
        USING (stack_id, guid) WHERE regions.name = 'hipLaunchKernel'";
    assert_eq!(query(&folder, "db", join)[0], kernel_totals(&job));
    assert_eq!(totals(&folder, "db/*.db", "kernels"), kernel_totals(&job));
    assert_eq!((listing(folder.path()), listing(temporary.path())), (before, vec![]));
}

#[test]
fn every_view_of_several_inputs_has_the_rows_of_each() {
    let folder = folder_of(&Job { ranks: 2, steps: 2 });
    let first = folder.join("db/rank0_results.db");
    let views = readers::texts(&first, "SELECT name FROM sqlite_schema WHERE type = 'view'");
    let own: Vec<_> = views.iter().filter(|view| !view.starts_with("top")).collect();
    let counts =
        own.iter().map(|view| format!("(SELECT count(*) FROM {view})")).collect::<Vec<_>>();
    let sql = format!("SELECT {}", counts.join(", "));
    let alone = readers::rows(&first, &sql);
    assert_eq!(query(&folder, "db/rank0_results.db", &sql), alone);
    let twice: Value =
        alone[0].as_array().unwrap().iter().map(|n| 2 * n.as_u64().unwrap()).collect();
    assert_eq!(query(&folder, "db", &sql)[0], twice);
    assert_eq!(
        query(&folder, "db", "SELECT count(*), max(total_calls) FROM top_kernels"),
        json!([[100, 4]])
    );
}

#[test]
fn a_window_keeps_the_same_rows_in_sql_as_in_a_summary() {
    let folder = folder_of(&Job { ranks: 2, steps: 4 });
    for window in ["--start 10.025% --end 60.04%", "--start 10.025% --end 60.04% --inclusive no"] {
        for input in ["db/rank1_results.db", "db", CAPTURE] {
            let arguments = format!("{window} {input}");
            assert_eq!(
                query(&folder, &arguments, TOTALS)[0],
                totals(&folder, &arguments, "kernels")
            );
        }
    }
}

#[test]
fn text_stays_text_in_every_format() {
    let folder = folder_of(&Job { ranks: 1, steps: 1 });
    let text = "=1+1,\"<b>|\n\u{1b}";
    let export = |format: &str, extension: &str| {
        let sql = format!("SELECT '{text}' AS std_dev, NULL AS n, sqrt(6.25) AS n");
        succeed(folder.wavetap(&format!("rocpd query -i db --format {format} --query")).arg(sql));
        folder.join(format!("rocpd-output-data/out.{extension}"))
    };
    let read = |format, extension| fs::read_to_string(export(format, extension)).unwrap();
    let row = only(readers::csv(&export("csv", "csv")));
    assert_eq!(row["Std_Dev"], "'=1+1,\"<b>|\n\\u{1b}");
    let rows: Value = serde_json::from_str(&read("json", "json")).unwrap();
    assert_eq!(rows, json!([{ "std_dev": text, "n": null, "n:1": 2.5 }]));
    assert_says(&read("html", "html"), "<td>=1+1,\"&lt;b&gt;|");
    assert_says(&read("md", "md"), r#"| =1+1,"\<b\>\|\\n\\u{1b} |  | 2.5 |"#);
    assert_says(&read("dashboard", "html"), "</p>\n<table");
}

#[test]
fn a_script_and_a_template_are_used() {
    let folder = folder_of(&Job { ranks: 2, steps: 1 });
    let script = "\u{feff}-- Mind the semicolons;\r\nCREATE TEMP VIEW mine AS SELECT 'a;b' || count(*) AS c FROM kernels;\r\n";
    fs::write(folder.join("views.sql"), script).unwrap();
    fs::write(folder.join("page.j2"), "{% if title %}[{{ table_html | safe }}]{% endif %}")
        .unwrap();
    let flags = "-i db --script views.sql --format dashboard --template-path page.j2 -d . -o page";
    succeed(folder.wavetap(&format!("rocpd query {flags} --query")).arg("SELECT * FROM mine;"));
    let page = fs::read_to_string(folder.join("page.html")).unwrap();
    assert!(page.starts_with("[<table") && page.contains("<td>a;b200</td>"), "{page}");
}

#[test]
fn flags_may_stand_between_the_traces_and_the_query() {
    let folder = folder_of(&Job { ranks: 2, steps: 1 });
    let with_script = |script: &str| {
        fs::write(folder.join("views.sql"), script).unwrap();
        let mut command = folder.wavetap("query db/ -f csv --script views.sql");
        command.arg("SELECT * FROM mine");
        command
    };
    let view = "VIEW mine AS SELECT count(*) AS n FROM kernels;\n";
    assert_eq!(stdout(&succeed(&mut with_script(&format!("CREATE TEMP {view}")))), "\"n\"\n200\n");
    assert_fails(&mut with_script(&format!("CREATE {view}")), 2, "write CREATE TEMP VIEW");
    let typo = format!("CREATE TEMP {view}\nSELECT 1\nFORM x y;");
    assert_fails(&mut with_script(&typo), 2, "views.sql: line 4: ");
    assert_fails(&mut folder.wavetap("query db"), 2, "give a trace and then a query");
}

#[test]
fn files_are_written_though_nobody_reads_the_messages() {
    let folder = folder_of(&Job { ranks: 1, steps: 1 });
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    succeed(folder.wavetap("rocpd summary -i db -f csv -d . --start 0%").stdout(writer));
    assert!(folder.join("out_kernels_summary.csv").exists());
}

#[test]
fn mistakes_fail_with_their_cause_and_change_nothing() {
    let folder = folder_of(&Job { ranks: 1, steps: 1 });
    let database = || fs::read(folder.join("db/rank0_results.db")).unwrap();
    let (before, table) = (
        database(),
        query(&folder, "db", "SELECT name FROM db0.sqlite_schema WHERE name LIKE 'rocpd_region_%'"),
    );
    let delete = format!("DELETE FROM db0.{}", table[0][0].as_str().unwrap());
    for (flags, sql, cause) in [
        ("", "SELECT * FROM kernel", "no such table: kernel. To list the views"),
        ("", "SELEKT 1", "syntax error"),
        ("", "SELECT 1; SELECT 2", "several statements"),
        ("", " ", "the query is empty"),
        ("", &delete, "readonly"),
        (
            "--format csv",
            "SELECT json(iif(id > 50, 'x', 1)) FROM kernels",
            "out.csv was not written",
        ),
        ("--script absent.sql", "SELECT 1", "absent.sql: No such file"),
        ("--format pdf", "SELECT 1", "pdf format is not offered"),
        ("--format clipboard", "SELECT 1", "clipboard format is not offered"),
        ("--email-to a@b --email-from c@d --zip-attachments", "SELECT 1", "e-mail"),
    ] {
        assert_fails(
            folder.wavetap(&format!("rocpd query -i db -d . {flags} --query")).arg(sql),
            1,
            cause,
        );
    }
    let output = succeed(
        folder.wavetap("rocpd query -i db -d . --format csv --query").arg("SELECT 1 WHERE 0"),
    );
    assert_says(&stderr(&output), "no rows");
    assert_eq!(listing(folder.path()), ["db", CAPTURE]);
    assert!(database() == before);
}
