//! The state of each thread that records.

use std::cell::Cell;
use std::ffi::c_void;
use std::ops::Range;
use std::ptr;
use std::sync::LazyLock;
use std::sync::atomic::{Ordering::SeqCst, compiler_fence};

use wavetap_wire::activity::{Paging, Work};
use wavetap_wire::{Activity, Class, Metadata, StepKind, TraceDomains};

use crate::markers::RangeStack;
use crate::output::Writer;
use crate::state::process::Process;
use crate::state::session::{self, Session};
use crate::sys::slow_path::SlowPathGuard;
use crate::tracing::calls::OpenCalls;
use crate::tracing::pause;
use crate::{backends, guard, settings};

/// What the library keeps for one thread: its ring, and the ranges and calls that it has open.
pub struct Thread {
    pub tid: u32,
    pub trace_domains: TraceDomains,
    process: &'static Process,
    /// The one that the rest is of. [`with`] checks that it is still current.
    pub session: &'static Session,
    /// The pushed ranges of each marker scope.
    pub range_stacks: Vec<RangeStack>,
    pub calls: OpenCalls,
    pub backends: backends::ThreadState,
    /// Most callers want [`Thread::writer`], which asks for one.
    pub writer: Option<Writer>,
    /// How often it has wanted a writer and had none.
    requests: u64,
    ids: Range<u64>,
    /// How often the C library has run thread-exit destructors.
    exit_rounds: u32,
}

thread_local! {
    /// A boxed `Thread`, null before its first use, or `BUSY`. With no destructor of Rust's, it
    /// stays usable while the thread exits.
    static CURRENT: Cell<*mut Thread> = const { Cell::new(ptr::null_mut()) };
}

const BUSY: *mut Thread = ptr::dangling_mut();

#[inline(always)]
fn current() -> &'static Cell<*mut Thread> {
    // SAFETY: a thread-local with no destructor lasts as long as its thread, which a reference to a
    // `Cell` can't leave.
    unsafe { &*CURRENT.with(ptr::from_ref) }
}

/// Gives `body` the calling thread's state. Gives `None` to a signal handler that interrupted
/// another `with`, and for good once a `body` has panicked.
#[inline(always)]
pub fn with<T>(body: impl FnOnce(&mut Thread) -> T) -> Option<T> {
    let current = current();
    let mut thread = current.replace(BUSY);
    if thread == BUSY {
        session::count_unwritable();
        return None;
    }
    guard(|| {
        compiler_fence(SeqCst);
        if thread.is_null() {
            thread = Thread::start();
        }
        // SAFETY: the pointer is from a box that only this thread reaches, and `BUSY` stands in
        // its place until this borrow ends.
        let state = unsafe { &mut *thread };
        if !state.session.is_current() {
            state.renew();
        }
        let result = body(state);
        compiler_fence(SeqCst);
        current.set(thread);
        result
    })
}

/// As [`with`], for a `body` that can't panic, and only if the state is there and up to date.
#[inline(always)]
pub fn if_ready<T>(body: impl FnOnce(&mut Thread) -> Option<T>) -> Option<T> {
    let current = current();
    let thread = Some(current.get()).filter(|&thread| thread > BUSY)?;
    current.set(BUSY);
    compiler_fence(SeqCst);
    // SAFETY: as in `with`.
    let state = unsafe { &mut *thread };
    let result = if state.session.is_current() { body(state) } else { None };
    compiler_fence(SeqCst);
    current.set(thread);
    result
}

/// Shows `body` the calling thread's state as it is, if it has any. This allocates nothing.
pub fn peek<T>(body: impl FnOnce(&Thread) -> T) -> Option<T> {
    let current = current();
    let thread = Some(current.get()).filter(|&thread| thread > BUSY)?;
    current.set(BUSY);
    compiler_fence(SeqCst);
    // SAFETY: as in `with`.
    let result = body(unsafe { &*thread });
    compiler_fence(SeqCst);
    current.set(thread);
    Some(result)
}

/// Gives `body` the calling thread's writer, if it can have one.
#[inline]
pub fn write(body: impl FnOnce(&mut Writer)) {
    with(|thread| thread.writer().map(body));
}

pub fn write_metadata(metadata: Metadata) {
    write(|writer| writer.metadata(&metadata));
}

/// Tells the user, through the trace, why it holds less than was asked for.
pub fn warn(text: impl Into<String>) {
    write_metadata(Metadata::Warning(text.into()));
}

/// Records work that has no name.
pub fn report(activity: Activity) {
    write(|writer| writer.activity(activity, &[]));
}

/// Records a paging event, which is no thread's. `cause` is in the vendor's words.
pub fn report_paging(times: Range<u64>, paging: Paging, cause: Option<&str>) {
    let work = Work::Paging(Paging { cause: cause.map(|_| 0), ..paging });
    let activity =
        Activity { start: times.start, end: times.end, correlation: 0, thread: None, work };
    write(|writer| writer.activity(activity, cause.unwrap_or_default().as_bytes()));
}

