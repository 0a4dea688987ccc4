//! The `WAVETAP_SIM_*` variables, which the crate's documentation lists.

use std::env;
use std::path::PathBuf;
use std::str::FromStr;

pub fn topology_dir() -> Option<PathBuf> {
    env::var_os("WAVETAP_SIM_TOPOLOGY").map(PathBuf::from)
}

pub fn log_dir() -> Option<PathBuf> {
    env::var_os("WAVETAP_SIM_LOG").map(PathBuf::from)
}

/// The width of the kernels that raise paging events, and how many more each drops.
pub fn paging() -> Option<(u32, u32)> {
    parse("WAVETAP_SIM_PAGING", pair)
}

pub fn lacks_perfmon() -> bool {
    env::var_os("WAVETAP_SIM_NO_PERFMON").is_some()
}

/// How long kernels run.
pub struct Durations {
    every: Option<u64>,
    /// A grid width, and the duration of kernels that have it.
    slow: Option<(u32, u64)>,
}

impl Durations {
    pub fn from_env() -> Self {
        Self {
            every: parse("WAVETAP_SIM_KERNEL_NS", |text| text.parse().ok()),
            slow: parse("WAVETAP_SIM_SLOW_KERNEL", pair),
        }
    }

    /// The duration in nanoseconds of the packet at `index` of its queue.
    pub fn of(&self, grid_width: u32, index: u64) -> u64 {
        let scrambled = (index + u64::from(grid_width)).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32;
        match self.slow {
            Some((width, nanos)) if width == grid_width => nanos,
            _ => self.every.unwrap_or(2_000 + scrambled % 38_000),
        }
    }
}

fn pair<A: FromStr, B: FromStr>(text: &str) -> Option<(A, B)> {
    let (first, second) = text.split_once(':')?;
    Some((first.parse().ok()?, second.parse().ok()?))
}

fn parse<T>(name: &str, parser: impl Fn(&str) -> Option<T>) -> Option<T> {
    let text = env::var(name).ok()?;
    Some(parser(&text).unwrap_or_else(|| panic!("{name} cannot be {text:?}")))
}
