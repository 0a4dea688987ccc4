//! Samples the counters of NVIDIA's GPUs at a steady rate, while their programs run untouched.

use std::time::Duration;

use anyhow::{Result, bail};
use wavetap_counters::nvidia::PmSampler;
use wavetap_devices::sensors::GpuAddress;
use wavetap_model::observed::Series;

use super::{Claims, User};
use crate::monitor::{Poller, Subject};
use crate::outbox::Outbox;
use crate::threads::maps;

const PERIOD: Duration = Duration::from_millis(100);
/// A sampler that fails is replaced, unless this many have given nothing.
const MOST_FAILURES: u32 = 3;
/// Sampling itself moves a little memory.
const IDLE_BYTES_PER_SECOND: f64 = 1e9;

/// NVIDIA's names for the [`Series::METRICS`]. They fit in one pass.
const METRICS: [&str; 4] = [
    "sm__cycles_active.avg.pct_of_peak_sustained_elapsed",
    "sm__pipe_tensor_cycles_active.avg.pct_of_peak_sustained_elapsed",
    "dram__bytes_read.sum.per_second",
    "dram__bytes_write.sum.per_second",
];

/// Samples the GPUs that the subjects use.
pub struct MetricsPoller {
    claims: Claims<Gpu>,
    interval: Duration,
}

struct Gpu {
    address: GpuAddress,
    sampler: Option<PmSampler>,
    /// When that began, until it has a reading.
    began: Option<u64>,
    /// Whether the last sample was left out, or there has been none.
    is_idle: bool,
    /// How many samplers have failed since the last sample.
    failures: u32,
}

impl MetricsPoller {
    pub fn new(job: String, hertz: u64) -> MetricsPoller {
        let interval = Duration::from_nanos(1_000_000_000 / hertz.max(1));
        MetricsPoller { claims: Claims::new(format!("metrics {job}")), interval }
    }
}

/// The program's own copy of CUPTI is sure to suit its driver.
fn start(address: GpuAddress, user: User, interval: Duration) -> Result<PmSampler> {
    let GpuAddress::Nvidia(uuid) = address else { bail!("only NVIDIA's GPUs have them") };
    let ordinal = wavetap_devices::nvidia::ordinal_of(uuid)?;
    let mapped = maps::read(user.pid).into_iter().find(|it| it.name().starts_with("libcupti.so"));
    PmSampler::start(mapped.map(|it| it.path_from(user.pid)), ordinal, &METRICS, interval)
}

impl Poller for MetricsPoller {
    fn poll(&mut self, subjects: &[Subject], out: &mut Outbox) -> Duration {
        let over = self.claims.update(subjects, |address, _| {
            Some(Gpu { address, sampler: None, began: None, is_idle: true, failures: 0 })
        });
        over.into_iter().for_each(|(user, mut gpu)| gpu.read(user, out));
        for (user, gpu) in self.claims.readers() {
            gpu.read(user, out);
            if gpu.sampler.is_none() && gpu.failures < MOST_FAILURES {
                gpu.start(user, self.interval, out);
            }
        }
        PERIOD
    }

    fn flush(&mut self, _: &mut Outbox) {}
}

impl Gpu {
    fn start(&mut self, user: User, interval: Duration, out: &mut Outbox) {
        match start(self.address, user, interval) {
            Ok(sampler) => {
                self.began = Some(sampler.reached());
                self.is_idle = true;
                self.sampler = Some(sampler);
            }
            Err(error) => {
                out.lack(format!("A GPU's metrics are missing: {error:#}."));
                self.failures = MOST_FAILURES;
            }
        }
    }

    /// Each reading is the mean since the one before. So a run of idle samples is one reading, and
    /// one with no value ends the time before a sampler began.
    fn read(&mut self, user: User, out: &mut Outbox) {
        let Some(sampler) = &mut self.sampler else { return };
        let mut write = |time, values: &[f64]| {
            for (at, series) in Series::METRICS.into_iter().enumerate() {
                out.reading(user.process, user.owner, series, time, values.get(at).copied());
            }
        };
        let taken = sampler.take(|[start, end], values| {
            let is_idle = values[0] == 0.0 && values[2] + values[3] < IDLE_BYTES_PER_SECOND;
            if self.is_idle && !is_idle {
                // Readings of one time are in no order.
                self.began.take().inspect(|began| write(began - 1, &[]));
                write(start, &[0.0; METRICS.len()]);
            }
            if !is_idle {
                write(end, values);
            }
            self.is_idle = is_idle;
            self.failures = 0;
        });
        if let Err(error) = taken {
            out.lack(format!("Some of a GPU's metrics are missing: {error:#}."));
            self.sampler = None;
            self.failures += 1;
        }
    }
}
