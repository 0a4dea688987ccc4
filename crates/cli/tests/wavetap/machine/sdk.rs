//! What `wavetap install` lays out for tools that drive rocprofiler-sdk, as rocprofiler-compute does.

use std::{env, fs};

use serde_json::{Value, json};
use wavetap_harness::amd::{Sim, Stack};
use wavetap_harness::readers;

use crate::support::*;

const DEFINITIONS: &str = "share/rocprofiler-sdk/counter_defs.yaml";

fn installed() -> Folder {
    let folder = Folder::new();
    succeed(folder.wavetap("install --prefix rocm").env("ROCM_PATH", folder.path()));
    folder
}

#[test]
fn python_runs_the_commands_as_if_they_were_scripts() {
    let folder = installed();
    let script = "grep SigIgn /proc/$$/status; exit 3";
    let run = |first: &str, rest: &[&str]| {
        let mut command = folder.command(first);
        command.args(rest).args(["--marker-trace", "--", "sh", "-c", script]).output().unwrap()
    };
    let plain = run(folder.join("rocm/bin/rocprofv3").to_str().unwrap(), &[]);
    let by_python = run("python3", &["rocm/bin/rocprofv3"]);
    assert_eq!((by_python.status.code(), &by_python.stdout), (Some(3), &plain.stdout));

    let again = succeed(
        folder.command(folder.join("rocm/bin/wavetap")).args(["install", "--prefix", "rocm"]),
    );
    assert_says(&stdout(&again), "is up to date");
}

#[test]
fn the_file_of_counters_is_rocm_s_or_else_has_all_that_is_built_in() {
    let (folder, sim) = (installed(), Sim::new());
    let listed = |rocm: &str| {
        let mut command = folder.wavetap("avail --counters --json");
        let text = stdout(&succeed(sim.apply(&mut command).env("ROCM_PATH", folder.join(rocm))));
        serde_json::from_str::<Value>(&text).unwrap()
    };
    assert_eq!(listed("rocm"), listed("none"));
    let file = fs::read_to_string(folder.join("rocm").join(DEFINITIONS)).unwrap();
    let file: Value = serde_json::from_str(file.split_once('\n').unwrap().1).unwrap();
    let all = file["rocprofiler-sdk"]["counters"].as_array().unwrap();
    for counter in listed("none")["gpus"][0]["counters"].as_array().unwrap() {
        assert!(all.iter().any(|it| it["name"] == counter["name"]), "{counter}");
    }

    let theirs = folder.join("amd").join(DEFINITIONS);
    fs::create_dir_all(theirs.parent().unwrap()).unwrap();
    fs::write(theirs, "# AMD's\n").unwrap();
    succeed(folder.wavetap("install --prefix rocm").env("ROCM_PATH", folder.join("amd")));
    assert_eq!(fs::read(folder.join("rocm").join(DEFINITIONS)).unwrap(), b"# AMD's\n");
}

#[test]
fn the_python_module_lists_and_checks_counters_under_both_its_names() {
    let (folder, sim) = (installed(), Sim::new());
    for (path, package) in
        [("rocm/bin", "rocprofv3_avail_module"), ("rocm/lib/python3/site-packages", "rocprofv3")]
    {
        let script = format!(
            "import json; from {package} import avail\n\
             gpus = avail.get_counters(); gpu = min(gpus); all = {{it.name: it for it in gpus[gpu]}}\n\
             found = [all['SQ_WAVES'].block, all['Wavefronts'].expression, avail.check_pmc({{gpu: ['SQ_WAVES']}})]\n\
             print(json.dumps([len(gpus), avail.get_agent_info_map()[gpu]['name'], *found]))\n\
             avail.check_pmc({{gpu: list(all)}})"
        );
        let mut python = folder.command("python3");
        let output =
            sim.apply(&mut python).env("PYTHONPATH", path).args(["-Bc", &script]).output().unwrap();
        let found: Value = serde_json::from_slice(&output.stdout).unwrap();
        assert_eq!(found, json!([2, "gfx90a", "SQ", "SQ_WAVES_sum", true]));
        assert_eq!(output.status.code(), Some(1));
    }
}

#[test]
fn the_tool_library_counts_without_a_launcher() {
    let (folder, sim) = (installed(), Sim::new());
    let tool = folder.join("rocm/lib/rocprofiler-sdk/librocprofiler-sdk-tool.so");
    let link = folder.join("rocm/lib/librocprofiler-sdk-tool.so");
    // These fill the SQ block, if a level and its sum share a register.
    let counters = "SQ_LEVEL_WAVES SQ_LEVEL_WAVES_ACCUM SQ_CYCLES SQ_WAVES SQ_INSTS SQ_INSTS_BRANCH \
        SQ_INSTS_VALU SQ_INSTS_SALU TD_TD_BUSY_sum SPI_CSN_WAVE CPC_CPC_STAT_BUSY";
    let mut program = sim.command(Stack::Newest.program("storm"));
    program.arg("3").current_dir(folder.path());
    program.env("LD_PRELOAD", env::join_paths([Sim::library(), &tool, &link]).unwrap());
    program.env("ROCP_TOOL_LIBRARIES", &tool).env("ROCPROF_COUNTERS", format!("pmc: {counters}"));
    let output = succeed(program.envs([
        ("ROCPROF_COUNTER_COLLECTION", "1"),
        ("ROCPROF_OUTPUT_FORMAT", "csv"),
        ("ROCPROF_OUTPUT_FILE_NAME", "run"),
    ]));
    assert!(!stderr(&output).contains("[rocprofv3] Warning"), "{}", stderr(&output));
    let rows = readers::csv(&folder.join("run_counter_collection.csv"));
    assert_eq!(rows.len(), 3 * counters.split_whitespace().count());
}

#[test]
fn a_pass_may_have_a_counter_for_each_channel_of_each_die() {
    let (folder, sim) = (Folder::new(), Sim::new().dies(4));
    let channels = (0..4).flat_map(|die| (0..32).map(move |channel| (die, channel)));
    let events =
        ["TCC_EA_RDREQ_LEVEL", "TCC_EA_WRREQ_LEVEL", "TCC_EA_ATOMIC_LEVEL", "TCC_EA_RDREQ"];
    let counters = Value::from_iter(channels.flat_map(|(die, channel)| {
        events.map(|event| {
            let place = format!("DIMENSION_XCC=[{die}], DIMENSION_INSTANCE=[{channel}]");
            let expression = format!("select({event},[{place}])");
            json!({
                "name": format!("{event}[{}]", die * 32 + channel),
                "description": format!("{event} in channel {channel} of the die with the number {die}"),
                "definitions": [{ "architectures": ["gfx90a"], "expression": expression }],
            })
        })
    }));
    let names =
        Vec::from_iter(counters.as_array().unwrap().iter().filter_map(|it| it["name"].as_str()));
    let file = json!({ "rocprofiler-sdk": { "counters": counters } });
    fs::write(folder.join("counter_defs.yaml"), file.to_string()).unwrap();
    let mut command = folder.wavetap("rocprofv3 -f csv -o run --pmc");
    command.args(&names).arg("--").arg(Stack::Newest.program("storm")).arg("2");
    succeed(sim.apply(&mut command).env("ROCPROFILER_METRICS_PATH", folder.path()));
    let rows = readers::csv(&folder.join("run_counter_collection.csv"));
    assert_eq!(rows.len(), 2 * 512);
    assert!(rows.iter().all(|row| row["Counter_Value"] != ""));
}
