//! Writes the capture of a made-up job, for the tests and the benchmark of clusters.
//!
//! `ranks FOLDER RANKS STEPS SLOW_RANK`. Each rank has a host of its own, and the same pid. Their
//! clocks are hours apart. A step is 20 kernels, an all-reduce of the whole job, and an all-gather of
//! each eight ranks.

use std::fs::{self, File};
use std::path::Path;
use std::{env, iter};

use anyhow::{Result, bail};
use wavetap_capture::ledger::{Ending, Host, LedgerEntry};
use wavetap_capture::{FILE_EXTENSION, Writer};
use wavetap_wire::activity::{Kernel, Work};
use wavetap_wire::detail::{Collective, Part};
use wavetap_wire::metadata::Device;
use wavetap_wire::{Activity, Api, Detail, Metadata, Step, StepKind};

const PID: u32 = 1;
const KERNELS: u64 = 20;
const GROUP: u32 = 8;
const KERNEL_NANOS: u64 = 100_000;
const SLOW_KERNEL_NANOS: u64 = 150_000;
const TRANSFER_NANOS: u64 = 400_000;
const CALL_NANOS: u64 = 1000;

fn main() -> Result<()> {
    let [_, folder, ranks, steps, slow] = &Vec::from_iter(env::args())[..] else {
        bail!("give a folder, the numbers of ranks and of steps, and the slow rank");
    };
    let (ranks, steps, slow): (u32, u64, u32) = (ranks.parse()?, steps.parse()?, slow.parse()?);
    fs::create_dir_all(folder)?;
    for index in 0..ranks {
        let file = File::create(Path::new(folder).join(format!("{index}.{FILE_EXTENSION}")))?;
        let boot = (1 + u64::from(index) * 7919 % 1000) * 3_600_000_000_000;
        let mut rank = Rank { writer: Writer::new(file), index, ranks, now: boot, calls: 0 };
        rank.begin();
        for step in 0..steps {
            rank.step(step, if index == slow { SLOW_KERNEL_NANOS } else { KERNEL_NANOS });
            rank.writer.write_full()?;
        }
        rank.end()?;
    }
    Ok(())
}

struct Rank {
    writer: Writer<File>,
    index: u32,
    ranks: u32,
    now: u64,
    calls: u64,
}

impl Rank {
    fn begin(&mut self) {
        let wall_offset = 1_800_000_000_000_000_000 - self.now as i64;
        let host = Host { name: format!("node{}", self.index), wall_offset, ..Host::default() };
        self.writer.entry(&LedgerEntry::Opened { host, trace_domains: 0 });
        let time = self.now;
        self.writer.entry(&LedgerEntry::Began {
            process: 0,
            pid: PID,
            parent_pid: 0,
            exec_count: 0,
            time,
        });
        let variables = [("RANK", self.index), ("WORLD_SIZE", self.ranks)];
        let metadata = [
            Metadata::Command(vec!["train".into()]),
            Metadata::Environment(variables.map(|(name, n)| (name.into(), n.to_string())).into()),
            Metadata::Device(Device { is_gpu: true, name: "gfx942".into(), ..Device::default() }),
        ];
        metadata.into_iter().for_each(|metadata| {
            self.writer.entry(&LedgerEntry::Metadata { process: 0, metadata })
        });
    }

    fn end(mut self) -> Result<()> {
        self.writer.entry(&LedgerEntry::Ended {
            process: 0,
            time: self.now,
            ending: Ending::Exited(0),
        });
        self.writer.entry(&LedgerEntry::Closed);
        Ok(self.writer.flush()?)
    }

    fn step(&mut self, step: u64, kernel_nanos: u64) {
        self.mark(StepKind::Push, 0, "step", 0);
        // No two ranks or steps are quite alike.
        let kernel_nanos = kernel_nanos - (u64::from(self.index) + step) % 100;
        for number in 0..KERNELS {
            self.launch(&format!("layer_{number}"), kernel_nanos, None);
        }
        let wait = KERNELS * (SLOW_KERNEL_NANOS - kernel_nanos);
        let first = self.index / GROUP * GROUP;
        let job = (0, self.index, self.ranks);
        let group = (1 + first, self.index - first, GROUP.min(self.ranks - first));
        for ((name, wait), (id, rank, ranks)) in
            iter::zip([("AllReduce", wait), ("AllGather", 0)], [job, group])
        {
            let collective = Collective {
                operation: self.writer.name(name.as_bytes()),
                communicator: 0xc000_0000 + u64::from(id),
                sequence: Some(step),
                bytes: None,
                rank: Some(rank),
                ranks: Some(ranks),
            };
            self.launch(&format!("ncclDevKernel_{name}"), wait + TRANSFER_NANOS, Some(collective));
        }
        self.mark(StepKind::Pop, 0, "", 0);
    }

    fn launch(&mut self, name: &str, nanos: u64, collective: Option<Collective>) {
        self.calls += 2;
        let (rccl, hip) = (Api::Rccl.scope(0), Api::HipRuntime.scope(0));
        if let Some(collective) = collective {
            self.mark(StepKind::Enter, rccl, "ncclCollective", self.calls - 1);
            self.writer.detail(0, PID, &Detail { scope: rccl, part: Part::Collective(collective) });
        }
        self.mark(StepKind::Enter, hip, "hipLaunchKernel", self.calls);
        self.now += CALL_NANOS;
        self.mark(StepKind::Leave, hip, "", self.calls);
        if collective.is_some() {
            self.mark(StepKind::Leave, rccl, "", self.calls - 1);
        }
        let (name, dispatch) = (self.writer.name(name.as_bytes()), self.calls / 2);
        let work = Work::Kernel(Kernel { name, dispatch, ..Kernel::UNKNOWN });
        let (start, end, correlation) = (self.now, self.now + nanos, self.calls);
        self.writer.activity(0, &Activity { start, end, correlation, thread: Some(PID), work });
        self.now = end;
    }

    fn mark(&mut self, kind: StepKind, scope: u16, name: &str, id: u64) {
        let name = if kind.begins() { self.writer.name(name.as_bytes()) } else { 0 };
        self.writer.steps(0, PID, &[Step { kind, scope, name, time: self.now, id }]);
    }
}
