//! Comparisons of two runs.

use wavetap_answers::{Analysis, Diff, Verdict};

use crate::support::*;

/// 200 runs of each kernel, spread evenly by up to `jitter` around its time in microseconds.
fn run(seed: u64, jitter: f64, kernels: &[(&str, u64)]) -> Analysis {
    let (mut program, mut state) = (Program::default(), seed);
    for &(name, micros) in &kernels.repeat(200) {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        let factor = 1.0 + jitter * (state as i64 as f64 / i64::MAX as f64);
        let grid = Some([1 << 20, u64::from(micros.ilog10()), 1]);
        let nanos = ((micros * MICRO) as f64 * factor) as u64;
        program.range("all", |program| program.launch(name, nanos).grid = grid);
    }
    program.analyse()
}

fn compare(before: &Analysis, after: &Analysis) -> Diff {
    Diff::of(before, after, Some(5.0)).unwrap()
}

#[test]
fn noise_alone_fails_no_check() {
    let noisy = |seed| run(seed, 0.9, &[("gemm", 500)]);
    let diffs = Vec::from_iter((0..20).map(|seed| compare(&noisy(seed), &noisy(seed + 100))));
    assert!(diffs.iter().any(|diff| diff.kernels[0].change_percent > Some(5.0)));
    assert!(diffs.iter().all(|diff| !diff.regressed));
}

#[test]
fn a_kernel_that_slows_fails_unless_it_is_tiny_or_the_whole_is_no_slower() {
    let with =
        |seed, gemm, norm, tiny| run(seed, 0.02, &[("gemm", gemm), ("norm", norm), ("tiny", tiny)]);
    let before = with(1, 900, 100, 2);
    let diff = compare(&before, &with(2, 900, 130, 4));
    let row =
        |name| diff.kernels.iter().find(|it| it.name == name).map(|it| (it.verdict, it.regressed));
    let expected =
        [(Verdict::WithinNoise, false), (Verdict::Slower, true), (Verdict::Slower, false)];
    assert_eq!(["gemm", "norm", "tiny"].map(row), expected.map(Some));
    assert!(diff.regressed && !diff.kernel_time.regressed);
    let faster = compare(&before, &with(2, 700, 130, 4));
    assert_eq!((faster.regressed, faster.undecided), (false, None));
}

/// A number between 0 and 1.
fn uniform(state: &mut u64) -> f64 {
    *state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
    ((*state >> 11) + 1) as f64 / (1u64 << 53) as f64
}

/// Steps of 10 ms times `factor`, with 3% of jitter. One in ten also stalls, for a time that has a
/// Pareto distribution with no variance.
fn heavy_tailed(state: &mut u64, steps: u64, factor: f64) -> Analysis {
    let mut program = Program::default();
    for _ in 0..steps {
        let stall = if uniform(state) < 0.1 { uniform(state).powf(-1.0 / 1.5) } else { 0.0 };
        let kernel = 10.0 * (0.97 + 0.06 * uniform(state));
        program.range("step", |program| {
            program.now += (stall * factor * MILLI as f64) as u64;
            program.launch("gemm", (kernel * factor * MILLI as f64) as u64);
            program.wait();
        });
    }
    program.analyse()
}

#[test]
fn heavy_tails_give_few_false_alarms_and_hide_few_slowdowns() {
    const PAIRS: usize = 1000;
    let mut state = 1;
    let [mut false_alarms, mut refusals, mut misses, mut catches] = [0; 4];
    for steps in [5, 10, 30, 100].into_iter().cycle().take(PAIRS) {
        let [before, equal, slower] = [1.0, 1.0, 1.1].map(|it| heavy_tailed(&mut state, steps, it));
        let (equal, slower) = (compare(&before, &equal), compare(&before, &slower));
        false_alarms += usize::from(equal.regressed);
        refusals += usize::from(equal.undecided.is_some());
        catches += usize::from(slower.regressed);
        misses += usize::from(!slower.regressed && slower.undecided.is_none());
    }
    println!(
        "Equal: {false_alarms} failed, {refusals} undecided. Slower: {catches} failed, {misses} passed."
    );
    assert!(false_alarms <= PAIRS / 100 && misses <= PAIRS / 100 && refusals <= PAIRS / 10);
}

