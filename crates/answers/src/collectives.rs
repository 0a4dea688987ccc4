//! One process's part in collectives, kept so that it can be matched with the other ranks'.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::labels::Labels;
use crate::records::{CollectiveCall, Work};
use crate::times::add;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Collectives {
    pub members: Vec<Member>,
    /// For each device, the times of the communication kernels that belong to no known call.
    pub loose: BTreeMap<u32, Vec<u64>>,
}

/// One rank of one communicator. A process with several GPUs may have several of each.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Member {
    pub communicator: u64,
    pub rank: Option<u32>,
    pub ranks: Option<u32>,
    operations: Vec<String>,
    /// By sequence. Sends and receives are not among them.
    pub parts: BTreeMap<u64, Part>,
    /// The first call that never returned.
    pub stuck: Option<Stuck>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Part {
    operation: u32,
    /// 0 if no kernel of it is in the trace.
    pub kernel_ns: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Stuck {
    pub operation: String,
    /// `None` for a send or a receive.
    pub sequence: Option<u64>,
    pub nanos: u64,
    end: u64,
}

impl Member {
    /// How many collectives it has begun, in the trace or before it.
    pub fn begun(&self) -> u64 {
        self.parts.last_key_value().map_or(0, |(last, _)| last.saturating_add(1))
    }

    pub fn operation(&self, sequence: u64) -> Option<&str> {
        Some(self.operations.get(self.parts.get(&sequence)?.operation as usize)?)
    }

    fn begin(&mut self, sequence: u64, name: &str) {
        let known = self.operations.iter().position(|known| known == name);
        let operation = known.unwrap_or_else(|| {
            self.operations.push(name.into());
            self.operations.len() - 1
        });
        self.parts.entry(sequence).or_insert(Part { operation: operation as u32, kernel_ns: 0 });
    }
}

impl Collectives {
    fn member(&mut self, call: &CollectiveCall) -> &mut Member {
        let CollectiveCall { communicator, rank, ranks, .. } = *call;
        let key = |member: &Member| (member.communicator, member.rank);
        let at =
            self.members.binary_search_by_key(&(communicator, rank), key).unwrap_or_else(|at| {
                self.members.insert(at, Member { communicator, rank, ranks, ..Member::default() });
                at
            });
        &mut self.members[at]
    }

    /// Gives the call back with the sequence that it goes by. Calls must come in order of time.
    pub fn begin(&mut self, start: u64, call: CollectiveCall, labels: &Labels) -> CollectiveCall {
        let (member, operation) = (self.member(&call), labels.text(call.operation));
        let is_collective = !matches!(operation, "Send" | "Recv");
        let sequence = is_collective.then(|| call.sequence.unwrap_or(member.begun()));
        if let Some(sequence) = sequence {
            member.begin(sequence, operation);
        }
        // If the rank went on, then only the record of that call's end was lost.
        member.stuck.take_if(|stuck| stuck.end <= start);
        if !call.finished {
            let (operation, nanos, end) = (operation.into(), call.end - start, call.end);
            member.stuck.get_or_insert(Stuck { operation, sequence, nanos, end });
        }
        CollectiveCall { sequence, ..call }
    }

    pub fn add(&mut self, kernel: &Work, call: Option<CollectiveCall>, labels: &Labels) {
        match call {
            Some(call) => {
                let parts = &mut self.member(&call).parts;
                if let Some(part) = call.sequence.and_then(|sequence| parts.get_mut(&sequence)) {
                    add(&mut part.kernel_ns, kernel.nanos);
                }
            }
            None if labels.text(kernel.label).contains("SendRecv") => {}
            None => self.loose.entry(kernel.device).or_default().push(kernel.nanos),
        }
    }
}
