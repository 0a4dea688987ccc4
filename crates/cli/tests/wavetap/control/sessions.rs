//! `wavetap ctl` and `rocsys`.

use std::fs;

use serde_json::json;
use wavetap_harness::amd::Sim;

use super::{hip_program, program, widths};
use crate::support::*;

const MPIRUN: &str = "mpirun --allow-run-as-root --oversubscribe --timeout 120 --mca btl self \
    --mca oob_tcp_if_include lo --mca if_base_do_not_resolve 1 -n 3";

/// `line` is of the shell, in which `$1` is the session and `$2` the workload `turns`.
fn start(folder: &Folder, line: &str) -> Job {
    let line = line.replace("mpirun", MPIRUN).replace("WAVETAP", "\"$0\"");
    let mut command = folder.command("sh");
    Job::start(command.args(["-c", &line, WAVETAP, &folder.session()]).arg(program("turns")))
}

fn sorted_marks(trace: &Trace) -> Vec<&str> {
    let mut names = trace.marker_names();
    names.sort_unstable();
    names
}

fn assert_ranks_obey(line: &str) {
    let (folder, ranks) = (Folder::new(), ["0", "1", "2"]);
    let job = start(&folder, line);
    folder.take_turn(1, &ranks);
    let status = folder.ctl("status");
    assert_eq!((&status["state"], status["pids"].as_array().unwrap().len()), (&json!("paused"), 3));
    assert_eq!(folder.ctl("start")["state"], "recording");
    folder.take_turn(2, &ranks);
    folder.ctl("stop");
    assert_eq!(sorted_marks(&folder.trace()), ["0 2", "1 2", "2 2"]);
    folder.take_turn(3, &ranks);
    folder.ctl("start");
    folder.take_turn(4, &ranks);

    let snapshot = folder.ctl("snapshot");
    let snapshot = Trace::read(&folder.join(snapshot["snapshot"].as_str().unwrap()));
    snapshot.assert_whole();
    folder.ctl("exit");
    folder.trace().assert_whole();
    folder.take_turn(5, &ranks);
    assert!(!folder.wavetap("ctl").arg(folder.session()).output().unwrap().status.success());
    folder.end(job);
    for trace in [snapshot, folder.trace()] {
        assert_eq!(sorted_marks(&trace), ["0 2", "0 4", "1 2", "1 4", "2 2", "2 4"]);
    }
}

#[test]
fn every_rank_obeys_with_wavetap_outside_the_launcher() {
    assert_ranks_obey("WAVETAP record -t markers -o run.wavetap --session $1 --paused mpirun $2");
}

#[test]
fn every_rank_obeys_with_wavetap_inside_the_launcher() {
    assert_ranks_obey("mpirun WAVETAP record -t markers -o run.wavetap --session $1 --paused $2");
}

#[test]
fn every_rank_obeys_under_rocsys() {
    assert_ranks_obey(
        "WAVETAP rocsys --session $1 launch mpirun WAVETAP record -t markers -o run.wavetap $2",
    );
}

#[test]
fn processes_that_start_later_do_as_the_others() {
    let folder = Folder::new();
    let job = start(&folder, "WAVETAP record -t markers -o run.wavetap --session $1 $2 forks");
    for (turn, command) in (1..).zip(["stop", "start", "stop"]) {
        folder.take_turn(turn, &["forks"]);
        folder.ctl(command);
    }
    folder.take_turn(4, &["forks"]);
    folder.end(job);
    assert_eq!(folder.trace().marker_names(), ["first", "forks 1", "forks 3"]);
}

