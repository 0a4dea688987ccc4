//! A context: some counters on one GPU, for all its work or for one kernel at a time.

use std::sync::{Arc, Mutex, MutexGuard};

use wavetap_counters::Instances;

use super::abi::{self, CREATE_QUEUE, Feature, Group, Properties, SINGLE_GROUP, STANDALONE};
use super::callbacks::Dispatch;
use super::{INHERITED, answer, not_supported, required};
use crate::amd::hsa::{Agent, Status};
use crate::amd::rocprofiler::device_counters::{self, DeviceCounters};
use crate::amd::rocprofiler::gpu::Gpu;
use crate::amd::rocprofiler::plan::{Pass, Plan};
use crate::amd::rocprofiler::{
    ERROR, INVALID_ARGUMENT, Result, collect, error, items, names, new_handle, wait_until,
};
use crate::lock;

/// The client's features, into which values are written, and how they are counted.
#[derive(Clone)]
pub struct Features {
    pub gpu: &'static Gpu,
    plan: Arc<Plan>,
    /// For each pass, the addresses of its members.
    addresses: Arc<[Vec<usize>]>,
}

/// Calls the client once a kernel's group has been counted.
pub type Handler = Box<dyn Fn(Group) + Send + Sync>;

/// Whether a context counts the whole GPU or kernels, and who is told of those.
pub enum Mode {
    Standalone(Mutex<DeviceCounters>),
    PerDispatch(Option<Handler>),
    Pooled(Handler),
}

/// A context that a client has open.
pub struct Context {
    pub handle: u64,
    pub features: Features,
    pub mode: Mode,
    /// For each pass.
    readings: Mutex<Vec<Reading>>,
    /// The latest, into which the client may still have pointers.
    pub dispatch: Mutex<Option<Arc<Dispatch>>>,
}

/// The values of one pass, or why it has none yet.
#[derive(Clone)]
pub enum Reading {
    None,
    Awaited,
    Values(Vec<f64>),
}

impl Features {
    /// # Safety
    /// `first` is null, or points to `count` features that last as long as any context of them.
    pub unsafe fn new(
        agent: Agent,
        first: *mut Feature,
        count: u32,
        mode: u32,
    ) -> Result<Features> {
        let gpu = Gpu::of(agent)?;
        // SAFETY: the caller's promise.
        let features = required(unsafe { items(first, count.into()) }, "features")?;
        if features.iter().any(|feature| feature.kind != abi::METRIC) {
            return Err(not_supported("A feature that is not a metric"));
        }
        // SAFETY: a metric has a name.
        let names =
            required(unsafe { names(features.iter().map(|feature| feature.name)) }, "name")?;
        let plan = gpu.plan(names)?;
        if mode & SINGLE_GROUP != 0 {
            plan.check_single()?;
        }
        let addresses = |pass: &Pass| {
            pass.members.iter().map(|member| first.wrapping_add(member.position) as usize).collect()
        };
        Ok(Features { gpu, addresses: plan.passes.iter().map(addresses).collect(), plan })
    }
}

impl Context {
    pub fn add(handle: u64, features: Features, mode: Mode) {
        let readings = Mutex::new(vec![Reading::None; features.plan.passes.len()]);
        let context = Context { handle, features, mode, readings, dispatch: Mutex::default() };
        lock(&INHERITED.contexts).insert(handle, Arc::new(context));
    }

    pub fn find(handle: u64) -> Result<Arc<Context>> {
        let context = lock(&INHERITED.contexts).get(&handle).cloned();
        context.ok_or_else(|| error(INVALID_ARGUMENT, "The context is not one that is open."))
    }

    pub fn remove(handle: u64) -> Option<Arc<Context>> {
        lock(&INHERITED.contexts).remove(&handle)
    }

    pub fn pass(&self, index: u32) -> Result<&Pass> {
        let pass = self.features.plan.passes.get(index as usize);
        pass.ok_or_else(|| error(INVALID_ARGUMENT, format!("The context has no group {index}.")))
    }

    pub fn group(&self, index: u32) -> Result<Group> {
        let feature_count = self.pass(index)?.members.len() as u32;
        let features = self.features.addresses[index as usize].as_ptr() as usize;
        Ok(Group { index, features, feature_count, context: self.handle })
    }

    /// `index` is that of a pass.
    pub fn set(&self, index: u32, reading: Reading) {
        lock(&self.readings)[index as usize] = reading;
    }

    pub fn keep(&self, index: u32, inputs: &[Instances]) {
        let Features { gpu, plan, .. } = &self.features;
        self.set(index, Reading::Values(plan.passes[index as usize].values(gpu, inputs)));
    }

    fn reading(&self, index: u32) -> Reading {
        lock(&self.readings)[index as usize].clone()
    }

    fn counting(&self, index: u32) -> Result<MutexGuard<'_, DeviceCounters>> {
        self.pass(index)?;
        match &self.mode {
            Mode::Standalone(counting) => Ok(lock(counting)),
            _ => Err(error(ERROR, "The context was not opened in standalone mode.")),
        }
    }

    fn start(&self, index: u32, counting: &mut DeviceCounters) -> Result<()> {
        counting.start(index as usize, self.pass(index)?.program.clone())?;
        self.set(index, Reading::None);
        Ok(())
    }

    /// Writes a pass's values into the client's features. Gives false if it has none.
    fn publish(&self, index: u32) -> bool {
        let Reading::Values(values) = self.reading(index) else { return false };
        let members = &self.features.plan.passes[index as usize].members;
        let addresses = &self.features.addresses[index as usize];
        for ((member, &address), value) in members.iter().zip(addresses).zip(values) {
            let feature = address as *mut Feature;
            let data = match member.is_whole_number {
                true => (abi::WHOLE_NUMBER, value as u64),
                false => (abi::DOUBLE, value.to_bits()),
            };
            // SAFETY: the client keeps its features for as long as the context is open.
            unsafe { ((*feature).data_kind, (*feature).value) = data };
        }
        true
    }
}

