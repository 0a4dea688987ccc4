//! CUPTI's callbacks about contexts and graphs. None of them is on the path of a launch.

use std::ffi::c_void;
use std::ptr;

use wavetap_wire::activity::{Graph, Work};
use wavetap_wire::{Activity, clock};

use super::cupti::{Cupti, Handle, SUCCESS, Status};
use super::layout::{GraphData, Resource};
use super::{TRACER, Tracer};
use crate::{guard, lock, thread};

const RESOURCE_DOMAIN: u32 = 3;
const CONTEXT_CREATED: u32 = 1;
const NODE_CREATED: u32 = 13;
const EXECUTABLE_CREATED: u32 = 18;
const NODE_CLONED: u32 = 20;

pub fn subscribe(cupti: &Cupti) -> Result<(), String> {
    let mut subscriber = ptr::null_mut();
    // SAFETY: `subscriber` is writable, and the callback has CUPTI's signature.
    cupti.check(unsafe { (cupti.subscribe)(&mut subscriber, callback, ptr::null_mut()) })?;
    [CONTEXT_CREATED, NODE_CREATED, EXECUTABLE_CREATED, NODE_CLONED].into_iter().try_for_each(
        |event| {
            // SAFETY: the subscriber is live.
            cupti.check(unsafe { (cupti.enable_callback)(1, subscriber, RESOURCE_DOMAIN, event) })
        },
    )
}

unsafe extern "C" fn callback(_: Handle, domain: u32, event: u32, data: *const c_void) {
    let Some(tracer) = TRACER.get().filter(|_| domain == RESOURCE_DOMAIN) else { return };
    // SAFETY: this is what CUPTI passes in this domain.
    let resource = unsafe { Resource::new(data) };
    guard(|| match event {
        CONTEXT_CREATED => note_default_stream(tracer, resource.context()),
        _ => {
            // SAFETY: every other event that is enabled is about a graph, and comes with this.
            let step =
                graph_step(&tracer.cupti, event, unsafe { GraphData::new(resource.descriptor()) });
            let (now, thread) = (clock::boottime(), Some(thread::tid()));
            if let Some(work) = step.map(Work::Graph) {
                thread::report(Activity { start: now, end: now, correlation: 0, thread, work });
            }
        }
    });
}

fn note_default_stream(tracer: &Tracer, context: Handle) {
    let mut stream = 0;
    // SAFETY: the context is live, null is its default stream, and `stream` is writable.
    if unsafe { (tracer.cupti.stream_id)(context, ptr::null_mut(), 0, &mut stream) } == SUCCESS {
        lock(&tracer.default_streams).push(stream);
    }
}

fn graph_step(cupti: &Cupti, event: u32, data: GraphData) -> Option<Graph> {
    fn id<T: Default + Into<u64>>(
        ask: unsafe extern "C" fn(Handle, *mut T) -> Status,
        handle: Handle,
    ) -> Option<u64> {
        let mut id = T::default();
        // SAFETY: the handle is from the callback that is under way, and `id` is writable.
        (unsafe { ask(handle, &mut id) } == SUCCESS).then(|| id.into())
    }
    let node = |handle| id(cupti.node_id, handle);
    Some(match event {
        NODE_CREATED => Graph::NodeAdded { node: node(data.node())? },
        NODE_CLONED => {
            Graph::NodeCloned { node: node(data.node())?, original: node(data.original_node())? }
        }
        _ => Graph::Instantiated {
            // A CUPTI without this function has no such field either.
            executable: id(cupti.executable_id?, data.executable())?,
            graph: id(cupti.graph_id, data.graph())?,
        },
    })
}
