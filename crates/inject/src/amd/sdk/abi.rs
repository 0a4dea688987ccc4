//! The part of rocprofiler-sdk's C API that is used here. A test holds it to the SDK's headers.
//!
//! Its structs only grow, so each is declared as far as it is read.

use std::ffi::{c_char, c_int, c_void};

/// `rocprofiler_status_t`.
pub type Status = u32;
pub const SUCCESS: Status = 0;

/// The id of a context. Each id is a struct of one word in C, and is passed as that word. So is
/// user data.
pub type Context = u64;
/// The id of a CPU or a GPU.
pub type AgentId = u64;
/// The id of a counter.
pub type CounterId = u64;
/// The id of a set of counters that are counted together.
pub type ConfigId = u64;
/// A pointer that the SDK passes back to a callback.
pub type Data = *mut c_void;

/// Kinds of callback tracing.
pub mod kind {
    pub const HSA_CORE_API: u32 = 1;
    pub const HSA_AMD_EXT_API: u32 = 2;
    pub const HSA_IMAGE_EXT_API: u32 = 3;
    pub const HSA_FINALIZE_EXT_API: u32 = 4;
    pub const HIP_RUNTIME_API: u32 = 5;
    pub const CODE_OBJECT: u32 = 10;
    pub const SCRATCH_MEMORY: u32 = 11;
    pub const KERNEL_DISPATCH: u32 = 12;
    pub const MEMORY_COPY: u32 = 13;
    pub const MEMORY_ALLOCATION: u32 = 16;
}

/// For a code object, these are its loading and unloading.
pub const PHASE_ENTER: u32 = 1;
pub const PHASE_EXIT: u32 = 2;
/// That of a callback which says that the GPU has finished something.
pub const PHASE_NONE: u32 = 0;

pub const CODE_OBJECT_LOAD: i32 = 1;
pub const KERNEL_SYMBOL_REGISTER: i32 = 2;
pub const STORAGE_MEMORY: u32 = 2;
pub const AGENT_VERSION: u32 = 1;
pub const APPEND_DEFINITION: u32 = 2;
pub const COUNTER_INFO_VERSION: u32 = 2;

/// The id that the SDK gives a client, for the client to name.
#[repr(C)]
pub struct Client {
    size: usize,
    pub name: *const c_char,
}

/// What `rocprofiler_configure` gives the SDK.
#[repr(C)]
pub struct Tool {
    pub size: usize,
    pub initialize: unsafe extern "C" fn(usize, Data) -> c_int,
    pub finalize: unsafe extern "C" fn(Data),
    pub data: usize,
}

/// The start of the SDK's description of a CPU or a GPU.
#[repr(C)]
pub struct Agent {
    size: u64,
    pub id: AgentId,
    unused: [u64; 33],
    /// In the kernel driver's topology.
    pub node: u32,
}

/// It is passed by value, so it is declared whole.
#[repr(C)]
pub struct Record {
    context: Context,
    thread: u64,
    /// The SDK's own number for the call, or the work.
    pub correlation: u64,
    other_correlations: [u64; 2],
    pub kind: u32,
    pub operation: i32,
    pub phase: u32,
    pub payload: Data,
}

/// The payload for the loading of a code object.
#[repr(C)]
pub struct CodeObject {
    size: u64,
    pub id: u64,
    pub agent: AgentId,
    hsa_agent: u64,
    pub uri: *const c_char,
    pub load_base: u64,
    pub load_size: u64,
    pub load_delta: i64,
    pub storage: u32,
    pub memory_base: u64,
    pub memory_size: u64,
}

/// The payload for the registering of a kernel.
#[repr(C)]
pub struct Symbol {
    size: u64,
    pub id: u64,
    pub code_object: u64,
    pub name: *const c_char,
    pub descriptor: u64,
    pub argument_bytes: u32,
    pub argument_alignment: u32,
    pub static_lds: u32,
    pub static_scratch: u32,
    pub scalar_registers: u32,
    pub vector_registers: u32,
    pub accumulator_registers: u32,
    pub entry_offset: i64,
}

/// The payload of a kernel's dispatch.
#[repr(C)]
pub struct DispatchInfo {
    size: u64,
    pub agent: AgentId,
    pub queue: u64,
    pub kernel: u64,
    pub dispatch: u64,
    pub scratch: u32,
    pub lds: u32,
    pub workgroup: [u32; 3],
    pub grid: [u32; 3],
    reserved: [u8; 56],
}

/// The payloads of work start with a size and two times.
#[repr(C)]
pub struct Timed<T> {
    size: u64,
    pub start: u64,
    pub end: u64,
    pub work: T,
}

/// The payload of a copy.
#[repr(C)]
pub struct Copy {
    pub to_agent: AgentId,
    pub from_agent: AgentId,
    pub bytes: u64,
    pub to: u64,
    pub from: u64,
}

/// The payload of an allocation or a free.
#[repr(C)]
pub struct Allocation {
    pub agent: AgentId,
    pub address: u64,
    pub bytes: u64,
}

/// The payload of the kind that is named `HIP_EVENT`, which came after version 1.2.
#[repr(C)]
pub struct Barrier {
    pub agent: AgentId,
    pub queue: u64,
    pub event: u64,
    pub source_queue: u64,
}

