//! The socket by which rings reach the recorder.

use std::io::Read;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{io, iter, process, thread};

use rustix::net::{self, AddressFamily, SendFlags, SocketAddrUnix, SocketType};
use wavetap_wire::handoff::{self, Listener};
use wavetap_wire::stat::Stat;

fn listen(test: &str) -> (String, Listener) {
    let name = format!("wavetap-test-{test}-{}", process::id());
    let listener = Listener::bind(&name).unwrap();
    (name, listener)
}

/// The read has to be held up at the right instant, so this gives it many chances.
#[test]
fn a_message_that_comes_with_its_hang_up_in_the_middle_of_a_read_is_received() {
    let (name, mut listener) = listen("hang-up");
    let sender = thread::spawn(move || {
        let (address, start) = (SocketAddrUnix::new_abstract_name(name.as_bytes()), Instant::now());
        let send = || {
            let socket = net::socket(AddressFamily::UNIX, SocketType::SEQPACKET, None).unwrap();
            net::connect(&socket, address.as_ref().unwrap()).unwrap();
            thread::sleep(Duration::from_micros(20));
            net::send(&socket, b"hello", SendFlags::NOSIGNAL).unwrap();
        };
        iter::repeat_with(send).take_while(|()| start.elapsed().as_secs() < 1).count() + 1
    });
    let mut received = 0;
    while !sender.is_finished() {
        received += listener.next_arrival().iter().count();
    }
    received += iter::from_fn(|| listener.next_arrival()).count();
    assert_eq!(received, sender.join().unwrap());
}

#[test]
fn a_writer_can_tell_a_recorder_that_is_at_work_from_one_that_sleeps_or_has_gone() {
    let (name, listener) = listen("wake");
    assert_eq!(handoff::wake(&name).unwrap(), process::id());
    drop(listener);
    assert_eq!(handoff::wake(&name).unwrap_err().kind(), io::ErrorKind::ConnectionRefused);

    let own = std::fs::read_link("/proc/thread-self").unwrap().display().to_string();
    let is_at_work = || Stat::read(&own).unwrap().is_at_work;
    assert!(is_at_work());
    let seen_asleep = || {
        (0..60_000).any(|_| {
            thread::sleep(Duration::from_millis(1));
            !is_at_work()
        })
    };
    assert!(thread::scope(|scope| scope.spawn(seen_asleep).join().unwrap()));
}

#[test]
fn only_the_attachers_listener_is_trusted_and_only_while_it_is_there() {
    let ((name, listener), user) = (listen("trust"), rustix::process::geteuid().as_raw());
    assert!(handoff::trust_listener(&name, Some(user + 1)).is_err());
    handoff::trust_listener(&name, Some(user)).unwrap();
    assert!(!handoff::is_deserted(&name));
    drop(listener);
    assert!(handoff::is_deserted(&name));
}

#[test]
fn another_user_who_takes_the_attachers_name_is_not_trusted() {
    if !wavetap_harness::is_root() {
        return;
    }
    let name = format!("wavetap-test-taken-{}", process::id());
    let script = "import os, socket, sys
os.setuid(65534); listener = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
listener.bind('\\0' + sys.argv[1]); listener.listen(); print(flush=True); input()";
    let mut command = Command::new("python3");
    command.args(["-c", script, &name]).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut other = command.spawn().unwrap();
    other.stdout.take().unwrap().read_exact(&mut [0]).unwrap();

    let refusals = [handoff::trust_listener(&name, Some(0)), handoff::wake(&name).map(drop)];
    let is_deserted = handoff::is_deserted(&name);
    other.kill().unwrap();
    other.wait().unwrap();
    assert_eq!(refusals.map(|it| it.unwrap_err().kind()), [io::ErrorKind::PermissionDenied; 2]);
    assert!(is_deserted);
}
