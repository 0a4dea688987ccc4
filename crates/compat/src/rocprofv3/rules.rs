//! Which flags go together.

use anyhow::{Result, bail};

use super::log;
use super::settings::Settings;

/// None of the first may be given with any of the second.
const CONFLICTS: &[(&[&str], &[&str])] = &[
    (&["collection-period"], &["selected-regions", "pid"]),
    (&["selected-regions"], &["att-consecutive-kernels"]),
    (&["pmc"], &["pmc-groups"]),
    (&["pmc", "pmc-groups"], &["spm", "att-perfcounters", "att-perfcounter-ctrl", "att-activity"]),
    (&["att-activity"], &["att-perfcounters", "att-perfcounter-ctrl"]),
    (&["spm"], &["pc-sampling-method"]),
    (&["replay-mode"], &["advanced-thread-trace", "att-no-intercept", "pc-sampling-method", "spm"]),
];

const PC_SAMPLING: &[&str] = &["pc-sampling-method", "pc-sampling-unit", "pc-sampling-interval"];
const RANK_VARIABLES: &[&str] = &["mpi-world-rank-variable", "mpi-world-size-variable"];

/// Each of the first needs all of the second.
const NEEDS: &[(&[&str], &[&str])] = &[
    (PC_SAMPLING, PC_SAMPLING),
    (PC_SAMPLING, &["pc-sampling-beta-enabled"]),
    (RANK_VARIABLES, RANK_VARIABLES),
    (&["spm"], &["spm-beta-enabled"]),
    (&["spm-sample-interval", "spm-sample-interval-unit"], &["spm"]),
    (&["replay-mode"], &["kernel-replay-beta-enabled"]),
];

const COUNTED: &[&str] = &["pmc", "pmc-groups", "spm", "advanced-thread-trace", "att-no-intercept"];

/// A flag whose name starts with the first does nothing without one of the second.
const SERVES: &[(&str, &[&str])] = &[
    ("att-", &["advanced-thread-trace", "att-no-intercept"]),
    ("attach-", &["pid"]),
    ("kernel-include-", COUNTED),
    ("kernel-exclude-", COUNTED),
    ("kernel-iteration-", COUNTED),
    ("extra-counters", COUNTED),
    ("pmc-group-interval", &["pmc-groups"]),
    ("selected-regions-", &["selected-regions"]),
    ("summary-", &["summary", "summary-per-domain", "summary-groups"]),
];

/// Drops the settings that would do nothing, saying so, and checks the rest.
pub fn apply(settings: &mut Settings, has_other_passes: bool) -> Result<()> {
    if settings.text("replay-mode").is_some_and(|mode| mode != "kernel") {
        settings.remove("replay-mode");
    }
    drop_idle(settings);
    for (ones, others) in CONFLICTS {
        let any = |names: &[&str]| names.iter().find_map(|name| settings.asked(name));
        if let Some((one, other)) = any(ones).zip(any(others)) {
            bail!("{one} can't be used with {other}. Leave one out");
        }
    }
    for (ones, needed) in NEEDS {
        let one = ones.iter().find_map(|name| settings.asked(name));
        if let Some((one, missing)) = one.zip(needed.iter().find(|name| !settings.has(name))) {
            bail!("{one} needs --{missing} too");
        }
    }
    let for_one_pass = ["collection-period", "pid"].iter().find_map(|name| settings.asked(name));
    if let Some(origin) = for_one_pass.filter(|_| has_other_passes) {
        bail!("{origin} can't be used with several passes. Run one at a time");
    }
    if let Some(origin) = settings.asked("replay-mode")
        && !settings.has("pmc")
        && !settings.has("pmc-groups")
    {
        bail!("{origin} needs counters. Add --pmc");
    }
    Ok(())
}

fn drop_idle(settings: &mut Settings) {
    let served = |name: &'static str| {
        let (_, served) = SERVES.iter().find(|(start, _)| name.starts_with(start))?;
        let is_idle = settings.has(name) && !served.iter().any(|name| settings.has(name));
        is_idle.then(|| (name, format!("--{}", served[0])))
    };
    for (name, served) in Vec::from_iter(settings.iter().filter_map(|(name, _)| served(name))) {
        if let Some(setting) = settings.remove(name) {
            log::warn(format_args!(
                "{} has no effect without {}.",
                setting.origin,
                served.replace("--pmc-groups", "pmc_groups")
            ));
        }
    }
}
