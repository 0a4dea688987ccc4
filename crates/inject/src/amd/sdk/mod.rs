//! The SDK route: the GPU's work from AMD's rocprofiler-sdk, as one of its clients.
//!
//! Its callback services are used, and not its buffers. They speak on the thread that submits the
//! work, which knows its call and whether it is paused. They also hand over each record as the work
//! ends, so that none lies in a buffer when the process is killed.

mod abi;
mod calls;
mod code;
mod copies;
mod counters;
#[cfg(test)]
mod header_tests;
mod library;
mod work;

use std::ffi::{c_char, c_int};
use std::ptr;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use foldhash::HashMap;
use wavetap_wire::{AmdRoute, TraceDomain, TraceDomains};

use super::agents::{Agent, Agents};
use super::hip::activity;
use super::hsa::Root;
use super::register;
use super::route::{self, Route};
use crate::amd::state::ProcessState;
use crate::state::session;
use crate::tracing::collector::ActivitySource;
use crate::{c_bytes, guard};
use abi::{AgentId, Context, Data, Record, SUCCESS, Tracing};
pub use library::Sdk;

/// The first SDK that came with a runtime which is newer than our tests run, as `configure` gives
/// it.
const FIRST_OF_LATER_RUNTIMES: u32 = 1_02_00;

/// Our client of the SDK, with the work that it has been told of.
pub struct Client {
    api: Tracing,
    version: [u32; 3],
    contexts: [Context; 2],
    trace_domains: TraceDomains,
    /// The topology's node of each of the SDK's agents.
    nodes: HashMap<AgentId, u32>,
    /// Known once HSA has started, which is before any callback.
    agents: OnceLock<&'static Agents>,
    is_finalized: AtomicBool,
    symbols: code::Symbols,
    work: work::Work,
    calls: calls::Calls,
    counters: Option<counters::Counters>,
}

/// `None` in a forked child, which has neither the queues nor the collector.
fn client() -> Option<&'static Client> {
    ProcessState::get().sdk_client.get()?.as_ref().ok()
}

pub fn has_joined() -> bool {
    client().is_some()
}

/// Exporting this also has rocprofiler-register offer us the runtimes' tables.
///
/// The SDK asks once. If another client starts it, that is before HSA has shown its version, and
/// the SDK's own version has to stand for that.
#[unsafe(no_mangle)]
unsafe extern "C" fn rocprofiler_configure(
    version: u32,
    _: *const c_char,
    _: u32,
    client: *mut abi::Client,
) -> *const abi::Tool {
    static TOOL: abi::Tool =
        abi::Tool { size: size_of::<abi::Tool>(), initialize, finalize, data: 0 };
    let is_wanted = || match AmdRoute::forced() {
        _ if !route::is_wanted() || version / 1_00_00 != 1 => false,
        _ if ProcessState::get().is_sdk_chosen.load(Relaxed) => true,
        Ok(Some(forced)) => forced == AmdRoute::Sdk,
        _ => version >= FIRST_OF_LATER_RUNTIMES && !route::is_chosen(),
    };
    if guard(is_wanted) != Some(true) {
        return ptr::null();
    }
    // SAFETY: the SDK passes the client's id, for its name to be set.
    unsafe { (*client).name = c"wavetap".as_ptr() };
    &raw const TOOL
}

unsafe extern "C" fn initialize(_: usize, _: Data) -> c_int {
    guard(|| ProcessState::get().sdk_client.get_or_init(Client::new));
    0
}

/// The SDK has waited for all work, and will report no more. To call it from here can deadlock.
unsafe extern "C" fn finalize(_: Data) {
    guard(|| {
        if let Some(client) = client() {
            client.is_finalized.store(true, Relaxed);
            client.give_up();
        }
    });
}

