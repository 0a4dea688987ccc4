//! From the names that a user gave to what each run of the program is asked to count.

use std::cmp::Reverse;
use std::fmt;
use std::str::FromStr;

use anyhow::{Context, Error, Result};
use wavetap_model::Device;
use wavetap_wire::counters::{Group, Plan, Request};

use crate::{GpuCounters, Library, nvidia, preset};

/// `NAME`, or `NAME:device=0` for only that GPU.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RequestedCounter {
    pub name: String,
    /// Positions among the machine's GPUs. Empty for all.
    pub gpus: Vec<u32>,
}

impl FromStr for RequestedCounter {
    type Err = Error;

    fn from_str(text: &str) -> Result<RequestedCounter> {
        let mut parts = text.split([':', ',']);
        let name = parts.next().unwrap_or_default().into();
        let gpus = parts.map(|part| part.strip_prefix("device=")?.parse().ok());
        let gpus = gpus.collect::<Option<_>>();
        Ok(RequestedCounter {
            name,
            gpus: gpus.with_context(|| format!("{text:?} is not like NAME:device=0"))?,
        })
    }
}

impl fmt::Display for RequestedCounter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)?;
        self.gpus.iter().try_for_each(|gpu| write!(f, ":device={gpu}"))
    }
}

impl RequestedCounter {
    /// From words that blanks or commas separate.
    pub fn list(words: &[impl AsRef<str>]) -> Result<Vec<RequestedCounter>> {
        let words: Vec<&str> = words.iter().map(AsRef::as_ref).collect();
        let text = words.join(" ").replace(",device=", ":device=");
        let words = text.split(|letter: char| letter.is_whitespace() || ",;".contains(letter));
        words.filter(|word| !word.is_empty()).map(str::parse).collect()
    }

    /// The names that are for this GPU, each once. The preset stands for its counters.
    pub fn names<'a>(all: &'a [RequestedCounter], gpu_counters: &GpuCounters) -> Vec<&'a str> {
        let gpu = gpu_counters.gpu().kind_index;
        let mut names = Vec::new();
        for asked in all.iter().filter(|asked| asked.gpus.is_empty() || asked.gpus.contains(&gpu)) {
            let meant = match asked.name.as_str() {
                preset::NAME => preset::counters(gpu_counters),
                name => vec![name],
            };
            for name in meant {
                if !names.contains(&name) {
                    names.push(name);
                }
            }
        }
        names
    }
}

/// What to do with sets of counters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fit {
    /// Split each into as many groups as it needs.
    Split,
    /// Make each one group, or refuse it.
    Whole,
}

/// The groups and plans for `gpus`, each of which comes with the number that a process knows it by.
/// Every plan has as many groups as the longest. They take turns, unless [`Request::passes`] makes
/// a run of each.
///
/// A GPU that lacks a counter goes without, unless it was named or all do. So an integrated GPU
/// does not stand in the way of the one that is meant.
pub fn plan(
    library: &Library,
    gpus: &[(&Device, u32)],
    sets: &[Vec<RequestedCounter>],
    fit: Fit,
) -> Result<(Request, Vec<String>)> {
    let all_gpu_counters: Vec<_> = gpus.iter().map(|(gpu, _)| library.gpu_counters(gpu)).collect();
    sets.iter().flatten().try_for_each(|asked| check(asked, &all_gpu_counters))?;
    let mut request = Request::default();
    let mut warnings = Vec::new();
    let mut columns = vec![Vec::new(); gpus.len()];
    for set in sets {
        for (gpu_counters, column) in all_gpu_counters.iter().zip(&mut columns) {
            let (names, absent): (Vec<_>, Vec<_>) = RequestedCounter::names(set, gpu_counters)
                .into_iter()
                .partition(|n| gpu_counters.find(n).is_ok());
            if !absent.is_empty() {
                let Device { kind_index, name, .. } = gpu_counters.gpu();
                warnings.push(format!("GPU {kind_index} ({name}) lacks {}.", absent.join(", ")));
            }
            if fit == Fit::Whole {
                gpu_counters.check_fit(&names)?;
            }
            for names in gpu_counters.split(&names)? {
                let group = gpu_counters.group(&names)?;
                warnings.extend(
                    replay_warning(gpu_counters.gpu(), &group)
                        .filter(|new| !warnings.contains(new)),
                );
                column.push(Some(request.add_group(group)));
            }
        }
        let longest = columns.iter().map(Vec::len).max().unwrap_or(0);
        columns.iter_mut().for_each(|column| column.resize(longest, None));
    }
    // Other hosts of a job may number their GPUs otherwise.
    let is_particular = sets.iter().flatten().any(|asked| !asked.gpus.is_empty());
    for (&(gpu, number), groups) in gpus.iter().zip(columns) {
        let device = is_particular.then_some(number);
        let plan = Plan { architecture: gpu.name.clone(), device, groups };
        if !request.plans.contains(&plan) {
            request.plans.push(plan);
        }
    }
    Ok((request, warnings))
}

/// NVIDIA's passes are made inside one run.
fn replay_warning(gpu: &Device, group: &Group) -> Option<String> {
    let passes = nvidia::is_architecture(&gpu.name).then(|| nvidia::replays(gpu, group))??;
    (passes > 1).then(|| {
        format!("These metrics take {passes} passes, so each counted kernel is run that often.")
    })
}

fn check(asked: &RequestedCounter, all_gpu_counters: &[GpuCounters]) -> Result<()> {
    let name = &asked.name;
    let has = |gpu_counters: &GpuCounters| {
        let whole = RequestedCounter { name: name.clone(), gpus: Vec::new() };
        gpu_counters.group(&RequestedCounter::names(&[whole], gpu_counters)).map(drop)
    };
    for &number in &asked.gpus {
        let named =
            all_gpu_counters.iter().find(|gpu_counters| gpu_counters.gpu().kind_index == number);
        has(named.with_context(|| format!("there is no GPU {number}. See `wavetap avail`"))?)?;
    }
    // The GPU with the most counters has the best near matches.
    let richest = all_gpu_counters
        .iter()
        .min_by_key(|gpu_counters| Reverse(gpu_counters.definitions().count()));
    let richest =
        richest.with_context(|| format!("there is no GPU to have the counter {name:?}"))?;
    has(all_gpu_counters.iter().find(|gpu_counters| has(gpu_counters).is_ok()).unwrap_or(richest))
}
