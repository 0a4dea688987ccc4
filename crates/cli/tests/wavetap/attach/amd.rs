//! AMD's real HIP runtime, on the simulated driver.

use std::process::Command;
use std::time::Instant;

use wavetap_harness::Build;
use wavetap_harness::amd::{Roctx, Sim, Stack};
use wavetap_model::{DeviceKind, Direction};

use super::Running;
use crate::support::{Folder, Trace, assert_fails, assert_says, stderr, succeed, wait_until};

fn server_command(sim: &Sim) -> Command {
    let program = Roctx::Sdk.link(Stack::current().hip(Build::new("workloads/attach/server.hip")));
    sim.command(program.program())
}

pub fn server(sim: &Sim) -> Running {
    Running::start(&mut server_command(sim))
}

fn has_steps(trace: &Trace) -> bool {
    trace.kernels.len() >= 9
}

#[test]
fn twenty_attaches_with_changing_options_each_give_kernels_and_leave_nothing() {
    let (sim, folder) = (Sim::new(), Folder::new());
    let server = server(&sim);
    let (before, mut last_end) = (server.holdings(), None);
    for cycle in 0..20 {
        let is_full = cycle % 2 == 0;
        let attached = folder.attached(server.pid(), if is_full { "" } else { "-t kernels" });
        let (trace, _) = attached.until(has_steps).enter();
        assert_eq!(trace.missing_beyond_hips_faults(), [""; 0]);
        let others = [trace.calls.len(), trace.transfers.len(), trace.markers.len()];
        assert_eq!(others.map(|count| count > 0), [is_full; 3], "cycle {cycle}");
        assert!(Some(trace.kernels[0].span.start) > last_end, "it has an earlier attach's kernel");
        last_end = Some(trace.kernels.last().unwrap().span.start);
    }
    wait_until(|| server.holdings() == before);
    server.finish();
}

#[test]
fn an_attach_at_any_moment_of_the_start_harms_nothing() {
    let (sim, folder) = (Sim::new(), Folder::new());
    let mut command = server_command(&sim);
    let began = Instant::now();
    let first = Running::start(&mut command);
    let start = began.elapsed();
    first.finish();
    // Most come early, while the runtime's libraries are being initialised.
    const MOMENTS: u32 = 12;
    let mut attached = 0;
    for moment in 0..MOMENTS {
        let mut server = Running::spawn(&mut command);
        std::thread::sleep(start * moment.pow(2) / MOMENTS.pow(2));
        let output = folder.attach(server.pid(), "-d 50ms").output().unwrap();
        attached += u32::from(output.status.success());
        assert_eq!(server.line(), "ready");
        server.finish();
    }
    assert!(attached > 0);
}

#[test]
fn work_is_what_the_driver_ran_and_is_tied_to_its_calls() {
    let (sim, folder) = (Sim::new(), Folder::new());
    let server = server(&sim);
    let (pid, attached) = (server.pid(), folder.attached(server.pid(), ""));
    let (trace, said) = attached.until(|trace| trace.kernels.len() >= 30).interrupt();
    server.finish();
    assert_says(&said, "Only a program that wavetap starts can give: allocations");

    let log = sim.log();
    let process = &trace.processes[0];
    // The first step may have begun before the attach.
    for kernel in &trace.kernels[3..] {
        let times = (kernel.span.start.0, kernel.span.end.0);
        let ran = log.dispatches.iter().find(|ran| (ran.start, ran.end) == times);
        let ran = ran.unwrap_or_else(|| panic!("the driver did not run {kernel:?}"));
        assert_eq!((kernel.device.0, process.pid), (ran.node, pid));
        assert_eq!(process.device(kernel.device).unwrap().kind, DeviceKind::Gpu);
        assert_eq!((kernel.lds, kernel.scratch), (None, None));
        assert!(kernel.stream.is_some());
        let expected = match ran.workgroup[0] {
            64 => ("hipLaunchKernel", Some(ran.grid.map(u64::from)), false),
            _ => ("hipGraphLaunch", None, true),
        };
        let call = trace.call_of(kernel.origin).name.as_str();
        assert_eq!((call, kernel.grid, kernel.node.is_some()), expected);
    }
    let launches = trace.calls.iter().filter(|call| call.name.as_str() == "hipLaunchKernel");
    for call in launches {
        assert!(trace.kernels.iter().any(|it| it.origin.correlation == Some(call.correlation)));
    }
    for copy in &trace.transfers[2..] {
        let bytes = if copy.direction == Direction::HostToDevice { 1 << 20 } else { 1 << 19 };
        assert!([Direction::HostToDevice, Direction::DeviceToHost].contains(&copy.direction));
        assert_eq!(copy.bytes, Some(bytes));
        assert_eq!(trace.call_of(copy.origin).name.as_str(), "hipMemcpyAsync");
    }
    assert!(trace.count("step") >= 9 && trace.count("upload") >= 9);
}

