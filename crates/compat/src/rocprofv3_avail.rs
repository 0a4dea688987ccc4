//! `rocprofv3-avail`. Scripts read its output, so the layouts are kept to the byte.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::io::{self, Write};
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::process::{self, ExitCode};

use anyhow::{Result, ensure};
use clap::builder::BoolishValueParser;
use clap::{Args, CommandFactory, Parser, Subcommand};
use serde_json::{Value, json};
use wavetap_counters::{Definition, GpuCounters, Library, RequestedCounter, Source};
use wavetap_devices::{Agent, Machine};
use wavetap_formats::output::write_text;
use wavetap_formats::rocm::agent;
use wavetap_frontend::offers::{self, NO_SAMPLING, NO_SPM};
use wavetap_frontend::progress::Interrupts;
use wavetap_frontend::{machine, text};
use wavetap_model::Device;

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
        Err(error) if !wavetap_frontend::text::is_closed_pipe(&error) => {
            let _ = writeln!(io::stderr(), "Fatal error: {error:#}");
            ExitCode::FAILURE
        }
        _ => ExitCode::SUCCESS,
    }
}

impl Flags {
    fn run(self) -> Result<()> {
        let Some(request) = &self.request else { return Ok(command().print_help()?) };
        let machine = machine::machine(None)?;
        let gpus = machine::gpus(&machine, self.device)?;
        let library = Library::installed()?;
        let mut listing = Listing { gpus, library, text: String::new() };
        match request {
            Request::List(list) => listing.list(list),
            Request::Info(info) => listing.info(info)?,
            Request::PmcCheck { counters } => listing.check(&machine, counters)?,
        }
        if self.output_directory.is_none() && self.output_file.is_none() {
            return Ok(io::stdout().write_all(listing.text.as_bytes())?);
        }
        let name = self.output_file.unwrap_or_else(|| process::id().to_string());
        let path = self.output_directory.unwrap_or_default().join(name + "_list_avail.txt");
        let _interrupts = Interrupts::hold()?;
        text::tell(format_args!("Wrote {}", write_text(path, listing.text)?.display()));
        Ok(())
    }
}

struct Listing<'a> {
    gpus: Vec<&'a Agent>,
    library: Library,
    text: String,
}

impl Listing<'_> {
    fn list(&mut self, list: &List) {
        let on = |switch| switch == Some(true);
        let heading =
            |gpu: &Agent| line("GPU", gpu.device.kind_index) + &line("Name", &gpu.device.name);
        if on(list.agent) {
            self.text.extend(self.gpus.iter().map(|gpu| properties(gpu)));
        }
        if on(list.pmc) || *list == List::default() {
            self.text.extend(self.gpus.iter().map(|gpu| heading(gpu) + &grid(&self.library, gpu)));
        }
        if on(list.spm) {
            self.text.extend(self.gpus.iter().map(|gpu| heading(gpu) + "\n\n"));
            tell_of(NO_SPM);
        }
        if on(list.spm_config) {
            self.text += "Agents supporting SPM\n\n";
            tell_of(NO_SPM);
        }
        if on(list.pc_sampling) {
            self.text += "Agents supporting PC Sampling\n\n";
            self.samplers(|_| "\n".into());
        }
    }

    fn info(&mut self, info: &Info) -> Result<()> {
        let heading = |gpu: &Device| format!("GPU:{}\nName:{}\n", gpu.kind_index, gpu.name);
        if *info == Info::default() {
            self.text
                .extend(self.gpus.iter().map(|gpu| properties(gpu) + &grid(&self.library, gpu)));
        }
        if info.pc_sampling.is_some() {
            self.samplers(|cycles| sampling(cycles) + "\n\n\n\n");
        }
        if let Some(names) = &info.pmc {
            ensure!(names.is_empty() || !self.gpus.is_empty(), "there is no GPU to have counters");
            for gpu in &self.gpus {
                let gpu_counters = self.library.gpu_counters(&gpu.device);
                self.text += &(heading(&gpu.device) + &descriptions(&gpu_counters, names)?);
            }
        }
        if let Some(names) = &info.spm {
            ensure!(names.is_empty(), "{NO_SPM}");
            self.text.extend(self.gpus.iter().map(|gpu| heading(&gpu.device)));
        }
        info.spm.iter().chain(&info.spm_config).take(1).for_each(|_| tell_of(NO_SPM));
        Ok(())
    }

    /// The GPUs that can be sampled, each followed by `rest` of its intervals.
    fn samplers(&mut self, rest: impl Fn(RangeInclusive<u64>) -> String) {
        let before = self.text.len();
        for Agent { device, .. } in &self.gpus {
            if let Some(cycles) = offers::sampling_cycles(device) {
                let (index, name) = (device.kind_index, &device.name);
                self.text += &format!("GPU     :\t{index}\nName    :\t{name}\n{}", rest(cycles));
            }
        }
        if self.text.len() == before {
            tell_of(NO_SAMPLING);
        }
    }

    fn check(&mut self, machine: &Machine, counters: &[String]) -> Result<()> {
        let mut all = RequestedCounter::list(counters)?;
        ensure!(!all.is_empty(), "pmc-check needs the names of counters");
        for asked in all.iter_mut().filter(|asked| asked.gpus.is_empty()) {
            ensure!(!self.gpus.is_empty(), "there is no GPU to have the counter {:?}", asked.name);
            asked.gpus.extend(self.gpus.iter().map(|gpu| gpu.device.kind_index));
        }
        for number in all.iter().flat_map(|asked| &asked.gpus).collect::<BTreeSet<_>>() {
            let gpu_counters =
                self.library.gpu_counters(&machine::gpus(machine, Some(*number))?[0].device);
            let names = RequestedCounter::names(&all, &gpu_counters);
            gpu_counters.check_fit(&names)?;
            self.text += &format!(
                "Following input counters can be collected together on GPU:{number}\t{}\n",
                names.join("\t")
            );
        }
        Ok(())
    }
}

