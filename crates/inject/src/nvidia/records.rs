//! CUPTI's records, as ours.

use std::sync::MutexGuard;
use std::sync::atomic::Ordering::Relaxed;

use wavetap_devices::nvidia::PCI_VENDOR;
use wavetap_wire::activity::{
    Action, Allocation, Code, Endpoint, Kernel, Memory, Node, Transfer, Work,
};
use wavetap_wire::metadata::Device;
use wavetap_wire::{Activity, Metadata, TraceDomain};

use super::calls::{Calls, Use};
use super::late_pauses::Pauses;
use super::layout::{self, kind, memory};
use super::repeats::Repeats;
use super::{Tracer, counters, sampling};
use crate::nvidia::state::{INHERITED, ProcessState, SessionState};
use crate::output::Writer;
use crate::state::thread;
use crate::tracing::thread_names;
use crate::{c_bytes, c_text, lock};

/// As on AMD, the CPU is a device too, and comes first.
pub const HOST: u32 = 0;

pub fn gpu(ordinal: u32) -> u32 {
    ordinal.wrapping_add(1)
}

pub fn report_host() {
    let (name, vendor) = ("CPU".into(), "CPU".into());
    thread::write_metadata(Metadata::Device(Device {
        id: HOST,
        name,
        vendor,
        ..Device::default()
    }));
}

/// Writes any of the three records of a transfer, which have these fields in different places.
macro_rules! transfer {
    ($translator:ident, $record:ident, $from:expr, $to:expr) => {
        let stream = $translator.stream($record.stream());
        let node = node($record.graph(), $record.node());
        let transfer = Transfer { from: $from, to: $to, bytes: $record.bytes(), stream, node };
        let times = [$record.start(), $record.end()];
        $translator.work(times, $record.correlation(), Work::Transfer(transfer), &[]);
    };
}

/// Writes the records of one of CUPTI's buffers to a ring.
pub struct Translator<'a> {
    tracer: &'a Tracer,
    writer: &'a mut Writer,
    default_streams: Vec<u32>,
    repeats: MutexGuard<'a, Repeats>,
    /// What CUPTI recorded of these is left out.
    pauses: Pauses,
}

