//! AMD's real runtimes and aqlprofile, on the simulated driver, which plants the values.

use std::time::Duration;

use serde_json::{Value, json};
use wavetap_harness::amd::{Sim, Stack};
use wavetap_harness::{corpus, readers};
use wavetap_model::{Instance, Kernel};

use super::{REPORT, rows};
use crate::support::*;

/// Only the newest stack has aqlprofile.
fn program(name: &str) -> std::path::PathBuf {
    Stack::Newest.program(name)
}

/// A machine for each route that has counters.
fn routes() -> [Sim; 2] {
    ["queues", "sdk"].map(|route| Sim::new().route(route))
}

/// What the simulator gives an event of gfx90a, over kernels whose widths add up to `work`.
fn planted(work: u64, event: u64, instance: Instance) -> f64 {
    let [die, engine, index] =
        [instance.xcc, instance.shader_engine, instance.index].map(|at| u64::from(at.unwrap_or(0)));
    (1000 * work * (event + 1) + 500 * die + 100 * engine + index) as f64
}

/// The sum of `SQ_WAVES` over the four shader engines.
fn waves(work: u64) -> f64 {
    (4 * 5000 * work + 600) as f64
}

fn kernels(folder: &Folder) -> Vec<Kernel> {
    let mut kernels = folder.trace().kernels;
    kernels.sort_by_key(|kernel| kernel.dispatch);
    kernels
}

fn names(kernel: &Kernel) -> String {
    Vec::from_iter(kernel.counter_totals().map(|(counter, _)| counter.name.as_str())).join(" ")
}

#[test]
fn values_come_back_for_the_right_dispatch_and_instance() {
    let tour = program("tour");
    for sim in routes() {
        let folder = Folder::new();
        let flags = "--strict --pmc SQ_WAVES SQ_INSTS_VALU GRBM_COUNT TCC_HIT TCC_MISS TCC_REQ TA_TA_BUSY \
                 TCC_HIT[5] GPU_UTIL VALUInsts MeanOccupancyPerCU";
        succeed(sim.apply(&mut folder.record(flags, &tour)));
        let kernels = kernels(&folder);
        assert_eq!(kernels.len(), sim.log().dispatches.len());
        for kernel in &kernels {
            let width = kernel.grid.unwrap()[0];
            let of = |name| {
                kernel.counters.iter().filter(move |value| value.counter.name.as_str() == name)
            };
            for (name, event, instances) in [
                ("SQ_WAVES", 4, 4),
                ("SQ_INSTS_VALU", 26, 4),
                ("GRBM_COUNT", 0, 1),
                ("TCC_HIT", 17, 32),
                ("TCC_MISS", 19, 32),
                ("TCC_REQ", 3, 32),
                ("TA_TA_BUSY", 15, 4 * 9),
                ("TCC_HIT[5]", 17, 1),
            ] {
                assert_eq!(of(name).count(), instances, "{name}");
                of(name).for_each(|own| {
                    assert_eq!(own.value, Some(planted(width, event, own.instance)), "{own:?}")
                });
            }
            assert_eq!(only(of("TCC_HIT[5]")).instance.index, Some(5));
            let sum = |event: u64| (4000 * width * (event + 1) + 600) as f64;
            // The register that accumulates a level counts event 185.
            let derived = [300.0, sum(26) / sum(4), sum(185) / (3000 * width * 32) as f64];
            let found =
                ["GPU_UTIL", "VALUInsts", "MeanOccupancyPerCU"].map(|name| only(of(name)).value);
            assert_eq!(found, derived.map(Some));
        }
    }
}

#[test]
fn each_die_has_its_own_values() {
    let storm = program("storm");
    let (folder, sim) = (Folder::new(), Sim::new().dies(2));
    let flags = "--strict --pmc SQ_WAVES GRBM_COUNT TCC_HIT TA_TA_BUSY";
    succeed(sim.apply(folder.record(flags, storm).arg("1")));
    let values = only(kernels(&folder)).counters;
    for (name, event, on_each_die) in
        [("SQ_WAVES", 4, 2), ("GRBM_COUNT", 0, 1), ("TCC_HIT", 17, 32), ("TA_TA_BUSY", 15, 2 * 9)]
    {
        let own = Vec::from_iter(values.iter().filter(|own| own.counter.name.as_str() == name));
        let on = |die| own.iter().filter(|own| own.instance.xcc == Some(die)).count();
        assert_eq!([on(0), on(1)], [on_each_die; 2], "{name}");
        own.iter().for_each(|own| assert_eq!(own.value, Some(planted(1, event, own.instance))));
    }
}

