//! PyTorch, through the hooks that its own profiler uses. Nothing is built against its headers.

mod inputs;
mod labels;
mod layout;
pub mod operators;
pub mod tensors;

use std::ffi::{c_char, c_void};
use std::sync::OnceLock;

use wavetap_wire::TraceDomain;

pub use self::inputs::Signatures;
use crate::c_bytes;
use crate::state::session;
use crate::sys::library::Library;

/// An `at::RecordFunction`.
type Record = *const c_void;

/// An `at::ObserverContext`, which PyTorch keeps from a record's start to its end, and then deletes.
type Context = *mut c_void;

/// With `None` if it lacks a function.
static FOUND: OnceLock<Option<Torch>> = OnceLock::new();

struct Torch {
    library: Library,
    add_callback: unsafe extern "C" fn(Callback) -> u64,
    name: unsafe extern "C" fn(Record) -> *const c_char,
    thread: unsafe extern "C" fn() -> u64,
    next_node: unsafe extern "C" fn() -> u64,
}

/// It gives a `std::unique_ptr`, which the caller has room for and passes first.
type Start = unsafe extern "C" fn(*mut Context, Record) -> *mut Context;

/// `at::RecordFunctionCallback`.
#[repr(C)]
struct Callback {
    start: Start,
    end: unsafe extern "C" fn(Record, Context),
    probability: f64,
    /// One for each [`Scope`]. The wishes for inputs, outputs and ids follow.
    wanted: [bool; 16],
}

/// Those of `at::RecordScope` that are followed.
#[derive(Clone, Copy)]
enum Scope {
    Operator = 0,
    Node = 1,
    Label = 7,
}

const WANTS_INPUTS: usize = 10;

/// The first to find one that can't be followed gets a warning to pass on.
pub fn look() -> Option<String> {
    let wanted = session::trace_domains();
    if FOUND.get().is_some() || wanted.is_disjoint(TraceDomain::Torch | TraceDomain::Python) {
        return None;
    }
    let library = Library::first_loaded("libtorch_cpu")?;
    FOUND.set(Torch::bind(library)).ok()?;
    let Some(torch) = Torch::get() else {
        return Some(
            "This PyTorch's labels and operators were not recorded. Use PyTorch 2.".into(),
        );
    };
    if wanted.contains(TraceDomain::Torch) {
        torch.follow(Scope::Label, labels::start, labels::end, false);
        tensors::follow();
    }
    if wanted.contains(TraceDomain::Python) {
        torch.follow(Scope::Operator, operators::start::<false>, operators::end, true);
        torch.follow(Scope::Node, operators::start::<true>, operators::end, false);
    }
    None
}

impl Torch {
    #[inline]
    fn get() -> Option<&'static Torch> {
        FOUND.get()?.as_ref()
    }

    fn bind(library: Library) -> Option<Torch> {
        // SAFETY: their names spell their parameters, and their results are as in PyTorch's headers.
        unsafe {
            Some(Torch {
                library,
                add_callback: library
                    .function(c"_ZN2at17addGlobalCallbackENS_22RecordFunctionCallbackE")?,
                name: library.function(c"_ZNK2at14RecordFunction4nameEv")?,
                thread: library.function(c"_ZN2at14RecordFunction15currentThreadIdEv")?,
                next_node: library.function(c"_ZN2at15sequence_number4peekEv")?,
            })
        }
    }

    fn follow(
        &self,
        scope: Scope,
        start: Start,
        end: unsafe extern "C" fn(Record, Context),
        wants_inputs: bool,
    ) {
        let mut wanted = std::array::from_fn(|at| at == scope as usize);
        wanted[WANTS_INPUTS] = wants_inputs;
        // SAFETY: any thread may add one at any time, and these functions are never unloaded.
        unsafe { (self.add_callback)(Callback { start, end, probability: 1.0, wanted }) };
    }

    /// # Safety
    /// The record is live for as long as the name is used.
    unsafe fn name_of<'a>(&self, record: Record) -> &'a [u8] {
        // SAFETY: a record holds its name.
        unsafe { c_bytes((self.name)(record)) }
    }
}
