//! Each planted fault is the top finding, and its mended version has none.

use wavetap_answers::Fault;
use wavetap_model::{Api, Event, Span};

use crate::support::*;

/// `step` is told whether to have the fault.
#[track_caller]
fn check(fault: Fault, evidence: &str, step: impl Fn(&mut Program, bool)) {
    let analyse = |is_faulty| Program::training(|program, _| step(program, is_faulty)).analyse();
    let findings = analyse(true).findings;
    assert_eq!(findings[0].fault, fault, "{findings:#?}");
    assert!(findings[0].evidence.contains(evidence), "{findings:#?}");
    assert_eq!(analyse(false).findings, []);
}

#[test]
fn launch_bound() {
    check(Fault::LaunchBound, "is in `layers`", |program, is_faulty| {
        program.range("layers", |program| {
            if !is_faulty {
                program.call("cudaGraphLaunch", 10 * MICRO);
            }
            for _ in 0..500 {
                if is_faulty {
                    program.call("cudaLaunchKernel", 5 * MICRO);
                }
                program.run("add", 2 * MICRO);
            }
        });
    });
}

/// The findings, with their shares in percent, for steps of short launches and one longer pause.
fn launching(launches: u64, launch_micros: u64, pause_micros: u64) -> Vec<(Fault, f64)> {
    let program = Program::training(|program, _| {
        for launch in 0..launches {
            program.now += if launch == launches / 2 { pause_micros * MICRO } else { 0 };
            program.call("cudaLaunchKernel", launch_micros * MICRO);
            program.run("add", 2 * MICRO);
        }
    });
    shares(&program.analyse())
}

#[test]
fn a_frameworks_pause_is_a_cost_of_launching_on_a_slow_host_too() {
    assert_eq!(launching(400, 20, 800), [(Fault::LaunchBound, 91.0)]);
    assert_eq!(launching(400, 40, 1600), [(Fault::LaunchBound, 95.0)]);
}

#[test]
fn a_pause_that_is_long_or_costly_beside_the_launches_is_a_stall() {
    let [long, costly] = [launching(2000, 20, 4000), launching(100, 40, 1600)];
    assert_eq!(long, [(Fault::LaunchBound, 82.0), (Fault::HostStall, 9.0)]);
    assert_eq!(costly, [(Fault::LaunchBound, 66.0), (Fault::HostStall, 29.0)]);
}

/// The GPU leaves 2 µs before each of 100 kernels that were launched in time. Then come `late` ones.
fn dispatching(late: u64) -> Vec<(Fault, f64)> {
    let program = Program::training(|program, _| {
        for _ in 0..100 {
            program.drained += 2 * MICRO;
            program.launch("in time", 18 * MICRO);
        }
        program.now = program.drained;
        for _ in 0..late {
            program.now += 15 * MICRO;
            program.launch("late", 2 * MICRO);
        }
    });
    shares(&program.analyse())
}

#[test]
fn the_gpus_own_gaps_between_launches_add_to_the_stake_but_make_no_finding() {
    assert_eq!(dispatching(100), [(Fault::LaunchBound, 50.0)]);
    assert_eq!(dispatching(3), []);
}

#[test]
fn blocking_synchronisation() {
    check(Fault::BlockingSync, "drained the GPU", |program, is_faulty| {
        for _ in 0..20 {
            program.now += 50 * MICRO;
            program.launch("gemm", 100 * MICRO);
            if is_faulty {
                program.wait();
            }
        }
    });
}

/// A step waits so many `times` for 1 ms of work, and then pauses. Gives the milliseconds of that pause
/// that the waits have at stake.
fn waiting(times: u64, kernels: u64, pause: u64) -> f64 {
    let program = Program::training(|program, _| {
        for _ in 0..times {
            (0..kernels).for_each(|_| _ = program.launch("gemm", MILLI / kernels));
            program.wait();
        }
        program.now += pause;
        program.launch("last", MICRO);
    });
    let findings = program.analyse().findings;
    let waits = findings.iter().find(|it| it.fault == Fault::BlockingSync).unwrap();
    let stall = findings.iter().find(|it| it.fault == Fault::HostStall).unwrap();
    (waits.at_stake_ns as f64 / stall.at_stake_ns as f64 * (pause / MILLI) as f64).round()
}

#[test]
fn several_waits_add_up_to_a_lead_that_the_queue_limits() {
    assert_eq!(waiting(4, 1, 3 * MILLI), 3.0);
    assert_eq!(waiting(4, 1, 9 * MILLI), 4.0);
    // The queue holds 1,000 kernels of 20 µs, and the last wait takes 0.75 ms.
    assert_eq!(waiting(50, 50, 100 * MILLI), 21.0);
}

