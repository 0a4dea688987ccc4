//! Wrapping a library changes nothing that the program does.

use super::*;

/// Gives what `host.c` printed, and the trace.
fn host(mode: &str, libraries: &[PathBuf]) -> (String, Trace) {
    let (folder, host) = (Folder::new(), workload("host.c").arg("-rdynamic").program());
    let mut command = record(&folder, TraceDomain::Collectives | TraceDomain::Queries, host);
    (stdout(&succeed(command.arg(mode).args(libraries))), folder.trace())
}

fn plugin(library: &str) -> PathBuf {
    workload("plugin.c").arg("-Wl,-z,lazy").arg(collectives_library(library)).library()
}

#[test]
fn a_plugin_is_unloaded_and_the_next_gets_its_own_library() {
    let (said, trace) = host("unload", &["libnccl.so.2", "librccl.so.1"].map(plugin));
    assert_eq!(said, "libnccl.so.2\nunloaded\nclosed\nlibrccl.so.1\nunloaded\nclosed\n");
    assert_eq!(Vec::from_iter(trace.calls.iter().map(|call| call.api)), [Api::Nccl, Api::Rccl]);
}

#[test]
fn the_loader_chooses_between_two_copies() {
    let (said, trace) =
        host("deep", &[collectives_library("libnccl.so.2"), plugin("librccl.so.1")]);
    assert_says(&said, "librccl.so.1");
    assert_says(only(&trace.missing), "Set LD_BIND_NOW=1");
}

#[test]
fn a_constructor_and_another_thread_make_the_same_first_call() {
    assert_eq!(host("race", &[plugin("librccl.so.1")]).1.calls.len(), 3);
}

#[test]
fn a_child_that_was_forked_during_a_collective_can_call_the_library() {
    host("fork", &[collectives_library("librccl.so.1")]).1.assert_whole();
}

/// Kokkos aborts, from 3.7, if they differ.
#[test]
fn kokkos_finds_the_same_tool_in_its_old_variable_and_its_new() {
    for (given, tool) in [("libmine.so", "libmine.so"), ("", "libwavetap")] {
        let folder = Folder::new();
        let mut command = folder.wavetap("rocprofv3 --kokkos-trace -- printenv");
        command.args(["KOKKOS_PROFILE_LIBRARY", "KOKKOS_TOOLS_LIBS"]);
        let said = stdout(&succeed(command.env("KOKKOS_PROFILE_LIBRARY", given)));
        assert_says(only(BTreeSet::from_iter(said.lines())), tool);
    }
}
