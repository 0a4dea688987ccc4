//! Files that have been through a spreadsheet, or were cut short.

use proptest::prelude::*;
use wavetap_formats::open;
use wavetap_model::{Kinds, Source};

use super::{load_files, save};
use crate::gzip;

const CLEAN: &str = r#""Dispatch_Id","Agent_Id","Kernel_Name","Counter_Name","Counter_Value","Start_Timestamp","End_Timestamp"
1,"Agent 1","größe","X",10.625000,2313675959775,2313675995635
2,"Agent 1","k","X",1616.500000,2313676254915,2313676273355
"#;

fn refusal(bytes: impl AsRef<[u8]>) -> String {
    let folder = tempfile::tempdir().unwrap();
    let error = open(&save(folder.path(), &[("r.csv", bytes)])).err().expect("it opened");
    assert!(error.path.ends_with("r.csv"));
    error.cause.to_string()
}

fn assert_refused(bytes: impl AsRef<[u8]>, start: &str) {
    let cause = refusal(bytes);
    assert!(cause.starts_with(start), "{cause}");
}

#[test]
fn a_spreadsheet_changes_nothing() {
    let semicolons = CLEAN.replace(',', ";").replace('"', "");
    let german = semicolons.replace("10.625000", "10,625").replace("1616.500000", "1.616,5");
    let texts = [
        format!("\u{feff}{CLEAN}"),
        CLEAN.replace('\n', "\r\n"),
        CLEAN.replace('\n', "\r"),
        CLEAN.replace('\n', "\n\n,,,,,,\n"),
        CLEAN.replace('\n', ",,\n"),
        CLEAN.replace(',', "\t"),
        CLEAN.replace(',', ", ").replace('"', ""),
        CLEAN.trim_end().into(),
        CLEAN.replacen("\"X\"", "\" X \"", 1),
        format!("\"Run 5, on Tuesday\",,\n\n{CLEAN}"),
        format!("sep=;\n{semicolons}"),
        semicolons.replace("10.625000", "10.625"),
        german.replace("2313675959775", "2.313.675.959.775"),
        german.replace("2313675959775", "2\u{202f}313\u{202f}675\u{202f}959\u{202f}775,00"),
        CLEAN
            .replace("2313675959775", "\"2,313,675,959,775\"")
            .replace("1616.500000", "\"1,616.5\""),
        CLEAN.replace("2313675959775", "2.313675959775E+12"),
        CLEAN.replace("2313675959775", "\"=\"\"2313675959775\"\"\""),
    ];
    let utf16 = "\u{feff}".encode_utf16().chain(CLEAN.encode_utf16()).flat_map(u16::to_le_bytes);
    let clean = load_files(&[("r.csv", CLEAN)]).events;
    for bytes in texts.map(String::into_bytes).into_iter().chain([utf16.collect()]) {
        let text = String::from_utf8_lossy(&bytes);
        assert_eq!(load_files(&[("r.csv", &bytes)]).events, clean, "{text}");
    }
}

#[test]
fn lost_digits_are_refused() {
    assert_eq!(
        refusal(CLEAN.replace("2313676273355", "2.31368E+12")),
        "line 3: End_Timestamp is \"2.31368E+12\", which has lost digits, as long numbers do in a \
        spreadsheet. Use the file that the profiler wrote"
    );
    assert_refused(
        CLEAN.replace("1616.500000", "1.23457E+11"),
        "line 3: Counter_Value is \"1.23457E+11\", which has lost digits",
    );
    let sixteen_digits = CLEAN.replace(",23136", ",12323136");
    let rounded = sixteen_digits.replace("5,123", "0,123").replace("5\n", "0\n");
    assert_refused(rounded.replace('"', ""), "line 2: every time is rounded to 15 digits");
    // These have not been through Excel, or have not suffered by it.
    for sound in [rounded, sixteen_digits.replace('"', "")] {
        assert_eq!(load_files(&[("r.csv", sound)]).events[0].len(), 2);
    }
}

#[test]
fn what_can_not_be_read_is_named() {
    let doubtful = CLEAN.replace("10.625000", "\"10,625\"").replace("1616.500000", "7");
    assert_refused(doubtful, "line 2: Counter_Value is \"10,625\", which may have thousands or");
    for (from, to, cause) in [
        ("2313676254915", "soon", "line 3: Start_Timestamp is \"soon\", which is not a number"),
        ("2313676254915", "-5", "line 3: Start_Timestamp is \"-5\", which is negative"),
        ("2313676254915", "1.5", "line 3: Start_Timestamp is \"1.5\", which is not a whole"),
        ("2313676254915", "1,5", "line 3: the header has 7 cells, and this row 8"),
        ("Agent 1", "Mars 1", "line 2: Agent_Id is \"Mars 1\", which is no agent"),
        ("End_Timestamp", "Finish", "it has no column End_Timestamp"),
        ("Counter_Name", "What", "it has no column Counter_Name"),
        ("Kernel_Name", "What", "it has no column Kernel_Name"),
        ("End_Timestamp", "Start_Timestamp", "two columns are called Start_Timestamp"),
    ] {
        assert_refused(CLEAN.replace(from, to), cause);
    }
    let latin = Vec::from_iter(CLEAN.chars().map(|letter| letter as u8));
    assert_refused(latin, "line 2: this is not UTF-8");
    assert_refused(CLEAN.to_owned() + &"x".repeat(17 << 20), "line 4: a row can't be longer");
}

#[test]
fn a_file_that_ends_inside_a_row_says_so() {
    let last_row = CLEAN.trim_end().rfind('\n').unwrap() + 1;
    for end in last_row + 1..CLEAN.len() - 1 {
        let cause = refusal(&CLEAN[..end]);
        assert!(cause.starts_with("line 3: ") && cause.contains("cut short"), "{cause}");
    }
    let zipped = gzip(&CLEAN.repeat(2000));
    assert!(refusal(&zipped[..zipped.len() - 20]).contains("cut short"));
}

proptest! {
    #![proptest_config(crate::seeded(300))]

    #[test]
    fn what_opens_despite_damage_can_be_read(
        at in 0..CLEAN.len(),
        length in 0..12usize,
        damage in "[-\",;.\n\r 09eEx'€]{0,6}",
    ) {
        let mut bytes = CLEAN.as_bytes().to_vec();
        bytes.splice(at..CLEAN.len().min(at + length), damage.bytes());
        let folder = tempfile::tempdir().unwrap();
        if let Ok(trace) = open(&save(folder.path(), &[("r.csv", bytes)])) {
            let read = trace.read(Default::default(), Kinds::all(), &mut |_| Ok(()));
            prop_assert!(read.is_ok());
        }
    }
}