#[test]
fn a_read_back_blocks_though_its_call_is_named_async() {
    check(Fault::BlockingSync, "drained the GPU", |program, is_faulty| {
        for _ in 0..20 {
            program.now += 50 * MICRO;
            program.launch("gemm", 100 * MICRO);
            if is_faulty {
                program.read_back();
            }
        }
    });
}

#[test]
fn a_stall_in_a_call_is_a_stall_too() {
    let evidence = "is in `cudaGraphInstantiate`. Most is just before `attention<half>`.";
    check(Fault::HostStall, evidence, |program, is_faulty| {
        program.call("cudaGraphInstantiate", if is_faulty { 8 * MILLI } else { 0 });
        program.launch("void flash::attention<cutlass::half>", 5 * MILLI);
    });
}

#[test]
fn a_stall_s_place_is_a_part_of_its_stake() {
    let program = Program::training(|program, step| {
        program.range("load", |it| it.now += if step % 5 == 4 { 4 * MILLI } else { 900 * MICRO });
        program.call("cudaMalloc", 200 * MICRO);
        program.launch("gemm", 5 * MILLI);
    });
    let evidence = &program.analyse().findings[0].evidence;
    assert!(evidence.contains(" 99% of that is in `load`"), "{evidence}");
}

#[test]
fn long_gaps_are_a_finding_even_with_no_calls_to_explain_them() {
    let run = |pass| kernel("gemm", Span::new(pass * 10 * MILLI, (pass * 10 + 1) * MILLI), pass);
    let analysis = Program::of((0..20).map(run).map(Event::Kernel)).analyse();
    assert_eq!(faults(&analysis), [Fault::HostStall]);
    assert!(analysis.findings[0].evidence.contains("lacks the calls"));
}

#[test]
fn warming_up_may_take_several_steps() {
    let slow_at = |slow: [u64; 2]| {
        let program = Program::training(|program, step| {
            program.now += if slow.contains(&step) { 900 * MILLI } else { 0 };
            program.launch("gemm", 5 * MILLI);
        });
        program.analyse()
    };
    let analysis = slow_at([1, 2]);
    assert_eq!(analysis.findings, []);
    assert_eq!(analysis.processes[0].steps.as_ref().unwrap().steady.unwrap().count, 17);
    assert_eq!(faults(&slow_at([1, 9])), [Fault::HostStall]);
}

/// Three ranks of 20 steps, which meet on the host. `micros(rank, step)` is the time of a kernel.
fn meeting_on_the_host(micros: fn(u64, u64) -> u64) -> Vec<Fault> {
    meeting_on_gpus([1, 2, 3], micros)
}

fn meeting_on_gpus(ids: [u64; 3], micros: fn(u64, u64) -> u64) -> Vec<Fault> {
    let rank = |rank| {
        let mut program = Program::default();
        for step in 0..20 {
            let slowest = (0..3).map(|rank| micros(rank, step)).max().unwrap();
            program.launch("gemm", micros(rank, step) * MICRO);
            program.now += slowest * MICRO;
        }
        program
    };
    faults(&Trace::of((0..3).map(rank)).on_gpus(ids).analyse())
}

#[test]
fn ranks_that_share_a_gpu_are_compared_by_their_quickest_kernels() {
    let sliced = |rank, step| if rank == 0 && step > 1 { 9000 } else { 3000 };
    assert_eq!(meeting_on_gpus([1, 2, 3], sliced), [Fault::Straggler]);
    assert!(!meeting_on_gpus([1, 1, 1], sliced).contains(&Fault::Straggler));
    let padded = |rank, step| if rank == 2 || step > 1 { 9000 } else { 3000 };
    assert!(meeting_on_gpus([1, 1, 1], padded).contains(&Fault::Straggler));
}

#[test]
fn waiting_for_a_straggler_is_not_a_fault_of_the_others() {
    assert_eq!(
        meeting_on_the_host(|rank, _| if rank == 1 { 9000 } else { 3000 }),
        [Fault::Straggler]
    );
}

#[test]
fn a_rank_that_is_unlucky_in_its_time_slices_is_no_straggler() {
    let sliced = |rank, step| if step % 7 % 3 == rank { 9000 } else { 3000 };
    assert!(!meeting_on_the_host(sliced).contains(&Fault::Straggler));
}

#[test]
fn host_stall() {
    check(Fault::HostStall, "is in `load`", |program, is_faulty| {
        program.range("load", |program| program.now += if is_faulty { 8 * MILLI } else { 0 });
        program.launch("gemm", 5 * MILLI);
    });
}

