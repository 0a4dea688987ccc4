//! Launches of graphs, put together from the call and the work that share a correlation.
//!
//! CUPTI has a record for a whole launch too, but gives it only in the place of the kernels.

use std::collections::BTreeMap;

use wavetap_wire::Activity;
use wavetap_wire::activity::{GraphLaunch, Work};

/// How long after a call its first work may come, in nanoseconds. An empty graph's never does.
const TIMEOUT: u64 = 60_000_000_000;

/// The launches of graphs that may still get more records, by their correlations.
#[derive(Default)]
pub struct Launches(BTreeMap<u64, Parts>);

#[derive(Default)]
struct Parts {
    call: Option<Activity>,
    launch: Option<GraphLaunch>,
    /// The latest time in any of its records.
    latest: u64,
}

impl Launches {
    /// Where a driver call is inside a runtime call, this keeps the outer one.
    pub fn add_call(&mut self, call: &Activity) {
        let parts = self.parts(call);
        parts.call = parts.call.filter(|known| known.start <= call.start).or(Some(*call));
    }

    pub fn add_work(&mut self, activity: &Activity) {
        let (node, kernel) = match activity.work {
            Work::Kernel(kernel) => (kernel.node, Some(kernel)),
            Work::Transfer(transfer) => (transfer.node, None),
            _ => return,
        };
        let Some(executable) = node.map(|node| node.executable) else { return };
        let new = GraphLaunch { executable, device: None, queue: None, kernels: Some(0) };
        let launch = self.parts(activity).launch.get_or_insert(new);
        if let Some(kernel) = kernel {
            launch.device.get_or_insert(kernel.device);
            launch.queue.get_or_insert(kernel.queue);
            launch.kernels = launch.kernels.map(|count| count + 1);
        }
    }

    fn parts(&mut self, of: &Activity) -> &mut Parts {
        let parts = self.0.entry(of.correlation).or_default();
        parts.latest = parts.latest.max(of.end);
        parts
    }

    /// CUPTI has given back every buffer that it borrowed before `watermark`, and so all the
    /// records of an earlier launch.
    pub fn take_complete(&mut self, watermark: u64) -> Vec<Activity> {
        let is_over = |_: &u64, parts: &mut Parts| {
            let is_whole = parts.call.is_some() && parts.launch.is_some();
            parts.latest.saturating_add(if is_whole { 0 } else { TIMEOUT }) < watermark
        };
        let whole = |(_, parts): (u64, Parts)| {
            Some(Activity { work: Work::GraphLaunch(parts.launch?), ..parts.call? })
        };
        self.0.extract_if(.., is_over).filter_map(whole).collect()
    }
}
