//! Samples the counters of NVIDIA's GPUs at a steady rate, while their programs run untouched.

use std::fmt::Display;
use std::mem;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use wavetap_counters::nvidia::{PmSampler, TOO_FAST};
use wavetap_devices::sensors::GpuAddress;
use wavetap_model::observed::Series;

use super::{Claims, User};
use crate::monitor::{Poller, Subject};
use crate::outbox::Outbox;
use crate::threads::maps;

const PERIOD: Duration = Duration::from_millis(100);
/// A poll that can't catch up ends after this long, so that its readings are handed over.
const LONGEST_READING: Duration = Duration::from_millis(200);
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
    interval: Duration,
    sampler: Option<PmSampler>,
    /// When that began, until it has a reading.
    began: Option<u64>,
    /// Whether the last sample was idle, or there has been none.
    is_idle: bool,
    /// Whether more samples were waiting after the last read.
    is_behind: bool,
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

fn some_are_missing(cause: impl Display) -> String {
    format!("Some of a GPU's metrics are missing: {cause:#}.")
}

impl Poller for MetricsPoller {
    fn poll(&mut self, subjects: &[Subject], out: &mut Outbox) -> Duration {
        let mut over =
            self.claims.update(subjects, |address, _| Some(Gpu::new(address, self.interval)));
        let all = self.claims.readers().chain(over.iter_mut().map(|(user, gpu)| (*user, gpu)));
        let mut waiting = Vec::from_iter(all);
        let began = Instant::now();
        while !waiting.is_empty() && began.elapsed() < LONGEST_READING {
            waiting.retain_mut(|(user, gpu)| gpu.read(*user, out));
        }
        let rest = if waiting.is_empty() { PERIOD } else { Duration::ZERO };
        over.into_iter().for_each(|(user, mut gpu)| gpu.stop(user, out));
        // One at a time, since the others' buffers fill meanwhile.
        let is_to_start = |gpu: &Gpu| gpu.sampler.is_none() && gpu.failures < MOST_FAILURES;
        if let Some((user, gpu)) = self.claims.readers().find(|(_, gpu)| is_to_start(gpu)) {
            gpu.start(user, out);
            return Duration::ZERO;
        }
        rest
    }

    fn flush(&mut self, out: &mut Outbox) {
        if self.claims.readers().any(|(_, gpu)| gpu.is_behind) {
            out.lack(some_are_missing(TOO_FAST));
        }
    }
}

/// Each reading is the mean since the one before. So a run of idle samples needs only its last, and
/// one with no value ends the time before a sampler began. Perfetto holds a value until the next, so
/// the start of each of those stretches has such a reading too.
fn write(user: User, time: u64, values: Option<&[f64]>, out: &mut Outbox) {
    for (at, series) in Series::METRICS.into_iter().enumerate() {
        out.reading(user.process, user.owner, series, time, values.map(|all| all[at]));
    }
}

fn write_idle(user: User, began: Option<u64>, until: u64, out: &mut Outbox) {
    // Readings of one time are in no order.
    began.inspect(|began| write(user, began - 1, None, out));
    write(user, until, Some(&[0.0; METRICS.len()]), out);
}

impl Gpu {
    fn new(address: GpuAddress, interval: Duration) -> Gpu {
        let (sampler, began) = (None, None);
        Gpu { address, interval, sampler, began, is_idle: true, is_behind: false, failures: 0 }
    }

    fn start(&mut self, user: User, out: &mut Outbox) {
        match start(self.address, user, self.interval) {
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

    /// Gives true if more samples are waiting.
    fn read(&mut self, user: User, out: &mut Outbox) -> bool {
        let Some(sampler) = &mut self.sampler else { return false };
        let taken = sampler.take(|[start, end], values| {
            let is_idle = values[0] == 0.0 && values[2] + values[3] < IDLE_BYTES_PER_SECOND;
            match (mem::replace(&mut self.is_idle, is_idle), is_idle) {
                (true, true) => {}
                (false, true) => write_idle(user, None, end, out),
                (was_idle, false) => {
                    if was_idle {
                        write_idle(user, self.began.take(), start, out);
                    }
                    write(user, end, Some(values), out);
                }
            }
            self.failures = 0;
        });
        match taken {
            Ok(is_behind) => self.is_behind = is_behind,
            Err(error) => {
                out.lack(some_are_missing(error));
                // Unless the machine had stalled, the same rate would overflow again.
                if mem::take(&mut self.is_behind) {
                    self.interval *= 2;
                }
                self.failures += 1;
                self.stop(user, out);
            }
        }
        self.is_behind
    }

    fn stop(&mut self, user: User, out: &mut Outbox) {
        let Some(reached) = self.sampler.take().map(|it| it.reached()) else { return };
        if self.began != Some(reached) {
            if self.is_idle {
                write_idle(user, self.began.take(), reached, out);
            }
            write(user, reached + 1, None, out);
        }
        if self.is_behind {
            out.lack(some_are_missing(TOO_FAST));
        }
    }
}
