//! The time and memory of a command.

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

/// Seconds by the wall clock, and peak resident megabytes.
#[derive(Clone, Copy)]
pub struct Cost(pub f64, pub f64);

pub fn median(mut costs: Vec<Cost>) -> Cost {
    costs.sort_by(|a, b| a.0.total_cmp(&b.0));
    costs.get(costs.len() / 2).copied().unwrap_or(Cost(f64::NAN, f64::NAN))
}

pub fn wavetap(folder: &Path, arguments: &str) -> Cost {
    run(folder, Command::new(env!("CARGO_BIN_EXE_wavetap")).args(arguments.split(' ')))
}

#[expect(clippy::zombie_processes, reason = "wait4 reaps it, and alone tells its memory")]
pub fn run(folder: &Path, command: &mut Command) -> Cost {
    let start = Instant::now();
    let child = command.current_dir(folder).stdout(Stdio::null()).spawn().expect("it starts");
    // SAFETY: both are plain numbers, and the call writes only to them.
    let (status, usage) = unsafe {
        let (mut status, mut usage) = (0, std::mem::zeroed::<libc::rusage>());
        libc::wait4(child.id() as i32, &mut status, 0, &mut usage);
        (status, usage)
    };
    assert_eq!(status, 0, "{command:?}");
    Cost(start.elapsed().as_secs_f64(), usage.ru_maxrss as f64 / 1024.0)
}
