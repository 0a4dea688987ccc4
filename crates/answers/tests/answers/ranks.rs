//! Jobs of four ranks, whose clocks are hours apart.

use wavetap_answers::*;
use wavetap_model::*;

use crate::support::*;

const TRANSFER: u64 = 400 * MICRO;

fn all_reduce(program: &mut Program, rank: u32, sequence: u64) -> &mut Call {
    let collective = Some(Collective {
        communicator: 0xabc,
        sequence: Some(sequence),
        operation: "AllReduce".into(),
        bytes: None,
        rank: Some(rank),
        ranks: Some(4),
    });
    let call = program.call("ncclAllReduce", MICRO);
    call.detail = Some(Box::new(CallDetail { collective, ..CallDetail::default() }));
    call
}

/// Ten steps of `compute(rank, step)` and a collective in a group, which ends on all ranks at once.
fn job(has_calls: bool, compute: fn(u32, u64) -> u64) -> Vec<Program> {
    let rank = |rank: u32| {
        let mut program = Program::default();
        program.now = u64::from(rank) * 3_600_000 * MILLI;
        for step in 0..10 {
            let slowest = (0..4).map(|rank| compute(rank, step)).max().unwrap();
            program.launch("gemm", compute(rank, step));
            if has_calls {
                all_reduce(&mut program, rank, step);
            }
            program.call("ncclGroupEnd", MICRO);
            program.run("ncclDevKernel_Generic", slowest - compute(rank, step) + TRANSFER);
        }
        program
    };
    (0..4).map(rank).collect()
}

fn slow_third(rank: u32, _: u64) -> u64 {
    if rank == 2 { 3 * MILLI } else { 2 * MILLI }
}

#[test]
fn waiting_is_told_from_transfer_and_the_slow_rank_is_named() {
    for has_calls in [true, false] {
        let analysis = Trace::of(job(has_calls, slow_third)).analyse();
        let split = analysis.ranks.iter().map(|it| (it.transfer_ns.unwrap(), it.wait_ns.unwrap()));
        let expected = [10, 10, 0, 10].map(|millis| (10 * TRANSFER, millis * MILLI));
        assert_eq!(Vec::from_iter(split), expected);
        assert_eq!(faults(&analysis), [Fault::Straggler, Fault::ExposedCommunication]);
        assert_eq!(analysis.findings[1].at_stake_ns, 10 * TRANSFER);
        let Finding { title, at_stake_ns, .. } = &analysis.findings[0];
        assert_eq!((&**title, *at_stake_ns), ("Rank 2 holds the others back.", 10 * MILLI));
    }
}

#[test]
fn ranks_that_take_turns_to_be_slow_are_not_blamed() {
    let in_turn = |rank, step| if step % 4 == u64::from(rank) { 4 * MILLI } else { 2 * MILLI };
    assert_eq!(faults(&Trace::of(job(true, in_turn)).analyse()), [Fault::ExposedCommunication]);
}

#[test]
fn profiles_can_be_made_elsewhere() {
    let trace = Trace::of(job(true, slow_third));
    let mut combiner = Combiner::default();
    for process in Combiner::order(&trace.catalog) {
        let profile = Profile::of(&trace, process, Request::default()).unwrap();
        combiner.add(postcard::from_bytes(&postcard::to_stdvec(&profile).unwrap()).unwrap());
    }
    assert_eq!(combiner.finish(&trace.catalog).0, trace.analyse());
}

#[test]
fn a_collective_adds_only_a_few_bytes_to_a_profile() {
    let bytes = |collectives| {
        let mut program = Program::default();
        for sequence in 0..collectives {
            all_reduce(&mut program, 0, 1_000_000 + sequence);
            program.run("ncclDevKernel_Generic", TRANSFER);
        }
        let trace = Trace::of(vec![program]);
        let profile = Profile::of(&trace, &trace.catalog.processes[0], Request::default());
        postcard::to_stdvec(&profile.unwrap()).unwrap().len()
    };
    assert_eq!((bytes(2000) - bytes(1000)) / 1000, 4);
}

/// All but rank 1 begin collective `sequence`, and then do `rest`.
fn without_rank_1(
    mut job: Vec<Program>,
    sequence: u64,
    rest: fn(&mut Program, u32, u64),
) -> Analysis {
    for (rank, program) in (0..).zip(&mut job) {
        match rank {
            1 => program.call("cudaMalloc", 9000 * MILLI).finished = false,
            _ => rest(program, rank, sequence),
        }
    }
    Trace::of(job).analyse()
}

#[test]
fn a_hang_names_the_rank_that_never_arrived() {
    let in_the_call: fn(&mut Program, u32, u64) = |program, rank, sequence| {
        let call = all_reduce(program, rank, sequence);
        (call.finished, call.span.end.0) = (false, call.span.end.0 + 9000 * MILLI);
    };
    let in_a_later_wait = |program: &mut Program, rank, sequence| {
        all_reduce(program, rank, sequence);
        all_reduce(program, rank, sequence + 1);
        program.call("cudaStreamSynchronize", 9000 * MILLI).finished = false;
    };
    for rest in [in_the_call, in_a_later_wait] {
        let idle = (0..4).map(|_| Program::default()).collect();
        for (job, sequence) in [(job(true, slow_third), 10), (idle, 0)] {
            let analysis = without_rank_1(job, sequence, rest);
            let Finding { title, evidence, .. } = &analysis.findings[0];
            assert_eq!(*title, format!("The job hung: Rank 1 never reached AllReduce {sequence}."));
            assert!(evidence.contains("Rank 1 was last in `cudaMalloc`"), "{evidence}");
            assert_eq!(analysis.hangs[0].arrived, [0, 2, 3]);
        }
    }
}

#[test]
fn a_job_that_is_killed_in_good_health_has_not_hung() {
    let analysis = without_rank_1(job(true, slow_third), 10, |program, rank, sequence| {
        let call = all_reduce(program, rank, sequence);
        // The record of its end was lost.
        (call.finished, call.span.end.0) = (false, call.span.end.0 + 9000 * MILLI);
        program.now += 9000 * MILLI;
        all_reduce(program, rank, sequence + 1);
        program.call("cudaStreamSynchronize", 2 * MILLI).finished = false;
    });
    assert_eq!(analysis.hangs, []);
}

#[test]
fn ranks_of_groups_that_keep_different_paces_are_not_matched_by_order() {
    // Ranks 0 and 1 are one group. The others' collectives are longer, and nobody waits.
    let rank = |rank| {
        let mut program = Program::default();
        for _ in 0..10 {
            program.launch("gemm", 2 * MILLI);
            program.launch("ncclDevKernel_AllReduce", if rank < 2 { TRANSFER } else { 3 * MILLI });
        }
        program
    };
    let analysis = Trace::of((0..4).map(rank)).analyse();
    assert_eq!(faults(&analysis), [Fault::ExposedCommunication]);
    assert!(analysis.ranks.iter().all(|rank| rank.collective_count == 0));
}