fn with_steps(micros: impl Iterator<Item = u64>) -> Analysis {
    let mut program = Program::default();
    for micros in micros {
        program.range("step", |program| {
            program.launch("gemm", micros * MICRO);
            program.wait();
        });
    }
    program.analyse()
}

#[test]
fn steps_of_two_lengths_give_no_false_alarm_and_hide_no_slowdown() {
    let mut state = 1;
    let mut shuffled = || {
        let length = |state: &mut u64| if uniform(state) < 0.5 { 10_000 } else { 20_000 };
        with_steps((0..40).map(|_| length(&mut state)))
    };
    let false_alarms = (0..300).filter(|_| compare(&shuffled(), &shuffled()).regressed).count();
    assert!(false_alarms <= 3, "{false_alarms}");
    let alternating = |short: u64| with_steps((0..40).map(|step| short << (step % 2)));
    assert!(compare(&alternating(10_000), &alternating(11_000)).regressed);
}

/// Two ranks on one GPU, with 30 steps of 9 ms. As on an H200, a kernel of `micros` has 5 ms of the
/// other's turn in it or none, and one run has many more such turns than the next.
fn taking_turns(micros: u64, turns: u64, has_steps: bool) -> Analysis {
    let rank = |_| {
        let mut program = Program::default();
        for step in 0..30 {
            let nanos = (micros + if step % 10 < turns { 5000 } else { 0 }) * MICRO;
            program.range("step", |program| {
                program.now = (step + 1) * 9 * MILLI - nanos;
                program.launch("gemm", nanos);
                program.wait();
            });
        }
        program
    };
    let mut analysis = Trace::of((0..2).map(rank)).on_gpus([1, 1]).analyse();
    for process in &mut analysis.processes {
        process.steps = process.steps.take().filter(|_| has_steps);
    }
    analysis
}

#[test]
fn the_turns_of_processes_that_share_a_gpu_are_no_change() {
    for has_steps in [true, false] {
        let [few, many] = [1, 9].map(|turns| taking_turns(2000, turns, has_steps));
        for diff in [compare(&few, &many), compare(&many, &few)] {
            assert_eq!(diff.wall_time().is_some(), has_steps);
            assert_eq!((diff.is_gpu_shared, diff.regressed, &diff.undecided), (true, false, &None));
            let mut all = diff.kernels.iter().chain(&diff.ranges).chain([&diff.kernel_time]);
            assert!(all.all(|it| it.verdict == Verdict::WithinNoise), "{diff:#?}");
        }
    }
}

#[test]
fn a_kernel_that_slows_on_a_shared_gpu_is_judged_by_its_quickest_run() {
    for has_steps in [true, false] {
        let (before, after) = (taking_turns(2000, 1, has_steps), taking_turns(2400, 9, has_steps));
        let percent = compare(&before, &after).kernels[0].quickest_change_percent.unwrap();
        assert!((percent - 20.0).abs() < 0.01, "{percent}");
        let fails_above = |limit| Diff::of(&before, &after, Some(limit)).unwrap().regressed;
        assert_eq!([15.0, 25.0].map(fails_above), [true, false]);
    }
}

#[test]
fn a_gpu_is_shared_only_by_those_who_use_it_at_once_and_for_long() {
    let is_shared = |ids: [u64; 2], start, nanos| {
        let (mut first, mut second) = (Program::default(), Program::default());
        first.launch("gemm", 500 * MILLI);
        second.now += start;
        second.launch("gemm", nanos);
        Trace::of([first, second]).on_gpus(ids).analyse().is_gpu_shared
    };
    assert!(is_shared([1, 1], MILLI, 100 * MILLI));
    assert!(!is_shared([1, 2], MILLI, 100 * MILLI));
    assert!(!is_shared([1, 1], 600 * MILLI, 100 * MILLI));
    assert!(!is_shared([1, 1], MILLI, MILLI));
}

