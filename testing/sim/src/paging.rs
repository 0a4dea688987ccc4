//! The streams of events that `AMDKFD_IOC_SMI_EVENTS` opens.
//!
//! No page ever moves here. Instead, a chosen kernel raises one event of each kind, in the formats
//! of Linux's `kfd_ioctl.h`.

use std::io::{Read, Write};
use std::os::fd::IntoRawFd;
use std::os::unix::net::UnixStream;
use std::process;
use std::sync::Mutex;

use crate::clock::Time;
use crate::driver::Driver;
use crate::ioctl::{Errno, Outcome};
use crate::queues::Ring;

const PAGE: u64 = 0x7_f000_0000;
const PAGES: u64 = 0x200;
/// AMD's own builds of the driver send this, whatever was asked for.
const DROPPED: u32 = 14;

#[repr(C)]
pub struct Open {
    gpu_id: u32,
    descriptor: i32,
}

struct Stream {
    gpu_id: u32,
    socket: UnixStream,
    /// The kinds that its reader last asked for.
    mask: u64,
}

#[derive(Default)]
pub struct Streams(Mutex<Vec<Stream>>);

impl Streams {
    pub fn open(&self, driver: &Driver, args: &mut Open) -> Outcome {
        driver.node(args.gpu_id).ok_or(Errno(libc::EINVAL))?;
        let (socket, theirs) = UnixStream::pair().map_err(|_| Errno(libc::EMFILE))?;
        [&socket, &theirs].iter().for_each(|end| end.set_nonblocking(true).unwrap());
        args.descriptor = theirs.into_raw_fd();
        self.0.lock().unwrap().push(Stream { gpu_id: args.gpu_id, socket, mask: 0 });
        Ok(())
    }

    /// A write faults and its pages migrate. The queues are evicted, and restored at the second
    /// try. The pages are unmapped, and the driver says that it has dropped `dropped` events.
    pub fn raise_all(&self, driver: &Driver, ring: &Ring, dropped: u32) {
        let gpu = driver.gpus.iter().find(|gpu| gpu.node == ring.node).expect("it has a GPU").id;
        let send = |kind, text: String| self.send(gpu, kind, &text);
        let log = |action, span| driver.log.paging(ring, action, span, [PAGE << 12, PAGES << 12]);
        let range = format!("@{PAGE:x}({PAGES:x})");

        let fault = send(7, format!("@{PAGE:x}({gpu:x}) W"));
        let migration = send(5, format!("{range} 0->{gpu:x} ffffffff:0 1"));
        log("Migration", [migration, send(6, format!("{range} 0->{gpu:x} 1 0"))]);
        log("Fault", [fault, send(8, format!("@{PAGE:x}({gpu:x}) M"))]);
        let eviction = send(9, format!("{gpu:x} 1"));
        send(10, format!("{gpu:x} R"));
        log("QueueEviction", [eviction, send(10, format!("{gpu:x} \0"))]);
        log("Unmap", [send(11, format!("{range} {gpu:x} 2")); 2]);
        if dropped > 0 {
            send(DROPPED, dropped.to_string());
        }
    }

    fn send(&self, gpu_id: u32, kind: u32, text: &str) -> Time {
        let now = Time::now();
        let line = format!("{kind:x} {} -{} {text}\n", now.nanos(), process::id());
        for stream in self.0.lock().unwrap().iter_mut().filter(|stream| stream.gpu_id == gpu_id) {
            let mut mask = [0; 8];
            while stream.socket.read_exact(&mut mask).is_ok() {
                stream.mask = u64::from_ne_bytes(mask);
            }
            if kind == DROPPED || stream.mask >> (kind - 1) & 1 != 0 {
                // As in the driver, what does not fit is dropped.
                let _ = stream.socket.write(line.as_bytes());
            }
        }
        now
    }
}