#[test]
fn collectives_are_counted_only_when_asked_for() {
    let program = program("collective");
    let counted = |folder: &Folder| {
        Vec::from_iter(kernels(folder).iter().map(|kernel| !kernel.counters.is_empty()))
    };
    for (flags, is_counted) in
        [("--kernel-include-regex .*", false), ("--include-collectives", true)]
    {
        for sim in routes() {
            let folder = Folder::new();
            succeed(
                sim.apply(&mut folder.record(&format!("--strict --pmc CU_NUM {flags}"), &program)),
            );
            assert_eq!(counted(&folder), [true, is_counted, true], "{flags}");
        }
    }
}

#[test]
fn constants_alone_need_no_hardware() {
    let storm = program("storm");
    for sim in routes() {
        let folder = Folder::new();
        succeed(sim.apply(folder.record("--strict --pmc CU_NUM", &storm).arg("1")));
        assert_eq!(only(only(kernels(&folder)).counter_totals()).1, Some(32.0));
    }
}

#[test]
fn rocprofv3_writes_uncounted_kernels_only_if_they_are_traced() {
    let storm = program("storm");
    for (flag, launches) in [("", 2), ("--kernel-trace", 5)] {
        let (folder, sim) = (Folder::new(), Sim::new());
        let line = format!(
            "rocprofv3 --pmc SQ_WAVES --kernel-iteration-range 2-3 {flag} -o a -f rocpd json --"
        );
        succeed(sim.apply(folder.wavetap(&line).arg(&storm).arg("5")));
        for file in ["a_results.db", "a_results.json"] {
            let summary = folder.json(&format!("summary {file}"));
            assert_eq!(only(rows(&summary, "kernels"))["count"], launches, "{file}");
            assert_eq!(rows(&folder.json(&format!("counters {file}")), "dispatches").len(), 2);
        }
    }
}

#[test]
fn a_counted_kernel_runs_alone_and_others_need_not() {
    let streams = program("streams");
    let (folder, sim) = (Folder::new(), Sim::new().kernel_duration(Duration::from_micros(300)));
    let flags = "--strict --pmc SQ_WAVES --kernel-iteration-range 1-30,300-9999999999999";
    succeed(sim.apply(folder.record(flags, streams).arg("300")));
    let (kernels, log) = (kernels(&folder), sim.log().dispatches);
    let overlaps = |width: u64| {
        let own = log.iter().find(|own| u64::from(own.grid[0]) == width).unwrap();
        log.iter().any(|other| other != own && other.start < own.end && own.start < other.end)
    };
    let (uncounted, counted): (Vec<_>, Vec<_>) =
        kernels.iter().partition(|k| k.counters.is_empty());
    // The last is launched by a handler that runs after wavetap's own, as the process exits.
    assert_eq!((counted.len(), kernels.last().unwrap().grid.unwrap()[0]), (40, 7));
    for kernel in counted {
        let width = kernel.grid.unwrap()[0];
        assert_eq!((only(kernel.counter_totals()).1, overlaps(width)), (Some(waves(width)), false));
    }
    assert!(uncounted.iter().any(|kernel| overlaps(kernel.grid.unwrap()[0])));
}

#[test]
fn more_dispatches_than_a_queue_holds_are_all_counted() {
    let storm = program("storm");
    let (folder, sim) = (Folder::new(), Sim::new().kernel_duration(Duration::ZERO));
    succeed(sim.apply(folder.record("--strict --pmc SQ_WAVES", storm).args(["5000", "2"])));
    let totals =
        Vec::from_iter(kernels(&folder).iter().map(|kernel| only(kernel.counter_totals()).1));
    assert_eq!(totals, [Some(waves(1)); 5000]);
}

#[test]
fn names_and_devices_choose_what_is_counted() {
    let tour = program("tour");
    for sim in routes() {
        let folder = Folder::new();
        let flags = "--pmc SQ_WAVES GRBM_COUNT:device=1 --kernel-include-regex \\(float --kernel-exclude-regex scale<|^with_";
        succeed(sim.apply(&mut folder.record(flags, &tour)));
        let mut seen = std::collections::BTreeSet::new();
        for kernel in kernels(&folder) {
            let expected = match (kernel.symbol.demangled.starts_with("plain("), kernel.device.0) {
                (false, _) => "",
                (true, 1) => "SQ_WAVES",
                (true, _) => "SQ_WAVES GRBM_COUNT",
            };
            assert_eq!(names(&kernel), expected, "{}", kernel.symbol.demangled);
            seen.insert(expected);
        }
        assert_eq!(seen.len(), 3);
    }
}

