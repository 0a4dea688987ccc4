//! Steps in programs that are less tidy than one loop of equal passes.

use wavetap_answers::{Fault, StepSource, Steps};

use crate::support::*;

fn kinds(program: Program) -> Vec<Steps> {
    program.analyse().processes[0].kinds_of_step().cloned().collect()
}

fn counts(program: Program) -> Vec<u64> {
    kinds(program).iter().map(|steps| steps.count).collect()
}

/// Twelve layers, whose products have a kernel for each `shape`.
fn forward(program: &mut Program, shape: u64) {
    program.launch("embed", 50 * MICRO);
    for _ in 0..12 {
        program.launch("norm", 20 * MICRO);
        program.launch(&format!("gemm_{shape}"), 200 * MICRO);
        if shape.is_multiple_of(3) {
            program.launch(&format!("split_k_{shape}"), MICRO);
        }
        (0..4).for_each(|_| _ = program.launch("add", 20 * MICRO));
    }
    program.launch("head", 100 * MICRO);
}

fn update(program: &mut Program) {
    ["norm of gradients", "clip", "adam"]
        .into_iter()
        .for_each(|name| _ = program.launch(name, 90 * MICRO));
    program.wait();
}

#[test]
fn changing_shapes_and_added_up_gradients_leave_the_optimizer_s_steps() {
    let mut program = Program::default();
    (0..30).for_each(|_| _ = program.launch("fill", MICRO));
    for step in 0..7 {
        (0..4).for_each(|batch| forward(&mut program, step * 4 + batch));
        update(&mut program);
    }
    assert_eq!(counts(program), [7]);
}

#[test]
fn an_autotuner_s_loop_is_not_the_program_s() {
    let mut program = Program::default();
    for _ in 0..2000 {
        program.launch("clear cache", 50 * MICRO);
        program.launch("gemm", 300 * MICRO);
    }
    for _ in 0..20 {
        ["gemm", "softmax", "attention", "add"]
            .into_iter()
            .for_each(|name| _ = program.launch(name, 200 * MICRO));
        program.wait();
    }
    let [steps] = &kinds(program)[..] else { panic!() };
    assert_eq!(steps.count, 20);
    assert_eq!(steps.kernel_time.median_ns, 800 * MICRO);
}

#[test]
fn an_optimizer_s_own_range_ends_each_step() {
    let mut program = Program::default();
    for batches in [2, 5, 1, 3, 4] {
        (0..batches).for_each(|_| forward(&mut program, 1));
        program.range("Optimizer.step#AdamW.step", update);
    }
    let [steps] = &kinds(program)[..] else { panic!() };
    assert_eq!((steps.source, steps.count), (StepSource::Optimizer, 5));
}

#[test]
fn labels_tell_kinds_apart_whatever_their_sizes_and_an_empty_step_is_none() {
    let mut program = Program::default();
    for number in 0..12 {
        let (name, nanos) = if number % 4 == 0 { ("EXTEND", 2 * MILLI) } else { ("DECODE", MILLI) };
        program.range(&format!("step[{name} bs={number}]"), |program| {
            program.launch("attention", nanos);
            program.wait();
        });
    }
    program.range("step[DECODE bs=0]", |_| ());
    let found = Vec::from_iter(
        kinds(program).into_iter().map(|it| (it.name, it.count, it.kernel_time.p95_ns)),
    );
    assert_eq!(
        found,
        [("step[DECODE bs=N]".into(), 9, MILLI), ("step[EXTEND bs=N]".into(), 3, 2 * MILLI)]
    );
}

#[test]
fn each_kind_of_step_has_its_own_findings() {
    let mut program = Program::default();
    for number in 0..40 {
        let is_prefill = number % 5 == 2;
        program.range(if is_prefill { "prefill step" } else { "decode step" }, |program| {
            if is_prefill {
                (0..500).for_each(|_| _ = program.launch("add", MICRO));
            } else {
                program.launch("gemm", 9 * MILLI);
            }
            program.wait();
        });
    }
    let [decode, prefill] = &kinds(program)[..] else { panic!() };
    let [finding] = &prefill.findings[..] else { panic!("{prefill:?}") };
    assert_eq!((finding.fault, decode.findings.len()), (Fault::LaunchBound, 0));
    assert_eq!((finding.share.unwrap() * 10.0).round(), 8.0);
}
