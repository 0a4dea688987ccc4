//! Makes agents of the topology's nodes, with the names that the topology lacks.

use std::collections::BTreeSet;
use std::fs;

use wavetap_model::{Device, DeviceId, DeviceKind};

use crate::topology::Node;
use crate::{Agent, cpu_name, visibility};

/// libdrm's list of products, in which the runtime looks too. AMD's own is the newer.
const PRODUCT_LISTS: [&str; 2] =
    ["/opt/amdgpu/share/libdrm/amdgpu.ids", "/usr/share/libdrm/amdgpu.ids"];

/// The nodes of this machine.
pub fn here(nodes: Vec<Node>) -> Vec<Agent> {
    let (products, cpu) = (Products::read(), cpu_name());
    agents(nodes, |node| {
        if !node.is_gpu() {
            return cpu.clone();
        }
        let revision = of_card(node, "revision").and_then(|text| hexadecimal(&text));
        products.name(node.get("device_id"), revision).or_else(|| of_card(node, "product_name"))
    })
}

/// The nodes of another machine, of which this one's cards and CPU say nothing.
pub fn elsewhere(nodes: Vec<Node>) -> Vec<Agent> {
    let products = Products::read();
    agents(nodes, |node| products.name(node.get("device_id"), None))
}

fn agents(nodes: Vec<Node>, product: impl Fn(&Node) -> Option<String>) -> Vec<Agent> {
    let describe = |node: Node| agent(product(&node).unwrap_or_default(), node);
    let mut agents: Vec<Agent> = nodes.into_iter().map(describe).collect();
    let gpus = agents.iter_mut().filter(|agent| agent.is_gpu()).collect();
    visibility::apply(gpus);
    agents
}

fn agent(product: String, node: Node) -> Agent {
    let (kind, vendor, name) = match node.is_gpu() {
        true => (DeviceKind::Gpu, "AMD", node.architecture().unwrap_or_default()),
        false => (DeviceKind::Cpu, "CPU", product.clone()),
    };
    Agent {
        ordinal: None,
        is_visible: !node.is_gpu(),
        uuid: node.uuid(),
        memory: node.memory,
        device: Device {
            name,
            vendor: vendor.into(),
            product,
            model: node.model,
            properties: node.properties,
            ..Device::unknown(DeviceId(node.id), kind)
        },
    }
}

fn of_card(node: &Node, file: &str) -> Option<String> {
    let path = format!("/sys/class/drm/renderD{}/device/{file}", node.get("drm_render_minor"));
    Some(fs::read_to_string(path).ok()?.trim().into())
}

fn hexadecimal(text: &str) -> Option<u64> {
    u64::from_str_radix(text.trim().trim_start_matches("0x"), 16).ok()
}

/// Lines of a device id, a revision and a name.
struct Products(String);

impl Products {
    fn read() -> Products {
        Products(
            PRODUCT_LISTS.iter().find_map(|path| fs::read_to_string(path).ok()).unwrap_or_default(),
        )
    }

    /// Without a revision, only a device that has been sold under one name has one.
    fn name(&self, device: u64, revision: Option<u64>) -> Option<String> {
        let entries = self.0.lines().filter_map(|line| {
            let mut cells = line.splitn(3, ',');
            let id = hexadecimal(cells.next()?)?;
            let at = hexadecimal(cells.next()?)?;
            (id == device && revision.is_none_or(|revision| revision == at))
                .then_some(cells.next()?.trim())
        });
        let names: BTreeSet<&str> = entries.collect();
        names.first().filter(|_| names.len() == 1).map(|&name| name.into())
    }
}

#[test]
fn a_product_is_named_only_when_it_is_certain() {
    let products =
        Products("# A list\n1.0.0\n740F,\t02,\tOne\n744C,\tC8,\tTwo\n744C,\tCC,\tThree\n".into());
    assert_eq!(products.name(0x740f, None).as_deref(), Some("One"));
    assert_eq!(products.name(0x744c, Some(0xcc)).as_deref(), Some("Three"));
    assert_eq!([products.name(0x744c, None), products.name(0x740f, Some(1))], [None, None]);
}