#[test]
fn stalls_do_not_raise_their_own_threshold() {
    let stalling = |every: u64| {
        let program = Program::training(|program, step| {
            program.now += if step % every == every - 1 { 400 * MILLI } else { 0 };
            program.launch("gemm", 50 * MILLI);
        });
        program.analyse()
    };
    let steady = stalling(99);
    assert!(compare(&steady, &stalling(6)).regressed);
    // One stall may be chance, and is no pass either.
    let once = compare(&steady, &stalling(15));
    assert!(!once.regressed && once.undecided.unwrap().contains("can't be told from noise"));
}

#[test]
fn a_run_with_no_steps_that_takes_longer_does_not_pass() {
    let with_gap = |nanos| {
        let mut program = Program::default();
        program.launch("first", MILLI);
        program.now += nanos;
        program.launch("second", MILLI);
        program.analyse()
    };
    assert_eq!(compare(&with_gap(2 * MILLI), &with_gap(2 * MILLI)).undecided, None);
    assert!(compare(&with_gap(2 * MILLI), &with_gap(9 * MILLI)).undecided.is_some());
}

#[test]
fn sizes_of_input_are_not_taken_for_noise() {
    let sized = |large| run(large, 0.01, &[("gemm", 20), ("gemm", large)]);
    assert!(compare(&sized(2000), &sized(2200)).kernels[0].regressed);
}

#[test]
fn kernels_that_came_or_went_count_through_the_total() {
    let before = run(1, 0.0, &[("gemm", 500), ("old", 100)]);
    let diff = compare(&before, &run(1, 0.0, &[("gemm", 500), ("new", 90)]));
    let rows = diff.kernels.iter().map(|it| (it.name.as_str(), it.verdict));
    let expected =
        [("old", Verdict::Removed), ("new", Verdict::Added), ("gemm", Verdict::WithinNoise)];
    assert_eq!((Vec::from_iter(rows), diff.regressed), (expected.into(), false));
    assert!(compare(&before, &run(1, 0.0, &[("gemm", 500), ("new", 200)])).kernel_time.regressed);
}

#[test]
fn a_step_that_slows_on_the_host_fails_too() {
    let stalled = |nanos| {
        let program = Program::training(|program, _| {
            program.now += nanos;
            program.launch("gemm", 5 * MILLI);
        });
        program.analyse()
    };
    let diff = compare(&stalled(0), &stalled(MILLI));
    assert_eq!(diff.kernel_time.verdict, Verdict::WithinNoise);
    assert!(diff.regressed && diff.step_time.unwrap().regressed);
    assert_eq!(Diff::of(&stalled(0), &Program::default().analyse(), None), None);
}

#[test]
fn so_does_a_loader_that_slows_between_the_steps() {
    let loading = |nanos| {
        let mut program = Program::default();
        for _ in 0..20 {
            program.now += nanos;
            program.range("step", |program| {
                program.launch("gemm", 5 * MILLI);
                program.wait();
            });
        }
        program.analyse()
    };
    let Diff { step_time, step_period, regressed, .. } = compare(&loading(0), &loading(MILLI));
    assert_eq!(step_time.unwrap().verdict, Verdict::WithinNoise);
    assert!(regressed && step_period.unwrap().regressed);
}

#[test]
fn inferred_steps_are_compared_though_their_first_kernel_was_replaced() {
    let diff = compare(&run(1, 0.0, &[("old", 100)]), &run(1, 0.0, &[("new", 50)]));
    assert_eq!(diff.step_time.unwrap().verdict, Verdict::Faster);
}
