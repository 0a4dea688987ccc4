//! Hardware counters and PC samples: what is asked of a process, and what it measures.
//!
//! The command plans a [`Request`], and passes it down through the environment. A process tells
//! each [`Group`] that it uses as [metadata](crate::Metadata::Counters), and then writes only what the
//! hardware counted. Derived counters are worked out as the capture is read.

use std::env;
use std::fmt::Write;

use miniz_oxide::deflate::compress_to_vec;
use miniz_oxide::inflate::decompress_to_vec;
use serde::{Deserialize, Serialize};

use crate::Class;
use crate::slice::{Owner, Slice};
use crate::spelling::Spelling;

/// What to count and sample in one run of a program.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Request {
    pub groups: Vec<Group>,
    /// A GPU follows the first that is for it, and is not counted if none is.
    pub plans: Vec<Plan>,
    pub filter: Filter,
    /// How many counted dispatches a GPU gives each of its groups before it turns to the next.
    pub turn: u64,
    /// Count whole GPUs, and read them after every so many nanoseconds, rather than count kernels.
    pub period: Option<u64>,
    pub sampling: Option<Sampling>,
}

/// Which groups one kind of GPU counts.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Plan {
    pub architecture: String,
    /// Only for AMD's topology node, or CUDA's ordinal, of this number.
    pub device: Option<u32>,
    /// Positions in [`Request::groups`], which take turns. `None` is a turn without counting.
    pub groups: Vec<Option<u32>>,
}

/// Which dispatches are counted or sampled.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Filter {
    /// This and the next are searched for in a kernel's name.
    pub include: Option<String>,
    pub exclude: Option<String>,
    pub spelling: Spelling,
    /// The first and last of each run of launches, counted for each kernel from 1. Empty for all.
    pub iterations: Vec<(u64, u64)>,
}

/// How program counters are sampled.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sampling {
    /// Between samples. `None` leaves it to the back end.
    pub cycles: Option<u64>,
}

/// Counters that are collected together. Each comes after those that it is derived from.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Group {
    pub counters: Vec<Definition>,
    /// The positions of those that were asked for. The others only serve these.
    pub shown: Vec<u32>,
}

impl Group {
    /// Those that the hardware counts, in the order in which a [`Measure`] has their values.
    pub fn inputs(&self) -> impl Iterator<Item = &Definition> {
        self.counters.iter().filter(|counter| counter.is_input())
    }
}

/// One counter: its name, its meaning, and where its values come from.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Definition {
    pub name: String,
    pub description: String,
    pub unit: String,
    pub source: Source,
}

impl Definition {
    pub fn new(name: &str, description: &str, source: Source) -> Definition {
        let (name, description) = (name.into(), description.into());
        Definition { name, description, unit: String::new(), source }
    }

    pub fn is_input(&self) -> bool {
        matches!(self.source, Source::Event(_) | Source::Metric)
    }
}

/// Where a counter's values come from.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Source {
    Event(Event),
    /// NVIDIA's metric of this name.
    Metric,
    /// The device's property of this name.
    Constant,
    Expression(String),
    /// A series that this reports, such as `NVTX`.
    Reporter(String),
}

/// Something that a block of an AMD GPU can count.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Event {
    pub block: String,
    pub number: u32,
    pub accumulation: Accumulation,
}

/// How the hardware adds up a level, such as the number of waves in flight. The numbers are
/// aqlprofile's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Accumulation {
    None = 0,
    EveryFourthCycle = 1,
    EveryCycle = 2,
}

/// Which of a capture's runs a process is part of, from 1.
pub const PASS_VARIABLE: &str = "WAVETAP_PASS";

/// If it is 1, collectives are counted and sampled too. A measured kernel runs alone, so one that
/// waits for another may hang the job.
pub const COLLECTIVES_VARIABLE: &str = "WAVETAP_COUNT_COLLECTIVES";

const VARIABLE: &str = "WAVETAP_COUNTERS";

impl Request {
    /// The longest variable that Linux passes on.
    pub const MAX_BYTES: usize = (128 << 10) - VARIABLE.len() - 2;

    /// Gives its position. GPUs that are alike share their groups.
    pub fn add_group(&mut self, group: Group) -> u32 {
        let known = self.groups.iter().position(|known| *known == group);
        known.unwrap_or_else(|| {
            self.groups.push(group);
            self.groups.len() - 1
        }) as u32
    }

