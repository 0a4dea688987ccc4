//! How many times the program is run, and with what.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::jobs::{self, Jobs};
use super::line::Line;
use super::settings::{Origin, Settings};
use super::value::Value;
use super::variables;

/// The settings of one run of the program, and the folder of its files.
pub struct Pass {
    pub settings: Settings,
    /// Such as `pass_2`, if its files go into one of their own.
    pub folder: Option<String>,
}

/// Those of the command line's counters, and then those of the jobs. There is at least one.
pub fn of(line: &Line) -> Result<Vec<Pass>> {
    let jobs = line.settings.path("input").map(|path| jobs::read(Path::new(path))).transpose()?;
    let Jobs { all: mut jobs, folder } = jobs.unwrap_or(Jobs { all: Vec::new(), folder: "pass" });
    // A lone job without counters is only more flags.
    let is_lone = jobs.len() == 1;
    let lone = jobs.pop_if(|job| is_lone && !job.has("pmc"));
    let shared = line.settings.with(&lone.unwrap_or_default())?;

    let has_empty_group = line.counters.len() > 1 && line.counters.iter().any(Vec::is_empty);
    ensure!(!has_empty_group, "one --pmc is followed by no counter. Add one, or remove it");
    let mut passes = Vec::new();
    for counters in line.counters.iter().filter(|counters| !counters.is_empty()) {
        let (settings, _) = passes.push_mut((shared.clone(), "pass"));
        settings.set("pmc", counters.clone(), Origin::Flag("pmc"));
    }
    for job in &jobs {
        passes.push((shared.with(job)?, folder));
    }
    if passes.is_empty() {
        passes.push((shared, folder));
    }

    let has_folders = passes.len() > 1 || !jobs.is_empty();
    let pass = |((settings, folder), number)| {
        Pass::new(settings, has_folders.then(|| format!("{folder}_{number}")))
    };
    passes.into_iter().zip(1..).map(pass).collect()
}

impl Pass {
    fn new(mut settings: Settings, folder: Option<String>) -> Result<Pass> {
        const NAME: &str = "output-directory";
        variables::read_into(&mut settings)?;
        let root = PathBuf::from(settings.path(NAME).unwrap_or_default());
        if let Some(folder) = &folder
            && super::console::Console::named(root.as_os_str()).is_none()
        {
            settings.set(NAME, vec![Value::Text(root.join(folder).into())], Origin::Flag(NAME));
        }
        Ok(Pass { settings, folder })
    }
}
