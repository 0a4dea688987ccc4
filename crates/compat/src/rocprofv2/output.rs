//! Names the files of each pass, and has the plugin write them.

use std::ffi::OsString;
use std::io::{self, BufWriter, Write};
use std::path::PathBuf;

use anyhow::Result;
use wavetap_formats::Options;
use wavetap_formats::legacy::v2::{self, Plugin};
use wavetap_formats::legacy::{Selection, pass_of};
use wavetap_formats::output::{Launch, Template, prefixes};
use wavetap_model::Source;

use super::flags::Flags;
use crate::rocprofv3::Console;

/// Where the files of a run go.
pub struct Output<'a> {
    pub flags: &'a Flags,
    pub launch: Launch,
    /// What to write of each pass.
    pub passes: Vec<Selection>,
    /// Whether each pass has one of its own.
    pub has_folders: bool,
}

impl Output<'_> {
    /// Where the capture is while the program runs.
    pub fn folder(&self) -> PathBuf {
        match self.flags.plugin() {
            Plugin::Cli => std::env::temp_dir(),
            _ => self.options(None, false).fixed_folder(),
        }
    }

    /// Gives the files.
    pub fn write(&self, trace: &dyn Source, has_other_ranks: bool) -> Result<Vec<PathBuf>> {
        let mut files = Vec::new();
        let mut console = BufWriter::new(QuietStdout);
        for (selection, pass) in self.passes.iter().zip(1..) {
            let mut catalog = trace.catalog().clone();
            catalog.processes.retain(|process| pass_of(process) == pass);
            let named = prefixes(&catalog, &self.options(Some(pass), has_other_ranks));
            if self.flags.name.is_none() {
                named.iter().try_for_each(|(_, prefix)| v2::check_names(prefix))?;
            }
            files.extend(v2::write(trace, &named, selection, self.flags.plugin(), &mut console)?);
        }
        console.flush()?;
        Ok(files)
    }

    fn options(&self, pass: Option<u32>, has_other_ranks: bool) -> Options {
        let mut directory = PathBuf::from(self.flags.directory.clone().unwrap_or_default());
        directory.extend(pass.filter(|_| self.has_folders).map(|number| format!("pmc_{number}")));
        let prefix =
            match (self.flags.name.clone().filter(|name| !name.is_empty()), self.flags.plugin()) {
                (None, _) | (_, Plugin::Ctf) => "%pid%".into(),
                (Some(name), Plugin::File { .. }) => name,
                (Some(name), _) => [name, "%pid%".into()].join("_".as_ref()),
            };
        let [directory, prefix] = [directory.into(), prefix]
            .map(|text: OsString| Template::at_launch(text, &self.launch));
        Options { directory, prefix, has_other_ranks, ..Options::default() }
    }
}

pub fn announce(files: &[PathBuf]) -> io::Result<()> {
    let lines = files.iter().map(|file| format!("Results File: \"{}\"\n", file.display()));
    Console::Out.print(String::from_iter(lines).as_bytes())
}

/// Standard output, to which a reader that has left is no error.
struct QuietStdout;

impl Write for QuietStdout {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        Console::Out.print(bytes).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
