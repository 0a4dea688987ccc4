//! Records from a real GPU, which a stand-in for CUPTI hands out.

use wavetap_harness::nvidia::cupti_standin;

use super::*;

fn replay(line: &str) -> Run {
    let run = Run::new();
    let mut command = run.folder.wavetap(line);
    command.arg(Build::new("standins/nvidia/driver.c").program()).arg(cupti_standin("13.0"));
    succeed(command.env("STANDIN_RECORDS", testing_dir().join("standins/nvidia/tour.records")));
    run
}

#[test]
fn rocprof_traces_cuda() {
    let run = replay("rocprof --sys-trace --basenames on");
    let rows = run.csv("results.csv");
    let sizes = sorted(numbers(&rows, ["grd", "wgr", "lds", "wave_size"]));
    assert_eq!((sizes.len(), sizes[6]), (7, [1536, 64, 1536, 32]));
    let calls = r#"SELECT call.Name FROM OPS JOIN (SELECT * FROM HIP UNION SELECT * FROM HSA) call
        USING ("Index") GROUP BY 1"#;
    assert_eq!(
        readers::texts(&run.file("results.db"), calls),
        ["cuLaunchKernel", "cudaGraphLaunch", "cudaLaunchKernel"]
    );
    assert_eq!(
        kernel_times(&run.read_back("results.csv")),
        kernel_times(&run.read_back("results.db"))
    );
    assert_eq!(run.csv("results.copy_stats.csv").len(), 4);
}

#[test]
fn rocprofv2_traces_cuda() {
    let run = replay("rocprofv2 --hip-trace -o a");
    let operations = run.csv("hcc_ops_trace_a.csv");
    let count = |name| column(&operations, "Operation").iter().filter(|it| **it == name).count();
    assert_eq!(["KernelExecution", "FillBuffer", "CopyDeviceToHost"].map(count), [7, 3, 1]);
    assert_says(&run.text("hip_api_trace_a.csv"), "HIP_API_DOMAIN,\"cudaLaunchKernel\",");
    assert_eq!(run.read_back("").kernels.len(), 7);
}
