//! Reads each process once, and hands its events to the sections.

use std::cmp::Reverse;

use wavetap_analysis::{Activity, Clocks, Domain};
use wavetap_answers::Analysis;
use wavetap_model::{
    Call, Direction, Event, Kernel, Kind, Marker, MarkerShape, Naming, Process, Result, Source,
    Transfer,
};

use crate::Options;
use crate::heat::Heat;
use crate::names::{Names, Sort};
use crate::roofline::Roofline;
use crate::tables::Tables;
use crate::timeline::{Detail, Layer, Timeline, TimelineEvent, TrackKey};

/// The timeline has no more, so that each keeps some detail.
const MOST_DRAWN_PROCESSES: usize = 64;

/// The data of every section of the page, as it is gathered.
pub struct Sections {
    naming: Naming,
    pub names: Names,
    pub tables: Tables,
    pub roofline: Roofline,
    pub heat: Option<Heat>,
    pub timeline: Timeline,
}

impl Sections {
    /// `processes` are in the order that `analysis` has them in.
    pub fn of(
        source: &dyn Source,
        processes: &[&Process],
        analysis: &Analysis,
        names: Names,
        options: &Options,
    ) -> Result<Sections> {
        let clocks = Clocks::side_by_side(processes);
        let offset = |at: usize| i128::from(clocks.shifts[at].nanos());
        let mut sections = Sections {
            naming: options.naming,
            names,
            tables: Tables::default(),
            roofline: Roofline::new(options.peak_bandwidth),
            heat: Heat::new(analysis, offset),
            timeline: Timeline::new(options.most_slices, clocks.note),
        };
        let drawn = worth_drawing(analysis);
        for (at, process) in processes.iter().enumerate() {
            let mut kinds = Kind::Kernel | Kind::Counter | Kind::Marker;
            if drawn.contains(&at) {
                kinds |= Kind::Call | Kind::Transfer | Kind::Paging;
                sections.timeline.begin(at, &analysis.processes[at].label, offset(at));
            }
            source.read(process.id, kinds, &mut |events| {
                events.iter().try_for_each(|event| sections.event(at, process, event))
            })?;
            sections.timeline.end(process)?;
            sections.tables.end_process()?;
        }
        Ok(sections)
    }

    fn event(&mut self, at: usize, process: &Process, event: &Event) -> Result<()> {
        let entry = match event {
            Event::Kernel(kernel) => self.kernel(at, process, kernel),
            Event::Marker(marker) => Some(self.marker(marker)?),
            Event::Call(call) => Some(self.call(call)),
            Event::Transfer(transfer) => Some(self.transfer(transfer)),
            Event::Paging(paging) => {
                let label = Activity::Paging(paging.action).label().into();
                Some(TimelineEvent::new(TrackKey::Paging, self.names.number(&label, Sort::Copy)))
            }
            _ => None,
        };
        entry.map_or(Ok(()), |entry| self.timeline.add(event.span(), entry))
    }

    fn kernel(&mut self, at: usize, process: &Process, kernel: &Kernel) -> Option<TimelineEvent> {
        let (name, sort) = self.names.kernel(kernel, self.naming);
        self.roofline.add(name, kernel, process);
        if !kernel.timed {
            return None;
        }
        self.tables.add_kernel(name, kernel.span.nanos());
        if let Some(heat) = &mut self.heat {
            heat.add(at, sort, kernel.span);
        }
        Some(TimelineEvent {
            detail: kernel.grid.zip(kernel.workgroup).map(Detail::Shape),
            correlation: kernel.origin.correlation,
            ..TimelineEvent::new(
                TrackKey::of_work(kernel.device, kernel.stream, kernel.queue),
                name,
            )
        })
    }

    fn transfer(&mut self, transfer: &Transfer) -> TimelineEvent {
        let label = Activity::Transfer(transfer.direction).label().into();
        let is_upload = transfer.direction == Direction::HostToDevice;
        let end = if is_upload { transfer.to } else { transfer.from };
        let place = TrackKey::of_work(end.device, transfer.stream, None);
        TimelineEvent {
            detail: transfer.bytes.map(Detail::Bytes),
            correlation: transfer.origin.correlation,
            ..TimelineEvent::new(place, self.names.number(&label, Sort::Copy))
        }
    }

    fn marker(&mut self, marker: &Marker) -> Result<TimelineEvent> {
        let [name, family] = self.names.range(&marker.name);
        if marker.shape != MarkerShape::Mark {
            self.tables.add_range(family, marker)?;
        }
        let place = TrackKey::Thread(marker.thread, Layer::Ranges);
        Ok(TimelineEvent {
            detail: (!marker.finished).then_some(Detail::Unfinished),
            ..TimelineEvent::new(place, name)
        })
    }

    fn call(&mut self, call: &Call) -> TimelineEvent {
        let (layer, sort) = match Activity::Call(call.api).domain() {
            Domain::Operator => (Layer::Operators, Sort::Operator),
            Domain::Python => (Layer::Python, Sort::Python),
            _ => (Layer::Calls, Sort::Call),
        };
        TimelineEvent {
            detail: (!call.finished).then_some(Detail::Unfinished),
            correlation: Some(call.correlation),
            ..TimelineEvent::new(
                TrackKey::Thread(call.thread, layer),
                self.names.number(&call.name, sort),
            )
        }
    }
}

/// Those that a finding's evidence is from, and then the first that used a GPU.
fn worth_drawing(analysis: &Analysis) -> Vec<usize> {
    let is_blamed = |at| analysis.findings.iter().any(|it| it.processes.first() == Some(&at));
    let mut all = Vec::from_iter(0..analysis.processes.len());
    all.sort_by_key(|&at| (Reverse(is_blamed(at)), analysis.processes[at].gpus.is_empty()));
    all.truncate(MOST_DRAWN_PROCESSES);
    all
}
