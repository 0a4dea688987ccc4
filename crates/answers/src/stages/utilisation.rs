//! The means of a GPU's sampled metrics over any stretch of time.

use std::collections::VecDeque;
use std::ops::Range;

use serde::{Deserialize, Serialize};
use wavetap_model::Result;
use wavetap_model::observed::Series;
use wavetap_spill::{RecordSorter, SortedRecords};

use crate::results::Utilisation;

/// Each reading is a position in [`Series::METRICS`] and a value, by device and time. The value
/// is NaN if the time since the one before was not sampled.
type Reading = (u8, f32);

/// The readings of the metrics, twice: for the work, and for the steps.
#[derive(Default)]
pub struct MetricReadings([RecordSorter<2, Reading>; 2]);

impl MetricReadings {
    /// Gives false for a series that is no metric.
    pub fn add(
        &mut self,
        device: u32,
        time: u64,
        series: Series,
        value: Option<f64>,
    ) -> Result<bool> {
        let Some(at) = Series::METRICS.iter().position(|&it| it == series) else {
            return Ok(false);
        };
        for sorter in &mut self.0 {
            sorter
                .push([device.into(), time], (at as u8, value.map_or(f32::NAN, |it| it as f32)))?;
        }
        Ok(true)
    }

    pub fn finish(self) -> Result<[Metrics; 2]> {
        let [first, second] = self.0.map(|sorter| -> Result<Metrics> {
            let mut readings = sorter.finish()?;
            Ok(Metrics { next: readings.pop()?, readings, device: 0, near: Default::default() })
        });
        Ok([first?, second?])
    }
}

/// Goes through the readings once. It must be asked in order of device and start.
pub struct Metrics {
    readings: SortedRecords<2, Reading>,
    next: Option<([u64; 2], Reading)>,
    device: u32,
    /// For each metric, its times and values from the last that is not after the latest start.
    near: [VecDeque<(u64, f32)>; Series::METRICS.len()],
}

impl Metrics {
    /// That of its first reading.
    pub fn first_device(&self) -> Option<u32> {
        self.next.map(|([device, _], _)| device as u32)
    }

    /// `None` if none of that time was sampled.
    #[inline]
    pub fn during(&mut self, device: u32, time: Range<u64>) -> Result<Option<Utilisation>> {
        if self.next.is_none() && self.near[0].is_empty() {
            return Ok(None);
        }
        if std::mem::replace(&mut self.device, device) != device {
            self.near.iter_mut().for_each(VecDeque::clear);
        }
        let forget_earlier = |near: &mut VecDeque<(u64, f32)>| {
            while near.get(1).is_some_and(|it| it.0 <= time.start) {
                near.pop_front();
            }
        };
        while let Some(([of, at], (metric, value))) = self.next
            && of <= device.into()
        {
            let near = &mut self.near[usize::from(metric)];
            if of == u64::from(device) && near.back().is_some_and(|last| last.0 >= time.end) {
                break;
            }
            near.extend((of == u64::from(device)).then_some((at, value)));
            forget_earlier(near);
            self.next = self.readings.pop()?;
        }
        self.near.iter_mut().for_each(forget_earlier);
        let [sm, tensor, read, written] = self.near.each_ref().map(|near| mean(near, &time));
        Ok((sm.1 > 0).then_some(Utilisation {
            duration_ns: sm.1,
            sm_percent: sm.0,
            tensor_percent: tensor.0,
            memory_bytes_per_second: read.0 + written.0,
        }))
    }
}

/// With the part of the time that has readings. Each is the mean since the one before it.
fn mean(readings: &VecDeque<(u64, f32)>, time: &Range<u64>) -> (f64, u64) {
    let pairs = readings.iter().zip(readings.iter().skip(1));
    let mut integral = 0.0;
    let mut covered = 0;
    let pairs = pairs.take_while(|(first, _)| first.0 < time.end);
    for (&(start, _), &(end, value)) in pairs.filter(|(_, second)| !second.1.is_nan()) {
        let nanos = end.min(time.end).saturating_sub(start.max(time.start));
        integral += f64::from(value) * nanos as f64;
        covered += nanos;
    }
    (integral / covered.max(1) as f64, covered)
}

/// The [`Utilisation`] during one piece of work, in few bytes.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct WorkUtilisation {
    half_percents: [u8; 2],
    gigabytes_per_second: u16,
}

impl WorkUtilisation {
    pub fn of(it: Utilisation) -> WorkUtilisation {
        WorkUtilisation {
            half_percents: [it.sm_percent, it.tensor_percent].map(|it| (it * 2.0).round() as u8),
            gigabytes_per_second: (it.memory_bytes_per_second / 1e9).round() as u16,
        }
    }

    pub fn over(self, duration_ns: u64) -> Utilisation {
        let [sm_percent, tensor_percent] = self.half_percents.map(|it| f64::from(it) / 2.0);
        let memory_bytes_per_second = f64::from(self.gigabytes_per_second) * 1e9;
        Utilisation { duration_ns, sm_percent, tensor_percent, memory_bytes_per_second }
    }
}
