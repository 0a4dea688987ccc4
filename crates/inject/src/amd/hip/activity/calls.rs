//! The calls whose work HIP may yet report.

use std::mem;

use foldhash::HashMap;
use wavetap_wire::clock;

use super::super::Origin;
use super::super::functions::{Argument, Function};
use super::record::{BARRIER, DISPATCH, Shape};

/// Calls are remembered until at least this many more have been made.
const REMEMBERED: usize = 1 << 16;

/// The recent calls that may have submitted work, by their correlations.
#[derive(Default)]
pub struct Calls {
    /// By correlation: the latest calls, and those before. A call may have any number of reports.
    generations: [HashMap<u64, Submission>; 2],
    /// Kernel launches that have had no report.
    awaited: usize,
    /// How many streams are being captured. What is launched on those does not run.
    captures: usize,
}

/// What a call knew of the work that it submitted, and HIP's report lacks.
#[derive(Clone)]
pub struct Submission {
    /// `None` if its thread was paused.
    pub origin: Option<Origin>,
    pub time: u64,
    pub shape: Option<Shape>,
    pub bytes: Option<u64>,
    is_awaited: bool,
}

impl Calls {
    pub fn note(
        &mut self,
        correlation: u64,
        function: &Function,
        origin: Option<Origin>,
        wants_kernels: bool,
        read: impl Fn(Argument) -> u64,
    ) {
        if function.name.contains("BeginCapture") {
            self.captures += 1;
        } else if function.name.contains("EndCapture") {
            self.captures = self.captures.saturating_sub(1);
        }
        if self.generations[0].len() >= REMEMBERED {
            self.generations.swap(0, 1);
            self.generations[0].clear();
        }
        let is_awaited =
            wants_kernels && function.launches_kernel && origin.is_some() && self.captures == 0;
        let submission = Submission {
            origin,
            time: clock::boottime(),
            shape: Shape::of_launch(function.name, &read),
            bytes: function.bytes.map(&read),
            is_awaited,
        };
        self.generations[0].entry(correlation).or_insert_with(|| {
            self.awaited += usize::from(is_awaited);
            submission
        });
    }

    /// The call that a report is of. Only the first barrier of a call gets its event.
    pub fn claim(&mut self, correlation: u64, operation: u32) -> Option<Submission> {
        let call = self.generations.iter_mut().find_map(|calls| calls.get_mut(&correlation))?;
        let claimed = call.clone();
        match (operation, &mut call.origin) {
            (DISPATCH, _) => self.awaited -= usize::from(mem::take(&mut call.is_awaited)),
            (BARRIER, Some(origin)) => origin.event = None,
            _ => {}
        }
        Some(claimed)
    }

    pub fn awaited(&self) -> usize {
        self.awaited
    }
}
