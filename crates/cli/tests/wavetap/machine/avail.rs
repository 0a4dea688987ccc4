use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};
use wavetap_harness::amd::{Sim, Stack};
use wavetap_harness::nvidia::cupti_standin;
use wavetap_harness::{Build, corpus, readers};
use wavetap_model::Device;

use super::with_cuda;
use crate::support::*;

fn devices(command: &mut Command) -> Vec<Value> {
    let listing: Value = serde_json::from_slice(&succeed(command.arg("--json")).stdout).unwrap();
    listing["devices"].as_array().unwrap().clone()
}

fn gpus(command: &mut Command) -> Vec<Value> {
    devices(command).into_iter().filter(|device| device["kind"] == "GPU").collect()
}

fn mi308(folder: &Folder) -> Option<PathBuf> {
    let archive = corpus()?.join("kfd-topology/mi308/topology.tar.xz");
    succeed(
        folder
            .command("tar")
            .arg("xf")
            .arg(archive)
            .args(["--exclude=caches", "--exclude=*_links"]),
    );
    Some(folder.join("topology"))
}

fn write_node(folder: &Path, properties: &str) {
    fs::create_dir_all(folder).unwrap();
    for (file, text) in [("properties", properties), ("gpu_id", "7\n"), ("name", "vega\n")] {
        fs::write(folder.join(file), text).unwrap();
    }
}

/// Each node's properties, as Python reads them.
fn read_by_python(topology: &Path) -> Vec<Value> {
    const SCRIPT: &str = "
import json, pathlib, sys
def read(node):
    words = (node / 'properties').read_text().split() + ['gpu_id', (node / 'gpu_id').read_text()]
    return dict(zip(words[::2], map(int, words[1::2])))
json.dump([read(n) for n in sorted(pathlib.Path(sys.argv[1]).glob('nodes/*'), key=lambda n: int(n.name))], sys.stdout)
";
    serde_json::from_slice(
        &succeed(Command::new("python3").args(["-c", SCRIPT]).arg(topology)).stdout,
    )
    .unwrap()
}

#[test]
fn real_topologies_are_read() {
    let folder = Folder::new();
    let Some(mi308) = mi308(&folder) else { return };
    let old = corpus().unwrap().join("kfd-topology/one-gpu-copied/topology");
    for (topology, count, figures) in
        [(mi308, 32, json!(["gfx942", 20, 4, 32, 48])), (old, 2, json!(["", 64, 4, 40, 16]))]
    {
        let listed = devices(folder.wavetap("avail --topology").arg(&topology));
        let nodes = read_by_python(&topology);
        assert_eq!(listed.len(), nodes.len());
        for (device, node) in listed.iter().zip(nodes) {
            node.as_object()
                .unwrap()
                .iter()
                .for_each(|(name, value)| assert_eq!(&device["properties"][name], value));
        }
        let gpus: Vec<_> = listed.iter().filter(|device| device["kind"] == "GPU").collect();
        assert_eq!(gpus.len(), count);
        for (index, gpu) in gpus.into_iter().enumerate() {
            let gibibytes = gpu["memory_bytes"].as_u64().unwrap().div_ceil(1 << 30);
            let [units, engines, waves] = ["cu_count", "num_shader_banks", "max_waves_per_cu"]
                .map(|name| &gpu["properties"][name]);
            assert_eq!(json!([gpu["name"], units, engines, waves, gibibytes]), figures);
            assert_eq!([&gpu["index"], &gpu["ordinal"]], [index, index]);
        }
    }
}

