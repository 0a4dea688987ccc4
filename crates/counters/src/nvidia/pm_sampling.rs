//! CUPTI's PM sampling, which has a GPU write some of its counters at a steady rate.
//!
//! It works from a process that has no context, sees every process's work, and serialises nothing.

use std::ffi::{CString, c_char};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use wavetap_wire::clock;

use super::cupti::{Cupti, TOO_OLD};

const PM_SAMPLING: usize = 1;
/// What triggers a sample. Chips before GA10x can only count cycles, of about a nanosecond.
const TRIGGERS: [usize; 2] = [1, 0];
const IMAGE_IS_FULL: usize = 1;
/// How many are decoded at a time. Each takes several kilobytes.
const SAMPLES: usize = 256;
/// The GPU's own buffer has this much for each sample of one second, or of [`FEWEST_HELD`].
const BYTES_FOR_EACH: usize = 32 << 10;
/// At the default rate, this lets a busy machine keep the reader waiting for four seconds.
const FEWEST_HELD: usize = 4000;

pub const TOO_FAST: &str = "the samples came faster than they could be read. Try a lower rate";

/// One GPU's session. A GPU can have only one.
pub struct PmSampler {
    cupti: &'static Cupti,
    /// CUPTI's "host object", and its sampler. Each is 0 until it has been made.
    host: usize,
    sampler: usize,
    /// The addresses of the names, and what they point into.
    metrics: Vec<*const c_char>,
    _names: Vec<CString>,
    configuration: Vec<u8>,
    image: Vec<u8>,
    /// When sampling began, or the end of the last sample that was given out.
    reached: u64,
}

impl PmSampler {
    /// CUDA's driver must be initialised, and the metrics must fit one pass. Without a `library`, the
    /// installed CUPTI is used.
    pub fn start(
        library: Option<PathBuf>,
        ordinal: usize,
        metrics: &[&str],
        interval: Duration,
    ) -> Result<PmSampler> {
        let given = library.and_then(|path| Cupti::open(&path));
        let given = given.map(|cupti| &*Box::leak(Box::new(cupti)));
        let names = metrics.iter().map(|&name| CString::new(name));
        let names = names.collect::<Result<Vec<_>, _>>()?;
        let mut it = PmSampler {
            cupti: given.or_else(Cupti::installed).context(TOO_OLD)?,
            host: 0,
            sampler: 0,
            metrics: names.iter().map(|name| name.as_ptr()).collect(),
            _names: names,
            configuration: Vec::new(),
            image: Vec::new(),
            reached: 0,
        };
        it.configure(ordinal)?;
        it.enable(ordinal, interval)?;
        it.reached = clock::boottime();
        Ok(it)
    }

    /// Metrics that are added one by one get a pass each.
    fn configure(&mut self, ordinal: usize) -> Result<()> {
        let cupti = self.cupti;
        let names = self.metrics.as_ptr() as usize;
        // SAFETY: these are their parameters, and each image has the size that CUPTI asked for.
        unsafe {
            cupti.try_call("ProfilerInitialize", [])?;
            let [_, chip] = cupti.try_call("DeviceGetChipName", [ordinal, 0])?;
            let availability = "PmSamplingGetCounterAvailability";
            let [_, bytes, _] = cupti.try_call(availability, [ordinal, 0, 0])?;
            let mut available = vec![0_u8; bytes];
            let available = available.as_mut_ptr() as usize;
            cupti.try_call(availability, [ordinal, bytes, available])?;
            [.., self.host] =
                cupti.try_call("ProfilerHostInitialize", [PM_SAMPLING, chip, available, 0])?;
            cupti
                .try_call("ProfilerHostConfigAddMetrics", [self.host, names, self.metrics.len()])?;
            let [_, bytes] = cupti.try_call("ProfilerHostGetConfigImageSize", [self.host, 0])?;
            self.configuration.resize(bytes, 0);
            let image = self.configuration.as_mut_ptr() as usize;
            cupti.try_call("ProfilerHostGetConfigImage", [self.host, bytes, image])?;
        }
        Ok(())
    }

