//! The CPUs and GPUs: their numbers from the KFD driver's topology, and their names from HSA.

use std::collections::{BTreeMap, HashMap};

use wavetap_devices::topology::{self, Node};
use wavetap_devices::visibility;
use wavetap_wire::Fact;
use wavetap_wire::fact::Device;

use super::hsa::{self, Functions, GetInfo, Pool};
use crate::library::Library;
use crate::{lossy, thread};

const NAME: u32 = 0;
const DEVICE_TYPE: u32 = 17;
const DRIVER_NODE: u32 = 0xA004;
const PRODUCT_NAME: u32 = 0xA009;
const FAMILY: u32 = 0xA107;
const GPU_ID: u32 = 0xA112;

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
        let (mut devices, mut found) = (Devices::read(), Agents::default());
        // SAFETY: the runtime is initialised, and `visited` gives a matching pair of arguments.
        for handle in hsa::visited(|visit, data| unsafe { (hsa.iterate_agents)(visit, data) }) {
            let device = devices.describe(hsa.agent_get_info, handle);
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
        devices.tell();
        found
    }

    pub fn get(&self, agent: hsa::Agent) -> Option<&Agent> {
        self.agents.get(&agent)
    }

    pub fn of_device(&self, device: u32) -> Option<&Agent> {
        self.agents.values().find(|agent| agent.device == device)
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
        let (mut devices, mut by_node) = (Devices::read(), HashMap::new());
        // SAFETY: these are their signatures in HSA's header.
        let functions = hsa.and_then(|hsa| unsafe {
            hsa.function::<Iterate>(c"hsa_iterate_agents").zip(hsa.function(c"hsa_agent_get_info"))
        });
        if let Some((iterate, get)) = functions {
            // SAFETY: `visited` gives a matching pair of arguments.
            for handle in hsa::visited(|visit, data| unsafe { iterate(visit, data) }) {
                let device = devices.describe(get, handle);
                // SAFETY: the agent is live, and this attribute is a 32-bit number.
                let node = unsafe { hsa::info::<u32>(get, handle, DRIVER_NODE) };
                by_node.extend(node.map(|node| (node, device.id)));
            }
        }
        let first_cpu =
            devices.by_id.values().find(|device| !device.is_gpu).map_or(0, |cpu| cpu.id);
        devices.tell();
        Nodes { devices: by_node, first_cpu }
    }

    pub fn device(&self, node: u32) -> u32 {
        self.devices.get(&node).copied().unwrap_or(node)
    }

    pub fn first_cpu(&self) -> u32 {
        self.first_cpu
    }
}

/// Every node of the topology, with what HSA has said of it.
struct Devices {
    nodes: Vec<Node>,
    by_id: BTreeMap<u32, Device>,
    /// In HSA's order.
    gpus: Vec<u32>,
}

impl Devices {
    fn read() -> Devices {
        let nodes = topology::read(topology::NODES.as_ref()).unwrap_or_default();
        let by_id = nodes.iter().map(|node| (node.id, device(node))).collect();
        Devices { nodes, by_id, gpus: Vec::new() }
    }

    fn tell(mut self) {
        let uuid = |&id: &u32| self.nodes.iter().find(|node| node.id == id)?.uuid();
        let uuids = Vec::from_iter(self.gpus.iter().map(uuid));
        for (id, ordinal) in visibility::seen_by_hip(&uuids, self.gpus).into_iter().zip(0..) {
            self.by_id.entry(id).and_modify(|device| device.ordinal = Some(ordinal));
        }
        self.by_id.into_values().for_each(|device| thread::tell(Fact::Device(device)));
    }

    /// Finds an agent's node, and adds what only HSA knows.
    fn describe(&mut self, get: GetInfo, agent: hsa::Agent) -> &Device {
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
            gpu_id.and_then(|id| self.by_id.values().find(|node| node.properties.contains(&id)));
        let id = by_gpu_id.map(|node| node.id).or_else(|| number(DRIVER_NODE)).unwrap_or(0);

        self.gpus.extend(is_gpu.then_some(id));
        let device =
            self.by_id.entry(id).or_insert_with(|| Device { id, is_gpu, ..Device::default() });
        device.name = text(NAME);
        device.product = text(PRODUCT_NAME);
        device
            .properties
            .extend(number(FAMILY).filter(|_| is_gpu).map(|id| ("family_id".into(), id.into())));
        device
    }
}

fn device(node: &Node) -> Device {
    Device {
        id: node.id,
        is_gpu: node.is_gpu(),
        name: node.architecture().unwrap_or_default(),
        vendor: if node.is_gpu() { "AMD" } else { "CPU" }.into(),
        model: node.model.clone(),
        properties: node.properties.clone().into_iter().collect(),
        ..Device::default()
    }
}
