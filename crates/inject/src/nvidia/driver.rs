//! Asks the CUDA driver how it is. None of these calls disturbs the capture of a graph.

use std::path::Path;
use std::ptr;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use wavetap_devices::nvidia::DRIVER;

use super::cupti::Handle;
use crate::entry::exit_hold::ExitHold;
use crate::state::thread;
use crate::sys::library::Library;
use crate::sys::spawn_without_signals;

const DEINITIALISED: u32 = 4;
/// A context that does not answer in this time is busy, and so has not failed.
const TIMEOUT: Duration = Duration::from_millis(200);
/// A program that has made no primary context in this time is taken to use contexts of its own.
const CONTEXT_WAIT: Duration = Duration::from_secs(2);
/// One that has made no further context in this time is taken to have all that it wants.
const CONTEXT_PERIOD: Duration = Duration::from_millis(20);

/// The driver's library, if the program has loaded it.
pub fn library() -> Option<Library> {
    Library::loaded(Path::new(DRIVER))
}

/// The driver's functions that say whether it has started or shut down, or a context has failed.
pub struct Driver {
    /// The threads that last asked each of the two questions.
    own_threads: [AtomicU32; 2],
    device: unsafe extern "C" fn(*mut u32, u32) -> u32,
    context_state: unsafe extern "C" fn(u32, *mut u32, *mut u32) -> u32,
    retain_context: unsafe extern "C" fn(*mut Handle, u32) -> u32,
    release_context: unsafe extern "C" fn(u32) -> u32,
    push_context: unsafe extern "C" fn(Handle) -> u32,
    pop_context: unsafe extern "C" fn(*mut Handle) -> u32,
    cache_setting: unsafe extern "C" fn(*mut u32) -> u32,
}

/// The driver's handle for a GPU, and whether its primary context has been made.
struct Gpu {
    device: u32,
    has_context: bool,
}

impl Driver {
    pub fn find() -> Option<Driver> {
        let library = library()?;
        // SAFETY: these are the signatures in `cuda.h`.
        unsafe {
            Some(Driver {
                own_threads: Default::default(),
                device: library.function(c"cuDeviceGet")?,
                context_state: library.function(c"cuDevicePrimaryCtxGetState")?,
                retain_context: library.function(c"cuDevicePrimaryCtxRetain")?,
                release_context: library.function(c"cuDevicePrimaryCtxRelease_v2")?,
                push_context: library.function(c"cuCtxPushCurrent_v2")?,
                pop_context: library.function(c"cuCtxPopCurrent_v2")?,
                cache_setting: library.function(c"cuCtxGetCacheConfig")?,
            })
        }
    }

    /// Whether that thread's calls are made here, and not by the program.
    pub fn is_own_thread(&self, thread: u32) -> bool {
        self.own_threads.iter().any(|asker| asker.load(Relaxed) == thread)
    }

    /// Waits while the program makes its contexts. Gives false if it has not initialised the driver,
    /// or exits meanwhile.
    pub fn await_start(&self, hold: &ExitHold) -> bool {
        let began = Instant::now();
        let mut before = 0;
        while !hold.is_exiting()
            && let Some(count) = self.primary_contexts()
        {
            if count == before && (count > 0 || began.elapsed() > CONTEXT_WAIT) {
                return true;
            }
            before = count;
            std::thread::sleep(CONTEXT_PERIOD);
        }
        false
    }

    /// `None` while the driver has no GPU, as before `cuInit` has returned.
    fn primary_contexts(&self) -> Option<usize> {
        let gpus = Vec::from_iter(self.gpus());
        (!gpus.is_empty()).then(|| gpus.iter().filter(|it| it.has_context).count())
    }

    fn gpus(&self) -> impl Iterator<Item = Gpu> {
        (0..).map_while(|ordinal| self.gpu(ordinal))
    }

    fn gpu(&self, ordinal: u32) -> Option<Gpu> {
        let (mut device, mut is_active) = (0, 0);
        // SAFETY: each writes only to these variables.
        let is_known = unsafe {
            (self.device)(&mut device, ordinal) == 0
                && (self.context_state)(device, &mut 0, &mut is_active) == 0
        };
        is_known.then_some(Gpu { device, has_context: is_active != 0 })
    }

    /// Whether its own exit handler has run, after which every call fails.
    pub fn has_shut_down(&self) -> bool {
        self.own_threads[0].store(thread::tid(), Relaxed);
        // SAFETY: it writes two numbers.
        unsafe { (self.context_state)(0, &mut 0, &mut 0) == DEINITIALISED }
    }

    /// The sticky error of the primary context of any of the GPUs with those ordinals. A launch
    /// that waits for room in a queue holds its context's lock, so another thread does the asking.
    pub fn sticky_error(&'static self, ordinals: Vec<u32>) -> Option<u32> {
        let (answer, answered) = mpsc::channel();
        let ask = move || {
            self.own_threads[1].store(thread::tid(), Relaxed);
            let mut codes = ordinals.into_iter().map(|ordinal| self.status(ordinal));
            let _ = answer.send(codes.find(|&code| crate::tracing::errors::is_sticky(code)));
        };
        spawn_without_signals(ask).ok()?;
        answered.recv_timeout(TIMEOUT).ok()?
    }

    /// Most queries succeed in spite of a sticky error, and that of the cache's setting does not.
    fn status(&self, ordinal: u32) -> u32 {
        let Some(Gpu { device, has_context: true }) = self.gpu(ordinal) else { return 0 };
        // SAFETY: each writes only to these variables, and the context is held while it is used.
        let ask = |mut context| unsafe {
            if (self.push_context)(context) != 0 {
                return 0;
            }
            let status = (self.cache_setting)(&mut 0);
            (self.pop_context)(&mut context);
            status
        };
        self.with_context(device, ask).unwrap_or_else(|failure| failure)
    }

    /// Runs `body` with the first primary context that the program has made.
    pub fn with_any_context<T>(&self, body: impl FnOnce(Handle) -> T) -> Option<T> {
        let gpu = self.gpus().find(|gpu| gpu.has_context)?;
        self.with_context(gpu.device, body).ok()
    }

    /// Holds a device's primary context meanwhile. Fails with the driver's error.
    fn with_context<T>(&self, device: u32, body: impl FnOnce(Handle) -> T) -> Result<T, u32> {
        let mut context = ptr::null_mut();
        // SAFETY: it writes only to that variable.
        if let failure @ 1.. = unsafe { (self.retain_context)(&mut context, device) } {
            return Err(failure);
        }
        let result = body(context);
        // SAFETY: this gives back the reference that was taken above.
        unsafe { (self.release_context)(device) };
        Ok(result)
    }
}