/// Makes a topology of the driver's figures in each of rocprofv3's files, and derives the rest again.
#[test]
fn derived_figures_are_those_that_rocprofv3_wrote() {
    let Some(corpus) = corpus() else { return };
    let pattern = corpus.join("rocprofv3-csv/**/*agent_info.csv");
    let mut seen = std::collections::BTreeSet::new();
    let mut files: Vec<_> = glob::glob(pattern.to_str().unwrap()).unwrap().flatten().collect();
    files.dedup_by_key(|file| fs::read(file).unwrap());
    for row in files.iter().flat_map(|file| readers::csv(file)) {
        let cell = |column: &str| row.get(column).and_then(Value::as_str).unwrap_or_default();
        if cell("Agent_Type") != "GPU" || !seen.insert(cell("Name").to_owned()) {
            continue;
        }
        let given = "Simd_Count Simd_Per_Cu Array_Count Simd_Arrays_Per_Engine Max_Waves_Per_Simd Gfx_Target_Version";
        let text: String = given
            .split(' ')
            .map(|name| format!("{} {}\n", name.to_lowercase(), cell(name)))
            .collect();
        let folder = Folder::new();
        write_node(&folder.join("nodes/1"), &text);
        let gpu = only(gpus(&mut folder.wavetap("avail --topology .")));
        assert_eq!(gpu["name"], cell("Name"));
        for column in [
            "Cu_Count",
            "Num_Shader_Banks",
            "Cu_Per_Engine",
            "Max_Waves_Per_Cu",
            "Workgroup_Max_Size",
        ] {
            assert_eq!(
                gpu["properties"][column.to_lowercase()].to_string(),
                cell(column),
                "{column} of {row:?}"
            );
        }
    }
    assert!(seen.len() >= 2, "{seen:?}");
}

#[track_caller]
fn assert_same(listed: &Value, recorded: &Device) {
    let Device { id, kind_index, name, vendor, model, .. } = recorded;
    let identity = ["id", "index", "name", "vendor", "model"].map(|key| &listed[key]);
    assert_eq!(json!(identity), json!([id.0, kind_index, name, vendor, model]));
    let mut properties = recorded.properties.clone();
    // Only the runtime knows it.
    properties.remove("family_id");
    assert_eq!(listed["properties"], json!(properties));
}

#[test]
fn it_agrees_with_a_recording_on_amd() {
    let (folder, sim) = (Folder::new(), Sim::new());
    succeed(sim.apply(folder.record("", Stack::current().program("storm")).arg("1")));
    let (listed, trace) = (devices(sim.apply(&mut folder.wavetap("avail"))), folder.trace());
    assert_eq!((listed.len(), trace.processes[0].devices.len()), (3, 3));
    listed
        .iter()
        .zip(&trace.processes[0].devices)
        .for_each(|(listed, recorded)| assert_same(listed, recorded));
}

#[test]
fn it_agrees_with_a_recording_on_nvidia() {
    let folder = Folder::new();
    succeed(with_cuda(
        folder
            .record("", Build::new("standins/nvidia/driver.c").program())
            .arg(cupti_standin("13.0")),
    ));
    let (listed, trace) = (gpus(with_cuda(&mut folder.wavetap("avail"))), folder.trace());
    assert_same(&listed[0], &trace.processes[0].devices[1]);
    assert_eq!(listed[0]["product"], trace.processes[0].devices[1].product);
    assert_eq!(listed[1]["uuid"], "GPU-10111213-1415-1617-1819-1a1b1c1d1e1f");
}

#[test]
fn both_vendors_are_listed_and_one_may_be_broken() {
    let (folder, sim) = (Folder::new(), Sim::with_gpus(1));
    let avail = |status: Option<&str>| {
        let mut command = folder.wavetap("avail");
        succeed(
            sim.apply(with_cuda(&mut command)).envs(status.map(|status| ("STANDIN_CUDA", status))),
        )
    };
    let rows = |output| {
        stdout(output)
            .lines()
            .skip(1)
            .map(|row| row.split_whitespace().take(5).collect::<Vec<_>>().join(" "))
            .collect::<Vec<_>>()
    };
    let [whole, none, broken] = [None, Some("100"), Some("34")].map(avail);
    assert_eq!(rows(&whole), ["0 HIP 0 gfx90a 32", "1 CUDA 0 sm_90 132", "2 CUDA 1 sm_90 132"]);
    assert_eq!((rows(&none).len(), stderr(&none).as_str(), rows(&broken).len()), (1, "", 1));
    assert_says(
        &stderr(&broken),
        "NVIDIA's GPUs are not listed: cuInit failed with CUDA_ERROR_STUB_LIBRARY (34)",
    );
}

