//! Joins markers to their texts, and kernels to their counters.
//!
//! Texts and counters are in arrays of their own, each as long as the trace. So both sides of each
//! join are sorted by their ids.

use wavetap_model::{Event, Kernel, Result};
use wavetap_spill::Sorter;

use crate::input::gather::Names;
use crate::input::store::{EventSorter, Store, StoreWriter};

/// Of the records of one dispatch, those with its counters come before the kernel's own.
const COUNTERS: u64 = 0;
const KERNEL: u64 = 1;

/// The events of a process, on their way to its store.
#[derive(Default)]
pub struct Joiner {
    store: StoreWriter,
    /// By correlation. They have no names yet.
    markers: EventSorter<1>,
    /// By dispatch. Without it, kernels go straight to the store.
    kernels: Option<EventSorter<2>>,
    /// Whether any kernel has gone that way.
    has_stored_kernels: bool,
}

impl Joiner {
    /// One that is ready for counters that come after their kernels.
    pub fn for_any_order() -> Joiner {
        Joiner { kernels: Some(EventSorter::default()), ..Joiner::default() }
    }

    /// Whether counters came too late to meet their kernels.
    pub fn has_late_counters(&self) -> bool {
        self.has_stored_kernels && self.kernels.is_some()
    }

    pub fn add(&mut self, event: &Event) -> Result<()> {
        match (event, &mut self.kernels) {
            (Event::Marker(marker), _) => self.markers.push([marker.correlation.0], event),
            (Event::Kernel(kernel), Some(kernels)) => {
                kernels.push([kernel.dispatch, KERNEL], event)
            }
            _ => {
                self.has_stored_kernels |= matches!(event, Event::Kernel(_));
                self.store.push(event)
            }
        }
    }

    /// Adds a kernel as its record of counters has it. It may have no other.
    pub fn add_counted(&mut self, kernel: Kernel) -> Result<()> {
        let kernels = self.kernels.get_or_insert_default();
        kernels.push([kernel.dispatch, COUNTERS], &Event::Kernel(kernel))
    }

    /// `messages` are the texts of the markers, by correlation.
    pub fn finish(mut self, messages: Sorter<1>) -> Result<Store> {
        join_markers(self.markers, messages, &mut self.store)?;
        join_kernels(self.kernels.unwrap_or_default(), &mut self.store)?;
        self.store.finish()
    }
}

fn join_markers(markers: EventSorter<1>, messages: Sorter<1>, out: &mut StoreWriter) -> Result<()> {
    let mut messages = messages.finish()?;
    let mut names = Names::default();
    let mut pop = || messages.pop().map(|it| it.map(|([id], text)| (id, names.of_bytes(text))));
    let mut latest = None;
    let mut next = pop()?;
    markers.drain(|[id], mut event| {
        while next.as_ref().is_some_and(|(owner, _)| *owner <= id) {
            latest = std::mem::replace(&mut next, pop()?);
        }
        if let (Event::Marker(marker), Some((owner, message))) = (&mut event, &latest)
            && *owner == id
        {
            marker.name = message.clone();
        }
        out.push(&event)
    })
}

fn join_kernels(kernels: EventSorter<2>, out: &mut StoreWriter) -> Result<()> {
    // One that has counters, and may have no record of its own.
    let mut counted = None::<Kernel>;
    kernels.drain(|[dispatch, side], event| {
        let Event::Kernel(mut kernel) = event else { return Ok(()) };
        if let Some(alone) = counted.take_if(|earlier| earlier.dispatch != dispatch) {
            out.push(&Event::Kernel(alone))?;
        }
        if let Some(earlier) = counted.take() {
            kernel.counters.splice(..0, earlier.counters);
        }
        kernel.counters.sort_by_key(|value| value.counter.id);
        if side == KERNEL {
            return out.push(&Event::Kernel(kernel));
        }
        counted = Some(kernel);
        Ok(())
    })?;
    counted.map_or(Ok(()), |alone| out.push(&Event::Kernel(alone)))
}
