//! Other tools that a recorded program would meet.

use std::env;
use std::path::Path;

use super::finding::Findings;
use super::system;

/// Variables that load a tool, and what comes of that.
const VARIABLES: [(&str, &str); 5] = [
    ("HSA_TOOLS_LIB", "HSA will load that tool too, and its cost will be in the trace"),
    ("ROCP_TOOL_LIBRARIES", "AMD's SDK will run that tool too, and its cost will be in the trace"),
    ("ROCP_TOOL_LIB", "rocprof will run that tool too, and its cost will be in the trace"),
    ("CUDA_INJECTION64_PATH", "CUDA loads only one tool, so wavetap will take its place"),
    ("NVTX_INJECTION64_PATH", "NVTX loads only one tool, so wavetap will take its place"),
];

/// What the names of profilers' libraries start with.
const PROFILERS: [&str; 10] = [
    "librocprof",
    "libroctracer",
    "libomnitrace",
    "librpd_tracer",
    "libToolsInjection",
    "libcuda-injection",
    "libTAU",
    "libscorep",
    "libhpcrun",
    "libwavetap",
];

const DCGM_PROCESSES: [&str; 2] = ["nv-hostengine", "dcgm-exporter"];
const CHECK: &str = "other tools";

pub fn check(findings: &mut Findings) {
    let before = findings.0.len();
    for (name, effect) in VARIABLES {
        if let Some(value) = env::var_os(name).filter(|value| !value.is_empty()) {
            findings.warning(
                CHECK,
                format_args!("{name} is {value:?}. {effect}."),
                format_args!("unset {name}"),
            );
        }
    }
    preloads(findings);
    dcgm(findings);
    if findings.0.len() == before {
        findings.ok(CHECK, "None is in the environment.");
    }
}

fn preloads(findings: &mut Findings) {
    let list = env::var_os("LD_PRELOAD").unwrap_or_default();
    for library in list.to_string_lossy().split([':', ' ']).filter(|item| !item.is_empty()) {
        let file = library.rsplit('/').next().unwrap_or(library);
        if PROFILERS.iter().any(|start| file.starts_with(start)) {
            let found = format!(
                "LD_PRELOAD has the profiler {library}, which may take records from wavetap."
            );
            findings.warning(CHECK, found, "Take it out of LD_PRELOAD.");
        } else {
            let found = format!("LD_PRELOAD has {library}, which will be loaded beside wavetap.");
            findings.note(CHECK, found, "If a recording lacks something, try without it.");
        }
    }
}

fn dcgm(findings: &mut Findings) {
    let mut names = system::matching(Path::new("/proc"), "[0-9]*/comm").filter_map(system::text);
    if let Some(name) = names.find(|name| DCGM_PROCESSES.contains(&name.as_str())) {
        findings.note(
            CHECK,
            format_args!("DCGM ({name}) is running, and may hold the hardware counters. Tracing does not need them."),
            "dcgmi profile --pause",
        );
    }
}
