//! Each refusal names its cause, and leaves the process as it was.

use std::process::Command;

use wavetap_attach::{Cause, Payload, Target};

use crate::support::{Running, attacher, eventually, greet, payload, waiter, workload};

fn refusal(running: &Running) -> Cause {
    let before = running.proc("maps");
    let cause = greet(running.pid()).unwrap_err().cause;
    assert_eq!(running.proc("maps"), before);
    cause
}

#[test]
fn a_process_that_is_not_there() {
    let error = greet(1 << 23).unwrap_err();
    assert!(error.to_string().starts_with("can't attach to process 8388608: there is no such"));
    assert!(matches!(greet(std::process::id()).unwrap_err().cause, Cause::Itself));

    let zombie = Running::waiter("read");
    zombie.signal(libc::SIGKILL);
    eventually("a zombie", || zombie.proc("status").contains("zombie"));
    assert!(matches!(refusal(&zombie), Cause::Ended));
}

#[test]
fn a_stopped_process_stays_stopped() {
    let running = Running::waiter("read");
    running.signal(libc::SIGSTOP);
    eventually("stopped", || running.proc("status").contains("(stopped)"));
    assert!(matches!(refusal(&running), Cause::Stopped));
    assert!(running.proc("status").contains("(stopped)"));
    running.signal(libc::SIGCONT);
    running.finish();
}

#[test]
fn a_traced_process() {
    let running = Running::waiter("read");
    // SAFETY: the request touches no memory, and the process is our child.
    let tracer = unsafe {
        assert_eq!(libc::ptrace(libc::PTRACE_SEIZE, running.pid(), 0usize, 0usize), 0);
        libc::gettid() as u32
    };
    assert!(matches!(refusal(&running), Cause::Traced(found) if found == tracer));
    running.finish();
}

#[test]
fn programs_that_cannot_load_the_library() {
    let bare = || workload("bare").args(["-nostdlib", "-fno-stack-protector"]);
    let other_loader =
        format!("-Wl,--dynamic-linker={}", bare().arg("-Wl,-e,_start").library().display());
    for (program, cause) in [
        (workload("waiter").arg("-static"), "Static"),
        (workload("waiter").arg("-static-pie"), "Static"),
        (bare().args(["-m32", "-static"]), "Not64Bit"),
        (workload("waiter").arg(other_loader), "NotGlibc"),
    ] {
        let running = Running::start(&mut Command::new(program.program()));
        assert_eq!(format!("{:?}", refusal(&running)), cause);
        running.finish();
    }
}

#[test]
fn a_process_with_a_seccomp_filter_of_its_own() {
    let running = Running::waiter("seccomp");
    assert!(matches!(refusal(&running), Cause::Seccomp));
    running.finish();
}

#[test]
fn a_thread_in_a_signal_handler_or_in_the_loader_is_not_borrowed() {
    std::thread::scope(|scope| {
        for how in ["handler", "loader"] {
            scope.spawn(move || {
                let running = Running::waiter(how);
                assert!(matches!(refusal(&running), Cause::NoSafePoint), "{how}");
                running.finish();
            });
        }
    });
}

#[test]
fn a_library_that_fails_to_load_leaves_nothing_behind() {
    let running = Running::waiter("read");
    let files = running.count("fd");
    let broken = Payload { image: &[b'x'; 4096], ..payload() };
    let error = Target::open(running.pid()).unwrap().call(&broken, b"").unwrap_err();
    assert!(error.to_string().contains("invalid ELF header"), "{error}");
    eventually("as it was", || (running.count("task"), running.count("fd")) == (1, files));
    running.finish();

    let running = Running::waiter("no-files");
    assert!(matches!(greet(running.pid()).unwrap_err().cause, Cause::NoFile(_)));
    running.finish();
}

/// A user namespace gives its root no power over what is outside, as a container's has none.
#[test]
fn an_attacher_without_leave() {
    let running = Running::start(&mut Command::new(waiter()));
    let mut wrappers = vec![(&["unshare", "-Ur"][..], "--cap-add=SYS_PTRACE")];
    if wavetap_harness::is_root() {
        // It keeps the one capability that it needs to reach this executable.
        let user = &[
            "setpriv",
            "--reuid=4242",
            "--inh-caps=+dac_override",
            "--ambient-caps=+dac_override",
        ];
        wrappers.push((user, "it belongs to user 0. Attach as that user, or with sudo"));
    }
    for (wrapper, remedy) in wrappers {
        let said = attacher(wrapper, running.pid()).output().unwrap().stderr;
        let said = String::from_utf8_lossy(&said);
        assert!(said.contains(remedy), "{said}");
    }
    running.finish();
}
