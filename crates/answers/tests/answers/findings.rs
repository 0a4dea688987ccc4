//! Each planted fault is the top finding, and its mended version has none.

use wavetap_answers::Fault;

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
            program.launch("ncclDevKernel_AllReduce", MILLI).grid = Some([1024, 1, 1]);
        },
    );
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
    assert_eq!(analysis.findings[1].at_stake_ns, 18 * 700 * MICRO);
    assert_eq!(analysis.findings[1].processes, [0, 1]);
}
