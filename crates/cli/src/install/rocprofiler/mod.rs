//! librocprofiler64: its files, and the list of counters that it asks this command for.

use std::env;
use std::io::{self, Write};
use std::path::Path;

use anyhow::{Context, Result};
use clap::Args;
use wavetap_compat::legacy::metrics::Metrics;
use wavetap_counters::Definition;
use wavetap_rocprofiler::{HEADERS, INJECTED, V1, V2};

use super::prefix::InstalledFile;

const CMAKE_FILES: [(&str, &str); 3] = [
    ("rocprofiler-config.cmake", include_str!("config.cmake")),
    ("rocprofiler-config-version.cmake", include_str!("../config-version.cmake")),
    ("Findrocprofiler.cmake", include_str!("Findrocprofiler.cmake")),
];

/// A link comes after what it leads to.
pub fn entries() -> Vec<InstalledFile> {
    let mut entries = vec![
        InstalledFile::program(INJECTED, wavetap_record::LIBRARY),
        InstalledFile::file("lib/rocprofiler/metrics.xml", include_str!("metrics.xml")),
    ];
    for (major, code, alias) in [(1, V1, "librocprofiler64.so"), (2, V2, "librocprofiler64v2.so")] {
        let soname = format!("librocprofiler64.so.{major}");
        let file = format!("{soname}.0.0");
        entries.push(InstalledFile::program(format!("lib/{file}"), code));
        entries.push(InstalledFile::link(format!("lib/{soname}"), &file));
        entries.push(InstalledFile::link(format!("lib/{alias}"), &soname));
    }
    entries
        .extend(HEADERS.map(|(path, text)| InstalledFile::file(format!("include/{path}"), text)));
    entries.extend(CMAKE_FILES.map(|(name, text)| {
        InstalledFile::file(
            format!("lib/cmake/rocprofiler/{name}"),
            text.replace("@VERSION@", "2.0.0"),
        )
    }));
    entries
}

#[derive(Args)]
pub struct CounterDefinitions {
    architecture: String,
}

impl CounterDefinitions {
    /// Writes them in postcard, or else why there are none.
    pub fn run(self) -> Result<()> {
        let answer = self.definitions().map_err(|error| format!("{error:#}."));
        Ok(io::stdout().write_all(&postcard::to_stdvec(&answer)?)?)
    }

    fn definitions(&self) -> Result<Vec<Definition>> {
        let file = env::var_os("ROCP_METRICS").filter(|path| !path.is_empty());
        let Metrics { machine, library } = Metrics::new(file.as_ref().map(Path::new))?;
        let gpu = machine.gpus().find(|gpu| gpu.device.name == self.architecture);
        let gpu = gpu.with_context(|| format!("`wavetap avail` lists no {}", self.architecture))?;
        Ok(library.gpu_counters(&gpu.device).definitions().cloned().collect())
    }
}
