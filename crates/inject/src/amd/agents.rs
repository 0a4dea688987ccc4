//! The CPUs and GPUs: their numbers from the KFD driver's topology, and their names from HSA.

use std::collections::BTreeMap;

use wavetap_devices::topology::{self, Node};
use wavetap_devices::visibility;
use wavetap_wire::Metadata;
use wavetap_wire::activity::{Endpoint, Memory};
use wavetap_wire::metadata::Device;

use super::hip::pinning;
use super::hsa::{self, GetInfo, PointerInfo, Queries};
use super::state::ProcessState;
use crate::lossy;
use crate::state::thread;

const NAME: u32 = 0;
const DEVICE_TYPE: u32 = 17;
const DRIVER_NODE: u32 = 0xA004;
const PRODUCT_NAME: u32 = 0xA009;
const FAMILY: u32 = 0xA107;
const GPU_ID: u32 = 0xA112;

pub fn gpu_of_ordinal(ordinal: u32) -> Option<u32> {
    ProcessState::get().visible_gpus.get()?.get(ordinal as usize).copied()
}

/// Empty if the driver's files can't be read.
pub fn topology_nodes() -> Vec<Node> {
    topology::read(topology::NODES.as_ref()).unwrap_or_default()
}

/// A CPU or a GPU that HSA lists.
pub struct Agent {
    /// Its node in the topology.
    pub device: u32,
    /// The runtime's number for that node, which in a container may differ.
    node: Option<u32>,
    pub is_gpu: bool,
    /// The kernel driver's name for a GPU.
    pub gpu_id: Option<u32>,
    /// Such as `gfx942`.
    pub name: String,
}

/// All of HSA's agents, by their handles.
pub struct Agents {
    hsa: Option<Queries>,
    /// In HSA's order, which has the CPUs first.
    agents: Vec<(hsa::Agent, Agent)>,
}

impl Agents {
    /// Also tells the recorder of every device, those that the program can't see included. HSA has
    /// been initialised.
    pub fn discover(hsa: Option<Queries>) -> Agents {
        let mut devices = Devices::read();
        let mut agents = Vec::new();
        if let Some(Queries { iterate_agents, agent_get_info, .. }) = hsa {
            // SAFETY: `visited` gives a matching pair of arguments.
            for handle in hsa::visited(|visit, data| unsafe { iterate_agents(visit, data) }) {
                let device = devices.describe(agent_get_info, handle);
                let is_gpu_id = |(name, id): &&(String, u64)| name == "gpu_id" && *id != 0;
                let agent = Agent {
                    device: device.id,
                    // SAFETY: the agent is live, and this attribute is a 32-bit number.
                    node: unsafe { hsa::info(agent_get_info, handle, DRIVER_NODE) },
                    is_gpu: device.is_gpu,
                    gpu_id: device.properties.iter().find(is_gpu_id).map(|&(_, id)| id as u32),
                    name: device.name.clone(),
                };
                agents.push((handle, agent));
            }
        }
        devices.tell();
        Agents { hsa, agents }
    }

    pub fn iter(&self) -> impl Iterator<Item = (hsa::Agent, &Agent)> {
        self.agents.iter().map(|(handle, agent)| (*handle, agent))
    }

    fn find(&self, is_it: impl Fn(&Agent) -> bool) -> Option<&Agent> {
        self.iter().map(|(_, agent)| agent).find(|agent| is_it(agent))
    }

    pub fn get(&self, handle: hsa::Agent) -> Option<&Agent> {
        self.iter().find_map(|(known, agent)| (known == handle).then_some(agent))
    }

    pub fn of_device(&self, device: u32) -> Option<&Agent> {
        self.find(|agent| agent.device == device)
    }

    /// `node` is the runtime's number.
    pub fn device_of_node(&self, node: u32) -> u32 {
        self.find(|agent| agent.node == Some(node)).map_or(node, |agent| agent.device)
    }

    /// The kernel driver's id of each GPU, with its device.
    pub fn gpu_ids(&self) -> impl Iterator<Item = (u32, u32)> {
        self.iter().filter_map(|(_, agent)| Some((agent.gpu_id?, agent.device)))
    }

    pub fn first_cpu(&self) -> u32 {
        self.find(|agent| !agent.is_gpu).map_or(0, |cpu| cpu.device)
    }

    /// The source and the destination of a copy that this thread is submitting.
    pub fn endpoints(&self, ends: [(u64, Option<&Agent>); 2]) -> [Endpoint; 2] {
        let operands = pinning::copy_operands();
        [0, 1].map(|at| self.endpoint(ends[at].0, ends[at].1, operands.map(|it| it[at])))
    }

    /// The agent that came with an address chooses the engine, and need not be where the memory is.
    fn endpoint(&self, address: u64, given: Option<&Agent>, operand: Option<u64>) -> Endpoint {
        let info = self.pointer_info(address);
        let owner = match info.kind {
            PointerInfo::ALLOCATED => self.get(info.owner).or(given),
            PointerInfo::LOCKED => None,
            _ => given,
        };
        // An engine can also reach managed memory, which is neither pinned nor pageable.
        let is_fixed = matches!(info.kind, PointerInfo::ALLOCATED | PointerInfo::LOCKED);
        let memory = match operand.filter(|_| is_fixed) {
            _ if owner.is_some_and(|owner| owner.is_gpu) => Memory::Device,
            Some(operand) if operand == address => pinning::host_memory(operand, &info),
            Some(operand) => pinning::host_memory(operand, &self.pointer_info(operand)),
            None => Memory::Host,
        };
        let device = owner.map_or_else(|| self.first_cpu(), |owner| owner.device);
        Endpoint { device, memory, address: Some(address) }
    }

    fn pointer_info(&self, address: u64) -> PointerInfo {
        let mut info = PointerInfo { size: size_of::<PointerInfo>() as u32, ..Default::default() };
        // SAFETY: `info` states its own size, and no list of agents is asked for.
        self.hsa.inspect(|hsa| _ = unsafe { (hsa.pointer_info)(address, &mut info, 0, 0, 0) });
        info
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
        let nodes = topology_nodes();
        let by_id = nodes.iter().map(|node| (node.id, device(node))).collect();
        Devices { nodes, by_id, gpus: Vec::new() }
    }

    fn tell(mut self) {
        let uuid = |&id: &u32| self.nodes.iter().find(|node| node.id == id)?.uuid();
        let uuids = Vec::from_iter(self.gpus.iter().map(uuid));
        let visible = visibility::seen_by_hip(&uuids, self.gpus);
        for (&id, ordinal) in visible.iter().zip(0..) {
            self.by_id.entry(id).and_modify(|device| device.ordinal = Some(ordinal));
        }
        _ = ProcessState::get().visible_gpus.set(visible);
        self.by_id
            .into_values()
            .for_each(|device| thread::write_metadata(Metadata::Device(device)));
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
        // In a container, the runtime numbers only the nodes that it may open. A GPU's id is
        // stable.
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
