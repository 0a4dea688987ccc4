//! Other tools' files, held to what Python's reader of CSV finds in them.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use serde_json::{Value, json};
use wavetap_harness::{corpus, readers};

use super::rows;
use crate::support::*;

fn report(trace: &Path) -> Value {
    serde_json::from_slice(&succeed(Folder::new().wavetap("counters --json").arg(trace)).stdout)
        .unwrap()
}

fn text(cell: &Value) -> &str {
    cell.as_str().unwrap()
}

#[test]
fn every_value_of_every_pass_is_in_its_dispatchs_row() {
    let Some(corpus) = corpus() else { return };
    for (set, dispatches) in [
        ("matmul-counters-12-passes", 1),
        ("gfx1201-counters/gl2c_724_profstd", 2),
        ("gfx1151-llama-trimmed", 34),
    ] {
        let folder = corpus.join("rocprofv3-csv").join(set);
        let (report, mut wanted) = (report(&folder), BTreeMap::<_, Vec<f64>>::new());
        let files =
            glob::glob(folder.join("**/*counter_collection.csv").to_str().unwrap()).unwrap();
        for row in files.flatten().flat_map(|file| readers::csv(&file)) {
            let key = ["Dispatch_Id", "Counter_Name"].map(|column| text(&row[column]).to_owned());
            wanted.entry(key).or_default().push(text(&row["Counter_Value"]).parse().unwrap());
        }
        let found = rows(&report, "dispatches");
        assert_eq!((found.len(), &report["disagreements"]), (dispatches, &json!([])), "{set}");
        assert!(wanted.len() > 10);
        for ([dispatch, counter], values) in wanted {
            let row = found.iter().find(|row| row["dispatch"] == dispatch.parse::<u64>().unwrap());
            assert!(values.contains(&row.unwrap()[&counter].as_f64().unwrap()), "{set}: {counter}");
        }
    }
}

#[test]
fn amds_own_counters_give_a_verdict() {
    let Some(corpus) = corpus() else { return };
    let passes = corpus.join("rocprofv3-csv/matmul-counters-12-passes");
    let kernel = only(rows(&report(&passes), "kernels").to_vec());
    // FETCH_SIZE, in KiB, over the time of its own pass. WRITE_SIZE adds a sixth of that.
    let reading = 1552.5625 * 1024.0 / 361_761e-9;
    let rate = kernel["bandwidth_bytes_per_second"].as_f64().unwrap();
    assert!((reading..1.2 * reading).contains(&rate), "{rate}");
    assert_eq!(kernel["memory_percent"], 100.0 * rate / 1638.4e9);
    assert_eq!([&kernel["bound"], &kernel["occupancy_percent"]], [&json!("latency"), &Value::Null]);

    let on_a_slow_gpu = succeed(Folder::new().wavetap("counters --peak-bandwidth 6").arg(passes));
    assert!(stdout(&on_a_slow_gpu).lines().nth(2).unwrap().trim().starts_with("memory "));
}

#[test]
fn the_three_formats_of_one_run_agree() {
    let Some(corpus) = corpus() else { return };
    let [csv, json, rocpd] = ["counter_collection.csv", "results.json", "results.db"]
        .map(|file| report(&corpus.join(format!("rocprofv3-reference/counters/tour_{file}"))));
    assert_eq!(rows(&csv, "dispatches").len(), 18);
    assert_eq!([&json["dispatches"], &rocpd["dispatches"]], [&csv["dispatches"]; 2]);
}

#[test]
fn passes_that_disagree_are_named_and_not_mixed() {
    let folder = Folder::new();
    let write = |pass: u32, counter: &str, launches: &[(&str, u32)]| {
        let header = "Dispatch_Id,Agent_Id,Queue_Id,Process_Id,Thread_Id,Grid_Size,Kernel_Name,\
                      Workgroup_Size,Counter_Name,Counter_Value\n";
        let row = |((name, grid), id): (&(&str, u32), u32)| {
            format!("{id},1,1,{pass},{pass},{grid},{name},64,{counter},{pass}{id}\n")
        };
        let text: String = launches.iter().zip(1..).map(row).collect();
        fs::create_dir(folder.join(format!("pmc_{pass}"))).unwrap();
        fs::write(
            folder.join(format!("pmc_{pass}/a_counter_collection.csv")),
            header.to_owned() + &text,
        )
        .unwrap();
    };
    write(1, "A", &[("f", 64), ("g", 64), ("f", 128), ("h", 64)]);
    write(2, "B", &[("g", 64), ("f", 64), ("f", 256)]);
    let output = succeed(&mut folder.wavetap("counters . -f csv"));
    fs::write(folder.join("table.txt"), &output.stdout).unwrap();
    let table = readers::csv(&folder.join("table.txt"));
    let table =
        table.iter().map(|row| ["kernel", "grid", "A", "B"].map(|key| text(&row[key])).join(" "));
    let expected = ["f 64 11.0 22.0", "g 64 12.0 21.0", "f 128 13.0 ", "f 256  23.0", "h 64 14.0 "];
    assert_eq!(Vec::from_iter(table), expected);
    for fault in ["absent from some passes", "differ in size", "order (2 in all, such as one of f)"]
    {
        assert_says(&stderr(&output), fault);
    }
}

#[test]
fn hot_spots_have_the_samples_that_the_files_have() {
    let Some(corpus) = corpus() else { return };
    for file in [
        "gfx1201-pc-sampling/pcs_100000/r_pc_sampling_host_trap.csv",
        "upstream-doc-samples-2025/pc_sampling_host_trap_debug.csv",
        "upstream-doc-samples-2025/pc_sampling_stochastic_debug.csv",
    ] {
        let file = corpus.join("rocprofv3-csv").join(file);
        let (report, samples) = (report(&file), readers::csv(&file));
        let count =
            |test: &dyn Fn(&Value) -> bool| samples.iter().filter(|&row| test(&json!(row))).count();
        assert_eq!(only(rows(&report, "sampled_kernels"))["samples"], samples.len());
        let hottest = &rows(&report, "instructions")[0];
        let source = json!(hottest["source"].as_str().unwrap_or_default());
        let is_hottest = |row: &Value| {
            row["Instruction"] == hottest["instruction"] && row["Instruction_Comment"] == source
        };
        assert_eq!(hottest["samples"], count(&is_hottest));
        for line in rows(&report, "lines") {
            let is_here = |row: &Value| row["Instruction_Comment"] == line["source"];
            let waits = count(&|row| {
                let reason = row["Stall_Reason"].as_str().unwrap_or_default();
                is_here(row)
                    && row["Wave_Issued_Instruction"] == "0"
                    && reason.ends_with("_WAITCNT")
            });
            assert_eq!(line["samples"], count(&is_here));
            assert_eq!(line["stall_reasons"]["WAITCNT"].as_u64().unwrap_or(0), waits as u64);
        }
    }
}
