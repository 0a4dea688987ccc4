//! Counters of whole GPUs and of the program itself, each summed up in a row.

use std::collections::BTreeMap;

use anyhow::Result;
use serde_json::{Value, json};
use wavetap_model::{Event, Kind, Source, Time};

use super::sheet::{Sheet, SheetKind};

/// One counter's readings. The instances of each come side by side, and are added up.
#[derive(Default)]
struct Series {
    open: Option<(Time, Option<f64>)>,
    count: u64,
    sum: f64,
    range: Option<(f64, f64)>,
}

impl Series {
    fn add(&mut self, time: Time, value: Option<f64>) {
        match &mut self.open {
            Some((open, total)) if *open == time => *total = total.zip(value).map(|(a, b)| a + b),
            _ => {
                self.close();
                self.open = Some((time, value));
            }
        }
    }

    fn close(&mut self) {
        if let Some((_, Some(value))) = self.open.take() {
            let (min, max) = self.range.unwrap_or((value, value));
            (self.count, self.sum) = (self.count + 1, self.sum + value);
            self.range = Some((min.min(value), max.max(value)));
        }
    }

    fn cells(mut self) -> [Value; 5] {
        self.close();
        let (min, max) = self.range.unzip();
        let sum = min.map(|_| self.sum);
        let mean = min.map(|_| self.sum / self.count as f64);
        [json!(self.count), json!(sum), json!(mean), json!(min), json!(max)]
    }
}

pub fn sheet(trace: &dyn Source) -> Result<Sheet> {
    let mut rows = Vec::new();
    let mut has_programs = false;
    for process in trace.catalog().processes.iter().filter(|p| p.kept(Kind::Reading) > 0) {
        let mut all = BTreeMap::<_, (_, Series)>::new();
        trace.read(process.id, Kind::Reading.into(), &mut |events| {
            for event in events {
                let Event::Reading(reading) = event else { continue };
                let counter = &reading.value.counter;
                has_programs |= counter.reporter().is_some();
                let new = || (reading.owner.qualify(&counter.name), Series::default());
                let (_, series) = all
                    .entry((reading.owner.device(), counter.id, reading.owner))
                    .or_insert_with(new);
                series.add(reading.time, reading.value.value);
            }
            Ok(())
        })?;
        rows.extend(all.into_iter().map(|((device, ..), (name, series))| {
            let gpu = device.and_then(|id| process.device(id)).map(|gpu| gpu.kind_index);
            let cells = [json!(process.pid), json!(gpu)].into_iter().chain(series.cells());
            cells.chain([name.into()]).collect()
        }));
    }
    Ok(Sheet::new(
        SheetKind::Devices,
        if has_programs { "Whole GPUs, and the program's own counters" } else { "Whole GPUs" },
        "pid gpu readings sum mean min max counter",
        rows,
    ))
}