#[test]
fn rocsys_steers_a_rocprofv3_that_has_yet_to_start() {
    let folder = Folder::new();
    let script = "touch ready; until [ -e go-1 ]; do sleep 0.02; done; \
        WAVETAP rocprofv3 --marker-trace -f csv -o out -- $1";
    let line = format!("WAVETAP amdsys --session-new $1 launch sh -c '{script}' \"$0\" $2");
    let job = start(&folder, &line);
    let rocsys =
        |verb| stdout(&succeed(folder.wavetap("rocsys --session").arg(folder.session()).arg(verb)));
    wait_until(|| folder.join("ready").exists());
    assert_eq!(rocsys("start"), "ROCSYS:: Starting Tools Session...\n");
    folder.take_turn(1, &["0"]);
    assert_eq!(rocsys("stop"), "ROCSYS:: Stopping Tools Session...\n");
    folder.take_turn(2, &["0"]);
    folder.end(job);
    let table = fs::read_to_string(folder.join("out_marker_api_trace.csv")).unwrap();
    assert_eq!(
        ["first", "\"0 1\"", "\"0 2\""].map(|name| table.contains(name)),
        [true, true, false]
    );
    wait_until(|| !fs::read_to_string("/proc/net/unix").unwrap().contains(&folder.session()));
}

#[test]
fn kernels_are_in_the_capture_when_stop_returns() {
    let (folder, sim) = (Folder::new(), Sim::new());
    let flags = format!("--session {} --paused", folder.session());
    let job = Job::start(sim.apply(&mut folder.record(&flags, hip_program("turns"))));
    folder.take_turn(1, &["0"]);
    folder.ctl("start");
    folder.take_turn(2, &["0"]);
    folder.ctl("stop");
    assert_eq!(widths(&folder.trace()), [2]);
    folder.take_turn(3, &["0"]);
    folder.ctl("snapshot -o copy.wavetap");
    folder.end(job);
    for trace in [folder.trace(), Trace::read(&folder.join("copy.wavetap"))] {
        trace.assert_whole();
        assert_eq!(widths(&trace), [2]);
    }
}

#[test]
fn what_can_not_be_done_is_explained() {
    let folder = Folder::new();
    let session = folder.session();
    let refusal = |arguments: &str| {
        let output = folder.wavetap(&arguments.replace("NAME", &session)).output().unwrap();
        assert!(!output.status.success(), "{arguments}");
        stderr(&output)
    };
    let job = start(&folder, "WAVETAP record -t markers -o run.wavetap --session $1 $2");
    folder.take_turn(1, &["0"]);
    let absent = refusal("ctl NAME-2 start");
    assert_says(
        &absent,
        &format!("there is no session {session}-2 on this host. These are running:"),
    );
    assert_eq!(absent.matches(&session).count(), 2);
    assert_says(&refusal("ctl NAME snapshot -o run.wavetap"), "run.wavetap: it exists");
    assert_says(&refusal("ctl NAME snapshot -o no/such.wavetap"), "can't write a snapshot to no/");
    assert_says(&refusal("ctl a/b start"), "give up to 64 letters");
    assert_says(&refusal("record --paused true"), "--session");
    assert_says(&refusal("rocsys --session NAME-3 launch ./nothing"), "can't run ./nothing");
    folder.end(job);
}

#[test]
fn another_user_can_not_steer() {
    if !wavetap_harness::is_root() {
        return;
    }
    let folder = Folder::new();
    let job = start(&folder, "WAVETAP record -t markers -o run.wavetap --session $1 $2");
    folder.take_turn(1, &["0"]);
    // The command's file may be where only its owner can reach, so it is opened first.
    let script = "import os, sys; file = os.open(sys.argv[1], os.O_RDONLY); os.setuid(65534); \
        os.execve(file, sys.argv[1:], {})";
    let mut command = folder.command("python3");
    let output = command.args(["-c", script, WAVETAP, "ctl", &folder.session(), "stop"]).output();
    assert_says(&stderr(&output.unwrap()), "is another user's");

    // A client that makes no such check of its own. The byte 2 is the command to stop.
    let script = "import os, socket, sys
name = next(line.split('@')[1].strip() for line in open('/proc/net/unix') if f'@wavetap-session/{sys.argv[1]}/' in line)
for user, verb in (0, b'\\0'), (65534, b'\\2'):
    os.setuid(user); client = socket.socket(socket.AF_UNIX); client.connect('\\0' + name)
    try: client.send(verb); client.shutdown(socket.SHUT_WR); print(bool(client.recv(99)))
    except OSError: print(False)";
    let output = succeed(folder.command("python3").args(["-c", script, &folder.session()]));
    assert_eq!(stdout(&output), "True\nFalse\n");
    assert_eq!(folder.ctl("status")["state"], "recording");
    folder.end(job);
}