fn no_values() -> Result<()> {
    Err(error(
        ERROR,
        "There are no values: it has not been read, or no kernel was counted with it.",
    ))
}

pub unsafe extern "C" fn open(
    agent: Agent,
    features: *mut Feature,
    count: u32,
    context: Option<&mut u64>,
    mode: u32,
    properties: Option<&mut Properties>,
) -> Status {
    answer(|| {
        let context = required(context, "context")?;
        if mode > STANDALONE | CREATE_QUEUE | SINGLE_GROUP
            || mode & (STANDALONE | CREATE_QUEUE) == CREATE_QUEUE
        {
            return Err(error(INVALID_ARGUMENT, format!("{mode} is not a mode.")));
        }
        // SAFETY: the header asks this of the client.
        let features = unsafe { Features::new(agent, features, count, mode) }?;
        let mode = if mode & STANDALONE == 0 {
            let handler = properties.and_then(|it| Some((it.handler?, it.handler_arg)));
            Mode::PerDispatch(
                handler.map(|(call, data)| Box::new(move |group| _ = call(group, data)) as _),
            )
        } else {
            let properties = required(properties, "properties")?;
            if mode & CREATE_QUEUE != 0 {
                properties.queue =
                    device_counters::new_queue(features.gpu, properties.queue_depth)?;
            }
            Mode::Standalone(DeviceCounters::new(features.gpu, properties.queue)?.into())
        };
        *context = new_handle();
        Context::add(*context, features, mode);
        Ok(())
    })
}

pub extern "C" fn close(context: u64) -> Status {
    answer(|| {
        if let Mode::Pooled(_) = Context::find(context)?.mode {
            return Err(error(INVALID_ARGUMENT, "The context is a pool's. Close the pool."));
        }
        Context::remove(context);
        Ok(())
    })
}

pub extern "C" fn start(context: u64, index: u32) -> Status {
    answer(|| {
        let context = Context::find(context)?;
        context.start(index, &mut *context.counting(index)?)
    })
}

pub extern "C" fn read(context: u64, index: u32) -> Status {
    answer(|| {
        let context = Context::find(context)?;
        let counting = context.counting(index)?;
        match context.reading(index) {
            _ if counting.running_pass() == Some(index as usize) => {
                context.keep(index, &counting.read()?)
            }
            // It has stopped, and these are still its values.
            Reading::Values(_) => {}
            _ => return Err(error(ERROR, "The group has not been started.")),
        }
        Ok(())
    })
}

pub extern "C" fn stop(context: u64, index: u32) -> Status {
    answer(|| {
        let context = Context::find(context)?;
        let mut counting = context.counting(index)?;
        if counting.running_pass() != Some(index as usize) {
            return Err(error(ERROR, "The group has not been started."));
        }
        counting.stop().map(|inputs| context.keep(index, &inputs))
    })
}

pub extern "C" fn reset(context: u64, index: u32) -> Status {
    answer(|| {
        let context = Context::find(context)?;
        context.pass(index)?;
        match context.counting(index) {
            Ok(mut counting) if counting.running_pass() == Some(index as usize) => {
                counting.stop()?;
                context.start(index, &mut counting)
            }
            _ => Ok(()),
        }
    })
}

pub extern "C" fn get_data(context: u64, index: u32) -> Status {
    answer(|| {
        let context = Context::find(context)?;
        context.pass(index)?;
        let has_come = || !matches!(context.reading(index), Reading::Awaited);
        wait_until(|| {
            has_come() || {
                collect();
                has_come()
            }
        });
        if context.publish(index) { Ok(()) } else { no_values() }
    })
}

pub extern "C" fn get_metrics(context: u64) -> Status {
    answer(|| {
        let context = Context::find(context)?;
        let passes = 0..context.features.plan.passes.len() as u32;
        if passes.filter(|&index| context.publish(index)).count() > 0 {
            Ok(())
        } else {
            no_values()
        }
    })
}

pub extern "C" fn get_agent(context: u64, agent: Option<&mut Agent>) -> Status {
    answer(|| {
        *required(agent, "agent")? = Context::find(context)?.features.gpu.agent;
        Ok(())
    })
}

pub extern "C" fn group_count(context: u64, count: Option<&mut u32>) -> Status {
    answer(|| {
        *required(count, "count")? = Context::find(context)?.features.plan.passes.len() as u32;
        Ok(())
    })
}

pub extern "C" fn get_group(context: u64, index: u32, group: Option<&mut Group>) -> Status {
    answer(|| {
        *required(group, "group")? = Context::find(context)?.group(index)?;
        Ok(())
    })
}

macro_rules! by_group {
    ($($name:ident => $function:ident),*) => {
        $(pub extern "C" fn $name(group: Option<&Group>) -> Status {
            match required(group, "group") {
                Ok(group) => $function(group.context, group.index),
                Err(error) => answer(|| Err(error)),
            }
        })*
    };
}

by_group!(group_start => start, group_stop => stop, group_read => read, group_get_data => get_data);