/// On standard error, so that a script does not take its words for counters.
fn tell_of(absence: &str) {
    text::tell(format_args!("Nothing to list: {absence}."));
}

fn grid(library: &Library, gpu: &Agent) -> String {
    let gpu_counters = library.gpu_counters(&gpu.device);
    let names: Vec<_> =
        gpu_counters.definitions().map(|each| text::printable(&each.name)).collect();
    let longest = names.iter().map(|name| name.len()).max().unwrap_or(0).min(200);
    let width = console::Term::stdout().size_checked().map_or(120, |(_, width)| width.into());
    let rows = names.chunks((width / (longest + 1)).max(1)).map(|row| {
        row.iter().map(|name| format!("{name:longest$}")).collect::<Vec<_>>().join(" ") + "\n"
    });
    format!("{:30}:\n\n{}\n\n", "PMC", rows.collect::<String>())
}

/// Of the named counters, or else of all.
fn descriptions(gpu_counters: &GpuCounters, names: &[String]) -> Result<String> {
    let counters = match names {
        [] => gpu_counters.definitions().cloned().collect(),
        _ => names.iter().map(|name| gpu_counters.find(name)).collect::<Result<Vec<_>>>()?,
    };
    let description = |counter: &Definition| {
        let origin = match &counter.source {
            Source::Event(event) => Some(("Block", &event.block)),
            Source::Expression(expression) => Some(("Expression", expression)),
            Source::Metric | Source::Constant | Source::Reporter(_) => None,
        };
        let dimensions = origin.and_then(|_| offers::dimensions(gpu_counters, counter));
        let fields = [("Counter_Name", &counter.name), ("Description", &counter.description)];
        let fields = fields
            .into_iter()
            .chain(origin)
            .chain(dimensions.iter().map(|all| ("Dimensions", all)));
        let lines = fields.map(|(key, value)| format!("{key:20}:\t{}\n", text::printable(value)));
        lines.collect::<String>() + "\n\n"
    };
    Ok(counters.iter().map(description).collect())
}

fn sampling(cycles: RangeInclusive<u64>) -> String {
    let (least, most) = (cycles.start().to_string(), cycles.end().to_string());
    let fields = [
        ("Method", "stochastic"),
        ("Unit", "cycles"),
        ("Min_Interval", &least),
        ("Max_Interval", &most),
        ("Flags", "interval pow2"),
    ];
    format!("configs :\n{}", fields.map(|(key, value)| format!("   {key:20}:\t{value}\n")).concat())
}

fn properties(gpu: &Agent) -> String {
    let mut object = agent::object(&gpu.device);
    let hip = u8::from(gpu.ordinal.is_some());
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
