//! `--gpu-metrics`, on a stand-in for CUPTI whose GPU is always equally busy.

use std::process::{Command, Stdio};

use wavetap_harness::nvidia::{cuda_script_with_metrics, script_driver};
use wavetap_model::Reading;
use wavetap_model::observed::Series;

use super::*;

fn record(folder: &Folder, hertz: u32, script: &str) -> Command {
    let flags = format!("-t kernels --gpu-metrics={hertz}");
    let mut command = folder.record(&flags, cuda_script_with_metrics());
    command.args(["init", "repeat:launch:a"]).args(script.split(' '));
    command.env("LD_LIBRARY_PATH", script_driver().with_file_name(""));
    command
}

/// In order of time.
fn sm_readings(folder: &Folder) -> Vec<Reading> {
    let mut readings = folder.trace().readings;
    readings.retain(|it| Series::of(&it.value.counter) == Some(Series::SmActive));
    readings.sort_by_key(|it| it.time);
    readings
}

/// How many readings of the SMs there are between those that have no value.
fn stretches(folder: &Folder) -> Vec<usize> {
    let readings = sm_readings(folder);
    let lengths = readings.split(|it| it.value.value.is_none()).map(<[_]>::len);
    Vec::from_iter(lengths.filter(|&it| it > 0))
}

/// Time that was not sampled would lower the means if it were taken for idle.
fn assert_true_means(folder: &Folder, trace: &str) -> Value {
    let analysis = folder.json(&format!("analyze {trace}"));
    let means = &analysis["processes"][0]["gpus"][0]["utilisation"];
    let truth = [("sm_percent", 80.0), ("tensor_percent", 10.0), ("memory_bytes_per_second", 3e11)];
    for (name, value) in truth {
        assert!((means[name].as_f64().unwrap() / value - 1.0).abs() < 0.005, "{means}");
    }
    analysis
}

/// Stops the recorder for two seconds, once it has stored some samples.
fn record_with_a_stall(hertz: u32) -> Folder {
    let folder = Folder::new();
    let mut command = record(&folder, hertz, "serve");
    let mut job = Job::start(command.stdin(Stdio::piped()).stdout(Stdio::null()));
    let is_open = || wavetap_capture::Capture::open(&folder.join(CAPTURE)).is_ok();
    wait_until(|| is_open() && !stretches(&folder).is_empty());
    signal(job.pid(), libc::SIGSTOP);
    std::thread::sleep(Duration::from_secs(2));
    signal(job.pid(), libc::SIGCONT);
    std::thread::sleep(Duration::from_millis(1500));
    drop(job.0.stdin.take());
    assert!(job.0.wait().unwrap().success());
    folder
}

#[test]
fn a_stall_of_the_recorder_loses_nothing_at_the_default_rate() {
    let folder = record_with_a_stall(1000);
    assert!(only(stretches(&folder)) > 3400);
    assert!(!assert_true_means(&folder, CAPTURE)["diagnostics"].to_string().contains("metrics"));
}

#[test]
fn sampling_goes_on_after_an_overflow_and_the_gap_is_unknown() {
    let folder = record_with_a_stall(4000);
    let found = stretches(&folder);
    assert!(found.len() == 2 && found[1] > 1000, "{found:?}");
    let diagnostics = assert_true_means(&folder, CAPTURE)["diagnostics"].to_string();
    assert_says(&diagnostics, "Some of a GPU's metrics are missing: the samples came faster");
}

#[test]
fn the_time_that_sampling_takes_to_start_after_a_pause_is_unknown() {
    let folder = Folder::new();
    succeed(&mut record(&folder, 1000, "sleep:1500 pause sleep:700 resume sleep:1500"));
    assert_eq!(stretches(&folder).len(), 2);
    succeed(&mut folder.wavetap("convert run.wavetap -f rocpd -f parquet -f pftrace"));
    for trace in [CAPTURE, "run_results.db", "run_results.parquet", "run_results.pftrace"] {
        assert_true_means(&folder, trace);
    }
}

/// A viewer that holds each value until the next would otherwise draw those stretches as busy.
#[test]
fn idle_time_and_a_pause_have_readings_at_both_ends() {
    let folder = Folder::new();
    let mut command = record(&folder, 1000, "sleep:2000 pause sleep:700 resume sleep:2000");
    succeed(command.env("STANDIN_BUSY_SAMPLES", "100"));
    let readings = sm_readings(&folder);
    let is_long = |pair: &&[Reading]| pair[1].time.0 - pair[0].time.0 > 2_000_000;
    let long = readings.windows(2).filter(is_long).map(|it| [it[0].value.value, it[1].value.value]);
    let [idle, pause] = [[Some(0.0); 2], [None; 2]];
    assert_eq!(Vec::from_iter(long.take(3)), [idle, pause, idle]);
}

/// The values of a sample take twice as long as its interval.
#[test]
fn a_rate_that_cannot_be_kept_up_is_lowered_with_a_note() {
    let folder = Folder::new();
    succeed(record(&folder, 8000, "sleep:5000").env("STANDIN_EVALUATION", "250"));
    let readings = sm_readings(&folder);
    let times = Vec::from_iter(readings.iter().map(|it| it.time.0));
    let count = |nanos| times.windows(2).filter(|it| (it[1] - it[0]).abs_diff(nanos) < 9).count();
    assert!(count(125_000) > 200 && count(250_000) > 200, "{:?}", stretches(&folder));
    let diagnostics = assert_true_means(&folder, CAPTURE)["diagnostics"].to_string();
    assert_says(&diagnostics, "the samples came faster than they could be read");
}