#[test]
fn queue_stall() {
    check(Fault::QueueStall, "longest before `gemm`", |program, is_faulty| {
        program.drained += if is_faulty { 2 * MILLI } else { 0 };
        program.launch("gemm", 5 * MILLI);
    });
}

#[test]
fn pageable_copies() {
    check(Fault::PageableCopies, "19 such copies, mostly host to device", |program, is_faulty| {
        program.upload(if is_faulty { 2 * MILLI } else { MILLI }, is_faulty);
        program.launch("gemm", 5 * MILLI);
    });
}

#[test]
fn allocation_in_the_loop() {
    check(Fault::AllocationInLoop, "`cudaMalloc`", |program, is_faulty| {
        if is_faulty {
            program.call("cudaMalloc", 700 * MICRO);
        }
        program.launch("gemm", 2 * MILLI);
    });
}

#[test]
fn small_grids() {
    check(
        Fault::SmallGrids,
        "`reduce`, whose workgroups (blocks) number 4",
        |program, is_faulty| {
            program.launch("reduce", MILLI).grid =
                Some([if is_faulty { 1024 } else { 1 << 20 }, 1, 1]);
        },
    );
    let of_few_blocks = |program: &mut Program, _| {
        program.launch("ncclDevKernel_AllReduce", MILLI).grid = Some([1024, 1, 1]);
    };
    assert_eq!(faults(&Program::training(of_few_blocks).analyse()), [Fault::ExposedCommunication]);
}

#[test]
fn findings_are_ranked_and_ranks_share_them() {
    let program = || {
        Program::training(|program, _| {
            program.call("cudaMalloc", 700 * MICRO);
            program.upload(2 * MILLI, true);
            program.launch("gemm", 2 * MILLI);
        })
    };
    let analysis = Trace::of([program(), program()]).analyse();
    assert_eq!(faults(&analysis), [Fault::PageableCopies, Fault::AllocationInLoop]);
    assert_eq!(analysis.findings[1].at_stake_ns, 19 * 700 * MICRO);
    assert_eq!(analysis.findings[1].processes, [0, 1]);
}

#[test]
fn the_advice_for_a_stall_fits_its_cause() {
    fn stall(program: &mut Program) {
        program.now += 9 * MILLI;
    }
    type Step = fn(&mut Program, u64);
    let causes: [(Step, &str); 7] = [
        (|it, _| it.operator("enumerate(DataLoader)#__next__", stall), "num_workers"),
        (|it, _| _ = (stall(it), it.upload(MICRO, false)), "loader workers"),
        (|it, _| _ = (stall(it), it.call("cuLibraryLoadData", MICRO)), "fixed shapes"),
        (|it, _| it.range("save_checkpoint", stall), "Save and log less often"),
        (|it, step| it.now += if step % 8 == 5 { 90 * MILLI } else { 0 }, "garbage collection"),
        (|it, _| it.range("augment", stall), "Make that code cheaper"),
        (|it, _| stall(it), "record with --python"),
    ];
    let faults = [Fault::DataLoader, Fault::HostStall, Fault::Compilation];
    for ((cause, advice), fault) in
        causes.into_iter().zip(faults.into_iter().chain([Fault::HostStall; 4]))
    {
        let program = Program::training(|program, step| {
            cause(program, step);
            program.launch("gemm", 5 * MILLI);
        });
        let finding = program.analyse().findings.remove(0);
        assert!(finding.fault == fault && finding.next_step.contains(advice), "{finding:?}");
    }
}

#[test]
fn a_stall_names_the_library_s_call_as_well_as_the_user_s_line() {
    let program = Program::training(|program, _| {
        program.operator("main (/app/train.py:9)", |program| {
            program.operator("aten::cudnn_attention", |program| program.now += 9 * MILLI);
        });
        let Some(Event::Call(line)) = program.events.last_mut() else { unreachable!() };
        line.api = Api::Python;
        program.launch("gemm", 5 * MILLI);
    });
    let evidence = &program.analyse().findings[0].evidence;
    let both = "is in `main (train.py:9)`. Most is inside `aten::cudnn_attention`.";
    assert!(evidence.contains(both), "{evidence}");
}

#[test]
fn a_kernel_that_only_a_collective_s_operator_launches_is_communication() {
    let program = Program::training(|program, _| {
        program.operator("aten::copy_", |it| _ = it.launch("copy", MILLI));
        program.operator("mine::all_reduce", |program| {
            program.launch("copy", MILLI);
            program.launch("ring_kernel", 3 * MILLI);
        });
    });
    let analysis = program.analyse();
    assert_eq!(analysis.processes[0].gpus[0].time.exposed_communication_ns, 60 * MILLI);
    assert_eq!(faults(&analysis), [Fault::ExposedCommunication, Fault::CastsAndLayouts]);
}
