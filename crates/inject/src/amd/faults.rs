//! Faults in AMD's runtimes that only a profiled program meets, and the ways around them.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::atomic::{AtomicBool, AtomicU16};
use std::time::{Duration, Instant};

use super::hsa::{self, Data, Functions, QueueHead, SUCCESS};
use super::latest_runtime;

const POLL_PERIOD: Duration = Duration::from_micros(20);

/// Waits while the hardware's queue is full, as the program would on a plain queue.
///
/// An intercept queue goes on taking packets then, and ROCm 7.2 later handles them all at once. Two
/// things go wrong if they are many. If they wrap around the queue's end, it copies them to a
/// buffer of fixed size, and overruns it. And if they, with those that we add, are as many as the
/// queue holds, it fills every slot behind a barrier of its own, and has no room for the next such
/// barrier.
///
/// # Safety
/// `queue` is a live intercept queue, on which `more` slots are about to be reserved.
pub unsafe fn keep_backlog_short(hsa: &Functions, queue: hsa::Queue, more: u64) {
    const MOST_PACKETS: u32 = 64;
    /// More than a dispatch becomes, with its counters and its barrier.
    const GROWTH: u32 = 8;
    const NOT_YET_WRITTEN: u16 = 1;
    // SAFETY: the caller's promise. A doorbell may be rung at any time: it only has the packets
    // that are ready looked at. A packet's header is written atomically.
    unsafe {
        let head = &*(queue as *const QueueHead);
        let most = u64::from(MOST_PACKETS.min(head.size / GROWTH));
        loop {
            let read = (hsa.queue_load_read_index_scacquire)(queue);
            let written = (hsa.queue_load_write_index_relaxed)(queue);
            if read >= written || written - read + more <= most {
                return;
            }
            // It may be this very thread that has yet to write the oldest.
            let oldest = head.packets.add((read % u64::from(head.size)) as usize);
            if (*oldest.cast::<AtomicU16>()).load(Acquire) & 0xff == NOT_YET_WRITTEN {
                return;
            }
            (hsa.signal_store_screlease)(head.doorbell, read as i64);
            if (hsa.queue_load_read_index_scacquire)(queue) == read {
                std::thread::sleep(POLL_PERIOD);
            }
        }
    }
}

/// Lets HSA's event thread handle all that has finished, before something that it reads is
/// destroyed.
///
/// With a tracer callback in place, HIP 7.2 reads a graph executable's kernel names on that thread,
/// perhaps after a wait for the launch has returned, and does not keep the executable alive for it.
/// It reads a command's stream and kernel in the same way, to make its activity record.
pub fn let_event_thread_catch_up() {
    unsafe extern "C" fn answer(flag: Data) {
        // SAFETY: it is the reference that was given up below, and this is called once.
        unsafe { Arc::from_raw(flag.cast::<AtomicBool>()) }.store(true, Release);
    }
    let traced = latest_runtime().filter(|runtime| runtime.is_traced());
    // SAFETY: it is the function that the table has.
    let exported = || unsafe { hsa::library()?.function(c"hsa_amd_async_function") };
    let Some(ask) = traced.map(|it| it.real.async_function).or_else(exported) else { return };
    let deadline = Instant::now() + Duration::from_millis(200);
    // It takes up new handlers on one round, and runs them on the next.
    for _ in 0..3 {
        let has_answered = Arc::new(AtomicBool::new(false));
        let flag = Arc::into_raw(has_answered.clone()).cast_mut().cast();
        // SAFETY: `answer` takes its argument for what it is.
        let is_asked = unsafe { ask(answer, flag) } == SUCCESS;
        while is_asked && !has_answered.load(Acquire) && Instant::now() < deadline {
            std::thread::sleep(POLL_PERIOD);
        }
    }
}
