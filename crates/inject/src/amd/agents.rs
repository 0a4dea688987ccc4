//! The CPUs and GPUs: their numbers from the KFD driver's topology, and their names from HSA.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::{env, fs};

use wavetap_wire::Fact;
use wavetap_wire::fact::Device;

use super::hsa::{self, Functions, GetInfo, Pool};
use crate::library::Library;
use crate::{lossy, thread};

const TOPOLOGY: &str = "/sys/class/kfd/kfd/topology/nodes";

const NAME: u32 = 0;
const DEVICE_TYPE: u32 = 17;
const DRIVER_NODE: u32 = 0xA004;
const PRODUCT_NAME: u32 = 0xA009;
const FAMILY: u32 = 0xA107;
const GPU_ID: u32 = 0xA112;

/// What the runtime hard-codes for every GPU.
const GPU_LIMITS: [(&str, u64); 8] = [
    ("workgroup_max_size", 1024),
    ("workgroup_max_dim_x", 1024),
    ("workgroup_max_dim_y", 1024),
    ("workgroup_max_dim_z", 1024),
    ("grid_max_size", u32::MAX as u64),
    ("grid_max_dim_x", i32::MAX as u64),
    ("grid_max_dim_y", u16::MAX as u64),
    ("grid_max_dim_z", u16::MAX as u64),
];

pub struct Agent {
    /// Its node in the topology.
    pub device: u32,
    pub is_gpu: bool,
    /// The kernel driver's name for a GPU.
    gpu_id: Option<u32>,
    /// Such as `gfx942`.
    pub name: String,
}

#[derive(Default)]
pub struct Agents {
    agents: HashMap<hsa::Agent, Agent>,
    /// The device that each memory pool or region is on.
    pools: HashMap<Pool, u32>,
}

impl Agents {
    /// Also tells the recorder of every device, those that the program can't see included.
    pub fn discover(hsa: &Functions) -> Agents {
        let mut devices = read_topology(Path::new(TOPOLOGY));
        let mut found = Agents::default();
        let mut gpus = 0..;
        // SAFETY: the runtime is initialised, and `visited` gives a matching pair of arguments.
        for handle in hsa::visited(|visit, data| unsafe { (hsa.iterate_agents)(visit, data) }) {
            let device = describe(hsa.agent_get_info, handle, &mut devices);
            device.ordinal = device.is_gpu.then(|| gpus.next()).flatten().and_then(hip_ordinal);
            for iterate in [hsa.agent_iterate_memory_pools, hsa.agent_iterate_regions] {
                // SAFETY: as above.
                for pool in hsa::visited(|visit, data| unsafe { iterate(handle, visit, data) }) {
                    // CPUs come first, and GPUs list the CPUs' regions among their own.
                    found.pools.entry(pool).or_insert(device.id);
                }
            }
            let gpu_id = device.properties.iter().find(|(name, id)| name == "gpu_id" && *id != 0);
            let gpu_id = gpu_id.map(|&(_, id)| id as u32);
            let agent = Agent {
                device: device.id,
                is_gpu: device.is_gpu,
                gpu_id,
                name: device.name.clone(),
            };
            found.agents.insert(handle, agent);
        }
        devices.into_values().for_each(|device| thread::tell(Fact::Device(device)));
        found
    }

    pub fn get(&self, agent: hsa::Agent) -> Option<&Agent> {
        self.agents.get(&agent)
    }

    pub fn device_of_pool(&self, pool: Pool) -> Option<u32> {
        self.pools.get(&pool).copied()
    }

    /// The kernel driver's id of each GPU, with its device.
    pub fn gpu_ids(&self) -> impl Iterator<Item = (u32, u32)> {
        self.agents.values().filter_map(|agent| Some((agent.gpu_id?, agent.device)))
    }

    pub fn first_cpu(&self) -> u32 {
        self.agents.values().filter(|agent| !agent.is_gpu).map(|cpu| cpu.device).min().unwrap_or(0)
    }
}

/// The devices by the numbers that the runtime has for their nodes, for an attach.
pub struct Nodes {
    devices: HashMap<u32, u32>,
    first_cpu: u32,
}

impl Nodes {
    /// As [`Agents::discover`], through the functions that HSA exports. It has been initialised.
    pub fn discover(hsa: Option<Library>) -> Nodes {
        type Iterate = unsafe extern "C" fn(hsa::Visitor, hsa::Data) -> hsa::Status;
        let (mut devices, mut by_node) = (read_topology(Path::new(TOPOLOGY)), HashMap::new());
        // SAFETY: these are their signatures in HSA's header.
        let functions = hsa.and_then(|hsa| unsafe {
            hsa.function::<Iterate>(c"hsa_iterate_agents").zip(hsa.function(c"hsa_agent_get_info"))
        });
        if let Some((iterate, get)) = functions {
            let mut gpus = 0..;
            // SAFETY: `visited` gives a matching pair of arguments.
            for handle in hsa::visited(|visit, data| unsafe { iterate(visit, data) }) {
                let device = describe(get, handle, &mut devices);
                device.ordinal = device.is_gpu.then(|| gpus.next()).flatten().and_then(hip_ordinal);
                // SAFETY: the agent is live, and this attribute is a 32-bit number.
                let node = unsafe { hsa::info::<u32>(get, handle, DRIVER_NODE) };
                by_node.extend(node.map(|node| (node, device.id)));
            }
        }
        let first_cpu = devices.values().find(|device| !device.is_gpu).map_or(0, |cpu| cpu.id);
        devices.into_values().for_each(|device| thread::tell(Fact::Device(device)));
        Nodes { devices: by_node, first_cpu }
    }