/// An error says why the route can't be had.
///
/// # Safety
/// `root` is the runtime's root table, and no other thread is using the runtime yet.
pub unsafe fn start(
    root: *mut Root,
    agents: &'static Agents,
) -> Result<&'static dyn Route, String> {
    let sdk = Sdk::find().ok_or("rocprofiler-sdk is not installed beside the runtime")?;
    if sdk.version().is_none_or(|[major, ..]| major != 1) {
        return Err("its rocprofiler-sdk is not of version 1".into());
    }
    ProcessState::get().is_sdk_chosen.store(true, Relaxed);
    // SAFETY: the caller's promise.
    unsafe { register::hand_over(sdk, root) };
    let client = ProcessState::get()
        .sdk_client
        .get()
        .ok_or("another tool had closed rocprofiler-sdk to new clients")?;
    let client = client.as_ref().map_err(String::clone)?;
    if client.agents.set(agents).is_ok() {
        for context in client.contexts {
            // SAFETY: the context is ours.
            check(unsafe { (client.api.start_context)(context) }, "start")?;
        }
        client.counters.as_ref().inspect(|counters| counters.start(client));
    }
    Ok(client)
}

fn check(status: abi::Status, what: &str) -> Result<(), String> {
    match status {
        SUCCESS => Ok(()),
        _ => Err(format!("rocprofiler-sdk refused to {what} (status {status})")),
    }
}

/// A context that is being given its services.
struct Services<'a> {
    api: &'a Tracing,
    context: Context,
}

impl Services<'_> {
    fn new(api: &Tracing) -> Result<Services<'_>, String> {
        let mut context = 0;
        // SAFETY: `context` is writable, and zero as it has to be.
        check(unsafe { (api.create_context)(&mut context) }, "make a context")?;
        Ok(Services { api, context })
    }

    /// With no `operations`, all those of the kind are traced.
    fn trace(&self, kind: u32, operations: &[i32], handler: Handler) -> Result<(), String> {
        let first = operations.first().map_or(ptr::null(), |_| operations.as_ptr());
        let configure = self.api.configure_callback_tracing_service;
        // SAFETY: the SDK copies the operations, and `callback` takes its data for a handler.
        let status = unsafe {
            configure(self.context, kind, first, operations.len(), callback, handler as Data)
        };
        check(status, &format!("trace kind {kind}"))
    }

    /// For the kinds whose numbers are in no header that we have.
    fn kind_named(&self, wanted: &str) -> Option<u32> {
        unsafe extern "C" fn note(kind: u32, kinds: Data) -> c_int {
            // SAFETY: it is the vector below.
            unsafe { &mut *kinds.cast::<Vec<u32>>() }.push(kind);
            0
        }
        let mut kinds = Vec::<u32>::new();
        // SAFETY: `note` takes its data for what it is.
        unsafe { (self.api.iterate_callback_tracing_kinds)(note, (&raw mut kinds).cast()) };
        let query = self.api.query_callback_tracing_kind_name;
        // SAFETY: the SDK has listed the kind.
        kinds
            .into_iter()
            .find(|&kind| name(|out, length| unsafe { query(kind, out, length) }) == wanted)
    }
}

/// One of the SDK's static names, or an empty one.
fn name(query: impl FnOnce(*mut *const c_char, *mut u64) -> abi::Status) -> &'static str {
    let mut text = ptr::null();
    query(&mut text, &mut 0);
    // SAFETY: it is null, or a C string that lasts as long as the SDK, which is never unloaded.
    str::from_utf8(unsafe { c_bytes(text) }).unwrap_or_default()
}

