//! Listing counters, and converting times.

use rustix::time::{ClockId, Timespec, clock_getres, clock_gettime};
use wavetap_wire::clock;

use super::abi::{Info, METRIC, METRIC_COUNT, TRACE, TRACE_COUNT};
use super::{answer, required};
use crate::amd::hsa::{Agent, SUCCESS, Status};
use crate::amd::rocprofiler::gpu::{CounterListing, Gpu};
use crate::amd::rocprofiler::{Error, INVALID_ARGUMENT, error};

fn wrong_kind(kind: u32) -> Error {
    error(INVALID_ARGUMENT, format!("This function has no information of kind {kind}."))
}

pub extern "C" fn get_info(agent: Option<&Agent>, kind: u32, data: Option<&mut u32>) -> Status {
    answer(|| {
        let gpu = Gpu::of(*required(agent, "agent")?)?;
        let data = required(data, "data")?;
        *data = match kind {
            METRIC_COUNT => gpu.counters()?.len() as u32,
            TRACE_COUNT => 0,
            _ => return Err(wrong_kind(kind)),
        };
        Ok(())
    })
}

pub extern "C" fn iterate_info(
    agent: Option<&Agent>,
    kind: u32,
    callback: Option<extern "C" fn(Info, usize) -> Status>,
    data: usize,
) -> Status {
    const BREAK: Status = 1;
    answer(|| {
        let callback = required(callback, "callback")?;
        let gpus = agent.map_or_else(Gpu::all, |&agent| Ok(vec![Gpu::of(agent)?]))?;
        match kind {
            METRIC => {}
            TRACE => return Ok(()),
            _ => return Err(wrong_kind(kind)),
        }
        for gpu in gpus {
            for counter in gpu.counters()? {
                match callback(info(gpu, counter), data) {
                    SUCCESS => {}
                    BREAK => return Ok(()),
                    status => return Err(error(status, "The callback failed.")),
                }
            }
        }
        Ok(())
    })
}

fn info(gpu: &Gpu, counter: CounterListing) -> Info {
    Info {
        agent_index: gpu.device.id.0,
        kind: METRIC,
        name: counter.name,
        instances: counter.instances,
        expr: counter.expression,
        description: counter.description,
        block_name: counter.block,
        block_counters: counter.at_once,
    }
}

pub extern "C" fn get_time(
    clock: u32,
    timestamp: u64,
    value: Option<&mut u64>,
    doubt: Option<&mut u64>,
) -> Status {
    use ClockId::{Monotonic, MonotonicCoarse, MonotonicRaw, Realtime, RealtimeCoarse};
    let nanoseconds = |time: Timespec| time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64;
    answer(|| {
        let clocks = [Realtime, RealtimeCoarse, Monotonic, MonotonicCoarse, MonotonicRaw];
        let unknown = || error(INVALID_ARGUMENT, format!("{clock} is not a clock."));
        let &id = clocks.get(clock as usize).ok_or_else(unknown)?;
        let pair = |_| (clock::boottime(), nanoseconds(clock_gettime(id)), clock::boottime());
        let tightest = (0..8).map(pair).min_by_key(|(before, _, after)| after - before);
        let (before, theirs, after) = tightest.unwrap_or_default();
        if let Some(value) = value {
            *value = timestamp.wrapping_add(theirs.wrapping_sub(before.midpoint(after)));
        }
        if let Some(doubt) = doubt {
            *doubt = (after - before) / 2 + nanoseconds(clock_getres(id));
        }
        Ok(())
    })
}