    /// A run for each turn of its groups, in which they do not rotate.
    pub fn passes(&self) -> Vec<Request> {
        let count = self.plans.iter().map(|plan| plan.groups.len()).max().unwrap_or(0).max(1);
        let pass = |turn: usize| {
            let mut pass = Request { groups: Vec::new(), ..self.clone() };
            for (at, plan) in self.plans.iter().enumerate() {
                let group = plan.groups.get(turn).copied().flatten();
                let group = group.map(|group| pass.add_group(self.groups[group as usize].clone()));
                pass.plans[at].groups = vec![group];
            }
            pass
        };
        (0..count).map(pass).collect()
    }

    /// The value is postcard, deflated, in hexadecimal. A counter for each channel of a large GPU
    /// would not fit otherwise.
    pub fn to_environment(&self) -> (&'static str, String) {
        let packed = postcard::to_stdvec(self).expect("a vector takes any number of bytes");
        let mut text = String::new();
        compress_to_vec(&packed, 6).iter().for_each(|byte| _ = write!(text, "{byte:02x}"));
        (VARIABLE, text)
    }

    pub fn from_environment() -> Option<Request> {
        let text = env::var(VARIABLE).ok()?;
        let byte = |at| u8::from_str_radix(text.get(at..at + 2)?, 16).ok();
        let packed: Option<Vec<u8>> = (0..text.len()).step_by(2).map(byte).collect();
        postcard::from_bytes(&decompress_to_vec(&packed?).ok()?).ok()
    }
}

/// What was measured or observed, besides calls and the GPU's work.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Measure {
    /// Over one kernel, which is written as an activity too.
    Kernel {
        launch: Launch,
        counted: Counted,
    },
    /// Over a whole GPU, from its last such reading until `time`.
    Device {
        time: u64,
        device: u32,
        counted: Counted,
    },
    Sample(Sample),
    /// A reading of a series, whose counter is the only one in `group`.
    Reading {
        time: u64,
        group: u32,
        owner: Owner,
        value: Option<f64>,
    },
    Slice(Slice),
}

/// The groups of series are numbered from here, clear of a [`Request`]'s.
pub const FIRST_SERIES_GROUP: u32 = 1 << 20;
/// Those of the series that wavetap defines, clear of the program's.
pub const FIRST_OWN_SERIES_GROUP: u32 = 1 << 30;

impl Measure {
    /// What it is counted as, and as how many.
    pub fn class(&self) -> (Class, u32) {
        match self {
            Measure::Kernel { counted, .. } => (Class::Counter, counted.shown),
            Measure::Device { counted, .. } => (Class::Reading, counted.shown),
            Measure::Sample(_) => (Class::Sample, 1),
            Measure::Reading { .. } => (Class::Reading, 1),
            Measure::Slice(_) => (Class::Slice, 1),
        }
    }
}

/// What a kernel is found by.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Launch {
    Dispatch(u64),
    /// The correlation of a call that launched one kernel, outside any graph.
    Call(u64),
}

impl Launch {
    pub fn number(self) -> u64 {
        let (Launch::Dispatch(number) | Launch::Call(number)) = self;
        number
    }
}

/// What the hardware counted for one group.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Counted {
    /// Its position in [`Request::groups`].
    pub group: u32,
    /// How many counters the group shows, which is what kept and lost values are counted by.
    pub shown: u32,
    /// For each of the group's [inputs](Group::inputs).
    pub inputs: Vec<Instances>,
}

/// One counter's value in each copy of its block. The default is a value that could not be had.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Instances {
    /// Each dimension and its size. The last varies fastest.
    pub shape: Vec<(Dimension, u16)>,
    pub values: Vec<f64>,
}

impl From<f64> for Instances {
    fn from(value: f64) -> Instances {
        Instances { shape: Vec::new(), values: vec![value] }
    }
}

/// The ways in which a GPU repeats a block.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Dimension {
    Xcc,
    Aid,
    ShaderEngine,
    Agent,
    ShaderArray,
    Wgp,
    Instance,
}

/// Some samples that found waves at one instruction, for one reason.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sample {
    pub time: u64,
    pub launch: Option<Launch>,
    pub count: u64,
    /// From the start of the kernel, in bytes.
    pub offset: Option<u64>,
    pub instruction: Option<String>,
    /// `file:line`.
    pub source: Option<String>,
    pub issued: Option<bool>,
    pub stall_reason: Option<String>,
}
