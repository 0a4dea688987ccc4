//! Processes of many kinds take the library, and go on as they were.

use std::process::Command;

use wavetap_attach::descendants;
use wavetap_harness::amd::Stack;

use crate::support::{Running, eventually, greet, waiter, workload};

fn greet_twice(pid: u32) {
    assert_eq!(greet(pid).unwrap().answer, b"1 hello");
    assert_eq!(greet(pid).unwrap().answer, b"2 hello", "the library is loaded once");
}

#[test]
fn a_wait_goes_on_and_pending_signals_stay_pending() {
    for how in ["read", "epoll", "pending", "orphan"] {
        let running = Running::waiter(how);
        greet_twice(running.pid());
        running.finish();
    }
}

/// If each attach started the second over, the program would never end.
#[test]
fn a_timed_wait_keeps_the_time_that_it_had_left() {
    for how in ["nanosleep", "poll", "select", "semaphore"] {
        let running = Running::waiter(how);
        greet(running.pid()).unwrap();
        eventually("ended", || greet(running.pid()).is_err());
        running.finish();
    }
}

#[test]
fn programs_are_linked_and_started_in_many_ways() {
    let allocator = workload("allocator").arg("-Wl,--hash-style=sysv").library();
    for command in [
        &mut Command::new(workload("waiter").arg("-no-pie").program()),
        Command::new(Stack::current().host(workload("waiter")).program()).arg("threads"),
        Command::new("/lib64/ld-linux-x86-64.so.2").arg(waiter()),
        Command::new(waiter()).env("LD_PRELOAD", allocator),
    ] {
        let running = Running::start(command);
        greet_twice(running.pid());
        running.finish();
    }
}

#[test]
fn an_attach_waits_for_the_constructors_of_a_programs_libraries() {
    let library = workload("slow_start").library();
    let mut running = Running::start(Command::new(waiter()).env("LD_PRELOAD", library));
    greet_twice(running.pid());
    running.await_ready();
    running.finish();
}

#[test]
fn a_container_needs_no_file_of_ours() {
    let hide = r#"exec 3<"$0"; mount -t tmpfs none "${0%/*/*}" && exec /proc/self/fd/3"#;
    let mut command = Command::new("unshare");
    command.args(["-Urmnp", "--kill-child", "--mount-proc", "sh", "-c", hide]).arg(waiter());
    let running = Running::start(&mut command);
    let [inside] = descendants(running.pid())[..] else { panic!("unshare has one child") };
    greet_twice(inside);
    running.finish();
}
