//! Launchers that change their children's environment.

use wavetap_harness::amd::{Roctx, Sim, Stack};
use wavetap_harness::nvidia::cuda_script;

use crate::support::*;

#[test]
fn a_script_may_set_its_own_preloads() {
    let folder = Folder::new();
    let script = r#"export LD_PRELOAD=libm.so.6; "$0" child; printenv LD_PRELOAD"#;
    let mut record = folder.record("-t markers --strict", "bash");
    let output = succeed(record.args(["-c", script]).arg(life_program("family")));
    assert_eq!(folder.trace().marker_names(), ["child"]);
    let preloads = stdout(&output);
    let [theirs, ours] = preloads.split(':').collect::<Vec<_>>()[..] else { panic!("{preloads}") };
    assert_eq!(theirs, "libm.so.6");
    assert_says(ours, "/libwavetap-");
}

#[test]
fn a_child_with_an_emptied_environment_is_recorded_however_it_is_started() {
    let ways = "execve execv execvp execvpe execl execlp execle fexecve execveat posix_spawn \
                posix_spawnp system popen vfork";
    // The last has more variables than fit on the stack.
    for how in ways.split(' ').chain(["vfork 3000"]) {
        let folder = Folder::new();
        let mut record = folder.record("-qt markers", life_program("launcher"));
        let output = record.args(how.split(' ')).output().unwrap();
        assert_eq!((output.status.code(), &*stderr(&output)), (Some(7), ""), "{how}");
        assert_eq!(folder.trace().marker_names(), ["child"], "{how}");
    }
}

#[test]
fn kernels_are_recorded_under_env_i() {
    let folder = Folder::new();
    let sim = Sim::new();
    let program = Stack::current().program("ending");
    let alone = sim.command(&program);
    let variables = alone
        .get_envs()
        .filter_map(|(name, value)| Some(format!("{}={}", name.display(), value?.display())));
    let mut record = folder.record("--strict", "env");
    succeed(record.arg("-i").args(variables).arg(&program).arg("return"));
    let kernels = folder.trace().kernels.len();
    assert!(kernels > 0);
    assert_eq!(kernels, sim.log().dispatches.len());
}

#[test]
fn a_child_that_is_started_behind_the_librarys_back_is_named() {
    let folder = Folder::new();
    let program = life_program("launcher");
    let mut record = folder.record("-t markers --strict", "sh");
    let words = format!("{} was not recorded", program.display());
    assert_fails(record.args(["-c", r#""$0" syscall; true"#]).arg(&program), 2, &words);
    assert_says(&only(folder.trace().missing), &words);
}

#[test]
fn a_child_can_be_left_out_on_purpose() {
    let folder = Folder::new();
    let script = r#"WAVETAP_RECORDER= "$0" child; env -i WAVETAP_RECORDER= printenv"#;
    let mut record = folder.record("-t markers --strict", "sh");
    let output = succeed(record.args(["-c", script]).arg(life_program("family")));
    assert_eq!(stdout(&output), "WAVETAP_RECORDER=\n");
    assert!(folder.trace().processes.is_empty());
}

#[test]
fn a_preloaded_roctx_does_not_take_the_ranges() {
    let roctx = Roctx::Sdk.standin();
    let launch = r#"exec "$0" child"#;
    for (outside, inside) in
        [(&*roctx, ""), ("".as_ref(), "LD_PRELOAD=$1"), ("".as_ref(), "LD_PRELOAD=$1:$LD_PRELOAD")]
    {
        let folder = Folder::new();
        let mut record = folder.record("-t markers --strict", "bash");
        record.args(["-c", &format!("{inside} {launch}")]).arg(life_program("family")).arg(&roctx);
        succeed(record.env("LD_PRELOAD", outside));
        assert_eq!(folder.trace().marker_names(), ["child"], "{inside}");
    }
}

#[test]
fn a_preloaded_cupti_is_still_handed_to_another_profiler() {
    let folder = Folder::new();
    let mut record = folder.record("", "env");
    record.arg("LD_PRELOAD=libcupti.so.13").arg(cuda_script());
    let output = succeed(record.args(["init", "launch:ours", "start-rival", "launch:theirs"]));
    assert_says(&stderr(&output), "Another profiler (script) took over CUPTI");
}
