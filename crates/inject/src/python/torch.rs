//! PyTorch's operators, through the `RecordFunction` callbacks that its own profiler uses.

use std::ffi::{c_char, c_void};
use std::ptr;
use std::sync::{Arc, OnceLock};

use super::frames::Line;
use crate::c_bytes;
use crate::state::thread;
use crate::sys::library::{self, Library};

/// An `at::RecordFunction`.
type Record = *const c_void;

/// A thread as PyTorch numbers them, and the number of one of its nodes in the autograd graph.
pub type Node = (u64, u64);

/// It is around each node of the backward pass, and the adding up of that node's gradients.
const AROUND_NODE: &str = "autograd::engine::evaluate_function";

/// The words of a record that hold its [`Node`], from PyTorch 2.4 and before, and then for the same
/// with GCC's old strings. Only the right pair makes a node that has been seen.
const NODE_WORDS: [(usize, usize); 4] = [(38, 25), (31, 25), (35, 22), (28, 22)];

/// With `None` if it lacks a function.
static FOUND: OnceLock<Option<Torch>> = OnceLock::new();

struct Torch {
    add_callback: unsafe extern "C" fn(Callback) -> u64,
    name: unsafe extern "C" fn(Record) -> *const c_char,
    thread: unsafe extern "C" fn() -> u64,
    next_node: unsafe extern "C" fn() -> u64,
}

/// `at::RecordFunctionCallback`.
#[repr(C)]
struct Callback {
    /// It gives a `std::unique_ptr`, which the caller has room for and passes first.
    start: unsafe extern "C" fn(*mut Record, Record) -> *mut Record,
    end: extern "C" fn(Record, *mut c_void),
    probability: f64,
    /// One for each scope, from operators and nodes. The wishes for inputs, outputs and ids follow.
    wanted: [bool; 16],
}

/// The kind of operator that PyTorch is starting.
pub enum Operator {
    /// With the node that it will make, if it makes any.
    Forward(Node),
    /// With what may be its node.
    Backward([Node; 4]),
    AroundNode,
}

/// The first to find one that can't be followed gets a warning to pass on.
pub fn look() -> Option<String> {
    if FOUND.get().is_some() {
        return None;
    }
    let library = Library::loaded(&library::loaded_paths("libtorch_cpu").next()?)?;
    FOUND.set(bind(library)).ok()?;
    let Some(torch) = FOUND.get()? else {
        return Some("This PyTorch's operators were not recorded. Use PyTorch 2.".into());
    };
    for (scope, start) in [start::<false>, start::<true>].into_iter().enumerate() {
        let wanted = std::array::from_fn(|at| at == scope);
        // SAFETY: any thread may add one at any time, and these functions are never unloaded.
        unsafe { (torch.add_callback)(Callback { start, end, probability: 1.0, wanted }) };
    }
    None
}

fn bind(library: Library) -> Option<Torch> {
    // SAFETY: their names spell their parameters, and their results are as in PyTorch's headers.
    unsafe {
        Some(Torch {
            add_callback: library
                .function(c"_ZN2at17addGlobalCallbackENS_22RecordFunctionCallbackE")?,
            name: library.function(c"_ZNK2at14RecordFunction4nameEv")?,
            thread: library.function(c"_ZN2at14RecordFunction15currentThreadIdEv")?,
            next_node: library.function(c"_ZN2at15sequence_number4peekEv")?,
        })
    }
}

unsafe extern "C" fn start<const IS_NODE: bool>(
    result: *mut Record,
    record: Record,
) -> *mut Record {
    // SAFETY: PyTorch passes room for the result.
    unsafe { result.write(ptr::null()) };
    let Some(Some(torch)) = FOUND.get().filter(|_| super::uses_gpu()) else { return result };
    // SAFETY: the record is live, and holds its name.
    let name = str::from_utf8(unsafe { c_bytes((torch.name)(record)) }).unwrap_or_default();
    let operator = if IS_NODE {
        // SAFETY: a node's record is on its thread's stack, so all these words are too.
        let word = |at| unsafe { record.cast::<u64>().wrapping_add(at).read_volatile() };
        Operator::Backward(NODE_WORDS.map(|(thread, number)| (word(thread), word(number))))
    } else if name.starts_with(AROUND_NODE) {
        Operator::AroundNode
    } else {
        // SAFETY: they read thread-locals.
        Operator::Forward(unsafe { ((torch.thread)(), (torch.next_node)()) })
    };
    thread::with(|thread| {
        thread.with_stack(|stack, thread| stack.enter(thread, record.addr(), name, operator))
    });
    result
}

extern "C" fn end(record: Record, _: *mut c_void) {
    if super::uses_gpu() {
        thread::with(|thread| {
            thread.with_stack(|stack, thread| stack.leave(thread, record.addr()))
        });
    }
}

/// The stacks that made the latest nodes.
#[derive(Default)]
pub struct ForwardStacks(Vec<Option<(Node, Arc<[Line]>)>>);

impl ForwardStacks {
    const SLOTS: usize = 1 << 15;

    /// Operators that make no node leave its number to the next, which then takes their place here.
    pub fn set(&mut self, node: Node, stack: Arc<[Line]>) {
        self.0.resize(Self::SLOTS, None);
        self.0[Self::slot(node)] = Some((node, stack));
    }

    pub fn get(&self, node: Node) -> Option<Arc<[Line]>> {
        let (made, stack) = self.0.get(Self::slot(node))?.as_ref()?;
        (*made == node).then(|| stack.clone())
    }

    /// Threads that count in step are kept far apart.
    fn slot((thread, number): Node) -> usize {
        thread.wrapping_mul(20_251).wrapping_add(number) as usize % Self::SLOTS
    }
}