/// HIP 6.3 keeps a timed graph's signals in its packets, and they then belong to other work.
#[test]
fn after_a_detach_no_kernel_completes_a_stale_signal_and_single_ones_are_not_timed() {
    let (sim, folder) = (Sim::new(), Folder::new());
    let mut server = server(&sim);
    folder.attached(server.pid(), "").until(has_steps).enter();
    server.ask("idle");
    let before = sim.log().dispatches.len();
    server.ask("work");
    wait_until(|| sim.log().dispatches.len() > before + 30);
    server.finish();
    for ran in &sim.log().dispatches[before..] {
        assert!(ran.signal.is_none_or(|value| value == 1 && ran.workgroup[0] != 64), "{ran:?}");
    }
}

#[test]
fn an_idle_program_is_detached_from_and_said_to_have_done_nothing() {
    let (sim, folder) = (Sim::new(), Folder::new());
    let mut server = server(&sim);
    let before = server.holdings();
    // Its thread has a ring, and will not come back to give it up.
    let attached = folder.attached(server.pid(), "").until(has_steps);
    server.ask("idle");
    attached.enter().0.assert_whole();
    wait_until(|| server.holdings() == before);

    let output = succeed(&mut folder.attach(server.pid(), "--duration 50ms"));
    assert_says(&stderr(&output), "The attach saw no GPU work. Attach while the program is busy");
    server.finish();
}

#[test]
fn another_profiler_keeps_the_tracer_callback() {
    let (sim, folder) = (Sim::new(), Folder::new());
    let mut server = server(&sim);
    let attached = folder.attached(server.pid(), "").until(has_steps);
    server.ask("trace");
    assert_says(&attached.enter().1, "Another profiler took HIP's tracer callback");
    let mut attach = folder.attach(server.pid(), "--duration 50ms");
    assert_fails(&mut attach, 2, "another profiler has HIP's tracer callback");
    server.finish();
}

#[test]
fn a_program_may_end_during_an_attach() {
    let (sim, folder) = (Sim::new(), Folder::new());
    let server = server(&sim);
    let attached = folder.attached(server.pid(), "").until(has_steps);
    server.finish();
    let (trace, _) = attached.wait();
    trace.assert_whole();
    assert_eq!(trace.processes[0].ending, wavetap_model::Ending::Exited(0));
    let last = sim.log().dispatches.into_iter().rfind(|ran| ran.workgroup[0] == 64).unwrap();
    assert!(trace.kernels.iter().any(|kernel| kernel.span.end.0 == last.end));
}

#[test]
fn a_program_that_has_librocprofiler64_gives_each_kernel_once() {
    let (sim, folder) = (Sim::new(), Folder::new());
    succeed(&mut folder.wavetap("install --prefix rocm"));
    let sim = sim.preload(folder.join("rocm/lib/librocprofiler64.so.1"));
    let server = server(&sim);
    let (trace, _) = folder.attached(server.pid(), "").until(has_steps).enter();
    trace.assert_whole();
    assert!(trace.kernels.windows(2).all(|pair| pair[0].span != pair[1].span));
    server.finish();
}
