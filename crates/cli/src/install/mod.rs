//! `wavetap install`.

mod libraries;
mod manuals;
mod prefix;
mod rocprofiler;
mod sdk;

use std::io::{self, Write};
use std::path::{self, Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result};
use clap::Args;

use prefix::InstalledFile;
pub use rocprofiler::CounterDefinitions;
use wavetap_compat::TOOLS;
use wavetap_frontend::progress::Interrupts;
use wavetap_frontend::text::quoted;

/// Lay out wavetap as ROCm is laid out: commands, C libraries, headers and manuals
#[derive(Args)]
pub struct Install {
    /// The folder that gets bin, include, lib and share
    #[arg(long, value_name = "DIR")]
    prefix: PathBuf,
    /// Replace files that wavetap did not put there, such as AMD's own tools
    #[arg(long)]
    force: bool,
}

impl Install {
    pub fn run(self) -> Result<()> {
        let prefix = path::absolute(&self.prefix)?;
        let mut entries = commands()?;
        entries
            .extend(libraries::entries().chain(rocprofiler::entries()).chain(manuals::entries()?));
        entries.extend(sdk::entries()?);
        let _interrupts = Interrupts::hold()?;
        let written = prefix::fill(&prefix, &entries, self.force)
            .with_context(|| format!("can't install into {}", prefix.display()))?;

        let (mut out, folder) = (io::stdout().lock(), prefix.display());
        match written {
            0 => writeln!(out, "{folder} is up to date.")?,
            1 => writeln!(out, "Installed 1 file in {folder}.")?,
            _ => writeln!(out, "Installed {written} files in {folder}.")?,
        }
        let bin = prefix.join("bin");
        if !comes_first(&bin) {
            writeln!(out, "To run these commands in place of any others of their names:")?;
            writeln!(out, "  export PATH={}:\"$PATH\"", quoted(&bin))?;
        }
        writeln!(out, "To build a program with ROCTx:")?;
        let [include, lib] = ["include", "lib"].map(|name| quoted(&prefix.join(name)));
        Ok(writeln!(
            out,
            "  cc app.c -I{include} -L{lib} -Wl,-rpath,{lib} -lrocprofiler-sdk-roctx"
        )?)
    }
}

fn commands() -> Result<Vec<InstalledFile>> {
    // Unlike its path, this leads to the running program even if that has been replaced.
    let wavetap = fs::read("/proc/self/exe").context("can't read wavetap's own file")?;
    let wavetap = sdk::runnable_by_python(wavetap)?;
    let links =
        TOOLS.iter().map(|tool| InstalledFile::link(format!("bin/{}", tool.name), "wavetap"));
    Ok([InstalledFile::program("bin/wavetap", wavetap)].into_iter().chain(links).collect())
}

/// Whether the shell would find each command in `bin`.
fn comes_first(bin: &Path) -> bool {
    let path = env::var_os("PATH").unwrap_or_default();
    let folder_of = |name| env::split_paths(&path).find(|folder| folder.join(name).exists());
    let mut names = TOOLS.iter().map(|tool| tool.name).chain(["wavetap"]);
    names.all(|name| folder_of(name).is_some_and(|folder| folder == bin))
}
