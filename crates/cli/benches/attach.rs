//! What an attach costs a HIP program on the simulated driver: how long a thread is held, and what
//! a launch costs afterwards.

use std::io::{BufRead, BufReader, Lines, Write};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::Duration;

use wavetap_harness::Build;
use wavetap_harness::amd::{Roctx, Sim, Stack};

const ROUNDS: usize = 7;
const ATTACHES: usize = 20;
const TURNS: usize = 101;

fn main() {
    if std::env::args().skip(1).any(|word| !word.starts_with('-') && !"attach".contains(&word)) {
        return;
    }
    let (mut pauses, mut ratios, mut noise) = (Vec::new(), Vec::new(), Vec::new());
    for _ in 0..ROUNDS {
        ratios.push(slowing(|pid| pauses.extend((0..ATTACHES).map(|_| pause_of_attach(pid)))));
        noise.push(slowing(|_| std::thread::sleep(Duration::from_secs(1))));
    }
    print_row("pause of an attach, ms", pauses);
    print_row("HIP launch after attaches, to before", ratios);
    print_row("the same with no attach between", noise);
}

/// The cost of a launch after `between`, as a multiple of what it was. Both are measured against a
/// twin, with which it takes turns, since the machine's speed drifts.
fn slowing(between: impl FnOnce(u32)) -> f64 {
    let sim = Sim::new().kernel_duration(Duration::ZERO);
    let [mut target, mut twin] = [(); 2].map(|()| Server::start(&sim));
    let mut compare = |target: &mut Server| {
        let mut ratios = [(); TURNS].map(|()| target.ask("rate") / twin.ask("rate"));
        ratios.sort_by(f64::total_cmp);
        ratios[TURNS / 2]
    };
    let before = compare(&mut target);
    target.ask("work");
    between(target.child.id());
    let after = compare(&mut target);
    assert!([target, twin].iter_mut().all(|server| server.child.wait().unwrap().success()));
    after / before
}

struct Server {
    child: Child,
    lines: Lines<BufReader<ChildStdout>>,
}

impl Server {
    fn start(sim: &Sim) -> Server {
        let source = Build::new("workloads/attach/server.hip");
        let mut command = sim.command(Roctx::Sdk.link(Stack::current().hip(source)).program());
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
        lines.next();
        Server { child, lines }
    }

    fn ask(&mut self, command: &str) -> f64 {
        writeln!(self.child.stdin.as_ref().unwrap(), "{command}").unwrap();
        self.lines.next().unwrap().unwrap().parse().unwrap()
    }
}

/// In milliseconds, as the command says.
fn pause_of_attach(pid: u32) -> f64 {
    let folder = tempfile::tempdir().unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_wavetap"));
    let output = command.args(["attach", &pid.to_string(), "-d", "100ms"]).current_dir(&folder);
    let said = String::from_utf8(output.output().unwrap().stderr).unwrap();
    let pause = said.split_once("a pause of ").and_then(|(_, rest)| rest.split_once(" ms"));
    pause.unwrap_or_else(|| panic!("{said}")).0.parse().unwrap()
}

fn print_row(title: &str, mut values: Vec<f64>) {
    values.sort_by(f64::total_cmp);
    let [least, median, most] = [0, values.len() / 2, values.len() - 1].map(|at| values[at]);
    println!("{title:<40}{median:>12.3}   ({least:.3} to {most:.3})");
}