/// The payload of a change to a queue's scratch memory.
#[repr(C)]
pub struct Scratch {
    size: u64,
    pub agent: AgentId,
    pub queue: u64,
    pub flags: u32,
    event_kind: u32,
    dispatch: u64,
    /// Only at the end of an allocation.
    pub bytes: u64,
}

/// It is passed by value, so it is declared whole.
#[repr(C)]
pub struct CountedDispatch {
    size: u64,
    correlations: [u64; 2],
    times: [u64; 2],
    pub info: DispatchInfo,
}

/// The value of one instance of a counter.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct CounterValue {
    pub instance: u64,
    pub value: f64,
    unused: [u64; 3],
}

/// The SDK fills this in, so it has room to grow.
#[repr(C)]
pub struct CounterInfo {
    size: u64,
    id: CounterId,
    pub name: *const c_char,
    unused: [u64; 4],
    pub dimension_count: u64,
    pub dimensions: *const *const Dimension,
    room: [u64; 32],
}

/// One dimension of a counter's instances.
#[repr(C)]
pub struct Dimension {
    pub name: *const c_char,
    pub size: usize,
    pub id: u64,
}

/// Is given each record of a callback tracing service.
pub type Callback = unsafe extern "C" fn(Record, *mut u64, Data);
/// Is given all the agents.
pub type AgentVisitor = unsafe extern "C" fn(u32, *const *const Agent, usize, Data) -> Status;
/// Is given each kind of callback tracing.
pub type KindVisitor = unsafe extern "C" fn(u32, Data) -> c_int;
/// Is given each operation of a kind.
pub type OperationVisitor = unsafe extern "C" fn(u32, i32, Data) -> c_int;
/// Is given the counters that an agent has.
pub type CounterVisitor = unsafe extern "C" fn(AgentId, *const CounterId, usize, Data) -> Status;
/// Chooses the counters for a kernel.
pub type ChooseCounters = unsafe extern "C" fn(CountedDispatch, *mut ConfigId, *mut u64, Data);
/// Is given a kernel's values.
pub type TakeCounters =
    unsafe extern "C" fn(CountedDispatch, *const CounterValue, usize, u64, Data);
/// Tells the SDK what a context is to count.
pub type SetConfig = unsafe extern "C" fn(Context, ConfigId) -> Status;
/// Chooses the counters for a whole GPU, as its context starts.
pub type ChooseDeviceCounters = unsafe extern "C" fn(Context, AgentId, SetConfig, Data);

/// Declares a struct of functions, which are found by their names after `rocprofiler_`.
macro_rules! functions {
    ($(#[$doc:meta])* $all:ident { $($name:ident($($argument:ty),*);)* }) => {
        $(#[$doc])*
        pub struct $all {
            $(pub $name: unsafe extern "C" fn($($argument),*) -> Status,)*
        }

        impl $all {
            /// Each name, with the size of each argument.
            #[cfg(test)]
            pub const SIGNATURES: &[(&str, &[usize])] =
                &[$((stringify!($name), &[$(size_of::<$argument>()),*])),*];

            /// An error is the name of a function that is missing.
            pub fn of(sdk: crate::sys::library::Library) -> Result<$all, &'static str> {
                Ok($all { $($name: {
                    let name = concat!("rocprofiler_", stringify!($name), "\0");
                    let symbol = std::ffi::CStr::from_bytes_with_nul(name.as_bytes());
                    // SAFETY: the function is declared as the SDK's header has it.
                    let found = symbol.ok().and_then(|symbol| unsafe { sdk.function(symbol) });
                    found.ok_or(name.trim_end_matches('\0'))?
                },)* })
            }
        }
    };
}

functions! {
    Tracing {
        query_available_agents(u32, AgentVisitor, usize, Data);
        create_context(*mut Context);
        start_context(Context);
        stop_context(Context);
        configure_callback_tracing_service(Context, u32, *const i32, usize, Callback, Data);
        iterate_callback_tracing_kinds(KindVisitor, Data);
        iterate_callback_tracing_kind_operations(u32, OperationVisitor, Data);
        query_callback_tracing_kind_name(u32, *mut *const c_char, *mut u64);
        query_callback_tracing_kind_operation_name(u32, i32, *mut *const c_char, *mut u64);
    }
}

functions! {
    /// The SDK calls these experimental, so tracing does not depend on them.
    Counting {
        iterate_agent_supported_counters(AgentId, CounterVisitor, Data);
        query_counter_info(CounterId, u32, *mut CounterInfo);
        load_counter_definition(*const u8, usize, u32);
        create_counter_config(AgentId, *const CounterId, usize, *mut ConfigId);
        query_record_counter_id(u64, *mut CounterId);
        query_record_dimension_position(u64, u64, *mut usize);
        configure_callback_dispatch_counting_service(Context, ChooseCounters, Data, TakeCounters, Data);
        configure_device_counting_service(Context, u64, AgentId, ChooseDeviceCounters, Data);
        sample_device_counting_service(Context, u64, u32, *mut CounterValue, *mut usize);
    }
}