#[test]
fn the_preset_takes_two_passes_that_are_joined() {
    let streams = program("streams");
    let (folder, sim) = (Folder::new(), Sim::new());
    let output = succeed(sim.apply(folder.record("--strict --pmc overview", streams).arg("4")));
    assert_says(&stderr(&output), "Pass 2 of 2");
    let later = ["summary run.wavetap", "analyze run.wavetap --json"];
    for output in later.map(|line| succeed(&mut folder.wavetap(line))).iter().chain([&output]) {
        assert_says(&stderr(output), "run 2 times for its counters");
    }
    let report = folder.json(REPORT);
    assert_eq!(2 * rows(&report, "dispatches").len(), sim.log().dispatches.len());
    assert_eq!(report["disagreements"], json!([]));
    for row in rows(&report, "dispatches") {
        assert!(
            row.as_object().unwrap().iter().all(|(key, cell)| key == "rank" || !cell.is_null()),
            "{row}"
        );
    }
    let row = &report["dispatches"][0];
    let l2 = |event: u64| (32_000 * row["grid"].as_u64().unwrap() * (event + 1) + 31 * 16) as f64;
    assert_eq!(row["memory_read_bytes"], 64.0 * l2(38) - 32.0 * l2(39));
    assert_eq!(row["cache_hit_percent"], 100.0 * l2(17) / (l2(17) + l2(19)));
    assert!(rows(&report, "kernels").iter().all(|kernel| kernel["bound"].is_string()));
}

#[test]
fn groups_take_turns_in_one_run() {
    let storm = program("storm");
    let (folder, sim) = (Folder::new(), Sim::new());
    let flags = "--pmc FETCH_SIZE WRITE_SIZE L2CacheHit --pmc-rotate 2";
    succeed(sim.apply(folder.record(flags, storm).arg("5")));
    let [first, second] = ["FETCH_SIZE WRITE_SIZE", "L2CacheHit"];
    assert_eq!(
        Vec::from_iter(kernels(&folder).iter().map(names)),
        [first, first, second, second, first]
    );
}

#[test]
fn a_whole_gpu_is_counted_in_intervals_and_lacking_permission_has_a_remedy() {
    let storm = program("storm");
    let slow = || Sim::new().kernel_duration(Duration::from_millis(2));
    let on = |route| [(slow().route(route), true), (slow().route(route).without_perfmon(), false)];
    for (sim, is_allowed) in ["queues", "sdk"].into_iter().flat_map(on) {
        let folder = Folder::new();
        let output = succeed(
            sim.apply(folder.record("--pmc GRBM_COUNT --pmc-period 10ms", &storm).arg("40")),
        );
        assert_eq!(stderr(&output).contains("warning"), !is_allowed, "{}", stderr(&output));
        assert_eq!(stderr(&output).contains("needs the capability CAP_PERFMON"), !is_allowed);
        let row = only(rows(&folder.json(REPORT), "devices").to_vec());
        assert_eq!(row["sum"], planted(40, 0, Instance::default()));
        assert!(row["readings"].as_u64() > Some(1), "{row}");
        assert!(kernels(&folder).iter().all(|kernel| kernel.counters.is_empty()));
    }
}

#[test]
fn rocprofv3_runs_upstreams_input_files() {
    let Some(corpus) = corpus() else { return };
    let tour = program("tour");
    let (folder, sim, inputs) =
        (Folder::new(), Sim::new(), corpus.join("input-files/upstream-tests"));
    let run =
        |flags: &str, table: &str| {
            let flags = flags.replace('@', inputs.to_str().unwrap());
            succeed(sim.apply(
                folder.wavetap(&format!("rocprofv3 {flags} -o a -d out -f csv --")).arg(&tour),
            ));
            let rows = readers::csv(&folder.join(format!("out/{table}a_counter_collection.csv")));
            Vec::from_iter(rows.iter().map(|row| json!(row)))
        };
    let number = |cell: &Value| cell.as_str().unwrap().parse::<f64>().unwrap();

    let own =
        run("-E @/extra_counters/extra_counters.yaml -i @/extra_counters/input.txt", "pmc_1/");
    assert_eq!(own[0]["Counter_Name"], "TEST_YAML_LOAD");
    assert_eq!(number(&own[0]["Counter_Value"]), number(&own[0]["Grid_Size"]) * 3000.0 * 32.0);
    assert!(!folder.join("out/pmc_1/a_kernel_trace.csv").exists());

    let turns = run("-i @/multiplex/input.json", "");
    let turns = turns[..3]
        .iter()
        .map(|row| format!("{} {}", number(&row["Dispatch_Id"]), row["Counter_Name"]));
    assert_eq!(
        Vec::from_iter(turns),
        ["1 \"SQ_WAVES\"", "1 \"GRBM_COUNT\"", "2 \"GRBM_GUI_ACTIVE\""]
    );

    let bare = run(
        "--pmc SQ_WAVES:device=0 --pmc GRBM_COUNT:device=0 -T --kernel-include-regex ^with_lds$ \
         --kernel-iteration-range 1",
        "pass_2/",
    );
    assert_eq!(only(bare)["Kernel_Name"], "with_lds");
    let joined = succeed(&mut folder.wavetap("counters out/pass_1 out/pass_2"));
    assert_says(&stdout(&joined), "Dispatches: 1, joined from 2 passes");
}