pub fn count_lost(class: Class, events: u64) {
    write(|writer| writer.count_lost(class, events));
}

pub fn tid() -> u32 {
    rustix::thread::gettid().as_raw_nonzero().get() as u32
}

impl Thread {
    #[cold]
    #[inline(never)]
    fn start() -> *mut Thread {
        call_at_thread_exit();
        let session = Session::current();
        Box::into_raw(Box::new(Thread {
            tid: tid(),
            trace_domains: session.trace_domains(),
            process: Process::current(),
            session,
            range_stacks: Vec::new(),
            calls: OpenCalls::default(),
            backends: Default::default(),
            writer: None,
            requests: 0,
            ids: 0..0,
            exit_rounds: 0,
        }))
    }

    /// The ring is still the parent's, but the ranges that were open are the child's to pop too.
    fn after_fork(&mut self) {
        std::mem::forget(self.writer.take());
        self.backends.after_fork();
        self.process = Process::current();
        self.ids = 0..0;
        self.tid = tid();
        self.range_stacks.iter_mut().for_each(RangeStack::forget_writes);
    }

    /// The process has forked, or an attach has begun or ended. After an attach, what was open
    /// belongs to a recording that is over.
    #[cold]
    #[inline(never)]
    fn renew(&mut self) {
        let earlier = std::mem::replace(&mut self.session, Session::current());
        self.requests = 0;
        if !self.process.is_current() {
            self.after_fork();
            if !settings::is_attach_mode() {
                return;
            }
        }
        let _slow_path = SlowPathGuard::new();
        self.trace_domains = self.session.trace_domains();
        self.range_stacks = Vec::new();
        self.calls = OpenCalls::default();
        self.backends = Default::default();
        if let Some(writer) = self.writer.take() {
            earlier.rings.give_back(writer);
        }
    }

    #[inline(always)]
    pub fn writer(&mut self) -> Option<&mut Writer> {
        if self.writer.is_none() {
            self.ask_for_writer();
        }
        self.writer.as_mut()
    }

    /// What went wrong may pass, so this tries again, ever more seldom.
    #[cold]
    #[inline(never)]
    fn ask_for_writer(&mut self) {
        self.requests += 1;
        if self.requests.is_power_of_two() {
            let _slow_path = SlowPathGuard::new();
            self.writer = self.session.rings.take_writer(self.tid);
        }
        if self.writer.is_none() {
            session::count_unwritable();
        }
    }

    #[inline(always)]
    pub fn is_paused(&self) -> bool {
        pause::is_thread_paused(self.tid)
    }

    /// A correlation that is unique in the process, from 1. Threads take them in blocks, so as not
    /// to share a cache line on every call.
    #[inline]
    pub fn next_correlation(&mut self) -> u64 {
        self.ids.start = self.coming_correlation() + 1;
        self.ids.start - 1
    }

    /// What [`Thread::next_correlation`] will give.
    #[inline]
    pub fn coming_correlation(&mut self) -> u64 {
        const BLOCK: u64 = 1024;
        if self.ids.is_empty() {
            let first = (self.process.correlation_blocks.next() - 1) * BLOCK + 1;
            self.ids = first..first + BLOCK;
        }
        self.ids.start
    }
}

fn call_at_thread_exit() {
    static KEY: LazyLock<Option<libc::pthread_key_t>> = LazyLock::new(|| {
        let mut key = 0;
        // SAFETY: `key` is writable, and the destructor is in a library that is never unloaded.
        (unsafe { libc::pthread_key_create(&mut key, Some(at_thread_exit)) } == 0).then_some(key)
    });
    if let Some(key) = *KEY {
        // SAFETY: the key is live. Its value only has to be other than null.
        unsafe { libc::pthread_setspecific(key, ptr::dangling()) };
    }
}

/// Passes the thread's ring on. Another destructor may yet pop a range that is open, so for one of
/// those this waits, up to the last of the four rounds of destructors that POSIX promises.
extern "C" fn at_thread_exit(_: *mut c_void) {
    let is_last_round = with(|thread| {
        thread.exit_rounds += 1;
        if thread.exit_rounds < 4 && thread.range_stacks.iter().any(RangeStack::is_open) {
            call_at_thread_exit();
            return false;
        }
        backends::STACKS.end(thread);
        if let Some(mut writer) = thread.writer.take() {
            writer.end(StepKind::Exit, 0, 0);
            thread.session.rings.give_back(writer);
        }
        true
    });
    if is_last_round == Some(true) {
        // SAFETY: `with` has just put back the box's pointer, and this takes the only copy.
        drop(unsafe { Box::from_raw(CURRENT.replace(ptr::null_mut())) });
    }
}
