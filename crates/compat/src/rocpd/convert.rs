//! `rocpd convert`.

use anyhow::Result;
use clap::{Args, ValueEnum};
use wavetap_formats::{AgentIndex, Annotation, Layout, Options};
use wavetap_frontend::reading;
use wavetap_model::Naming;

use super::inputs::Reading;
use super::say;

#[derive(Clone, Copy, ValueEnum)]
pub enum Format {
    Csv,
    #[value(alias = "perfetto")]
    Pftrace,
    Otf2,
}

#[derive(Clone, Copy, ValueEnum)]
enum Index {
    Absolute,
    Relative,
    TypeRelative,
}

#[derive(Args)]
#[group(skip)]
pub struct Convert {
    /// Name each kernel after the range that it was launched in
    #[arg(long)]
    kernel_rename: bool,
    /// How to number CPUs and GPUs
    #[arg(long, value_name = "HOW", default_value = "relative", ignore_case = true)]
    agent_index_value: Index,
    /// Give each hardware queue a track, rather than each stream
    #[arg(long)]
    group_by_queue: bool,
    /// Add calls' arguments to Perfetto's slices
    #[arg(long)]
    annotate_args: bool,
    /// Add counters' values to Perfetto's slices
    #[arg(long)]
    annotate_pmc: bool,
    /// Leave the details of paging events out of Perfetto's slices
    #[arg(long)]
    no_annotate_kfd: bool,
    #[command(flatten)]
    reading: Reading,
    #[command(flatten)]
    _unused: Unused,
}

#[derive(Args)]
#[command(next_help_heading = "Accepted, with no effect")]
struct Unused {
    #[arg(long, value_parser = ["auto", "pandas", "native"])]
    export_backend: Option<String>,
    #[arg(long, value_parser = ["inprocess", "system"])]
    perfetto_backend: Option<String>,
    #[arg(long, value_name = "KIB")]
    perfetto_buffer_size: Option<u64>,
    #[arg(long, value_parser = ["discard", "ring_buffer"])]
    perfetto_buffer_fill_policy: Option<String>,
    #[arg(long, value_name = "KIB")]
    perfetto_shmem_size_hint: Option<u64>,
}

impl Convert {
    pub fn run(self, formats: &[Format]) -> Result<()> {
        let options = self.options(formats)?;
        let mut job = self.reading.job()?;
        let files = reading::convert(&mut job, &options)?;
        reading::tell_diagnostics(&job);
        files.iter().try_for_each(|file| say(format_args!("Exported to: {}", file.display())))
    }

    fn options(&self, formats: &[Format]) -> Result<Options> {
        let format = |format: &Format| match format {
            Format::Csv => wavetap_formats::Format::Csv,
            Format::Pftrace => wavetap_formats::Format::Perfetto,
            Format::Otf2 => wavetap_formats::Format::Otf2,
        };
        let annotations = [
            self.annotate_args.then_some(Annotation::Arguments),
            self.annotate_pmc.then_some(Annotation::Counters),
            (!self.no_annotate_kfd).then_some(Annotation::Paging),
        ];
        let (directory, prefix) = self.reading.destination.templates("out")?;
        Ok(Options {
            formats: formats.iter().map(format).collect(),
            directory,
            prefix,
            is_named: self.reading.destination.is_named(),
            layout: Layout::Rocpd,
            naming: Naming { by_range: self.kernel_rename, ..Naming::default() },
            agent_index: match self.agent_index_value {
                Index::Absolute => AgentIndex::Absolute,
                Index::Relative => AgentIndex::Relative,
                Index::TypeRelative => AgentIndex::TypeRelative,
            },
            group_by_queue: self.group_by_queue,
            annotations: annotations.into_iter().flatten().collect(),
            ..Options::default()
        })
    }
}
