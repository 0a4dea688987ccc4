//! The labels of `record_function`, as ranges.
//!
//! They are started and stopped rather than pushed and popped: those of asynchronous tasks do not
//! nest, and that of a collective may end on another thread.

use std::ptr;

use wavetap_wire::TraceDomain;

use super::{Context, Record, Torch};
use crate::state::session;
use crate::{guard, markers};

/// A C++ object of a class that derives from `at::ObserverContext`.
#[repr(C)]
struct Label {
    destructors: &'static [unsafe extern "C" fn(*mut Label); 2],
    range: u64,
}

/// The one that only destroys, and the one that frees as well. That class has no other methods.
static DESTRUCTORS: [unsafe extern "C" fn(*mut Label); 2] = [destroy, delete];

unsafe extern "C" fn destroy(_: *mut Label) {}

unsafe extern "C" fn delete(label: *mut Label) {
    // SAFETY: it is the box that `start` gave away, which PyTorch deletes once.
    drop(unsafe { Box::from_raw(label) });
}

pub unsafe extern "C" fn start(result: *mut Context, record: Record) -> *mut Context {
    let is_wanted = session::trace_domains().is_superset(TraceDomain::Torch | TraceDomain::Markers);
    let begin = |torch: &Torch| {
        // SAFETY: the record is live during its callback.
        let range = markers::start_label(unsafe { torch.name_of(record) });
        Box::into_raw(Box::new(Label { destructors: &DESTRUCTORS, range })).cast()
    };
    let label = guard(|| Torch::get().filter(|_| is_wanted).map(begin)).flatten();
    // SAFETY: PyTorch passes room for the result.
    unsafe { result.write(label.unwrap_or(ptr::null_mut())) };
    result
}

pub unsafe extern "C" fn end(_: Record, context: Context) {
    // SAFETY: it is what `start` gave, which has not been deleted yet.
    if let Some(label) = unsafe { context.cast::<Label>().as_ref() } {
        guard(|| markers::stop(label.range));
    }
}
