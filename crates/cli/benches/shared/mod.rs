//! Reading a workload's figures, and printing them beside their yardsticks.

use std::process::Command;

use serde_json::Value;

pub const ROUNDS: usize = 7;

/// A cost and its yardstick.
pub type Sample = (f64, f64);

pub fn figures<const N: usize>(command: &mut Command, keys: [&str; N]) -> [f64; N] {
    let output = command.output().expect("the command starts");
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    parse(&output.stdout, keys)
}

/// They are on the first line that is JSON.
pub fn parse<const N: usize>(output: &[u8], keys: [&str; N]) -> [f64; N] {
    let mut lines = output.split(|&byte| byte == b'\n');
    let printed = lines.find_map(|line| serde_json::from_slice::<Value>(line).ok());
    let printed = printed.expect("the workload prints JSON");
    keys.map(|key| printed[key].as_f64().expect("the workload prints this figure"))
}

pub fn print_row(title: &str, yardstick: &str, measure: &dyn Fn() -> Sample) {
    let samples = [(); ROUNDS].map(|()| measure());
    let sorted = |value: fn(Sample) -> f64| {
        let mut values = samples.map(value);
        values.sort_by(f64::total_cmp);
        values
    };
    let (costs, yardsticks, ratios) =
        (sorted(|each| each.0), sorted(|each| each.1), sorted(|each| each.0 / each.1));
    let [cost, base, ratio] = [costs, yardsticks, ratios].map(|values| values[ROUNDS / 2]);
    let (least, most) = (ratios[0], ratios[ROUNDS - 1]);
    println!(
        "{title:<48}{cost:>12.1}{base:>12.1}{ratio:>8.2}   ({least:.2} to {most:.2}) of {yardstick}"
    );
}
