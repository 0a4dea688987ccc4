//! `rocprofv3-avail`. Scripts read its output, so the layouts are kept to the byte.

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::{self, ExitCode};

use anyhow::{Context, Result, ensure};
use clap::builder::BoolishValueParser;
use clap::{Args, CommandFactory, Parser, Subcommand};
use serde_json::{Value, json};
use wavetap_devices::{Agent, Machine};
use wavetap_formats::output::write_text;
use wavetap_formats::rocm::agent;

use crate::avail::offers::Feature;
use crate::{avail, text};

#[rustfmt::skip]
const AGENT_KEYS: [&str; 24] = [
    "cpu_cores_count", "simd_count", "max_waves_per_simd", "runtime_visibility", "wave_front_size",
    "num_xcc", "cu_count", "array_count", "num_shader_banks", "simd_arrays_per_engine",
    "cu_per_simd_array", "simd_per_cu", "gfx_target_version", "max_waves_per_cu", "gpu_id",
    "workgroup_max_dim", "grid_max_dim", "name", "vendor_name", "product_name", "model_name",
    "node_id", "logical_node_id", "logical_node_type_id",
];

/// List GPUs, with the flags and layouts of AMD's rocprofv3-avail
#[derive(Parser)]
#[command(name = "rocprofv3-avail", infer_long_args = true, args_override_self = true)]
struct Flags {
    /// Only the GPU with this number
    #[arg(short, long, value_name = "GPU")]
    device: Option<u32>,
    /// Write NAME_list_avail.txt in this folder, and print nothing
    #[arg(long, value_name = "DIR")]
    output_directory: Option<PathBuf>,
    /// The start of that file's name [default: the process id]
    #[arg(long, value_name = "NAME")]
    output_file: Option<String>,
    #[command(subcommand)]
    request: Option<Request>,
}

#[derive(Subcommand)]
enum Request {
    /// List the GPUs' counters, or the GPUs themselves
    List(List),
    /// Describe the GPUs, or what they offer
    Info(Info),
    /// Check that counters can be collected in one pass
    PmcCheck {
        #[arg(value_name = "NAME[:device=GPU[,device=GPU]]")]
        counters: Vec<String>,
    },
}

/// Declares flags that may be followed by a word such as `yes` or `0`.
macro_rules! switches {
    ($($help:literal $name:ident,)*) => {
        #[derive(Args, Default, PartialEq)]
        struct List {$(
            #[arg(long, help = $help, value_name = "BOOL", num_args = 0..=1, default_missing_value = "true")]
            #[arg(value_parser = BoolishValueParser::new(), hide_possible_values = true)]
            $name: Option<bool>,
        )*}
    };
}

switches! {
    "Each GPU's properties" agent,
    "Counters, which is the default" pmc,
    "The GPUs that have PC sampling" pc_sampling,
    "Streaming counters" spm,
    "The GPUs that have streaming counters" spm_config,
}

#[derive(Args, Default, PartialEq)]
struct Info {
    /// These counters, or all of them
    #[arg(long, value_name = "NAME", num_args = 0..)]
    pmc: Option<Vec<String>>,
    /// The ways of PC sampling
    #[arg(long, value_name = "IGNORED", num_args = 0..)]
    pc_sampling: Option<Vec<String>>,
    /// These streaming counters, or all of them
    #[arg(long, value_name = "NAME", num_args = 0..)]
    spm: Option<Vec<String>>,
    /// The ways of streaming counters
    #[arg(long, value_name = "IGNORED", num_args = 0..)]
    spm_config: Option<Vec<String>>,
}

pub fn command() -> clap::Command {
    Flags::command()
}

pub fn main(arguments: &[OsString]) -> ExitCode {
    match Flags::parse_from(arguments).run() {
        Err(error) if !crate::is_closed_pipe(&error) => {
            let _ = writeln!(io::stderr(), "Fatal error: {error:#}");
            ExitCode::FAILURE
        }
        _ => ExitCode::SUCCESS,
    }
}

impl Flags {
    fn run(self) -> Result<()> {
        let Some(request) = &self.request else { return Ok(command().print_help()?) };
        let machine = avail::machine(None)?;
        let mut listing =
            Listing { gpus: avail::gpus(&machine, self.device)?, text: String::new() };
        match request {
            Request::List(list) => listing.list(list),
            Request::Info(info) => listing.info(info)?,
            Request::PmcCheck { counters } => check(&machine, self.device, counters)?,
        }
        if self.output_directory.is_none() && self.output_file.is_none() {
            return Ok(io::stdout().write_all(listing.text.as_bytes())?);
        }
        let name = self.output_file.unwrap_or_else(|| process::id().to_string());
        let path = self.output_directory.unwrap_or_default().join(name + "_list_avail.txt");
        text::tell(format_args!("Wrote {}", write_text(path, listing.text)?.display()));
        Ok(())
    }
}

