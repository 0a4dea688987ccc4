//! `*_trace.csv`: a row for each event. These files have no empty numbers, so the unknown is 0.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use wavetap_analysis::{Activity, Domain};
use wavetap_model::{
    Allocation, Correlation, DeviceId, Event, Kernel, Naming, Process, Result, Span, Tid, Transfer,
};

use super::table::{Table, Tables};
use crate::output::Staged;
use crate::rocm::{agent_and_size, names};

/// rocprofv3 rounds a workgroup's LDS up to whole blocks of this many bytes.
const LDS_BLOCK: u64 = 512;

#[rustfmt::skip]
fn header(domain: Domain) -> &'static [&'static str] {
    match domain {
        Domain::Kernel => &[
            "Kind", "Agent_Id", "Queue_Id", "Stream_Id", "Thread_Id",
            "Dispatch_Id", "Kernel_Id", "Kernel_Name",
            "Correlation_Id", "Start_Timestamp", "End_Timestamp",
            "LDS_Block_Size", "Scratch_Size", "VGPR_Count", "Accum_VGPR_Count", "SGPR_Count",
            "Workgroup_Size_X", "Workgroup_Size_Y", "Workgroup_Size_Z",
            "Grid_Size_X", "Grid_Size_Y", "Grid_Size_Z",
        ],
        Domain::Transfer => &[
            "Kind", "Direction", "Stream_Id", "Source_Agent_Id", "Destination_Agent_Id",
            "Correlation_Id", "Start_Timestamp", "End_Timestamp",
        ],
        Domain::Allocation => &[
            "Kind", "Operation", "Agent_Id", "Allocation_Size", "Address",
            "Correlation_Id", "Start_Timestamp", "End_Timestamp",
        ],
        _ => &[
            "Domain", "Function", "Process_Id", "Thread_Id",
            "Correlation_Id", "Start_Timestamp", "End_Timestamp",
        ],
    }
}

/// The trace files of one process, each made when its first row comes.
pub struct Traces<'a> {
    tables: Tables<'a>,
    open: BTreeMap<Domain, Table>,
    process: &'a Process,
    naming: Naming,
}

impl<'a> Traces<'a> {
    pub fn new(tables: Tables<'a>, process: &'a Process, naming: Naming) -> Traces<'a> {
        Traces { tables, open: BTreeMap::new(), process, naming }
    }

    pub fn write(&mut self, event: &Event) -> Result<()> {
        match event {
            Event::Marker(m) => {
                self.host(Activity::Marker, &m.name, m.thread, m.correlation, m.span)
            }
            Event::Call(c) => {
                self.host(Activity::Call(c.api), &c.name, c.thread, c.correlation, c.span)
            }
            Event::Kernel(kernel) => self.kernel(kernel),
            Event::Transfer(transfer) => self.transfer(transfer),
            Event::Allocation(allocation) => self.allocation(allocation),
            _ => Ok(()),
        }
    }

    pub fn finish(self) -> Result<Vec<Staged>> {
        self.open.into_values().map(Table::finish).collect()
    }

    fn host(
        &mut self,
        activity: Activity,
        name: &str,
        thread: Tid,
        correlation: Correlation,
        span: Span,
    ) -> Result<()> {
        let pid = self.process.pid;
        let row = self.begin_row(activity)?;
        row.text(name).number(pid).number(thread.0).timing(Some(correlation), span).end_row()
    }

    fn kernel(&mut self, kernel: &Kernel) -> Result<()> {
        let agent = self.agent(kernel.device);
        let name = kernel.name(self.naming);
        let code = &kernel.symbol.code;
        let lds = kernel.lds.or(code.static_lds).unwrap_or(0);
        let row = self
            .begin_row(Activity::Kernel)?
            .text(&agent)
            .number(kernel.queue.unwrap_or_default().0)
            .number(kernel.stream.unwrap_or_default().0)
            .number(kernel.origin.thread.unwrap_or_default().0)
            .number(kernel.dispatch)
            .number(kernel.symbol.id.0)
            .text(name)
            .timing(kernel.origin.correlation, kernel.span)
            .number(u64::from(lds).next_multiple_of(LDS_BLOCK))
            .number(kernel.scratch.or(code.static_scratch).unwrap_or(0))
            .number(code.vector_registers.unwrap_or(0))
            .number(code.accumulator_registers.unwrap_or(0))
            .number(code.scalar_registers.unwrap_or(0));
        for size in kernel
            .workgroup
            .unwrap_or_default()
            .map(u64::from)
            .into_iter()
            .chain(kernel.grid.unwrap_or_default())
        {
            row.number(size);
        }
        row.end_row()
    }

    fn transfer(&mut self, transfer: &Transfer) -> Result<()> {
        let (from, to) = (self.agent(transfer.from.device), self.agent(transfer.to.device));
        self.begin_row(Activity::Transfer(transfer.direction))?
            .text(names::direction(transfer.direction))
            .number(transfer.stream.unwrap_or_default().0)
            .text(&from)
            .text(&to)
            .timing(transfer.origin.correlation, transfer.span)
            .end_row()
    }

    fn allocation(&mut self, allocation: &Allocation) -> Result<()> {
        let (device, size) = agent_and_size(allocation);
        let agent = device.map(|device| self.agent(device)).unwrap_or_default();
        self.begin_row(Activity::Allocation(allocation.action))?
            .text(names::memory_operation(allocation.action))
            .text(&agent)
            .number(size)
            .text(&format!("{:#018x}", allocation.address.unwrap_or(0)))
            .timing(allocation.origin.correlation, allocation.span)
            .end_row()
    }

    /// The file for `activity`, with the first cell of a new row written.
    fn begin_row(&mut self, activity: Activity) -> Result<&mut Table> {
        let domain = activity.domain();
        let table = match self.open.entry(domain) {
            Entry::Occupied(open) => open.into_mut(),
            Entry::Vacant(place) => {
                let suffix = format!("{}_trace.csv", names::file_stem(domain));
                place.insert(self.tables.create(&suffix, header(domain))?)
            }
        };
        Ok(table.text(names::category(activity)))
    }

    fn agent(&self, id: DeviceId) -> String {
        let index = self.process.device(id).map_or(id.0, |device| device.index);
        ["Agent ", itoa::Buffer::new().format(index)].concat()
    }
}

impl Table {
    /// The three cells that every trace file has.
    fn timing(&mut self, correlation: Option<Correlation>, span: Span) -> &mut Table {
        self.number(correlation.unwrap_or_default().0).number(span.start.0).number(span.end.0)
    }
}