    pub fn device(&self, node: u32) -> u32 {
        self.devices.get(&node).copied().unwrap_or(node)
    }

    pub fn first_cpu(&self) -> u32 {
        self.first_cpu
    }
}

/// Finds an agent's node, and adds what only HSA knows.
fn describe(get: GetInfo, agent: hsa::Agent, devices: &mut BTreeMap<u32, Device>) -> &mut Device {
    // SAFETY: the agent is live, and these attributes are 32-bit numbers.
    let number = |attribute| unsafe { hsa::info::<u32>(get, agent, attribute) };
    let text = |attribute| {
        // SAFETY: the agent is live, and these attributes are 64 characters.
        let text = unsafe { hsa::info::<[u8; 64]>(get, agent, attribute) };
        lossy(text.unwrap_or([0; 64]).split(|&byte| byte == 0).next().unwrap_or_default())
    };
    let is_gpu = number(DEVICE_TYPE) == Some(1);
    // In a container, the runtime numbers only the nodes that it may open. A GPU's id is stable.
    let gpu_id =
        is_gpu.then(|| number(GPU_ID)).flatten().map(|id| ("gpu_id".to_owned(), id.into()));
    let by_gpu_id =
        gpu_id.and_then(|id| devices.values().find(|node| node.properties.contains(&id)));
    let id = by_gpu_id.map(|node| node.id).or_else(|| number(DRIVER_NODE)).unwrap_or(0);

    let device = devices.entry(id).or_insert_with(|| Device { id, is_gpu, ..Device::default() });
    device.name = text(NAME);
    device.product = text(PRODUCT_NAME);
    device
        .properties
        .extend(number(FAMILY).filter(|_| is_gpu).map(|id| ("family_id".into(), id.into())));
    device
}

/// HIP's number for the GPU that is at `position` among HSA's.
fn hip_ordinal(position: u32) -> Option<u32> {
    let visible = ["HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES"]
        .into_iter()
        .find_map(|name| env::var(name).ok());
    let Some(visible) = visible else { return Some(position) };
    visible.split(',').position(|item| item.trim().parse() == Ok(position)).map(|at| at as u32)
}

/// Leaves out nodes that this process may not read.
fn read_topology(nodes: &Path) -> BTreeMap<u32, Device> {
    let read = |entry: fs::DirEntry| {
        let id = entry.file_name().to_str()?.parse().ok()?;
        Some((id, read_node(id, &entry.path())?))
    };
    fs::read_dir(nodes).into_iter().flatten().flatten().filter_map(read).collect()
}

fn read_node(id: u32, folder: &Path) -> Option<Device> {
    let read = |name| fs::read_to_string(folder.join(name)).ok();
    let text = format!("{}\ngpu_id {}", read("properties")?, read("gpu_id")?);
    let pair = |line: &str| {
        let (name, value) = line.split_once(' ')?;
        Some((name.to_owned(), value.trim().parse().ok()?))
    };
    let mut properties: BTreeMap<String, u64> = text.lines().filter_map(pair).collect();
    let get = |name| properties.get(name).copied().unwrap_or(0);

    let (is_gpu, target) = (get("simd_count") > 0, get("gfx_target_version"));
    let ratio = |a: u64, b| a.checked_div(b).unwrap_or(0);
    let units =
        if is_gpu { ratio(get("simd_count"), get("simd_per_cu")) } else { get("cpu_cores_count") };
    let engines = ratio(get("array_count"), get("simd_arrays_per_engine"));
    let derived = [
        ("cu_count", units),
        ("num_shader_banks", engines),
        ("cu_per_engine", ratio(units, engines)),
        ("max_waves_per_cu", get("simd_per_cu") * get("max_waves_per_simd")),
        ("num_xcc", get("num_xcc").max(1)),
    ];
    let limits = GPU_LIMITS.into_iter().filter(|_| is_gpu);
    properties.extend(derived.into_iter().chain(limits).map(|(name, value)| (name.into(), value)));
    Some(Device {
        id,
        is_gpu,
        name: if target == 0 { String::new() } else { architecture(target) },
        vendor: if is_gpu { "AMD" } else { "CPU" }.into(),
        model: read("name").unwrap_or_default().trim().into(),
        properties: properties.into_iter().collect(),
        ..Device::default()
    })
}

/// `gfx90a` for 90010.
fn architecture(target: u64) -> String {
    format!("gfx{}{:x}{:x}", target / 10000, target / 100 % 100, target % 100)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_real_topology_is_read() {
        let Some(corpus) = wavetap_harness::corpus() else { return };
        let folder = tempfile::tempdir().unwrap();
        let archive = corpus.join("kfd-topology/mi308/topology.tar.xz");
        let mut tar = std::process::Command::new("tar");
        assert!(tar.arg("xf").arg(archive).current_dir(&folder).status().unwrap().success());

        let nodes = read_topology(&folder.path().join("topology/nodes"));
        let gpus: Vec<_> = nodes.values().filter(|node| node.is_gpu).collect();
        assert_eq!((nodes.len(), gpus.len()), (34, 32));
        for gpu in gpus {
            assert_eq!(gpu.name, "gfx942");
            assert!(gpu.properties.contains(&("cu_count".into(), 20)));
        }
    }
}
