//! The part of aqlprofile's ABI that is used here. A test holds it to the library's header.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{CString, c_char, c_int};
use std::ptr;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use wavetap_wire::counters::{self, Dimension, Group, Source};

use super::memory::{self, Memory};
use super::program::{Program, ResultLocation};
use crate::amd::hsa::{self, Agent, Data, Functions, Handle, Packet, SUCCESS, Status};
use crate::amd::state::ProcessState;
use crate::c_bytes;
use crate::sys::library::{Library, loaded_paths};

const FILE_NAMES: [&str; 2] = ["libhsa-amd-aqlprofile64.so.1", "libhsa-amd-aqlprofile64.so"];
pub const FIND_BLOCK: u32 = 5;

/// HSA's numbers of dies, shader engines, compute units, and arrays in an engine.
pub const SIZES: [u32; 4] = [0xA111, 0xA00C, 0xA002, 0xA00D];

/// A GPU, as it is described to aqlprofile.
#[repr(C)]
pub struct AgentInfo {
    name: *const c_char,
    pub sizes: [u32; 4],
}

/// One hardware event, in one instance of a block.
#[repr(C)]
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Event {
    instance: u32,
    pub number: u32,
    pub accumulation: u32,
    pub block: u32,
}

/// The events that are to be counted together on one GPU.
#[repr(C)]
pub struct Profile {
    agent: Handle,
    pub events: *const Event,
    pub count: u32,
}

/// A block of counters, which aqlprofile looks up by its name.
#[repr(C)]
pub struct Block {
    name: *const c_char,
    pub id: u32,
    pub instances: u32,
}

/// The packets that aqlprofile makes for a profile.
#[repr(C)]
#[derive(Default)]
pub struct Packets {
    start: Packet,
    pub stop: Packet,
    pub read: Packet,
}

/// The values of each event, in the order in which they came.
type Results = BTreeMap<Event, Vec<u64>>;
type Shape = Vec<(Dimension, u16)>;

type Allocate = unsafe extern "C" fn(&mut u64, usize, u32, &Memory) -> Status;
type Free = extern "C" fn(Data, &Memory);
type CopyBytes = unsafe extern "C" fn(*mut u8, *const u8, usize, &Memory) -> Status;
type OnValue = extern "C" fn(Event, u64, u64, &mut Results) -> Status;
type OnDimension =
    unsafe extern "C" fn(c_int, c_int, c_int, c_int, *const c_char, &mut Shape) -> Status;

struct Api {
    register_agent: unsafe extern "C" fn(&mut Handle, &AgentInfo) -> Status,
    get_pmc_info: unsafe extern "C" fn(&Profile, u32, &mut Block) -> Status,
    iterate_event_coord:
        unsafe extern "C" fn(Handle, Event, u64, OnDimension, &mut Shape) -> Status,
    create_packets: unsafe extern "C" fn(
        &mut Handle,
        &mut Packets,
        Profile,
        Allocate,
        Free,
        CopyBytes,
        &Memory,
    ) -> Status,
    iterate_data: unsafe extern "C" fn(Handle, OnValue, &mut Results) -> Status,
}

impl Api {
    /// Only the copy beside the program's runtime, since another would bring a second runtime in.
    fn open() -> Result<Api, String> {
        let runtime = loaded_paths("libhsa-runtime64").next().unwrap_or_default();
        let library =
            FILE_NAMES.iter().find_map(|name| Library::open(&runtime.with_file_name(name)));
        // SAFETY: these are the signatures in `aql_profile_v2.h`.
        let api = library.and_then(|library| unsafe {
            Some(Api {
                register_agent: library.function(c"aqlprofile_register_agent")?,
                get_pmc_info: library.function(c"aqlprofile_get_pmc_info")?,
                iterate_event_coord: library.function(c"aqlprofile_iterate_event_coord")?,
                create_packets: library.function(c"aqlprofile_pmc_create_packets")?,
                iterate_data: library.function(c"aqlprofile_pmc_iterate_data")?,
            })
        });
        api.ok_or_else(|| {
            format!(
                "Its counters have no values: they need {} beside {}. Install that ROCm's package hsa-amd-aqlprofile.",
                FILE_NAMES[0],
                runtime.display()
            )
        })
    }
}

/// Makes programs for one GPU. Its errors are sentences for the user.
pub struct ProgramBuilder {
    api: Api,
    agent: Handle,
    memory: &'static Memory,
}

struct Input {
    /// One for each instance of the block.
    events: Vec<Event>,
    /// Of the values that each of those has.
    shape: Shape,
}

impl Drop for ProgramBuilder {
    fn drop(&mut self) {
        extern "C" fn at_exit() {
            ProcessState::get().is_aqlprofile_gone.store(true, Relaxed);
        }
        // SAFETY: the handler is a plain function. It runs before all that are registered so far.
        unsafe { libc::atexit(at_exit) };
    }
}

impl ProgramBuilder {
    pub fn new(hsa: &Functions, gpu: Agent, architecture: &str) -> Result<ProgramBuilder, String> {
        if ProcessState::get().is_aqlprofile_gone.load(Relaxed) {
            return Err("A GPU that it first used as it exited was not counted.".into());
        }
        let api = Api::open()?;
        let memory = Memory::new(hsa, gpu)
            .ok_or("Its counters have no values: HSA has no memory for them.")?;
        // SAFETY: the agent is live, and these attributes are 32-bit numbers.
        let sizes =
            SIZES.map(|size| unsafe { hsa::info(hsa.agent_get_info, gpu, size) }.unwrap_or(1));
        // Some versions keep the pointer.
        let name = CString::new(architecture).unwrap_or_default().into_raw();
        let mut agent = 0;
        // SAFETY: `name` is a C string.
        let status = unsafe { (api.register_agent)(&mut agent, &AgentInfo { name, sizes }) };
        check(status, architecture).map(|()| ProgramBuilder { api, agent, memory })
    }

