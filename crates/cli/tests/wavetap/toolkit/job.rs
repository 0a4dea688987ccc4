//! The capture of a made-up job, whose every figure is known.

use std::fs::{self, File};
use std::path::Path;

use wavetap_capture::ledger::{Ending, Host, LedgerEntry};
use wavetap_capture::{FILE_EXTENSION, Writer};
use wavetap_wire::activity::{Endpoint, Kernel, Memory, Transfer, Work};
use wavetap_wire::metadata::Device;
use wavetap_wire::{Activity, Api, Metadata, Step, StepKind};

/// Every rank has the same one, each on a host of its own.
pub const PID: u32 = 4711;
/// More digits than a float holds.
pub const START: u64 = 12_345_678_901_234_567;
pub const LAUNCHES: u64 = 100;
pub const STEP_NANOS: u64 = 10_000_000;

/// A step is a range `step N`, around [`LAUNCHES`] kernels with two calls each, and one copy.
pub struct Job {
    pub ranks: u32,
    pub steps: u64,
}

/// Kernels differ from one another, from step to step, and from rank to rank.
pub fn kernel_nanos(rank: u32, step: u64, launch: u64) -> u64 {
    1000 + 700 * launch + step * 7919 % 1000 + u64::from(rank)
}

impl Job {
    pub fn write(&self, capture: &Path) {
        fs::create_dir_all(capture).unwrap();
        for rank in 0..self.ranks {
            let file = File::create(capture.join(format!("{rank}.{FILE_EXTENSION}"))).unwrap();
            let mut writer = Writer::new(file);
            self.begin(&mut writer, rank);
            for step in 0..self.steps {
                write_step(&mut writer, rank, step);
                writer.write_full().unwrap();
            }
            let time = START + self.steps * STEP_NANOS;
            writer.entry(&LedgerEntry::Metadata { process: 0, metadata: Metadata::Collected });
            writer.entry(&LedgerEntry::Ended { process: 0, time, ending: Ending::Exited(0) });
            writer.entry(&LedgerEntry::Closed);
            writer.flush().unwrap();
        }
    }

    fn begin(&self, writer: &mut Writer<File>, rank: u32) {
        let host = Host { name: format!("node{rank}"), ..Host::default() };
        writer.entry(&LedgerEntry::Opened { host, trace_domains: 0 });
        writer.entry(&LedgerEntry::Began {
            process: 0,
            pid: PID,
            parent_pid: 1,
            exec_count: 0,
            time: START,
        });
        let variables = [("RANK", rank), ("WORLD_SIZE", self.ranks)];
        let metadata = [
            Metadata::Command(vec!["train".into()]),
            Metadata::Environment(variables.map(|(name, n)| (name.into(), n.to_string())).into()),
            Metadata::Device(Device::default()),
            Metadata::Device(Device {
                id: 4,
                is_gpu: true,
                name: "gfx942".into(),
                ..Device::default()
            }),
        ];
        metadata
            .into_iter()
            .for_each(|metadata| writer.entry(&LedgerEntry::Metadata { process: 0, metadata }));
    }
}

fn write_step(writer: &mut Writer<File>, rank: u32, step: u64) {
    let (start, hip) = (START + step * STEP_NANOS, Api::HipRuntime as u16);
    let name = writer.name(format!("step {step}").as_bytes());
    let mut steps = vec![Step { kind: StepKind::Push, scope: 0, name, time: start, id: 0 }];
    for launch in 0..LAUNCHES {
        let (time, id) = (start + 1000 + launch * 90_000, 1 + 2 * (step * LAUNCHES + launch));
        for (later, function) in [(0, "hipLaunchKernel"), (1, "hipGetLastError")] {
            let (name, time, id) =
                (writer.name(function.as_bytes()), time + later * 5000, id + later);
            let enter = Step { kind: StepKind::Enter, scope: hip, name, time, id };
            let time = time + 3000 + id * 31 % 1000;
            steps.extend([enter, Step { kind: StepKind::Leave, name: 0, time, ..enter }]);
        }
        let work = Work::Kernel(kernel(writer, step, launch));
        write_work(writer, time + 8000, kernel_nanos(rank, step, launch), id, work);
    }
    let place = |device, memory| Endpoint { device, memory, address: None };
    let (from, to) = (Some(place(0, Memory::Pinned)), place(4, Memory::Device));
    let copy = Transfer { from, to, bytes: 4096, stream: Some(1), node: None };
    write_work(writer, start + 9_500_000, 2000, 0, Work::Transfer(copy));
    steps.push(Step { kind: StepKind::Pop, scope: 0, name: 0, time: start + STEP_NANOS, id: 0 });
    writer.steps(0, PID, &steps);
}

fn kernel(writer: &mut Writer<File>, step: u64, launch: u64) -> Kernel {
    let name = format!("_ZN2at6native29vectorized_elementwise_kernelILi{launch}EfEEviPKT0_PS2_.kd");
    Kernel {
        name: writer.name(name.as_bytes()),
        dispatch: 1 + step * LAUNCHES + launch,
        device: 4,
        queue: 1,
        stream: Some(1),
        grid: [256 * (launch + 1), 1, 1],
        workgroup: [256, 1, 1],
        ..Kernel::default()
    }
}

fn write_work(writer: &mut Writer<File>, start: u64, nanos: u64, correlation: u64, work: Work) {
    writer
        .activity(0, &Activity { start, end: start + nanos, correlation, thread: Some(PID), work });
}