struct Listing<'a> {
    gpus: Vec<&'a Agent>,
    text: String,
}

impl Listing<'_> {
    fn list(&mut self, list: &List) {
        let on = |switch| switch == Some(true);
        if on(list.agent) {
            self.for_each_gpu(properties);
        }
        let pmc = on(list.pmc) || *list == List::default();
        for (_, feature) in [(pmc, Feature::Counters), (on(list.spm), Feature::Spm)]
            .into_iter()
            .filter(|(on, _)| *on)
        {
            self.for_each_gpu(|gpu| {
                line("GPU", gpu.device.kind_index) + &line("Name", &gpu.device.name) + "\n\n"
            });
            tell_of(feature);
        }
        if on(list.spm_config) {
            self.text += "Agents supporting SPM\n\n";
            tell_of(Feature::Spm);
        }
        if on(list.pc_sampling) {
            self.text += "Agents supporting PC Sampling\n\n";
            tell_of(Feature::PcSampling);
        }
    }

    fn info(&mut self, info: &Info) -> Result<()> {
        if *info == Info::default() {
            self.for_each_gpu(properties);
            tell_of(Feature::Counters);
        }
        for (names, feature) in [(&info.pmc, Feature::Counters), (&info.spm, Feature::Spm)] {
            let Some(names) = names else { continue };
            names.iter().try_for_each(|name| require(feature, name, &self.gpus))?;
            self.for_each_gpu(|gpu| {
                format!("GPU:{}\nName:{}\n", gpu.device.kind_index, gpu.device.name)
            });
            tell_of(feature);
        }
        info.spm_config.iter().for_each(|_| tell_of(Feature::Spm));
        info.pc_sampling.iter().for_each(|_| tell_of(Feature::PcSampling));
        Ok(())
    }

    fn for_each_gpu(&mut self, block: impl Fn(&Agent) -> String) {
        self.text.extend(self.gpus.iter().map(|gpu| block(gpu)));
    }
}

/// On standard error, so that a script does not take its words for counters.
fn tell_of(feature: Feature) {
    text::tell(format_args!("Nothing to list: {}.", feature.absence()));
}

fn check(machine: &Machine, default: Option<u32>, counters: &[String]) -> Result<()> {
    ensure!(!counters.is_empty(), "pmc-check needs the names of counters");
    for counter in counters {
        let Some((name, qualifiers)) = counter.split_once(':') else {
            require(Feature::Counters, counter, &avail::gpus(machine, default)?)?;
            continue;
        };
        for qualifier in qualifiers.split(',') {
            let number = qualifier.strip_prefix("device=").and_then(|number| number.parse().ok());
            let number =
                number.with_context(|| format!("{counter:?} is not like NAME:device=0"))?;
            require(Feature::Counters, name, &avail::gpus(machine, Some(number))?)?;
        }
    }
    Ok(())
}

fn require(feature: Feature, name: &str, gpus: &[&Agent]) -> Result<()> {
    ensure!(!gpus.is_empty(), "there is no GPU to have the counter {name:?}");
    gpus.iter().try_for_each(|gpu| feature.require(name, gpu))
}

fn properties(gpu: &Agent) -> String {
    let (mut object, hip) = (agent::object(&gpu.device), u8::from(gpu.ordinal.is_some()));
    object["runtime_visibility"] =
        json!({ "hsa": u8::from(gpu.is_visible), "hip": hip, "rccl": hip, "rocdecode": hip });
    let lines = AGENT_KEYS.map(|key| line(key, as_python(&object[key])));
    format!("GPU:{}\n\n{}\n\n", gpu.device.kind_index, lines.concat())
}

fn line(key: &str, value: impl std::fmt::Display) -> String {
    format!("{key:30}:\t{value}\n")
}

fn as_python(value: &Value) -> String {
    match value {
        Value::String(text) => text::printable(text).into(),
        Value::Object(fields) => {
            let fields: Vec<_> =
                fields.iter().map(|(key, value)| format!("'{key}': {value}")).collect();
            format!("{{{}}}", fields.join(", "))
        }
        number => number.to_string(),
    }
}