    pub fn program(&self, group: &Group) -> Result<Program, String> {
        let inputs = group.inputs().map(|counter| match &counter.source {
            Source::Event(event) => self.input(event),
            _ => Ok(Input { events: Vec::new(), shape: Vec::new() }),
        });
        let inputs = inputs.collect::<Result<Vec<_>, _>>()?;
        let events = BTreeSet::from_iter(inputs.iter().flat_map(|input| input.events.clone()));
        let events = Vec::from_iter(events);
        let profile =
            Profile { agent: self.agent, events: events.as_ptr(), count: events.len() as u32 };
        let mut handle = 0;
        let mut packets = Packets::default();
        // SAFETY: the events are copied, and the callbacks and their data last for ever.
        let status = unsafe {
            (self.api.create_packets)(
                &mut handle,
                &mut packets,
                profile,
                memory::allocate,
                memory::keep,
                memory::copy,
                self.memory,
            )
        };
        check(
            status,
            &Vec::from_iter(group.inputs().map(|counter| counter.name.as_str())).join(" "),
        )?;
        // Their headers are left at 0, which is the type of vendors' packets.
        let [start, read, stop] =
            [packets.start, packets.read, packets.stop].map(Packet::after_all);
        Ok(Program { start, read, stop, inputs: self.place(handle, inputs) })
    }

    /// Learns where in its buffer a program's results will be, by numbering the buffer's words and
    /// asking aqlprofile for the results. It can't be asked each time, since kernels still finish
    /// after a process's exit has run its destructors.
    fn place(&self, handle: Handle, inputs: Vec<Input>) -> Vec<ResultLocation> {
        extern "C" fn note(event: Event, _: u64, value: u64, results: &mut Results) -> Status {
            results.entry(event).or_default().push(value);
            SUCCESS
        }
        let buffer = self.memory.take_results();
        let mut numbers = Results::new();
        buffer.iter().zip(1..).for_each(|(word, number)| word.store(number, Relaxed));
        // SAFETY: the handle is live, and `note` is given `numbers` only during this call.
        unsafe { (self.api.iterate_data)(handle, note, &mut numbers) };
        buffer.iter().for_each(|word| word.store(0, Relaxed));
        inputs.into_iter().map(|input| input.place(&numbers, buffer).unwrap_or_default()).collect()
    }

    fn input(&self, event: &counters::Event) -> Result<Input, String> {
        unsafe extern "C" fn note(
            _: c_int,
            _: c_int,
            size: c_int,
            _: c_int,
            name: *const c_char,
            shape: &mut Shape,
        ) -> Status {
            // SAFETY: aqlprofile passes a C string.
            shape.extend(
                dimension(unsafe { c_bytes(name) }).map(|dimension| (dimension, size as u16)),
            );
            SUCCESS
        }
        let name = CString::new(event.block.as_str()).unwrap_or_default();
        let mut block = Block { name: name.as_ptr(), id: 0, instances: 0 };
        let profile = Profile { agent: self.agent, events: ptr::null(), count: 0 };
        // SAFETY: this attribute is a `Block`, whose name is a C string.
        let status = unsafe { (self.api.get_pmc_info)(&profile, FIND_BLOCK, &mut block) };
        check(status, &format!("the {} block", event.block))?;

        let number = event.number;
        let accumulation = event.accumulation as u32;
        let of = |instance| Event { instance, number, accumulation, block: block.id };
        let mut shape = Vec::new();
        // SAFETY: `note` is given `shape`, and only during this call.
        unsafe { (self.api.iterate_event_coord)(self.agent, of(0), 0, note, &mut shape) };
        shape.sort();
        Ok(Input { events: (0..block.instances).map(of).collect(), shape })
    }
}

fn dimension(name: &[u8]) -> Option<Dimension> {
    match name {
        b"XCD" => Some(Dimension::Xcc),
        b"SE" => Some(Dimension::ShaderEngine),
        b"SA" => Some(Dimension::ShaderArray),
        _ => None,
    }
}

fn check(status: Status, what: &str) -> Result<(), String> {
    let advice = "Check that ROCm supports this GPU, or ask for fewer at once";
    let refusal = || {
        format!("Some counters have no values: aqlprofile refused {what} ({status:#x}). {advice}.")
    };
    (status == SUCCESS).then_some(()).ok_or_else(refusal)
}

impl Input {
    /// An event's values come by die, engine, array and then workgroup processor. The ids that
    /// aqlprofile gives them are not used: on a GPU of several dies they run into one another.
    fn place(self, numbers: &Results, buffer: &'static [AtomicU64]) -> Option<ResultLocation> {
        let each =
            self.events.iter().map(|event| numbers.get(event)).collect::<Option<Vec<_>>>()?;
        let arrays = self.shape.iter().map(|&(_, size)| usize::from(size)).product();
        let processors = each.first()?.len().checked_div(arrays)? as u16;
        let mut shape = vec![(Dimension::Instance, each.len() as u16)];
        shape.extend(
            self.shape.into_iter().chain((processors > 1).then_some((Dimension::Wgp, processors))),
        );
        let words =
            each.into_iter().flatten().map(|number| buffer.get(number.checked_sub(1)? as usize));
        Some(ResultLocation { shape, words: words.collect::<Option<_>>()? })
    }
}