impl<'a> Translator<'a> {
    pub fn new(tracer: &'a Tracer, writer: &'a mut Writer) -> Translator<'a> {
        let default_streams = lock(&tracer.default_streams).clone();
        let pauses = tracer.late_pauses.since(tracer.buffers.oldest_lent().unwrap_or(0));
        Translator { tracer, writer, default_streams, repeats: lock(&tracer.repeats), pauses }
    }

    /// # Safety
    /// `record` is an activity record. They all start with their kind.
    pub unsafe fn write(&mut self, record: *const u32) {
        // SAFETY: the caller's promise, and the kind says which it is.
        unsafe {
            match *record {
                kind::KERNEL => self.kernel(layout::Kernel::new(record)),
                kind::GRAPH => self.graph_run(layout::GraphRun::new(record)),
                kind::COPY => self.copy(layout::Copy::new(record)),
                kind::PEER_COPY => self.peer_copy(layout::PeerCopy::new(record)),
                kind::FILL => self.fill(layout::Fill::new(record)),
                kind::MEMORY => self.memory(layout::Memory::new(record)),
                kind::PAGING => self.tracer.paging.write(layout::Paging::new(record), self.writer),
                kind::DEVICE => self.device(layout::Device::new(record)),
                kind::CONTEXT => {
                    let stream = layout::Context::new(record).default_stream();
                    lock(&self.tracer.default_streams).push(stream.into());
                }
                kind => {
                    if let Some(calls) = self.tracer.calls.iter().find(|calls| calls.kind == kind) {
                        self.call(calls, layout::Call::new(record));
                    }
                }
            }
        }
    }

    fn work(&mut self, times: [u64; 2], correlation: u32, work: Work, name: &[u8]) {
        let correlation = widen(correlation);
        if !self.pauses.hold_call(correlation) {
            self.work_even_if_paused(times, correlation, work, name);
        }
    }

    /// Work that had not finished when it was flushed has no times, and is counted as lost.
    fn work_even_if_paused(&mut self, times: [u64; 2], correlation: u64, work: Work, name: &[u8]) {
        let [start, end] = times;
        let activity = Activity { start, end, correlation, thread: None, work };
        if self.tracer.trace_domains.contains(TraceDomain::GraphLaunches) {
            lock(&self.tracer.graph_launches).add_work(&activity);
        }
        let trace_domain = match work {
            Work::Kernel(_) => TraceDomain::Kernels,
            Work::Transfer(_) => TraceDomain::Copies,
            _ => TraceDomain::Allocations,
        };
        if !self.tracer.trace_domains.contains(trace_domain) {
            return;
        }
        if start != 0 && end != 0 {
            self.writer.activity(activity, name);
        } else if let Some(class) = work.class() {
            self.writer.count_lost(class, 1);
        }
    }

    fn stream(&self, id: u32) -> Option<u32> {
        Some(if self.default_streams.contains(&id) { 0 } else { id })
    }

    fn kernel(&mut self, record: layout::Kernel) {
        // SAFETY: CUPTI's names are C strings that last as long as their records.
        let name = unsafe { c_bytes(record.name()) };
        if counters::is_cuptis_own(name) {
            return;
        }
        let (blocks, block) = (record.blocks(), record.block());
        let code = Code {
            static_lds: record.static_shared(),
            static_scratch: record.local(),
            vector_registers: record.registers().into(),
            amd: None,
        };
        let kernel = Kernel {
            name: 0,
            code,
            dispatch: next_dispatch(),
            device: gpu(record.device()),
            queue: record.channel().wrapping_add(1),
            stream: self.stream(record.stream()),
            grid: [0, 1, 2].map(|axis| u64::from(blocks[axis]) * u64::from(block[axis])),
            workgroup: block,
            lds: record.static_shared().wrapping_add(record.dynamic_shared()),
            scratch: record.local(),
            node: node(record.graph(), record.node()),
        };
        sampling::note_kernel(widen(record.correlation()), &kernel, name);
        let times = match record.start() {
            0 => SessionState::get().kernel_times.take(record.correlation()).unwrap_or_default(),
            start => [start, record.end()],
        };
        if times.contains(&0) {
            self.tracer.errors.add_untimed_kernel(record, name);
        }
        self.work(times, record.correlation(), Work::Kernel(kernel), name);
    }

    fn graph_run(&mut self, record: layout::GraphRun) {
        let device = gpu(record.device());
        let stream = self.stream(record.stream());
        let kernel = Kernel { dispatch: next_dispatch(), device, stream, ..Kernel::UNKNOWN };
        let times = [record.start(), record.end()];
        let name = format!("(graph {})", record.graph());
        let correlation = widen(record.correlation());
        self.work_even_if_paused(times, correlation, Work::Kernel(kernel), name.as_bytes());
    }

    fn copy(&mut self, record: layout::Copy) {
        // Managed memory can be on either side, so the direction decides and not the memory's kind.
        const FROM_HOST: [u8; 3] = [1, 3, 9];
        const TO_HOST: [u8; 3] = [2, 4, 9];
        let end = |on_host: [u8; 3], kind: u8| {
            place(on_host.contains(&record.direction()), kind.into(), record.device())
        };
        let (from, to) =
            (end(FROM_HOST, record.source_memory()), end(TO_HOST, record.target_memory()));
        transfer!(self, record, Some(from), to);
    }

    fn peer_copy(&mut self, record: layout::PeerCopy) {
        let [from, to] =
            [record.source_device(), record.target_device()].map(|gpu| place(false, 0, gpu));
        transfer!(self, record, Some(from), to);
    }

    fn fill(&mut self, record: layout::Fill) {
        let kind = record.memory().into();
        transfer!(self, record, None, place(is_host(kind), kind, record.device()));
    }

    fn memory(&mut self, record: layout::Memory) {
        let allocation = Allocation {
            action: if record.operation() == memory::ALLOCATION {
                Action::Allocate
            } else {
                Action::Free
            },
            device: Some(if is_host(record.memory()) { HOST } else { gpu(record.device()) }),
            address: record.address(),
            bytes: Some(record.bytes()),
            stream: if record.is_async() == 0 { Some(0) } else { self.stream(record.stream()) },
        };
        self.work([record.time(); 2], record.correlation(), Work::Allocation(allocation), &[]);
    }

    fn call(&mut self, calls: &Calls, record: layout::Call) {
        let function = record.function();
        let tracer = self.tracer;
        if tracer.is_own(record.thread()) {
            return;
        }
        tracer.errors.add_call(self.writer, calls, record);
        let launches_graph = calls.graph_launches.contains(&function);
        if tracer.is_attach && (launches_graph || *calls.use_of(function) != Use::None) {
            tracer.finaliser.note_call(record.thread(), launches_graph);
        }
        let correlation = widen(record.correlation());
        let (work, name) = match calls.use_of(function) {
            Use::None => return,
            _ if self.pauses.hold_call(correlation) => return,
            // One that crosses a pause's edge goes the way of its work.
            _ if [record.start(), record.end()].iter().all(|&it| self.pauses.hold_time(it)) => {
                return;
            }
            Use::Origin => (Work::Launch, ""),
            Use::Record { may_block: true } if self.tracer.subscription.covered(record.start()) => {
                (Work::Launch, "")
            }
            Use::Record { .. } => (Work::Call { api: calls.api, name: 0 }, calls.name(function)),
        };
        thread_names::name(record.thread(), self.writer);
        let thread = Some(record.thread());
        let activity =
            Activity { start: record.start(), end: record.end(), correlation, thread, work };
        if self.repeats.is_repeat(calls.api, &activity) {
            return;
        }
        if launches_graph && tracer.trace_domains.contains(TraceDomain::GraphLaunches) {
            lock(&self.tracer.graph_launches).add_call(&activity);
        }
        self.writer.activity(activity, name.as_bytes());
    }

    fn device(&mut self, record: layout::Device) {
        if record.is_visible() == 0 {
            return;
        }
        let ([block_x, block_y, block_z], [grid_x, grid_y, grid_z]) =
            (record.block_limits(), record.grid_limits());
        let narrow = [
            ("cu_count", record.units()),
            ("wave_front_size", record.warp()),
            ("max_waves_per_cu", record.warps_per_unit()),
            ("registers_per_cu", record.registers_per_unit()),
            ("lds_size_in_kb", record.shared_per_unit() / 1024),
            ("l2_cache_size", record.l2_cache()),
            ("max_engine_clk_fcompute", record.kilohertz() / 1000),
            ("num_sdma_engines", record.copy_engines()),
            ("vendor_id", PCI_VENDOR as u32),
            ("workgroup_max_size", record.block_limit()),
            ("workgroup_max_dim_x", block_x),
            ("workgroup_max_dim_y", block_y),
            ("workgroup_max_dim_z", block_z),
            ("grid_max_dim_x", grid_x),
            ("grid_max_dim_y", grid_y),
            ("grid_max_dim_z", grid_z),
        ];
        let wide = [
            ("local_mem_size", record.memory()),
            ("memory_kb_per_second", record.kilobytes_per_second()),
        ];
        let id =
            Some(("unique_id", u128::from_le_bytes(record.uuid()) as u64)).filter(|it| it.1 != 0);
        let narrow = narrow.into_iter().map(|(name, value)| (name, value.into()));
        let properties = narrow.chain(wide).chain(id);
        let [major, minor] = record.capability();
        self.writer.metadata(&Metadata::Device(Device {
            id: gpu(record.ordinal()),
            is_gpu: true,
            ordinal: Some(record.ordinal()),
            name: format!("sm_{major}{minor}"),
            vendor: "NVIDIA".into(),
            // SAFETY: as for a kernel's name.
            product: unsafe { c_text(record.name()) },
            model: String::new(),
            properties: properties.map(|(name, value)| (name.into(), value)).collect(),
        }));
        let device = gpu(record.ordinal());
        self.writer.metadata(&Metadata::DeviceUuid { device, uuid: record.uuid() });
    }
}

