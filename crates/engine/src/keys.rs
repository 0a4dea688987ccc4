//! The values of the output keys that are fixed when the command starts.

use std::ffi::OsStr;
use std::{env, fs};

use anyhow::{Context, Result};
use jiff::Zoned;
use jiff::fmt::strtime;
use nix::unistd::{getpgrp, getppid, getsid};
use wavetap_formats::output::{Launch, Template};

/// rocprofv3 becomes the program, so these are this process's and not its child's.
pub fn launch() -> Result<Launch> {
    let now = Zoned::now();
    let formatted = |variable: &'static str, default: &str| {
        strtime::format(env::var(variable).unwrap_or(default.into()), &now).context(variable)
    };
    let children = fs::read_to_string(format!("/proc/{0}/task/{0}/children", getppid()));
    Ok(Launch {
        date: formatted("ROCPROF_DATE_FORMAT", "%F")?,
        time: formatted("ROCPROF_TIME_FORMAT", "%F_%H.%M")?,
        group: getpgrp().as_raw() as u32,
        session: getsid(None)?.as_raw() as u32,
        siblings: children.unwrap_or_default().split_whitespace().count().max(1),
    })
}

pub fn template(text: impl AsRef<OsStr>) -> Result<Template> {
    Ok(Template::at_launch(text, &launch()?))
}
