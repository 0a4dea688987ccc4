//! What a process was in when its trace ended.

use serde::{Deserialize, Serialize};
use wavetap_analysis::attribution::{Frame, Labels, Role};

/// What a process was in when its trace ended.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct LastSeen {
    /// The latest call or range that it began and never ended.
    pub inside: Option<String>,
    /// The longest unfinished wait for the GPU.
    pub wait_ns: u64,
}

/// Finds that among the ranges and calls that have no end.
#[derive(Default)]
pub struct Unfinished {
    latest: Option<Frame>,
    /// The longest of the waits that last to the end. Others have only lost the record of theirs.
    wait: Option<Frame>,
}

impl Unfinished {
    pub fn add(&mut self, frame: Frame, role: Role) {
        self.latest = self.latest.filter(|latest| latest.start > frame.start).or(Some(frame));
        if matches!(role, Role::Wait | Role::BlockingCopy | Role::Collective | Role::Launch) {
            self.wait = self
                .wait
                .filter(|wait| (wait.end, !wait.start) > (frame.end, !frame.start))
                .or(Some(frame));
        }
    }

    pub fn finish(self, labels: &Labels) -> LastSeen {
        let inside = self.latest.map(|frame| labels.text(frame.label).into());
        LastSeen { inside, wait_ns: self.wait.map_or(0, |wait| wait.end - wait.start) }
    }
}
