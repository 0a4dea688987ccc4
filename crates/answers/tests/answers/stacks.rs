//! GPU time by stack.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use wavetap_answers::{FrameKind, Stacks};
use wavetap_model::*;

use crate::support::*;

fn code(program: &mut Program, api: Api, name: &str, body: impl FnOnce(&mut Program)) {
    let start = program.now;
    program.now += 10;
    body(program);
    program.now += 10;
    program
        .events
        .push(Event::Call(Call { api, ..call(name, 1, Span::new(start, program.now), 0) }));
}

fn stacks(programs: impl IntoIterator<Item = Program>) -> Stacks {
    Trace::of(programs).stacks()
}

fn folded(stacks: &Stacks) -> Vec<(String, u64)> {
    let line = |path: Vec<&wavetap_answers::StackFrame>| {
        Vec::from_iter(path.iter().map(|frame| frame.name.as_str())).join(";")
    };
    stacks.leaves().map(|(path, leaf)| (line(path), leaf.total_ns)).collect()
}

#[test]
fn ranges_come_first_and_the_work_last() {
    let mut program = Program::default();
    code(&mut program, Api::Python, "main", |program| {
        program.range("step 1", |program| {
            code(program, Api::Operator, "aten::mm", |program| _ = program.launch("gemm", 70));
        });
        program.upload(20, false);
    });
    let stacks = stacks([program]);
    let kinds = |(path, _): (Vec<&wavetap_answers::StackFrame>, _)| {
        Vec::from_iter(path.iter().map(|frame| frame.kind))
    };
    use FrameKind::*;
    let expected = [vec![Python, Copy], vec![Range, Python, Operator, Kernel]];
    assert_eq!(Vec::from_iter(stacks.leaves().map(kinds)), expected);
    assert_eq!(folded(&stacks)[1], ("step N;main;aten::mm;gemm".into(), 70));
    assert_eq!(stacks.total_ns(), 90);
}

#[test]
fn the_instances_of_a_module_add_up() {
    let mut program = Program::default();
    for name in ["nn.Module: Block_0", "nn.Module: Block_17", "pass_2"] {
        code(&mut program, Api::Python, name, |program| _ = program.launch("k", 5));
    }
    let expected = [("nn.Module: Block;k".into(), 10), ("pass_2;k".into(), 5)];
    assert_eq!(folded(&stacks([program])), expected);
}

#[test]
fn a_graphs_kernel_has_its_capture_below_its_launch() {
    let (mut program, node) = (Program::default(), NodeId(5));
    code(&mut program, Api::Python, "main", |program| {
        program.range("layer", |program| {
            code(program, Api::Python, "forward", |it| it.graph(GraphStep::NodeAdded { node }));
        });
        code(program, Api::Python, "replay", |program| {
            program.call("cudaGraphLaunch", MICRO);
            program.run("gemm", 70).node = Some(GraphNode { executable: GraphId(1), node });
        });
    });
    let trace = Trace::of([program]);
    let stacks = trace.stacks();
    assert_eq!(folded(&stacks), [("layer;main;replay;forward;gemm".into(), 70)]);
    assert_eq!(Vec::from_iter(trace.analyse().ranges.into_iter().map(|it| it.path)), [["layer"]]);
}

#[test]
fn stacks_past_the_limit_keep_their_time() {
    let mut program = Program::default();
    for number in 0..2100 {
        nest(&mut program, &[vec![number], vec![0; 98]].concat(), 1);
    }
    let stacks = stacks([program]);
    assert!(stacks.nodes.len() < 201_000);
    assert!(folded(&stacks).contains(&("(other stacks)".into(), 100)));
    assert_eq!(stacks.total_ns(), 2100);
}

fn nest(program: &mut Program, path: &[u32], nanos: u64) {
    match path {
        [] => _ = program.launch("k", nanos),
        [first, rest @ ..] => {
            code(program, Api::Python, &first.to_string(), |it| nest(it, rest, nanos))
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 24, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn ranks_add_up_to_what_was_launched(ranks in vec(vec((vec(0..3u32, 0..4), 1..99u64), 0..20), 1..4)) {
        let program = |launches: &Vec<(Vec<u32>, u64)>| {
            let mut program = Program::default();
            launches.iter().for_each(|(path, nanos)| nest(&mut program, path, *nanos));
            program
        };
        let mut expected = std::collections::BTreeMap::<String, u64>::new();
        for (path, nanos) in ranks.iter().flatten() {
            let line = path.iter().fold(String::new(), |line, it| format!("{line}{it};")) + "k";
            *expected.entry(line).or_default() += nanos;
        }
        let whole = stacks(ranks.iter().map(program));
        prop_assert_eq!(folded(&whole), Vec::from_iter(expected));
        prop_assert_eq!(Stacks::merge(ranks.iter().rev().map(|it| stacks([program(it)]))), whole);
    }
}