    fn enable(&mut self, ordinal: usize, interval: Duration) -> Result<()> {
        let cupti = self.cupti;
        let nanos = interval.as_nanos() as usize;
        let room = BYTES_FOR_EACH * (1_000_000_000 / nanos).max(FEWEST_HELD);
        let [bytes, image] = [self.configuration.len(), self.configuration.as_ptr() as usize];
        let [names, count] = [self.metrics.as_ptr() as usize, self.metrics.len()];
        // SAFETY: these are their parameters, and the images last as long as the sampler.
        unsafe {
            [_, self.sampler] = cupti.try_call("PmSamplingEnable", [ordinal, 0])?;
            let set = |trigger| {
                cupti.try_call(
                    "PmSamplingSetConfig",
                    [self.sampler, bytes, image, room, nanos, trigger],
                )
            };
            set(TRIGGERS[0]).or_else(|error| set(TRIGGERS[1]).map_err(|_| error))?;
            let parameters = [self.sampler, names, count, SAMPLES, 0];
            let [.., bytes] = cupti.try_call("PmSamplingGetCounterDataSize", parameters)?;
            self.image.resize(bytes, 0);
            cupti.try_call("PmSamplingStart", [self.sampler])?;
        }
        Ok(())
    }

    /// No later sample starts before this.
    pub fn reached(&self) -> u64 {
        self.reached
    }

    /// Hands `each` the span and the values of the next samples, and gives true if more are waiting.
    /// After an error the sampler is of no more use.
    pub fn take(&mut self, mut each: impl FnMut([u64; 2], &[f64])) -> Result<bool> {
        let cupti = self.cupti;
        let offset = clock::boottime().wrapping_sub(cupti.now().context(TOO_OLD)?);
        let [bytes, image] = [self.image.len(), self.image.as_mut_ptr() as usize];
        let [names, count] = [self.metrics.as_ptr() as usize, self.metrics.len()];
        let mut values = vec![0.0; count];
        // SAFETY: these are their parameters, and there is room for a value of each metric.
        unsafe {
            cupti.try_call("PmSamplingCounterDataImageInitialize", [self.sampler, bytes, image])?;
            let decoded = cupti.try_call("PmSamplingDecodeData", [self.sampler, image, bytes, 0]);
            let [.., outcome] = decoded.context(TOO_FAST)?;
            ensure!(outcome >> 32 & 0xff == 0, TOO_FAST);
            let [.., done] =
                cupti.try_call("PmSamplingGetCounterDataInfo", [image, bytes, 0, 0, 0])?;
            for sample in 0..done {
                let parameters = [self.sampler, image, bytes, sample, 0, 0];
                let [.., start, end] =
                    cupti.try_call("PmSamplingCounterDataGetSampleInfo", parameters)?;
                let into = values.as_mut_ptr() as usize;
                let parameters = [self.host, image, bytes, sample, names, count, into];
                cupti.try_call("ProfilerHostEvaluateToGpuValues", parameters)?;
                let [start, end] = [start, end].map(|time| (time as u64).wrapping_add(offset));
                // The first sample has no true start.
                if (self.reached..clock::boottime()).contains(&end) && start < end {
                    each([start.max(self.reached), end], &values);
                    self.reached = end;
                }
            }
            Ok(outcome & 0xffff_ffff == IMAGE_IS_FULL)
        }
    }
}

impl Drop for PmSampler {
    fn drop(&mut self) {
        // SAFETY: each handle is live, and this has the only copy of it.
        unsafe {
            if self.sampler != 0 {
                let _ = self.cupti.try_call("PmSamplingStop", [self.sampler]);
                let _ = self.cupti.try_call("PmSamplingDisable", [self.sampler]);
            }
            if self.host != 0 {
                self.cupti.call("Deinitialize", [self.host]);
            }
        }
    }
}
