//! From events to rows. rocprofv3's columns have no empty integers, so there the unknown is 0.

mod counters;
mod work;

use foldhash::HashMap;
use wavetap_analysis::Activity;
use wavetap_model::{
    Correlation, DeviceId, Event, Kernel, Kind, Name, Process, Result, Source, Span, Tid,
};

use super::agents;
use super::files::{File, Style};
use super::table::Cells;
use crate::Options;
use crate::rocm::names;

/// A row's cells. Its name is kept apart, since it may be long and many rows share it.
pub struct Row<'a> {
    pub file: File,
    pub span: Span,
    pub before: &'a [u8],
    pub name: Option<&'a Name>,
    pub after: &'a [u8],
}

impl Row<'_> {
    #[inline]
    pub fn fill<'a>(&self, cells: &'a mut Cells) -> &'a mut Cells {
        cells.raw(self.before);
        if let Some(name) = self.name {
            cells.text(name);
        }
        cells.raw(self.after)
    }
}

/// Turns one process's devices and events into rows.
pub struct Rows<'a> {
    process: &'a Process,
    options: &'a Options,
    style: Style,
    sink: &'a mut dyn FnMut(Row<'_>) -> Result<()>,
    cells: Cells,
    /// The kernels that readings refer to, by dispatch.
    sampled: HashMap<u64, Option<Kernel>>,
    /// Kernels that have no row in any file.
    left_out: u64,
}

impl<'a> Rows<'a> {
    pub fn new(
        process: &'a Process,
        options: &'a Options,
        style: Style,
        sink: &'a mut dyn FnMut(Row<'_>) -> Result<()>,
    ) -> Rows<'a> {
        let cells = Cells::new(options.spreadsheet_guard);
        Rows { process, options, style, sink, cells, sampled: HashMap::default(), left_out: 0 }
    }

    /// Makes every row, and shows the events to `watch`. Returns a sentence on any that had none.
    pub fn make(
        mut self,
        source: &dyn Source,
        mut watch: impl FnMut(&[Event]),
    ) -> Result<Option<String>> {
        for device in &self.process.devices {
            agents::fill(&mut self.cells, device, self.style);
            self.end(File::Agents, Span::default())?;
        }
        self.find_sampled(source)?;
        source.read(self.process.id, !Kind::Detail, &mut |events| {
            watch(events);
            events.iter().try_for_each(|event| self.event(event))
        })?;
        Ok((self.left_out > 0).then(|| {
            let (label, count) = (self.process.label(), self.left_out);
            format!("{label} has no row for {count} kernels that have neither times nor counters.")
        }))
    }

    fn event(&mut self, event: &Event) -> Result<()> {
        match event {
            Event::Marker(m) => {
                self.host(Activity::Marker, &m.name, m.thread, m.correlation, m.span)
            }
            Event::Call(c) => {
                self.host(Activity::Call(c.api), &c.name, c.thread, c.correlation, c.span)
            }
            Event::Kernel(kernel) if !self.options.kernel_trace => self.counters(kernel),
            Event::Kernel(kernel) => self.kernel(kernel).and_then(|()| self.counters(kernel)),
            Event::Transfer(transfer) => self.transfer(transfer),
            Event::Allocation(scratch) if scratch.action.is_scratch() => self.scratch(scratch),
            Event::Allocation(allocation) => self.allocation(allocation),
            Event::Graph(graph) => self.graph_step(graph),
            Event::GraphLaunch(launch) => self.graph_launch(launch),
            Event::Barrier(barrier) => self.barrier(barrier),
            Event::Paging(paging) => self.paging(paging),
            Event::Reading(reading) => self.reading(reading),
            Event::Sample(sample) => self.sample(sample),
            Event::Slice(_) => Ok(()),
        }
    }

    fn host(
        &mut self,
        activity: Activity,
        name: &Name,
        thread: Tid,
        correlation: Correlation,
        span: Span,
    ) -> Result<()> {
        let file = if self.converted() { File::Regions } else { File::Trace(activity.domain()) };
        let place = self.cells.text(names::category(activity)).bytes.len();
        self.cells.number(self.process.pid).number(thread.0).timing(Some(correlation), span);
        self.end_named(file, span, place, Some(name))
    }

    fn converted(&self) -> bool {
        self.style == Style::Converted
    }

    fn agent(&mut self, device: Option<DeviceId>) -> &mut Cells {
        let Some(device) = device else { return self.cells.text("") };
        let (word, number) = self.options.agent_index.of(self.process, device);
        self.cells.word("\"").word(word).word(" ");
        self.cells.word(itoa::Buffer::new().format(number)).bare("\"")
    }

    fn end(&mut self, file: File, span: Span) -> Result<()> {
        self.end_named(file, span, 0, None)
    }

    /// Ends a row whose name belongs `place` bytes into it.
    fn end_named(
        &mut self,
        file: File,
        span: Span,
        place: usize,
        name: Option<&Name>,
    ) -> Result<()> {
        let (before, after) = self.cells.bytes.split_at(place);
        (self.sink)(Row { file, span, before, name, after })?;
        self.cells.bytes.clear();
        Ok(())
    }
}

impl Cells {
    /// The three cells that most files have.
    fn timing(&mut self, correlation: Option<Correlation>, span: Span) -> &mut Cells {
        self.number(correlation.unwrap_or_default().0).span(span)
    }

    fn span(&mut self, span: Span) -> &mut Cells {
        self.number(span.start.0).number(span.end.0)
    }
}