/// Is given a record of its own kind, and a word that lasts from the enter phase to the exit.
type Handler = unsafe fn(&'static Client, &Record, &mut u64);

unsafe extern "C" fn callback(record: Record, kept: *mut u64, handler: Data) {
    // SAFETY: the data is the handler that was given for this kind, and `kept` is writable.
    guard(|| unsafe {
        let handler = std::mem::transmute::<Data, Handler>(handler);
        client().inspect(|client| handler(client, &record, &mut *kept));
    });
}

impl Record {
    /// # Safety
    /// `T` is the payload of the record's kind and operation.
    unsafe fn payload<T>(&self) -> &T {
        // SAFETY: the caller's promise.
        unsafe { &*self.payload.cast() }
    }
}

impl Client {
    /// Only now can contexts be made and given services.
    fn new() -> Result<Client, String> {
        let sdk = Sdk::loaded().ok_or("rocprofiler-sdk is loaded under another name")?;
        let api = Tracing::of(sdk.0).map_err(|name| format!("rocprofiler-sdk lacks {name}"))?;
        let trace_domains = session::trace_domains();
        let nodes = nodes(&api)?;
        let services = Services::new(&api)?;
        if trace_domains.contains(TraceDomain::Kernels) {
            code::subscribe(&services)?;
        }
        work::subscribe(&services, trace_domains)?;
        let refusals = Services::new(&api)?;
        if trace_domains.contains(TraceDomain::Copies) {
            copies::watch_for_refusals(&refusals)?;
        }
        Ok(Client {
            calls: calls::Calls::subscribe(&services, trace_domains)?,
            counters: counters::Counters::subscribe(sdk, &api, &nodes),
            contexts: [services.context, refusals.context],
            version: sdk.version().unwrap_or_default(),
            api,
            trace_domains,
            nodes,
            agents: OnceLock::new(),
            is_finalized: false.into(),
            symbols: Default::default(),
            work: Default::default(),
        })
    }

    fn device(&self, agent: AgentId) -> Option<u32> {
        self.nodes.get(&agent).copied()
    }

    fn agent(&self, agent: AgentId) -> Option<&'static Agent> {
        self.agents.get()?.of_device(self.device(agent)?)
    }

    fn give_up(&self) {
        self.work.give_up();
        self.counters.as_ref().inspect(|counters| counters.give_up());
    }
}

fn nodes(api: &Tracing) -> Result<HashMap<AgentId, u32>, String> {
    unsafe extern "C" fn note(
        _: u32,
        agents: *const *const abi::Agent,
        count: usize,
        nodes: Data,
    ) -> abi::Status {
        // SAFETY: the SDK passes so many agents, and the pointer to the map below.
        unsafe {
            let agents = (0..count).map(|index| &**agents.add(index));
            (*nodes.cast::<HashMap<AgentId, u32>>()).extend(agents.map(|it| (it.id, it.node)));
        }
        SUCCESS
    }
    let mut nodes = HashMap::default();
    let data = (&raw mut nodes).cast();
    // SAFETY: `note` takes its data for what it is, and reads no more of an agent than this size.
    let status = unsafe {
        (api.query_available_agents)(abi::AGENT_VERSION, note, size_of::<abi::Agent>(), data)
    };
    check(status, "list its agents").map(|()| nodes)
}

impl Route for Client {
    fn describe(&self) -> String {
        let [major, minor, patch] = self.version;
        format!("rocprofiler-sdk {major}.{minor}.{patch}")
    }

    fn follow_hip(&self) {
        if self.trace_domains.contains(TraceDomain::Kernels) && !route::has_dispatched() {
            activity::stand_by();
        }
    }

    fn after_exit(&self, has_launched: bool) {
        if self.is_finalized.load(Relaxed) || activity::has_taken_over() {
            route::count_unseen(has_launched);
        }
    }
}

impl ActivitySource for Client {
    fn period(&self) -> Duration {
        route::PERIOD
    }

    fn collect(&self) -> Option<u64> {
        if activity::is_recording() {
            return activity::as_route().collect();
        }
        Some(self.work.watermark())
    }

    fn finish(&self) -> Option<u64> {
        activity::as_route().finish();
        let is_counting = || self.counters.as_ref().is_some_and(|counters| counters.is_busy());
        route::wait_at_exit(|| self.work.is_busy() || is_counting());
        self.counters.as_ref().inspect(|counters| counters.stop(self));
        self.give_up();
        None
    }
}
