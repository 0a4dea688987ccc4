//! What one GPU measures, and in which of its contexts.

use wavetap_wire::clock;
use wavetap_wire::counters::{self, Request};

use super::launch::Launch;
use super::profiler::Profiler;
use crate::nvidia::cupti::{Cupti, Handle};
use crate::nvidia::records::widen;
use crate::nvidia::sampling::{self, Sampler};
use crate::nvidia::state::SessionState;
use crate::state::thread;
use crate::tracing::counters::{GroupSelector, SelectedGroup};
use crate::tracing::pause;

/// The counting or sampling on one GPU.
pub struct Gpu {
    ordinal: u32,
    selector: GroupSelector,
    tool: Tool,
    /// The one that the tool is in.
    context: Option<Handle>,
    /// After a failure it is left alone, and its kernels' values are unknown.
    has_failed: bool,
}

// SAFETY: CUPTI's and the driver's handles may be used from any thread.
unsafe impl Send for Gpu {}

/// They use the same hardware.
enum Tool {
    Profiler(Profiler),
    Sampler(Sampler),
}

/// A launch that is being measured.
pub struct Measurement {
    correlation: u32,
    began: u64,
    goal: Goal,
}

enum Goal {
    Count(SelectedGroup),
    /// The kernel of this symbol, or a graph.
    Sample(Option<Box<[u8]>>),
}

impl Gpu {
    pub fn new(
        cupti: &'static Cupti,
        request: &'static Request,
        architecture: &str,
        ordinal: u32,
    ) -> Gpu {
        let selector = GroupSelector::new(request, architecture, ordinal);
        let tool = match (selector.groups().next(), request.sampling) {
            (None, Some(sampling)) => Tool::Sampler(Sampler::new(cupti, sampling.cycles)),
            (_, sampling) => {
                if sampling.is_some() {
                    thread::warn(format!(
                        "CUDA device {ordinal} was not sampled, since it can't be counted at the \
                         same time. Sample it in another run."
                    ));
                }
                Tool::Profiler(Profiler::new(cupti, ordinal as usize))
            }
        };
        Gpu { ordinal, selector, tool, context: None, has_failed: false }
    }

    /// # Safety
    /// The launch's context is current, and will be given to [`Gpu::forget`] before it ends.
    pub unsafe fn start(&mut self, launch: &Launch) -> Option<Measurement> {
        let goal = self.goal(launch)?;
        self.attempt(|gpu| {
            // SAFETY: the caller's promise.
            unsafe { gpu.move_to(launch.context) }?;
            match (&mut gpu.tool, &goal) {
                (Tool::Profiler(profiler), Goal::Count(SelectedGroup { number, group })) => {
                    profiler.start(*number, group.inputs().map(|input| input.name.as_str()))?;
                    SessionState::get().kernel_times.expect(launch.correlation);
                    Ok(())
                }
                (Tool::Sampler(sampler), _) => sampler.start(),
                _ => Ok(()),
            }
        });
        Some(Measurement { correlation: launch.correlation, began: clock::boottime(), goal })
    }

    pub fn stop(&mut self, Measurement { correlation, began, goal }: Measurement, has_run: bool) {
        let ended = clock::boottime();
        let call = widen(correlation);
        let reading = self.attempt(|gpu| match (&mut gpu.tool, &goal) {
            (Tool::Profiler(profiler), _) => profiler.stop(),
            (Tool::Sampler(sampler), Goal::Sample(symbol)) => {
                sampling::submit(sampler.stop()?, call, symbol.clone(), ended);
                Ok(None)
            }
            _ => Ok(None),
        });
        let Goal::Count(selected) = goal else { return };
        let reading = reading.flatten();
        let nanos = reading.as_ref().map(|reading| reading.nanos).filter(|nanos| nanos.is_finite());
        let span = |nanos: f64| [ended.saturating_sub(nanos as u64).max(began), ended];
        SessionState::get().kernel_times.settle(correlation, nanos.map(span));
        if has_run {
            let values = reading.into_iter().flat_map(|reading| reading.values);
            selected.report_kernel(counters::Launch::Call(call), values.map(Into::into).collect());
        }
    }

    pub fn forget(&mut self, context: Handle) {
        if self.context == Some(context) {
            self.leave();
        }
    }

    fn goal(&self, launch: &Launch) -> Option<Goal> {
        if pause::is_thread_paused(thread::tid()) {
            return None;
        }
        match (&self.tool, launch.symbol) {
            (_, Some(symbol)) if !self.selector.admits(symbol) => None,
            (Tool::Sampler(_), symbol) => Some(Goal::Sample(symbol.map(Into::into))),
            (Tool::Profiler(_), Some(_)) => self.selector.next_group().map(Goal::Count),
            (Tool::Profiler(_), None) => {
                self.selector.groups().next()?;
                let warning = "Kernels in CUDA graphs were not counted. Run without graphs.";
                SessionState::get().uncounted_graphs.warn(warning);
                None
            }
        }
    }

    /// # Safety
    /// As for [`Gpu::start`].
    unsafe fn move_to(&mut self, context: Handle) -> Result<(), String> {
        if self.context == Some(context) {
            return Ok(());
        }
        // CUPTI lets a second context be enabled beside the first, and then fails in both.
        self.leave();
        // SAFETY: the caller's promise.
        unsafe {
            match &mut self.tool {
                Tool::Profiler(profiler) => profiler.enter(context),
                Tool::Sampler(sampler) => sampler.enter(context),
            }
        }?;
        self.context = Some(context);
        Ok(())
    }

    fn leave(&mut self) {
        match (self.context.take(), &mut self.tool) {
            (None, _) => {}
            (_, Tool::Profiler(profiler)) => profiler.leave(),
            (_, Tool::Sampler(sampler)) => sampler.leave(),
        }
    }

    fn attempt<T>(&mut self, step: impl FnOnce(&mut Gpu) -> Result<T, String>) -> Option<T> {
        let why = match (!self.has_failed).then(|| step(self))? {
            Ok(result) => return Some(result),
            Err(why) => why,
        };
        let verb = if matches!(self.tool, Tool::Sampler(_)) { "sampled" } else { "counted" };
        thread::warn(format!("CUDA device {} could not be {verb}: {why}.", self.ordinal));
        self.has_failed = true;
        self.leave();
        None
    }
}
