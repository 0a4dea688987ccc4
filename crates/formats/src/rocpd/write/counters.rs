//! The values of counters: over a kernel, or at a moment.

use rusqlite::{OptionalExtension, Result, Statement};
use wavetap_model::{Correlation, CounterValue, DeviceId, Instance, Owner, Reading, Time};

use super::events::Events;
use super::insert::{Cell, Database, int, int_or_null};
use crate::rocpd::extdata::Extdata;

/// What rocprofv3 calls the track of readings: streaming performance monitors.
const SPM: &str = "SPM";

impl Events<'_> {
    pub fn value(
        &mut self,
        event: Cell,
        sample: Cell,
        value: &CounterValue,
        device: Option<DeviceId>,
    ) -> Result<u64> {
        let Instance { xcc, shader_engine, index } = value.instance;
        let [xcc, shader_engine, index] = [xcc, shader_engine, index].map(int_or_null);
        let counter = self.rows.counter(&value.counter, device)?;
        let value = value.value.map_or(Cell::Null, Cell::Real);
        self.values.push([event, sample, counter, value, xcc, shader_engine, index])
    }
}

/// The time, owner and dispatch of readings that share a sample.
type Moment = (Time, Owner, Option<u64>);

/// Writes readings, once all else is written. A sample takes the event of its kernel, if it can.
pub struct Readings<'a, 'b> {
    events: &'b mut Events<'a>,
    kernels: Statement<'a>,
    /// With its event and its sample.
    latest: Option<(Moment, [Cell<'static>; 2])>,
    /// Marks have the ids of their events, so the ids after those are free.
    last_sample: u64,
}

impl<'a, 'b> Readings<'a, 'b> {
    pub fn new(db: Database<'a>, events: &'b mut Events<'a>) -> Result<Readings<'a, 'b>> {
        events.flush()?;
        db.connection.execute_batch(&format!(
            "CREATE TEMP TABLE runs (dispatch_id INTEGER PRIMARY KEY, event_id);
             INSERT OR IGNORE INTO runs SELECT dispatch_id, event_id FROM rocpd_kernel_dispatch{};",
            db.suffix
        ))?;
        let kernels = db.connection.prepare("SELECT event_id FROM runs WHERE dispatch_id = ?")?;
        Ok(Readings { last_sample: events.events.rows(), events, kernels, latest: None })
    }

    pub fn write(&mut self, reading: &Reading) -> Result<()> {
        let moment = (reading.time, reading.owner, reading.dispatch);
        let [event, sample] = match self.latest {
            Some((latest, cells)) if latest == moment => cells,
            _ => self.sample(moment, reading.value.counter.reporter().unwrap_or(SPM))?,
        };
        self.latest = Some((moment, [event, sample]));
        self.events.value(event, sample, &reading.value, reading.owner.device()).map(drop)
    }

    fn sample(
        &mut self,
        (time, owner, dispatch_id): Moment,
        track: &'static str,
    ) -> Result<[Cell<'static>; 2]> {
        let of_kernel = self.kernels.query_row([int_or_null(dispatch_id)], |row| row.get(0));
        let event = match of_kernel.optional()? {
            Some(event) => Cell::Integer(event),
            None => {
                let extdata = Extdata {
                    agent_id: owner.device().map(|id| id.0),
                    owner: matches!(owner, Owner::Thread(_) | Owner::Host).then_some(owner),
                    dispatch_id,
                    ..Extdata::default()
                };
                self.events.event(track, Correlation(0), None, &extdata)?
            }
        };
        self.last_sample += 1;
        let sample = int(self.last_sample);
        let track = self.events.rows.track(owner.thread(), track)?;
        self.events.samples.push([sample, event, track, int(time.0)])?;
        Ok([event, sample])
    }
}
