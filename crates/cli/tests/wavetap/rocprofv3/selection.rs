//! Periods, regions and ranks.

use wavetap_harness::amd::Roctx;
use wavetap_harness::nvidia::cupti_standin;
use wavetap_harness::{Build, testing_dir};

use super::*;

pub fn profile(workload: &str, flags: &str, arguments: &[&str]) -> (Folder, Output) {
    let source = Build::new(format!("workloads/hip/{workload}.hip"));
    let program = Roctx::Sdk.link(Stack::current().hip(source)).program();
    let (folder, sim) = (Folder::new(), Sim::new());
    let mut command = folder.wavetap(&format!("rocprofv3 {flags} -f csv -o a --"));
    let output = succeed(sim.apply(command.arg(program).args(arguments)));
    (folder, output)
}

/// Those cells of a column that are numbers, in order.
fn numbers(folder: &Folder, file: &str, name: &str) -> Vec<u64> {
    let cells = column(folder, &format!("a_{file}_trace.csv"), name);
    BTreeSet::from_iter(cells.iter().filter_map(|cell| cell.parse().ok())).into_iter().collect()
}

fn launches(folder: &Folder) -> usize {
    let calls = column(folder, "a_hip_api_trace.csv", "Function");
    calls.iter().filter(|name| *name == "hipLaunchKernel").count()
}

const TRACED: &str = "--marker-trace --kernel-trace --hip-runtime-trace";

#[test]
fn selected_regions_start_paused_and_may_nest() {
    for (flags, steps) in [
        ("--selected-regions", &[2, 3][..]),
        ("--selected-regions --selected-regions-ref-count", &[2, 3, 4]),
        ("", &[1, 2, 3]),
    ] {
        let (folder, _) = profile("regions", &format!("{TRACED} {flags}"), &[]);
        assert_eq!(numbers(&folder, "marker_api", "Function"), steps, "{flags}");
        assert_eq!(numbers(&folder, "kernel", "Grid_Size_X"), [steps, &[7]].concat(), "{flags}");
        assert_eq!(launches(&folder), steps.len() + 1);
    }
}

/// However slow the machine is, there is a start from which the periods explain every step.
#[test]
fn periods_decide_what_is_recorded() {
    const DELAY: u64 = 30_000_000;
    const CYCLE: u64 = 40_000_000;
    const SLACK: u64 = 50_000;
    let flags = format!("{TRACED} -P 30:10:0 --collection-period-unit msec");
    let (folder, output) = profile("paced", &flags, &["200"]);
    let times =
        stdout(&output).split_whitespace().map(|time| time.parse().unwrap()).collect::<Vec<u64>>();
    let marks = numbers(&folder, "marker_api", "Function");
    let kernels = numbers(&folder, "kernel", "Grid_Size_X");
    assert!((1..200).contains(&marks.len()) && (1..200).contains(&launches(&folder)));

    let explains = |start: u64| {
        times.as_chunks().0.iter().zip(1..).all(|(&[before, after], step)| {
            let from = (before - SLACK - start) % CYCLE;
            let to = from + (after - before) + 2 * SLACK;
            let (may_be_on, may_be_off) = (to >= DELAY, from < DELAY || to >= CYCLE);
            [&marks, &kernels]
                .iter()
                .all(|kept| if kept.contains(&step) { may_be_on } else { may_be_off })
        })
    };
    assert!((0..CYCLE).step_by(SLACK as usize).any(explains), "{marks:?} {kernels:?}");
}

#[test]
fn a_run_that_never_began_to_record_says_why() {
    for (flags, advice) in [
        ("-P 1:1:1 --collection-period-unit hour", "its delay"),
        ("--selected-regions", "roctxProfilerResume(0)"),
    ] {
        let (folder, output) = profile("paced", &format!("{TRACED} {flags}"), &["3"]);
        // The newest HSA runtime has lines of its own, with a profiler or without.
        assert_says(
            only(stderr(&output).lines().filter(|it| it.starts_with("[rocprofv3]"))),
            advice,
        );
        assert_eq!(listing(folder.path()), [""; 0]);
    }
}

/// The stand-in hands out all its records at any flush that finds their kinds enabled.
#[test]
fn cupti_follows_periods_and_regions() {
    const PROGRAM: &str = "import ctypes, os, sys, time
ctypes.CDLL(sys.argv[1])
tool = ctypes.CDLL(os.environ['CUDA_INJECTION64_PATH'])
tool.InitializeInjection()
exec(sys.argv[2])";
    for (flags, then, is_recorded) in [
        ("-P 3600:1:1", "", false),
        ("-P 0.5:3600:1", "time.sleep(1)", true),
        ("--selected-regions", "", false),
        ("--selected-regions", "tool.roctxProfilerResume(ctypes.c_uint64(0))", true),
    ] {
        let folder = Folder::new();
        let mut command =
            folder.wavetap(&format!("rocprofv3 --kernel-trace {flags} -f csv -o a --"));
        command.env("STANDIN_RECORDS", testing_dir().join("standins/nvidia/tour.records"));
        succeed(command.args(["python3", "-c", PROGRAM]).arg(cupti_standin("13.0")).arg(then));
        assert_eq!(folder.join("a_kernel_trace.csv").exists(), is_recorded, "{flags}");
    }
}

fn as_rank(folder: &Folder, flags: &str, rank: u32, body: &str) -> Command {
    let mut command = folder.wavetap(&format!("rocprofv3 --marker-trace {flags} -- sh -c"));
    command.arg(body).arg(marker_program("ranges.c"));
    command.envs(
        [("PMI_RANK", rank), ("PMI_SIZE", 4), ("MINE", 9 - rank), ("ALL", 10)]
            .map(|(name, value)| (name, value.to_string())),
    );
    command
}

#[test]
fn only_the_chosen_ranks_are_recorded_and_all_run() {
    let custom =
        "--mpi-world-rank-variable MINE --mpi-world-size-variable ALL --profile-mpi-ranks 8";
    for (flags, files) in [
        (
            "--profile-mpi-ranks 0,2-3",
            &["0of4_results.db", "2of4_results.db", "3of4_results.db"][..],
        ),
        (custom, &["8of10_results.db"]),
    ] {
        let (folder, flags) = (Folder::new(), format!("{flags} -o %rank%of%size%"));
        for rank in 0..4 {
            assert_eq!(
                as_rank(&folder, &flags, rank, r#""$0"; exit 5"#).output().unwrap().status.code(),
                Some(5)
            );
        }
        assert_eq!(listing(folder.path()), files);
    }
    let folder = Folder::new();
    assert_fails(
        &mut as_rank(&folder, "--profile-mpi-ranks 4", 0, ""),
        1,
        "a job of 4 ranks has no rank 4",
    );

    fs::write(folder.join("two.yaml"), "jobs: [{}, {}]").unwrap();
    let mut left_out =
        as_rank(&folder, "--profile-mpi-ranks 0 -i two.yaml", 1, "echo ran$WAVETAP_RECORDER");
    assert_eq!(stdout(&succeed(&mut left_out)), "ran\nran\n");
}

#[test]
fn with_process_sync_a_rank_outlasts_the_files_of_the_others() {
    let (folder, flags) = (Folder::new(), "--process-sync -o a");
    let slow =
        r#"touch began; until [ -e a_rank0_results.db ]; do sleep 0.01; done; sleep 0.2; "$0""#;
    let _other = Job::start(&mut as_rank(&folder, flags, 1, slow));
    wait_until(|| folder.join("began").exists());
    succeed(&mut as_rank(&folder, flags, 0, r#""$0""#));
    assert!(folder.join("a_rank1_results.db").exists());
}