fn next_dispatch() -> u64 {
    ProcessState::get().dispatch_numbers.next()
}

fn is_host(kind: u32) -> bool {
    matches!(kind, memory::PAGEABLE | memory::PINNED)
}

fn place(on_host: bool, kind: u32, ordinal: u32) -> Endpoint {
    let (device, memory) = match (on_host, kind) {
        (false, _) => (gpu(ordinal), Memory::Device),
        (true, memory::PAGEABLE) => (HOST, Memory::Pageable),
        (true, memory::PINNED) => (HOST, Memory::Pinned),
        (true, _) => (HOST, Memory::Host),
    };
    Endpoint { device, memory, address: None }
}

fn node(executable: u32, node: u64) -> Option<Node> {
    (executable != 0).then_some(Node { executable: executable.into(), node })
}

/// CUPTI's correlations have 32 bits, which a busy job uses up in hours. Records come roughly in
/// order, so each is taken to be the one nearest to the highest so far.
pub fn widen(correlation: u32) -> u64 {
    if correlation == 0 {
        return 0;
    }
    let wide = nearest(INHERITED.highest_correlation.load(Relaxed), correlation);
    INHERITED.highest_correlation.fetch_max(wide, Relaxed);
    wide
}

fn nearest(to: u64, low_bits: u32) -> u64 {
    let distance = low_bits.wrapping_sub(to as u32) as i32;
    to.checked_add_signed(distance.into()).unwrap_or(low_bits.into())
}

#[test]
fn correlations_go_on_past_32_bits() {
    assert_eq!(nearest(0, 7), 7);
    assert_eq!(nearest(0xffff_fff0, 7), 0x1_0000_0007);
    assert_eq!(nearest(0x1_0000_0007, 0xffff_fff8), 0xffff_fff8);
}