#[test]
fn visibility_is_what_the_real_runtimes_make_of_it() {
    let (folder, sim, stack) = (Folder::new(), Sim::with_gpus(3), Stack::current());
    let program =
        stack.host(Build::new("workloads/hip/visible.c")).arg(stack.hip_runtime()).program();
    for settings in [
        "ROCR=2,0",
        "ROCR=",
        "ROCR= 1 ,gpu-0000000000000003,1,0",
        "ROCR=0,GPU-000,1",
        "HIP=",
        "HIP=1,1,0,7,2",
        "HIP=2, 1",
        "HIP=GPU-0000000000000002,-1,0",
        "CUDA=2,1",
        "HIP=0;CUDA=1",
        "ROCR=2,1;HIP=1",
    ] {
        let variables = settings.split(';').filter_map(|setting| setting.split_once('='));
        let variables = variables.map(|(name, list)| (format!("{name}_VISIBLE_DEVICES"), list));
        let shown = stdout(&succeed(sim.command(&program).envs(variables.clone())));
        let mut listed = gpus(sim.apply(folder.wavetap("avail").envs(variables)));
        listed.retain(|gpu| !gpu["ordinal"].is_null());
        listed.sort_by_key(|gpu| gpu["ordinal"].as_u64());
        let bus = |gpu: &Value| {
            format!("{:02x}\n", gpu["properties"]["location_id"].as_u64().unwrap() >> 8)
        };
        assert_eq!(listed.iter().map(bus).collect::<String>(), shown, "{settings}");
    }
}

#[test]
fn a_saved_topology_is_read_as_copied_or_refused_with_the_cause() {
    let folder = Folder::new();
    let mut avail = folder.wavetap("avail --topology saved");
    let mut refusal = || stderr(&avail.output().unwrap());
    assert_says(&refusal(), "saved: No such file");
    fs::create_dir(folder.join("saved")).unwrap();
    assert_says(&refusal(), "saved: it has no nodes");
    write_node(&folder.join("saved/3"), "simd_count 8\nsimd_per_cu many\n");
    assert_says(&refusal(), "saved/3/properties:2: this is not a name and a number");
    write_node(&folder.join("saved/3"), &"\n".repeat(1 << 20));
    assert_says(&refusal(), "saved/3/properties: this is not one of KFD's files");

    write_node(&folder.join("saved/3"), "\u{feff}simd_count 8\r\n\r\nsimd_per_cu\t4\r\n\0\0\0");
    write_node(&folder.join("saved/4"), "");
    assert_eq!(only(gpus(&mut avail))["properties"]["cu_count"], 2);
}

const AGENT_BLOCK: &str = "\
GPU:31

cpu_cores_count               :\t0
simd_count                    :\t80
max_waves_per_simd            :\t8
runtime_visibility            :\t{'hsa': 1, 'hip': 0, 'rccl': 0, 'rocdecode': 0}
";

#[test]
fn rocprofv3_avail_keeps_its_layouts_and_statuses() {
    let folder = Folder::new();
    let Some(topology) = mi308(&folder) else { return };
    let run = |arguments: &str, status| {
        let mut command = folder.wavetap(&format!("rocprofv3-avail {arguments}"));
        let output = command
            .env("WAVETAP_TOPOLOGY", &topology)
            .env("HIP_VISIBLE_DEVICES", "0")
            .output()
            .unwrap();
        assert_eq!(output.status.code(), Some(status), "{arguments}: {}", stderr(&output));
        (stdout(&output), stderr(&output))
    };
    let (agent, _) = run("-d 31 list --agent", 0);
    assert!(agent.starts_with(AGENT_BLOCK) && agent.lines().count() == 28, "{agent}");
    assert_says(&agent, "{'x': 1024, 'y': 1024, 'z': 1024}\n");
    assert_says(
        &agent,
        "logical_node_id               :\t33\nlogical_node_type_id          :\t31\n\n\n",
    );
    assert!(run("--dev=31 info", 0).0.starts_with(&format!("{agent}PMC ")));
    assert_eq!(run("list --ag yes --pmc off", 0).0.matches("GPU:").count(), 32);
    assert_eq!(run("-d 31 --output-directory out --output-file a list --agent", 0).0, "");
    assert_eq!(fs::read_to_string(folder.join("out/a_list_avail.txt")).unwrap(), agent);
    assert_says(&run("", 0).0, "pmc-check");

    let (list, _) = run("-d 1 list", 0);
    let heading = format!("{:30}:\t1\n{:30}:\tgfx942\n{:30}:\n\n", "GPU", "Name", "PMC");
    assert!(list.starts_with(&heading) && list.lines().all(|line| line.len() <= 120), "{list}");
    assert!(list.split_whitespace().any(|name| name == "TCC_HIT_sum"));

    let together = "Following input counters can be collected together on GPU:";
    let fitting = format!("{together}3\tSQ_WAVES\tGPU_UTIL\n{together}4\tSQ_WAVES\n");
    for (arguments, status, printed, told) in [
        ("-d 1 info --spm --pc-sampling", 0, "GPU:1\nName:gfx942\n", "only on NVIDIA"),
        ("list --pc-sampling", 0, "Agents supporting PC Sampling\n\n", "only on NVIDIA"),
        ("info --pmc SQ_WAVS", 1, "", "no counter \"SQ_WAVS\". Near matches: SQ_WAVES"),
        ("-d 3 pmc-check SQ_WAVES:device=3,device=4 GPU_UTIL", 0, fitting.as_str(), ""),
        ("pmc-check FETCH_SIZE WRITE_SIZE", 1, "", "would fit: --pmc FETCH_SIZE --pmc WRITE_SIZE"),
        ("pmc-check SQ_WAVES:device=32", 1, "", "Fatal error: there is no GPU 32"),
        ("pmc-check SQ_WAVES:3", 1, "", "is not like NAME:device=0"),
        ("pmc-check", 1, "", "Fatal error: pmc-check needs the names"),
        ("-d 32 list", 1, "", "Fatal error: there is no GPU 32. Choose from 0 to 31"),
        ("list --agent perhaps", 2, "", "perhaps"),
    ] {
        let (out, error) = run(arguments, status);
        assert_eq!(out, printed, "{arguments}");
        assert_says(&error, told);
    }
}

