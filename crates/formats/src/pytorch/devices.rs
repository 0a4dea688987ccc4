//! The CPU and the GPUs of a trace.
//!
//! `deviceProperties` and PyTorch's allocator number GPUs as the program does. So do kernels on
//! NVIDIA. On AMD they give the topology node, and nothing says which GPU of the list that is.

use std::collections::BTreeSet;

use serde_json::Value;
use wavetap_model::{Device, DeviceId, DeviceKind};

use super::entry::number;

pub const CPU: DeviceId = DeviceId(0);

/// The keys of `deviceProperties`, and ours for them.
const PROPERTIES: [(&str, &str); 5] = [
    ("numSms", "cu_count"),
    ("warpSize", "wave_front_size"),
    ("regsPerMultiprocessor", "registers_per_cu"),
    ("maxThreadsPerBlock", "workgroup_max_size"),
    ("totalGlobalMem", "local_mem_size"),
];

#[derive(Default)]
pub struct Devices {
    pub listed: Vec<Value>,
    /// What kernels and copies call the GPUs that they ran on.
    pub used: BTreeSet<u16>,
    /// What the allocator calls those that it took memory from.
    pub allocated: BTreeSet<u16>,
    pub amd: bool,
}

impl Devices {
    /// Node 0 is a CPU.
    fn by_node(&self) -> bool {
        self.amd && self.used.first().is_some_and(|&first| first > 0)
    }

    /// The GPU of a kernel or a copy.
    pub fn of_work(&self, number: u16) -> DeviceId {
        DeviceId(u32::from(number) + u32::from(!self.by_node()))
    }

    pub fn of_memory(&self, ordinal: u16) -> Option<DeviceId> {
        if !self.by_node() {
            return Some(self.of_work(ordinal));
        }
        let only = self.used.first().filter(|_| self.used.len() == 1 && self.allocated.len() == 1);
        only.map(|&node| self.of_work(node))
    }

    pub fn all(&self) -> Vec<Device> {
        let mut numbers = self.used.clone();
        if !self.by_node() {
            numbers.extend(self.listed.iter().filter_map(|gpu| number::<u16>(&gpu["id"])));
            numbers.extend(&self.allocated);
        }
        let (name, vendor) = ("CPU".into(), "CPU".into());
        let cpu = Device { name, vendor, ..Device::unknown(CPU, DeviceKind::Cpu) };
        let gpus = (0..).zip(numbers).map(|(position, number)| self.gpu(number, position));
        [cpu].into_iter().chain(gpus).collect()
    }

    fn gpu(&self, number: u16, position: u32) -> Device {
        let kind_index = if self.by_node() { position } else { number.into() };
        let mut gpu =
            Device { kind_index, ..Device::unknown(self.of_work(number), DeviceKind::Gpu) };
        let Some(listed) = self.listing(number) else { return gpu };
        let [major, minor] = [&listed["computeMajor"], &listed["computeMinor"]];
        gpu.product = listed["name"].as_str().unwrap_or_default().into();
        // AMD's architectures have a third part, which is not given.
        gpu.name = if self.amd { gpu.product.clone() } else { format!("sm_{major}{minor}") };
        gpu.vendor = if self.amd { "AMD" } else { "NVIDIA" }.into();
        let property = |(theirs, ours): (&str, &str)| Some((ours.into(), listed[theirs].as_u64()?));
        let whole = |key: &str| listed[key].as_u64();
        let waves = whole("maxThreadsPerMultiprocessor").zip(whole("warpSize"));
        let waves = waves.and_then(|(threads, wave)| threads.checked_div(wave));
        let lds = whole("sharedMemPerMultiprocessor").or(whole("maxSharedMemoryPerMultiProcessor"));
        gpu.properties.extend(PROPERTIES.into_iter().filter_map(property));
        gpu.properties.extend(waves.map(|waves| ("max_waves_per_cu".into(), waves)));
        gpu.properties.extend(lds.map(|bytes| ("lds_size_in_kb".into(), bytes / 1024)));
        gpu
    }

    /// For a node, any GPU of the list will do if they are all alike.
    fn listing(&self, number: u16) -> Option<&Value> {
        if !self.by_node() {
            return self.listed.iter().find(|gpu| gpu["id"] == number);
        }
        let first = self.listed.first()?;
        self.listed.iter().all(|gpu| gpu["name"] == first["name"]).then_some(first)
    }
}
