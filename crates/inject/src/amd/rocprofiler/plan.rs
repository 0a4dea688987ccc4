//! A client's list of counters, split into passes that a GPU can count at once.

use std::sync::Arc;

use wavetap_counters::{Evaluator, GpuCounters, Group, Instances};

use super::gpu::Gpu;
use super::{ERROR, Error, INVALID_ARGUMENT, OUT_OF_RESOURCES, Result, error};
use crate::amd::counters::{self, Program, ProgramBuilder};

/// The passes in which a client's list of counters is counted.
pub struct Plan {
    /// There is at least one.
    pub passes: Vec<Pass>,
}

/// The counters that a GPU counts at once.
pub struct Pass {
    pub members: Vec<Member>,
    /// `None` if it needs nothing of the hardware.
    pub program: Option<Arc<Program>>,
    evaluator: Evaluator,
}

/// One of the client's counters, within a pass.
pub struct Member {
    /// In the client's list, which may have a name twice.
    pub position: usize,
    /// Whether it is a hardware counter, or an instance of one.
    pub is_whole_number: bool,
    shown: usize,
}

fn refusal(cause: impl std::fmt::Display) -> Error {
    error(INVALID_ARGUMENT, format!("{cause:#}."))
}

impl Plan {
    pub fn new(gpu: &Gpu, names: &[String]) -> Result<Plan> {
        if names.is_empty() {
            let evaluator = Evaluator::new(&Group::default());
            return Ok(Plan {
                passes: vec![Pass { members: Vec::new(), program: None, evaluator }],
            });
        }
        let gpu_counters = gpu.gpu_counters()?;
        let firsts = names.iter().enumerate().filter(|&(at, name)| !names[..at].contains(name));
        let distinct = Vec::from_iter(firsts.map(|(_, name)| name.as_str()));
        let sets = gpu_counters.split(&distinct).map_err(refusal)?;
        let passes = sets.iter().map(|set| Pass::new(gpu, gpu_counters, set, names));
        Ok(Plan { passes: passes.collect::<Result<_>>()? })
    }

    pub fn check_single(&self) -> Result<()> {
        let text = format!(
            "These counters need {} passes, and only one is allowed. Ask for fewer at once.",
            self.passes.len()
        );
        if self.passes.len() == 1 { Ok(()) } else { Err(error(OUT_OF_RESOURCES, text)) }
    }
}

impl Pass {
    fn new(gpu: &Gpu, gpu_counters: &GpuCounters, set: &[&str], names: &[String]) -> Result<Pass> {
        let group = gpu_counters.group(set).map_err(refusal)?;
        let member = |(position, name): (usize, &String)| {
            let whole = gpu_counters.find(name.split('[').next()?).ok()?;
            let shown = set.iter().position(|own| own == name)?;
            Some(Member { position, is_whole_number: whole.is_input(), shown })
        };
        let program = group.inputs().next().map(|_| program(gpu, &group)).transpose()?;
        let members = names.iter().enumerate().filter_map(member).collect();
        Ok(Pass { members, program, evaluator: Evaluator::new(&group) })
    }

    /// For each member, the sum over its instances. Neither version has a null, and PAPI fails a
    /// whole read for one value that is not a number, so a division by zero gives 0.
    pub fn values(&self, gpu: &Gpu, inputs: &[Instances]) -> Vec<f64> {
        let shown = self.evaluator.evaluate(inputs, &gpu.device.properties);
        self.members.iter().map(|member| shown[member.shown].total().unwrap_or(0.0)).collect()
    }
}

fn program(gpu: &Gpu, group: &Group) -> Result<Arc<Program>> {
    if counters::request().is_some() {
        let text = "wavetap is recording this process with --pmc, and a GPU has one set of \
                    counters. Record without that flag.";
        return Err(error(OUT_OF_RESOURCES, text));
    }
    gpu.while_open(|hsa| {
        let program =
            ProgramBuilder::new(hsa, gpu.agent, &gpu.device.name).and_then(|it| it.program(group));
        program.map(Arc::new).map_err(|text| error(ERROR, text))
    })
}
