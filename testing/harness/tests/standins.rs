//! Who gets the runtimes' tables, with the bridge in place.

use std::path::PathBuf;
use std::process::Command;

use wavetap_harness::Build;
use wavetap_harness::amd::sdk::{Client, ClientCounts};
use wavetap_harness::amd::{Sim, Stack};

fn stderr(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let stderr = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.success(), "{stderr}");
    stderr
}

fn storm_with_sdk(sim: &Sim) -> Command {
    let stack = Stack::current();
    let mut command = sim.command(stack.loader());
    command.arg(Client::Forces.with_workload(stack, "storm")).arg("25");
    command
}

fn tool(takes_tables: bool) -> PathBuf {
    Build::new("standins/amd/tool.c").args(takes_tables.then_some("-DTAKES_TABLES")).library()
}

/// The ways in which the tool says that it was reached.
fn routes(stderr: &str) -> Vec<&str> {
    stderr.lines().filter_map(|line| line.strip_prefix("tool: ")).collect()
}

fn bridged() -> Sim {
    Sim::new().preload(Stack::current().bridge())
}

#[test]
fn the_sdk_gets_the_tables_only_through_the_bridge() {
    for (sim, seen) in [(Sim::new(), 0), (bridged(), 25)] {
        let counts = ClientCounts::parse(stderr(&mut storm_with_sdk(&sim)).as_bytes());
        assert_eq!(counts, Some(ClientCounts { launches: seen, dispatches: seen }));
        assert_eq!(sim.log().dispatches.len(), 25);
    }
}

#[test]
fn a_preloaded_tool_gets_the_tables_instead_of_the_sdk() {
    let sim = bridged().preload(tool(true));
    let stderr = stderr(storm_with_sdk(&sim).env("HSA_TOOLS_LIB", tool(true)));
    assert_eq!(routes(&stderr), ["hip_compiler", "hip", "hsa"]);
    assert_eq!(
        ClientCounts::parse(stderr.as_bytes()),
        Some(ClientCounts { launches: 0, dispatches: 0 })
    );
}

#[test]
fn on_load_runs_only_if_nobody_takes_the_table() {
    let sim = bridged().preload(tool(false));
    let alone = stderr(sim.command(Stack::current().program("storm")).arg("1"));
    assert_eq!(routes(&alone), ["OnLoad"]);
    assert_eq!(routes(&stderr(&mut storm_with_sdk(&sim))), [""; 0]);
}

#[test]
fn the_bridge_does_nothing_without_hip() {
    assert_eq!(stderr(&mut bridged().preload(tool(true)).command("true")), "");
}