/// Each counter's lines, less its description.
fn described(listing: &str) -> std::collections::BTreeMap<&str, Vec<&str>> {
    let counters = listing.split("Counter_Name        :\t").skip(1).map(str::lines);
    counters.map(|mut lines| (lines.next().unwrap(), lines.skip(1).collect())).collect()
}

#[test]
fn counters_are_described_as_on_a_real_gfx1201() {
    let (Some(corpus), folder) = (corpus(), Folder::new()) else { return };
    let shape = "simd_count 128\nsimd_per_cu 2\narray_count 8\nsimd_arrays_per_engine 2\n";
    write_node(&folder.join("nodes/1"), &format!("{shape}gfx_target_version 120001\n"));
    let mut info = folder.wavetap("rocprofv3-avail info --pmc");
    info.env("WAVETAP_TOPOLOGY", ".");
    info.env("ROCPROFILER_METRICS_PATH", corpus.join("counter-definitions"));
    let ours = stdout(&succeed(&mut info));
    let theirs = corpus.join("rocprofv3-csv/gfx1201-counters/listavail_724.txt");
    let theirs = fs::read_to_string(theirs).unwrap();
    assert!(ours.starts_with("GPU:0\nName:gfx1201\nCounter_Name "));

    let (ours, mut theirs) = (described(&ours), described(&theirs));
    // That ROCm is newer than the list of counters, and has more counters and other expressions.
    theirs.retain(|name, lines| ours.contains_key(name) && !lines[0].starts_with("Expression"));
    assert!(theirs.len() > 35 && theirs.contains_key("simd_count"), "{theirs:?}");
    theirs.iter().for_each(|(name, lines)| assert_eq!(&ours[name], lines, "{name}"));
    assert_eq!(ours["GPU_UTIL"][1], "Dimensions          :\tDIMENSION_INSTANCE[0:0]");
}

#[test]
fn avail_lists_counters_with_a_users_own() {
    let (folder, sim) = (Folder::new(), Sim::new());
    let mine = "MY_WAVES: {architectures: {gfx90a: {expression: 2 * SQ_WAVES}}, description: Mine}";
    fs::write(folder.join("mine.yaml"), mine).unwrap();
    let mut avail = folder.wavetap("avail --counters _waves -E mine.yaml");
    let text = stdout(&succeed(sim.apply(&mut avail)));
    assert!(text.starts_with("GPU 0, 1: gfx90a\n") && !text.contains("GRBM"), "{text}");
    let listing: Value = serde_json::from_slice(&succeed(avail.arg("--json")).stdout).unwrap();
    let first = &listing["gpus"][1]["counters"][0];
    assert_eq!([&first["name"], &first["expression"]], ["MY_WAVES", "2 * SQ_WAVES"]);
    assert_eq!(first["dimensions"], "DIMENSION_INSTANCE[0:0] DIMENSION_SHADER_ENGINE[0:3]");
}
